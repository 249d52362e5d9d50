"""`canvas bench report`: the tables of some runs."""

from pathlib import Path
from typing import Annotated

import typer

from canvas_core.cli import options
from canvas_core.cli.exports import ExportFlags, Overwrite, ReportOutput
from canvas_core.cli.terminal import listed, warn_of_unfinished
from canvas_core.files.writer import Writer


@options.with_flag_groups
def report_command(
    folders: Annotated[list[Path], typer.Argument(help="Run folders or their ZIP files, finished or not.")],
    tables: options.Tables = "",
    split: options.Split = None,
    against: options.Against = None,
    by: options.By = None,
    as_json: options.AsJson = False,
    csv: Annotated[Path | None, typer.Option(help="A folder to write each table, and every answer, to.")] = None,
    overwrite: Overwrite = False,
    *,
    exports: ExportFlags,
) -> None:
    """Print the paper's tables for one or more runs. Needs no model."""
    from canvas_core.tasks.questions.format import read_run
    from canvas_core.tasks.questions.report import build_report
    from canvas_core.tasks.questions.report.export import rows_table

    output = ReportOutput(Writer("bench report", folders, overwrite=overwrite), listed(tables), as_json, csv, exports)
    if csv:
        output.writer.claim(csv / "rows.csv", "--csv")
    runs = [run.in_split(split) if split else run for run in map(read_run, folders)]
    report = build_report(runs, listed(tables), against=against, by=by)
    warn_of_unfinished(runs)
    output.send(report, runs, csv_only={"rows": rows_table(runs)} if csv else None, several_runs=len(runs) > 1)
