"""A user's word on which of a file's columns holds what: `--column question=cs_query`, or `columns=` in Python."""

import reprlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from canvas_core.errors import InputError
from canvas_core.files.lines import Columns, Line, key_of, own_columns
from canvas_core.files.text import tidy

ColumnNames = Mapping[str, str]  # the file's heading for each field. An empty one means that it has no such column

_ABSENT = object()


def parse_columns(texts: Iterable[str] | None) -> dict[str, str]:
    """Reads texts such as "question=cs_query"."""
    columns: dict[str, str] = {}
    for text in texts or ():
        name, equals, heading = (part.strip() for part in text.partition("="))
        if not equals or not name:
            raise InputError(f"A column is given as NAME=HEADING, such as question=cs_query, not {reprlib.repr(text)}.")
        if columns.setdefault(name, heading) != heading:
            raise InputError(f"The column for {name} is given twice. Give it once.")
    return columns


def by_own_name(given: ColumnNames, known: Columns) -> dict[str, str]:
    """Checks what a user gave, and puts each field's own name for any of its others."""
    if not isinstance(given, Mapping) or not all(isinstance(each, str) for pair in given.items() for each in pair):
        raise InputError('columns must be a dict of texts, such as {"question": "cs_query"}.')
    fields: dict[str, str] = {}
    for name, heading in given.items():
        if (field := known.field_of(name)) is None:
            raise InputError(f"no column can be given as {reprlib.repr(name)}. Choose from: {', '.join(known.names)}.")
        if fields.setdefault(field, tidy(heading)) != tidy(heading):
            raise InputError(f"the column for {field} is given twice. Give it once.")
    return fields


class Renaming:
    """Puts the columns that a user named under their fields' own names, so that no later step knows of them."""

    def __init__(self, known: Columns, given: ColumnNames) -> None:
        self._known, self._given = known, by_own_name(given, known)
        if self._given.get(known.required) == "":
            raise InputError(f"it must have a column for {known.required}. Give its heading.")
        kept = {field: names for field, names in known.names.items() if field not in self._given}
        named = {field: [each, each.partition(".")[0]] for field, each in self._given.items() if each}
        # What the reader looks for. A later entry wins a heading, and the table is found by the required one.
        last = {field: named.pop(field) for field in [known.required] if field in named}
        self.columns = Columns(known.required, kept | named | last, self._given)
        self._plan = lru_cache(maxsize=64)(self._planned)

    def applied(self, lines: Iterable[Line]) -> Iterator[Line]:
        """Yields the lines renamed. It raises at the end if no line had one of the named columns."""
        missing, seen = {field for field, heading in self._given.items() if heading}, dict[str, None]()
        for line in lines:
            headings = tuple(heading for heading, _ in line.cells)
            cells = [(name, _inside(line.cells[index][1], keys)) for name, index, keys in self._plan(headings)]
            cells = [cell for cell in cells if cell[1] is not _ABSENT]
            if missing:
                seen |= dict.fromkeys(headings)
                missing -= {name for name, _ in cells}
            yield Line(line.place, tuple(cells))
        if seen and missing:
            field = min(missing)
            raise InputError(f"it has no column {reprlib.repr(self._given[field])}. {own_columns(seen, field)}")

    def _planned(self, headings: tuple[str, ...]) -> list[tuple[str, int, list[str]]]:
        """Gives each new cell's heading, the index of the cell that it comes from, and the keys that lead into that."""
        plan = []
        for field, heading in self._given.items():
            for first, *keys in ([heading], heading.split(".")) if heading else ():
                if (index := _index(headings, first)) is not None:
                    plan.append((field, index, keys))
                    break
        moved = {index for _, index, keys in plan if not keys}
        for index, heading in enumerate(headings):
            if index not in moved:
                displaced = self._known.field_of(heading) in self._given
                plan.append((f"{heading} (unused)" if displaced else heading, index, []))
        return plan


def _index(headings: Sequence[str], wanted: str) -> int | None:
    """Finds a heading as it is written, or else in any case and spacing."""
    if wanted in headings:
        return headings.index(wanted)
    return next((index for index, each in enumerate(headings) if key_of(each) == key_of(wanted) != ""), None)


def _inside(value: Any, keys: Sequence[str]) -> Any:
    for key in keys:
        if type(value) is not tuple or (index := _index([name for name, _ in value], key)) is None:
            return _ABSENT
        value = value[index][1]
    return value
