"""`canvas bench compare`: two runs against each other."""

from pathlib import Path
from typing import Annotated

import typer

from canvas_core.cli import options
from canvas_core.cli.exports import ExportFlags, Overwrite, ReportOutput
from canvas_core.cli.terminal import listed, warn_of_unfinished
from canvas_core.files.writer import Writer


def compare_command(
    a: Annotated[Path, typer.Argument(help="The run to compare against: a folder or its ZIP file.")],
    b: Annotated[Path, typer.Argument(help="The other run. Every difference is B minus A.")],
    tables: options.Tables = "",
    split: options.Split = None,
    against: Annotated[
        str | None, typer.Option(help="Set every variant of B against this one of A, and not against its namesake.")
    ] = None,
    by: options.By = None,
    as_json: options.AsJson = False,
    csv: options.Csv = None,
    latex: Annotated[Path | None, typer.Option(help="A folder to write each table to, for booktabs.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Print the paired differences between two models or runs, on their common rows. Needs no model."""
    from canvas_core.tasks.questions.format import read_run
    from canvas_core.tasks.questions.report.two_runs import compare_runs

    writer = Writer("bench compare", (a, b), overwrite=overwrite)
    output = ReportOutput(writer, listed(tables), as_json, csv, ExportFlags(latex=latex))
    first, second = (run.in_split(split) if split else run for run in map(read_run, (a, b)))
    report = compare_runs(first, second, listed(tables), against=against, by=by)
    warn_of_unfinished([first, second])
    output.send(report)
