"""The `canvas` command. Each command's file parses and prints; torch loads only when a model is needed."""

from importlib.util import find_spec
from typing import Annotated

import typer

from canvas_core.cli.ask import ask_command
from canvas_core.cli.audit import audit_command
from canvas_core.cli.bench import bench_app
from canvas_core.cli.crossturn import crossturn_app
from canvas_core.cli.fit import fit_command
from canvas_core.cli.mix import mix_command
from canvas_core.cli.reproduce import reproduce_command
from canvas_core.cli.serve import serve_command
from canvas_core.cli.tag import tag_command
from canvas_core.cli.terminal import run_app
from canvas_core.study.format import package_version

app = typer.Typer(
    help="See, measure and fix what a language model does when people mix languages.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("ask")(ask_command)
app.command("tag")(tag_command)
app.command("fit")(fit_command)
app.command("mix")(mix_command)
app.command("reproduce")(reproduce_command)
app.command("audit")(audit_command)
app.command("serve")(serve_command)
app.add_typer(bench_app, name="bench")
app.add_typer(crossturn_app, name="crossturn")


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"canvas-lab {package_version('canvas-lab')}")
        raise typer.Exit


@app.callback()
def _own_flags(
    version: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    pass


def main() -> None:
    try:
        run_app(app)
    except ModuleNotFoundError as error:
        if find_spec("torch"):
            raise
        raise SystemExit(
            f"Error: This needs {error.name}. The light install has only audit, tag and serve --endpoint. "
            "For the rest, run `pip install .` in the repository."
        ) from None
