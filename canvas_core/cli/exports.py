"""The flags that write a report as files for a paper, the same in every command."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from canvas_core.study.table import Report

log = logging.getLogger(__name__)


def _export(text: str, metavar: str) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="For a paper")


@dataclass(frozen=True)
class ExportFlags:
    latex: Annotated[Path | None, _export("A folder to write each table to, for booktabs.", "DIR")] = None
    figures: Annotated[Path | None, _export("A folder to write each chart to, as PDF and SVG.", "DIR")] = None
    html: Annotated[Path | None, _export("The dashboard of these runs, as one file that needs no server.", "FILE")] = (
        None
    )

    def write(self, runs: Sequence[Any], report: "Report", asked: Sequence[str], charts: Collection[str] = ()) -> None:
        """The tables are those that are printed. `charts` are keys, and by default all."""
        tables = {key: table for key, table in report.tables.items() if asked or not table.detail}
        if self.latex:
            from canvas_core.exporting.latex import PREVIEW, write_latex

            write_latex(self.latex.expanduser(), tables)
            log.info("Tables for LaTeX: %d in %s. %s shows them all.", len(tables), self.latex, PREVIEW)
        if not (self.figures or self.html):
            return
        from canvas_core.exporting.dashboard import Dashboard

        dashboard = Dashboard(runs, tables)
        if self.html:
            from canvas_core.exporting.html import write_html

            write_html(self.html.expanduser(), dashboard)
            log.info("The dashboard is in %s.", self.html)
        if self.figures:
            from canvas_core.exporting.figures import write_figures

            if written := write_figures(self.figures.expanduser(), dashboard, charts):
                log.info("Figures: %d in %s. figures.tex has their captions.", len(written), self.figures)
            else:
                log.warning("These runs have no data for any figure.")
