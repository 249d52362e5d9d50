"""What every command shares at the terminal: errors, the log, progress, loading a model, and text that stays text."""

import io
import logging
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import regex
import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from canvas_core.cli.options import ModelFlags
from canvas_core.errors import InputError, ModelError

if TYPE_CHECKING:
    from canvas_core.lab import Lab
    from canvas_core.methods.method import Method
    from canvas_core.study.run_folder import BaseRun

log = logging.getLogger(__name__)
_CONTROL = regex.compile(r"[\p{Cc}--[\n\t]]", regex.V1)


def printable(text: str) -> str:
    """Makes text from a user or a model safe to print: escape sequences are shown instead of obeyed."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


class _Log(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, because a progress bar redirects it.
        print(printable(self.format(record)), file=sys.stderr)


def run_app(app: typer.Typer) -> None:
    """Runs a command. Exit code 2 means bad input, and 1 a model that cannot be used."""
    # A pipe on Windows, or an ASCII locale, could not print most of the languages that this is for.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    for package in ("canvas_core", "ui"):
        logger = logging.getLogger(package)
        logger.setLevel(logging.INFO)
        logger.handlers, logger.propagate = [_Log()], False
    try:
        app()
    except (InputError, ModelError) as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)


def listed(names: str) -> tuple[str, ...]:
    """Splits a flag such as --tables gains,cost into its names."""
    return tuple(name.strip() for name in names.split(",") if name.strip())


def show_progress(steps: Iterator[tuple[int, int]], *, quiet: bool) -> None:
    """Runs the steps, with a bar at a terminal, or a line for each in a log file."""
    console = Console(stderr=True)
    first, total = next(steps)
    if first and not quiet:
        log.info("Resuming: %s of %s rows are done.", f"{first:,}", f"{total:,}")
    columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}"))
    with Progress(*columns, console=console, disable=quiet or not console.is_terminal) as bar:
        task, started = bar.add_task("measuring the time left", total=total, completed=first), time.monotonic()
        for done, _ in steps:
            left = timedelta(seconds=round((time.monotonic() - started) / (done - first) * (total - done)))
            bar.update(task, completed=done, description=f"{left} left")
            if not quiet and not console.is_terminal:
                log.info("%s of %s rows, %s left.", f"{done:,}", f"{total:,}", left)


def warn_of_unfinished(runs: "Iterable[BaseRun[Any, Any]]") -> None:
    for run in runs:
        if not run.finished:
            log.warning("%s is not finished: it has %d of %d rows.", run.folder, len(run.records), run.manifest.rows)


def load_lab(flags: ModelFlags, methods: Iterable["Method"] = (), **options: Any) -> "Lab":
    """Loads the model, after checking that `methods` can run on it, so that no refusal waits for a download."""
    if flags.model:
        for method in methods:
            method.check_ships_for(flags.model)
    console = Console(stderr=True)
    columns = (SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Starting", total=1)
        from canvas_core.lab import Lab

        return Lab.load(
            **asdict(flags),
            **options,
            on_progress=lambda step: bar.update(task, description=step.message, completed=step.fraction or 0),
        )
