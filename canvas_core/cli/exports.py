"""The flags that write a report as files, and what every report command does with them."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from canvas_core.cli.tables import show_report
from canvas_core.errors import InputError
from canvas_core.files.writer import Writer

if TYPE_CHECKING:
    from canvas_core.reports.table import Report, Table

log = logging.getLogger(__name__)

Overwrite = Annotated[
    bool,
    typer.Option("--overwrite", help="Also replace files that this command did not write, or that were edited since."),
]


def _export(text: str, metavar: str) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="For a paper")


@dataclass(frozen=True)
class ExportFlags:
    latex: Annotated[
        Path | None,
        _export("A folder for each printed table as KEY.tex, for booktabs. report.ltx shows them all.", "DIR"),
    ] = None
    figures: Annotated[
        Path | None,
        _export("A folder for each measured chart as PDF and SVG, 7.7 cm wide. figures.tex has their captions.", "DIR"),
    ] = None
    html: Annotated[
        Path | None,
        _export("The dashboard of these runs with the report's tables, as one file that needs no server.", "FILE"),
    ] = None


def check_json_alone(writer: Writer, as_json: bool) -> None:
    if as_json and writer.takes_stdout:
        raise InputError("--json and a file would both go to standard output. Give the file another place.")


@dataclass(frozen=True)
class ReportOutput:
    """Where a report goes. Making one refuses whatever can be refused before the report is built."""

    writer: Writer
    asked: Sequence[str]  # the keys of --tables
    as_json: bool
    csv: Path | None
    exports: ExportFlags = ExportFlags()
    charts: Collection[str] = ()  # the keys of those to draw, and by default all

    def __post_init__(self) -> None:
        if self.exports.html:
            self.writer.claim(self.exports.html, "--html")
        self.expect(self.asked)
        if self.exports.latex:
            from canvas_core.exports.latex import PREVIEW, SCRIPTS

            for name in (PREVIEW, SCRIPTS):
                self.writer.claim(self.exports.latex / name, "--latex", shared=True)
        if self.exports.figures:
            drawn = (f"*-{key}.{kind}" for key in self.charts for kind in ("pdf", "svg"))
            self.writer.claim_folder(self.exports.figures, "--figures", ["figures.tex", *drawn])
        check_json_alone(self.writer, self.as_json)

    def expect(self, keys: Collection[str]) -> None:
        """Claims the files of tables that the report will have."""
        for folder, flag, suffix in ((self.csv, "--csv", "csv"), (self.exports.latex, "--latex", "tex")):
            if folder:
                self.writer.claim_folder(folder, flag, (f"{key}.{suffix}" for key in keys))

    def send(
        self,
        report: "Report",
        runs: Sequence[Any] = (),
        *,
        csv_only: Mapping[str, "Table"] | None = None,
        several_runs: bool = True,
    ) -> None:
        """Writes the files, and prints the report. LaTeX and the dashboard get the tables that are printed."""
        from canvas_core.reports.table import table_csv

        printed = {key: table for key, table in report.tables.items() if self.asked or not table.detail}
        with self.writer:
            if self.csv:
                for key, table in {**(csv_only or {}), **report.tables}.items():
                    self.writer.write(self.csv / f"{key}.csv", "--csv", table_csv(table))
            written = [*self._latex(printed), *self._dashboard(runs, printed)]
        if not self.writer.takes_stdout:
            show_report(report, self.asked, as_json=self.as_json, several_runs=several_runs)
        for sentence in written:
            log.info("%s", sentence)

    def _latex(self, tables: Mapping[str, "Table"]) -> list[str]:
        if not (folder := self.exports.latex):
            return []
        from canvas_core.exports.latex import PREVIEW, latex_files

        for name, text in latex_files(tables).items():
            self.writer.write(folder / name, "--latex", text.encode())
        return [f"Tables for LaTeX: {len(tables)} in {folder}. {PREVIEW} shows them all."]

    def _dashboard(self, runs: Sequence[Any], tables: Mapping[str, "Table"]) -> list[str]:
        folder, page, written = self.exports.figures, self.exports.html, []
        if not (folder or page):
            return []
        from canvas_core.exports.html import Dashboard

        dashboard = Dashboard(runs, tables)
        if folder:
            from canvas_core.exports.figures import figure_files, file_names, named_charts

            charts = named_charts(dashboard, self.charts)
            self.writer.claim_folder(folder, "--figures", file_names(charts))
            for name, content in figure_files(charts):
                self.writer.write(folder / name, "--figures", content)
            if charts:
                written.append(f"Figures: {len(charts)} in {folder}. figures.tex has their captions.")
            else:
                log.warning("These runs have no data for any figure.")
        if page:
            from canvas_core.exports.html import dashboard_html

            self.writer.write(page, "--html", dashboard_html(dashboard))
            written.insert(0, f"The dashboard is in {page}.")
        return written
