"""`canvas audit`: how often the replies of a chat log are in the wrong language."""

import gc
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated
from uuid import uuid4

import typer
from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

from canvas_core.cli.bench_output import show_report
from canvas_core.cli.options import AsJson
from canvas_core.cli.terminal import printable
from canvas_core.errors import InputError

if TYPE_CHECKING:
    from canvas_core.audit.format import AuditReport
    from canvas_core.audit.replies import AuditedReply

_PRINTED_BAD_LINES = _PRINTED_CONFUSIONS = 10
# A batch of replies is many small objects with no cycles, which Python would walk again and again.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def audit_command(
    file: Annotated[
        Path, typer.Argument(help="OpenAI or ShareGPT JSON, or a table; - is standard input.", show_default=False)
    ],
    as_json: AsJson = False,
    csv: Annotated[
        Path | None, typer.Option(help="A folder for each table and every reply, or a .csv file for the replies alone.")
    ] = None,
    html: Annotated[Path | None, typer.Option(help="Write the report as one HTML file.")] = None,
    fail_under: Annotated[
        float | None, typer.Option(help="Exit with 1 if fewer than this percentage of the replies are right.")
    ] = None,
    no_text: Annotated[
        bool, typer.Option("--no-text", help="Keep messages, replies and ids out of every output.")
    ] = False,
    by: Annotated[str | None, typer.Option(help="A column or key, such as model, to split the figures by.")] = None,
    last_reply: Annotated[
        bool, typer.Option("--last-reply", help="Judge only each record's last reply, where records repeat history.")
    ] = False,
    examples: Annotated[int, typer.Option(min=0, max=200, help="How many of the worst replies to show.")] = 10,
) -> None:
    """Count the replies of a chat log that are in the wrong language. It needs no model."""
    from canvas_core.audit.markup import audit_document
    from canvas_core.audit.rows import ReplyRows
    from canvas_core.audit.running import audit_log
    from canvas_core.audit.tables import csv_tables
    from canvas_core.study.export import table_csv

    if fail_under is not None and not 0 <= fail_under <= 100:
        raise InputError(f"--fail-under is a percentage from 0 to 100, not {fail_under:g}.")
    folder = csv if csv and csv.suffix.lower() != ".csv" else None
    with ExitStack() as outputs:
        outputs.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        # Opened first, so that a long audit cannot end on a path that is no good.
        page = html and outputs.enter_context(_written(html, file, "utf-8"))
        sheet = csv and outputs.enter_context(_written(folder / "replies.csv" if folder else csv, file, "utf-8-sig"))
        rows = ReplyRows(sheet, with_text=not no_text) if sheet else None
        with _progress() as bar:
            task = bar.add_task("", total=None)

            def on_reply(reply: "AuditedReply") -> None:
                bar.advance(task)
                if rows:
                    rows.add(reply)

            report = audit_log(file, by=by, only_last=last_reply, examples=examples, on_reply=on_reply)
        report = report.without_text() if no_text else report
        if page:
            page.write(audit_document(report))
        if folder:
            for key, table in csv_tables(report).items():
                outputs.enter_context(_written(folder / f"{key}.csv", file, "utf-8")).write(table_csv(table).decode())
    if as_json:
        typer.echo(report.model_dump_json())
    else:
        _print(report)
    if fail_under is not None:
        _hold_to(report.overall.fidelity, fail_under)


@contextmanager
def _written(path: Path, log: Path, encoding: str) -> Iterator[IO[str]]:
    """It takes the place of an earlier file only once it is whole."""
    if path.resolve() == log.resolve():
        raise InputError(f"{path} is the log itself. Write the report somewhere else.")
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot write to {path}: it is not a file.")
    draft = path.with_name(f".{uuid4().hex}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = draft.open("w", encoding=encoding, newline="")
        try:
            with file:
                yield file
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write to {path}: {error.strerror}.") from None


def _progress() -> Progress:
    console = Console(stderr=True)
    columns = (SpinnerColumn(), TextColumn("{task.completed:,.0f} replies"), TimeElapsedColumn())
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)


def _print(report: "AuditReport") -> None:
    from canvas_core.audit.tables import bad_lines_table, described, headline, tables_of
    from canvas_core.study.table import Report

    console = Console(highlight=False)
    first, *rest = headline(report)
    console.print(Text(first, "bold"), *map(Text, rest), "", sep="\n")
    show_report(Report(tables=tables_of(report, _PRINTED_CONFUSIONS)), (), as_json=False, csv=None)
    if report.worst:
        console.print(Text("The worst replies", "bold"))
    for example in report.worst:
        console.print(Text(f"{example.place.capitalize()}, turn {example.turn}. {described(example)}"))
        for name, text in (("User", example.message), ("Reply", example.reply), ("At fault", example.evidence)):
            if text:
                console.print(Text(f"  {name}: {' '.join(printable(text).split())}", "dim"), soft_wrap=True)
    if report.bad_lines:
        table = bad_lines_table(report, _PRINTED_BAD_LINES)
        console.print(*[""] * bool(report.worst), Text(table.title, "bold"), Text(table.note, "dim"), sep="\n")
        for place, reason in table.rows:
            console.print(Text(printable(f"{str(place).capitalize()} {reason}")), soft_wrap=True)


def _hold_to(fidelity: float | None, least: float) -> None:
    if fidelity is None or fidelity < least:
        found = "No reply could be judged" if fidelity is None else f"{fidelity:.2f}% of the replies are right"
        typer.echo(f"{found}, and --fail-under asks for {least:g}%.", err=True)
        raise typer.Exit(1)
