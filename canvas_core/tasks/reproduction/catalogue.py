"""The list of the papers' tables and figures, read from `assets/reproduce.toml`, which explains its fields."""

import tomllib
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import regex

from canvas_core.data_files import ASSETS
from canvas_core.errors import InputError
from canvas_core.reports.papers import ReportedTable, reported

JUDGE = "a judge"


@dataclass(frozen=True)
class CatalogueEntry:
    name: str
    title: str
    reported: ReportedTable | None = None
    runs: dict[str, str] = field(default_factory=dict)  # the words after `canvas`, by the run's name
    tables: list[str] = field(default_factory=list)
    charts: list[str] = field(default_factory=list)
    ours: dict[str, str] = field(default_factory=dict)
    command: str = ""  # where it is not a study
    served: bool = False
    needs: str = ""
    missing: str = ""

    @property
    def is_crossturn(self) -> bool:
        return self.name.startswith("crossturn")

    @property
    def commands(self) -> list[str]:
        """The commands that give this entry without `canvas reproduce`, once the model's flags are added."""
        if not self.runs:
            return [f"canvas {self.command}"] if self.command else []
        judge, judged = (" --judge URL --judge-model NAME", "-judged") if self.needs == JUDGE else ("", "")
        runs = {f"runs/{name}{judged}": words for name, words in self.runs.items()}
        report = [
            f"canvas {'crossturn' if self.is_crossturn else 'bench'} report",
            *runs,
            f"--tables {','.join(self.tables)}",
            *(["--figures figures"] if self.charts else []),
        ]
        return [*(f"canvas {words}{judge} --out {folder}" for folder, words in runs.items()), " ".join(report)]


@cache
def entries() -> dict[str, CatalogueEntry]:
    """Gives every table and figure of the papers by name, in the papers' order."""
    listed = tomllib.loads((ASSETS / "reproduce.toml").read_text("utf-8"))
    studies = listed.pop("studies")

    def entry(name: str, fields: dict[str, Any]) -> CatalogueEntry:
        if "ours" in fields:
            printed = reported("crossturn" if name.startswith("crossturn") else "canvas", int(name.split("-")[-1]))
            fields |= {"reported": printed, "title": printed.title}
        fields["runs"] = {run: studies[run] for run in fields.get("runs", ())}
        return CatalogueEntry(name, **fields)

    return {name: entry(name, fields) for name, fields in listed.items()}


def entry_named(name: str) -> CatalogueEntry:
    """Finds an entry by its name, which may also be written as "Table 2", "table2", "fig. 7" or "canvas-table-2"."""
    spelled = regex.sub(r"[\W_]", "", name.lower())
    if found := regex.fullmatch(r"(?:canvas|(crossturn))?(?:(tab)(?:le)?|fig(?:ure)?)0*(\d+)", spelled):
        key = f"{'crossturn-' if found[1] else ''}{'table' if found[2] else 'figure'}-{found[3]}"
        if key in entries():
            return entries()[key]
    raise InputError(
        f"There is no table or figure {name[:80]!r}. Names are like table-2, figure-7 and crossturn-table-3; "
        "--list has them all."
    )
