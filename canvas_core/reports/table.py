"""A report as plain data, for a terminal, a chart or a CSV file."""

import csv
import io
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import Any, Literal, Self, TypeVar

import regex
from pydantic import model_validator

from canvas_core.result import Frozen

FORMAT_VERSION = 1

Cell = str | int | float | None
TableRow = dict[str, Any]  # cells by their columns' names
# Keys say what a row is about. A low and a high column are the 95% interval of the value before them.
Role = Literal["key", "text", "value", "low", "high"]

_Item = TypeVar("_Item")
_Key = TypeVar("_Key", bound=Hashable)


_FORMULA = regex.compile(r"\s*[=+\-@＝＋－＠']|[\t\r\n]")
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
# Digits with nothing around them but signs, an exponent, a month or a time of day.
_NUMBER_OR_DATE = regex.compile(rf"true|false|(?=.*\d)(?:\P{{L}}|(?:{_MONTHS})[a-z]*+|[ap]m|[et])++", regex.IGNORECASE)
# A spreadsheet shows these as they are. It would drop zeros at either end, and round a longer number.
_PLAIN_NUMBER = regex.compile(r"(?!-0$|.{12})-?(?:0|[1-9][0-9]*)(?:\.[0-9]*[1-9])?")


class Column(Frozen):
    name: str  # stable, and unique in its table
    heading: str
    role: Role = "value"
    format: str = ""  # a Python format specification


class Table(Frozen):
    title: str
    note: str
    columns: tuple[Column, ...]
    rows: tuple[tuple[Cell, ...], ...]
    detail: bool = False  # too long to print unless it is asked for

    @model_validator(mode="after")
    def _rectangular(self) -> Self:
        if any(len(row) != len(self.columns) for row in self.rows):
            raise ValueError(f"A row of {self.title!r} does not have one cell per column.")
        return self

    def records(self) -> list[TableRow]:
        """Each row by its columns' names, as `pandas.DataFrame` takes it."""
        return [{column.name: cell for column, cell in zip(self.columns, row, strict=True)} for row in self.rows]

    def where(self, **wanted: str | Collection[str]) -> Self:
        """Gives the table with only the rows that have the given value, or one of them, in each named column."""
        places = {column.name: at for at, column in enumerate(self.columns)}
        allowed = {places[name]: [each] if isinstance(each, str) else each for name, each in wanted.items()}
        rows = (row for row in self.rows if all(row[at] in values for at, values in allowed.items()))
        return self.model_copy(update={"rows": tuple(rows)})

    def without(self, *names: str) -> Self:
        kept = [at for at, column in enumerate(self.columns) if column.name not in names]
        rows = tuple(tuple(row[at] for at in kept) for row in self.rows)
        return self.model_copy(update={"columns": tuple(self.columns[at] for at in kept), "rows": rows})


class Report(Frozen):
    format_version: int = FORMAT_VERSION
    tables: dict[str, Table]


def table(
    title: str,
    note: str,
    columns: Sequence[Column],
    rows: Iterable[Sequence[Any]],
    *,
    detail: bool = False,
    optional: Sequence[Column] = (),
) -> Table:
    """Builds a table from its rows. The `optional` columns are left out if they are all blank."""
    # Adding 0 turns −0.0 into 0.0.
    cells = tuple(tuple(float(f"{cell:.8g}") + 0 if isinstance(cell, float) else cell for cell in row) for row in rows)
    whole = Table(title=title, note=note, columns=tuple(columns), rows=cells, detail=detail)
    if optional and all(row[at] is None for at in map(columns.index, optional) for row in cells):
        return whole.without(*(column.name for column in optional))
    return whole


def keys(*names: str) -> list[Column]:
    return [Column(name=name, heading=name.capitalize(), role="key") for name in names]


def text(name: str, heading: str) -> Column:
    return Column(name=name, heading=heading, role="text")


def number(name: str, heading: str, format: str = ",d") -> Column:
    return Column(name=name, heading=heading, format=format)


def estimated(name: str, heading: str, format: str) -> list[Column]:
    """The three columns of an `Estimate`."""
    return [
        number(name, heading, format),
        Column(name=f"{name}_low", heading="95% interval", role="low", format=format),
        Column(name=f"{name}_high", heading="95% interval", role="high", format=format),
    ]


N = number("n", "n")


def grouped(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    """Groups items by their key, in the order in which the keys first come."""
    parts: dict[_Key, list[_Item]] = {}
    for item in items:
        parts.setdefault(key(item), []).append(item)
    return parts


def as_text(cell: Cell) -> Cell:
    """Puts an apostrophe before text that a spreadsheet would run as a formula, or change as a number or a date."""
    if not isinstance(cell, str) or _PLAIN_NUMBER.fullmatch(cell):
        return cell
    risky = _FORMULA.match(cell) or _NUMBER_OR_DATE.fullmatch(cell.strip())
    return f"'{cell}" if risky else cell


def table_csv(table: Table) -> bytes:
    text = io.StringIO()
    # Text is always quoted, so that a spreadsheet which splits at semicolons cannot find a formula inside it.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(column.name for column in table.columns)
    writer.writerows(map(as_text, row) for row in table.rows)
    # Excel reads UTF-8 only after a byte-order mark.
    return text.getvalue().encode("utf-8-sig")
