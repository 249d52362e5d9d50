"""`canvas audit`: how often the replies of a chat log are in the wrong language."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

from canvas_core.cli.columns import column_flag, parse_columns
from canvas_core.cli.exports import Overwrite, check_json_alone
from canvas_core.cli.options import AsJson
from canvas_core.cli.tables import show_report
from canvas_core.cli.terminal import printable
from canvas_core.errors import InputError
from canvas_core.files.writer import Writer, cannot_write, is_stream

if TYPE_CHECKING:
    from canvas_core.audit.replies import AuditedReply
    from canvas_core.audit.report import AuditReport

_PRINTED_BAD_LINES = _PRINTED_CONFUSIONS = 10
# A batch of replies is many small objects with no cycles, which Python would walk again and again.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def audit_command(
    files: Annotated[
        list[Path],
        typer.Argument(
            help="One log, in one file or several: JSON, CSV, TSV, XLSX or Parquet, such as an export of Langfuse, "
            "LangSmith or OpenTelemetry, or an OpenAI batch's two files. Text may be packed as .gz. "
            "- is standard input.",
            show_default=False,
        ),
    ],
    as_json: AsJson = False,
    csv: Annotated[
        Path | None,
        typer.Option(
            help="A folder for each table, and for replies.csv with a row for each reply. A name that ends in .csv "
            "gets those rows alone."
        ),
    ] = None,
    html: Annotated[Path | None, typer.Option(help="Write the report as one HTML file that needs no network.")] = None,
    fail_under: Annotated[
        float | None,
        typer.Option(
            help="Exit with 1 if fewer than this percentage of the judged replies are right, over 5% of the log is "
            "unread or empty, or under 25% of it could be judged. Bad input exits with 2."
        ),
    ] = None,
    no_text: Annotated[
        bool,
        typer.Option(
            "--no-text",
            help="Keep messages, replies and ids out of every output. Line numbers, headings and the values of "
            "--by stay.",
        ),
    ] = False,
    by: Annotated[
        str | None,
        typer.Option(help="A column or key, such as model, to split the figures by. It may have up to 200 values."),
    ] = None,
    column: Annotated[
        list[str] | None,
        column_flag(
            "messages, prompt, completion, system, language, role, content, conversation_id or timestamp",
            "prompt=user_text",
        ),
    ] = None,
    last_reply: Annotated[
        bool,
        typer.Option(
            "--last-reply", help="Judge only each record's last reply. Repeated history counts once without it."
        ),
    ] = False,
    examples: Annotated[int, typer.Option(min=0, max=200, help="How many of the worst replies to show.")] = 10,
    overwrite: Overwrite = False,
) -> None:
    """Count the replies of a chat log that are in the wrong language. It needs no model."""
    from canvas_core.audit.markup import audit_document
    from canvas_core.audit.runner import audit_log
    from canvas_core.audit.tables import CSV_TABLES, ReplyRows, csv_tables, gate_failure
    from canvas_core.reports.table import table_csv

    if fail_under is not None and not 0 <= fail_under <= 100:
        raise InputError(f"--fail-under is a percentage from 0 to 100, not {fail_under:g}.")
    columns = parse_columns(column)
    folder = csv if csv and csv.suffix.lower() != ".csv" and not is_stream(csv) else None
    sheet = folder / "replies.csv" if folder else csv
    with Writer("audit", files, overwrite=overwrite) as writer:
        if html:
            writer.claim(html, "--html")
        if folder:
            writer.claim_folder(folder, "--csv", (f"{key}.csv" for key in CSV_TABLES))
        rows = ReplyRows(writer.open(sheet, "--csv"), with_text=not no_text) if sheet else None
        check_json_alone(writer, as_json)
        with _progress() as bar, _rare_collections():
            task = bar.add_task("", total=None)

            def on_reply(reply: "AuditedReply") -> None:
                bar.advance(task)
                if rows and sheet:
                    try:
                        rows.add(reply)
                    except OSError as error:
                        raise cannot_write(sheet, error) from None

            report = audit_log(
                files[0],
                more=files[1:],
                by=by,
                columns=columns,
                only_last=last_reply,
                examples=examples,
                on_reply=on_reply,
            )
        report = report.without_text() if no_text else report
        if html:
            writer.write(html, "--html", audit_document(report).encode())
        if folder:
            for key, table in csv_tables(report).items():
                writer.write(folder / f"{key}.csv", "--csv", table_csv(table))
    if as_json:
        typer.echo(report.model_dump_json())
    elif not writer.takes_stdout:
        _print(report)
    if fail_under is not None and (failure := gate_failure(report, fail_under)):
        typer.echo(failure, err=True)
        raise typer.Exit(1)


@contextmanager
def _rare_collections() -> Iterator[None]:
    before = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*before)


def _progress() -> Progress:
    console = Console(stderr=True)
    columns = (SpinnerColumn(), TextColumn("{task.completed:,.0f} replies"), TimeElapsedColumn())
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)


def _print(report: "AuditReport") -> None:
    from canvas_core.audit.tables import bad_lines_table, described, headline, tables_of
    from canvas_core.reports.table import Report

    console = Console(highlight=False)
    first, *rest = headline(report)
    console.print(Text(first, "bold"), *(Text(printable(each)) for each in rest), "", sep="\n")
    show_report(Report(tables=tables_of(report, _PRINTED_CONFUSIONS)), (), as_json=False)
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
