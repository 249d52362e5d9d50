"""`canvas-app`: serves the page at once, and loads the model behind it."""

import os
import signal
import tempfile
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from canvas_core.cli import options
from canvas_core.cli.terminal import run_app
from canvas_core.errors import InputError
from canvas_core.serving.admission import MOST_RUNNING, MOST_WAITING, RUNNING, WAITING, Admission
from canvas_core.serving.http import is_loopback
from ui.hosting.methods import MethodList
from ui.hosting.model_list import ModelList

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


def _hosting(text: str, variable: str, *names: str, **more: Any) -> Any:
    """Makes a hosting flag that an environment variable can set too, since a Space takes no flags."""
    return typer.Option(*names, help=text, envvar=f"CANVAS_{variable}", rich_help_panel="Hosting", **more)


NoModel = Annotated[bool, _hosting("Load no model: tags and saved results only.", "NO_MODEL", "--no-model")]
Runs = Annotated[list[Path] | None, _hosting("A run folder, or a folder of them, to show. Repeatable.", "RUNS")]
ListedModels = Annotated[
    list[str] | None, _hosting("A model for the picker, or the presets 'paper' or 'small'. Repeatable.", "OFFER")
]
Methods = Annotated[
    list[str] | None, _hosting("One more method to show, named as for `canvas ask`. Repeatable.", "METHOD", "--method")
]
MaxRunning = Annotated[int, _hosting("Requests on the model at once.", "MAX_RUNNING", min=1, max=MOST_RUNNING)]
MaxWaiting = Annotated[int, _hosting("Requests in line behind them.", "MAX_WAITING", min=0, max=MOST_WAITING)]
GpuSeconds = Annotated[int, _hosting("On ZeroGPU, the most that one request may ask for.", "GPU_SECONDS", min=1)]


def default_host() -> str:
    """Gives the address to listen on: loopback, except where the page can only be reached from outside."""
    # Process 1 is a container's own command. A shell inside a development container stays on loopback.
    hosted = "SPACE_ID" in os.environ or os.getpid() == 1
    return os.environ.get("GRADIO_SERVER_NAME") or ("0.0.0.0" if hosted else "127.0.0.1")


def logins_of(text: str) -> list[tuple[str, str]]:
    pairs = [entry.partition(":") for entry in text.split()]
    if not all(name and password for name, _, password in pairs):
        raise InputError("CANVAS_LOGIN must be name:password, or several of those with spaces between them.")
    return [(name, password) for name, _, password in pairs]


@contextmanager
def _gradio_temporary_folder() -> Iterator[None]:
    """Makes one folder for all of Gradio's files, since its own sweeps leave folders behind.

    Gradio reads its place on import.
    """
    if parent := os.environ.get("GRADIO_TEMP_DIR"):
        Path(parent).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="canvas-", dir=parent or None, ignore_cleanup_errors=True) as folder:
        os.environ["GRADIO_TEMP_DIR"] = folder
        yield


@app.command(epilog="CANVAS_LOGIN=name:password asks for a login. CANVAS_OPERATOR_KEY guards the model picker.")
@options.with_flag_groups
def serve(
    flags: options.ModelFlags,
    host: Annotated[str | None, typer.Option(help="Default: 127.0.0.1, or 0.0.0.0 as a container or Space.")] = None,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="Default: the first free one from 7860.")] = None,
    browser: Annotated[bool, typer.Option("--open", help="Open the page in a browser.")] = False,
    no_model: NoModel = False,
    runs: Runs = None,
    offer: ListedModels = None,
    methods: Methods = None,
    max_running: MaxRunning = RUNNING,
    max_waiting: MaxWaiting = WAITING,
    gpu_seconds: GpuSeconds = 60,
) -> None:
    """Serve the CANVAS Lab page."""
    address = host or default_host()
    loading = asdict(flags)
    model = loading.pop("model")
    one_model = flags.revision or flags.adapter or flags.template
    if one_model and offer:
        raise InputError("--revision, --adapter and --template belong to one model. Leave out --offer.")
    # Secrets have no flags, which every user of the machine could read.
    logins, key = logins_of(os.environ.get("CANVAS_LOGIN", "")), os.environ.get("CANVAS_OPERATOR_KEY")
    model_list = ModelList.of(offer or (), model, key, public=bool(logins) or not is_loopback(address))
    # Gradio keeps a record of each event, and sums them all up again after every one.
    os.environ.setdefault("GRADIO_ANALYTICS_MAX_EVENTS", "100")
    os.environ.setdefault("GRADIO_ANALYTICS_CACHE_FREQUENCY", str(10**9))
    # So that `docker stop` ends it as Ctrl-C does, with the temporary files removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    with _gradio_temporary_folder():
        # Imported here so that --help does not wait for Gradio.
        from ui import server
        from ui.hosting import zerogpu
        from ui.hosting.host import ModelHost
        from ui.page import build

        gpu = zerogpu.ZeroGpu(gpu_seconds) if zerogpu.is_present() else None
        if no_model:
            models = ModelHost.without_model()
        else:
            admission, method_list = Admission(max_running, max_waiting), MethodList(tuple(methods or ()))
            # A bad method stops the start. This imports torch, so it comes after `spaces`, and before any worker is
            # forked.
            method_list.load()
            models = ModelHost(None, admission, None if gpu or one_model else model_list, method_list)
        page = build(models, runs or ())
        if gpu and not no_model:
            models.start_on(gpu, model, **loading)
        try:
            server.launch(page, address, port, models, logins)
        except OSError as error:
            raise InputError(
                f"Cannot listen on {address}, port {port or '7860 or above'}: it is in use or not this machine's. "
                "Choose another with --port or --host."
            ) from error
        if not (gpu or no_model):
            models.start(model, **loading)
        if browser:
            # In a thread, because some browsers do not return until they are closed.
            threading.Thread(target=webbrowser.open, args=(page.local_url,), daemon=True).start()
        page.block_thread()


def main() -> None:
    run_app(app)
