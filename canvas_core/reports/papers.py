"""The papers' result tables, as printed. `precomputed/reported/tables.toml` explains their columns."""

import csv
import tomllib
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from canvas_core.data_files import PRECOMPUTED
from canvas_core.errors import InputError

FOLDER = PRECOMPUTED / "reported"

Paper = Literal["canvas", "crossturn"]
PAPERS: tuple[Paper, ...] = ("canvas", "crossturn")


@dataclass(frozen=True)
class ReportedTable:
    """A paper's table, with a row for each printed number. All callers share the rows, so copy one to change it."""

    paper: Paper
    number: int
    title: str
    description: str
    citation: str
    notes: tuple[str, ...]  # to be shown beside the figures
    columns: tuple[str, ...]  # the keys of each row: the file's columns, then "printed"
    rows: tuple[dict[str, Any], ...]  # "table" is an int and "value" a float; the rest is text

    def select(self, **wanted: str) -> list[dict[str, Any]]:
        """The rows with these values, in the paper's order. `kind="cell"` leaves out the printed means."""
        return [row for row in self.rows if all(row[column] == value for column, value in wanted.items())]

    def value(self, **wanted: str) -> float:
        """The number in the only row with these values."""
        found = self.select(**wanted)
        if len(found) != 1:
            raise LookupError(f"{self.paper} Table {self.number} has {len(found)} rows for {wanted}, not one.")
        return found[0]["value"]


@cache
def reported(paper: Paper, number: int) -> ReportedTable:
    if paper not in PAPERS:
        raise InputError(f"Unknown paper {paper!r}. Choose one of: {', '.join(PAPERS)}.")
    tables = _index()[paper]["tables"]
    if (about := tables.get(str(number))) is None:
        raise InputError(f"Table {number} of {paper} is not included. Choose one of: {', '.join(tables)}.")
    with (FOLDER / f"{paper}-table-{number:02}.csv").open(encoding="utf-8", newline="") as file:
        rows = tuple(
            row | {"table": int(row["table"]), "value": float(row["value"]), "printed": row["value"]}
            for row in csv.DictReader(file)
        )
    notes = tuple(note["text"] for note in _index()[paper]["notes"] if number in note["tables"])
    citation = f"{_index()[paper]['citation']}, Table {number}"
    return ReportedTable(paper, number, about["title"], about["description"], citation, notes, tuple(rows[0]), rows)


def reported_tables() -> tuple[ReportedTable, ...]:
    """Gives all the included tables, in order of paper and number."""
    return tuple(reported(paper, int(number)) for paper in PAPERS for number in _index()[paper]["tables"])


@cache
def _index() -> dict[str, Any]:
    return tomllib.loads((FOLDER / "tables.toml").read_text(encoding="utf-8"))
