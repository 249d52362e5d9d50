"""`canvas-app`: serves the page at once, and loads the model behind it."""

import os
import threading
import webbrowser
from typing import Annotated

import typer

from canvas_core.cli import options
from canvas_core.cli.terminal import run_app
from canvas_core.errors import InputError

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


def default_host() -> str:
    """Loopback, except where the page can only be reached from outside."""
    # Process 1 is a container's own command. A shell inside a development container stays on loopback.
    hosted = "SPACE_ID" in os.environ or os.getpid() == 1
    return os.environ.get("GRADIO_SERVER_NAME") or ("0.0.0.0" if hosted else "127.0.0.1")


@app.command()
def serve(
    model: options.Model = None,
    dtype: options.Dtype = "auto",
    device: options.Device = "auto",
    host: Annotated[str | None, typer.Option(help="Default: 127.0.0.1, or 0.0.0.0 as a container or Space.")] = None,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="Default: the first free one from 7860.")] = None,
    browser: Annotated[bool, typer.Option("--open", help="Open the page in a browser.")] = False,
) -> None:
    """Serve the CANVAS Lab page."""
    # Imported here so that --help does not wait for Gradio.
    from ui.host import ModelHost
    from ui.page import build, launch

    models = ModelHost()
    page = build(models)
    address = host or default_host()
    try:
        launch(page, address, port)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {address}, port {port or '7860 or above'}: it is in use or not this machine's. "
            "Choose another with --port or --host."
        ) from error
    models.start(model, dtype, device)
    if browser:
        # In a thread, because some browsers do not return until they are closed.
        threading.Thread(target=webbrowser.open, args=(page.local_url,), daemon=True).start()
    page.block_thread()


def main() -> None:
    run_app(app)
