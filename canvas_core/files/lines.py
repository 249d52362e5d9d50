"""What the reader gives, what a file's columns may be called, and how its row of headings is found."""

import reprlib
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import regex

from canvas_core.errors import InputError
from canvas_core.files.text import FENCE
from canvas_core.progress import check_wanted

# How far down the headings may stand, below titles and blank rows.
HEADING_ROWS = 30
_LONGEST_HEADING = 100  # in characters, for the headings that are looked for in every row
AFTER_THE_FLAG = "in a command, after --column"  # a page puts its own field in the place of this
_MOST_LISTED = 30
_HEADING = regex.compile(r"(?:[\w.:()#/-]{1,40}+ ?){0,3}(?<!\.)")
_NOT_LETTERS = regex.compile(r"[^\p{L}\p{N}]")


class Unreadable(NamedTuple):
    """A cell whose text is not known. That matters only in a column that is used."""

    reason: str
    stored: str = ""  # the date or number that the workbook has for it


class Line(NamedTuple):
    place: str  # "line 3" or "row 3", for messages
    # Heading and value. A JSON object is a tuple of such pairs too, and a JSON array is a list.
    cells: Sequence[Any]


class BadLine(NamedTuple):
    """A line that cannot be read.

    Its reason finishes a sentence that begins with its place, and quotes nothing of it.
    """

    place: str
    reason: str
    records: int = 1  # about how many are lost with it


class NoHeadings(InputError):
    """A table lacks the column that it must have."""


@lru_cache(maxsize=1024)
def key_of(heading: str) -> str:
    """Spells a heading the same whatever its case, width and spacing."""
    return _NOT_LETTERS.sub("", unicodedata.normalize("NFKC", heading[:1_000])).lower()


class Columns:
    """The headings that each field of a file may have. A table's row of headings has the `required` field.

    `given` has the headings that a user gave, by field, for messages.
    """

    def __init__(
        self, required: str, names: Mapping[str, Sequence[str]] | None = None, given: Mapping[str, str] | None = None
    ) -> None:
        self.required, self.names, self.given = required, names or {required: [required]}, given or {}
        self._fields = {key_of(name) or name: field for field, each in self.names.items() for name in each}

    def field_of(self, heading: object) -> str | None:
        return self._fields.get(key_of(heading) or heading) if isinstance(heading, str) else None

    def singular(self, headings: Sequence[Any]) -> list[Any]:
        """Renames "Questions" to "question", unless another heading gives that field."""
        if self.required in map(self.field_of, headings):
            return list(headings)
        plural = f"{self.required}s"
        return [self.required if isinstance(each, str) and key_of(each) == plural else each for each in headings]


def heading_score(values: Sequence[Any], columns: Columns) -> tuple[bool, int]:
    """Scores how likely a row is to be the headings, with (False, 0) for not at all. A plural heading scores lower."""
    fields = {columns.field_of(value) for value in columns.singular(values)} - {None}
    if columns.required not in fields:
        return False, 0
    return columns.required in map(columns.field_of, values), len(fields)


def heading_index(rows: Sequence[Sequence[Any]], columns: Columns) -> int | None:
    scores = [heading_score(values, columns) for values in rows]
    return scores.index(max(scores)) if any(known for _, known in scores) else None


def _other_headings(rows: Iterable[Sequence[Any]], columns: Columns) -> list[str]:
    """The row that looks most like headings, though it lacks the required one."""
    filled = ([str(value).strip() for value in values if str(value).strip()] for values in rows)
    known = [values for values in filled if len(values) > 1 and any(map(columns.field_of, values))]
    return max(known, key=len, default=[])


def is_title(values: Sequence[Any], rows: Iterable[Sequence[Any]], columns: Columns) -> bool:
    """Whether `values` are a lone "Questions" above a table that has other headings."""
    alone = sum(bool(str(value).strip()) for value in values) == 1
    return alone and not heading_score(values, columns)[0] and bool(_other_headings(rows, columns))


def no_headings(rows: Sequence[Sequence[Any]], columns: Columns) -> NoHeadings:
    advice = "Add a row of headings."
    widest = max(([str(each) for each in row if each] for row in rows), key=len, default=[])
    if found := _other_headings(rows, columns):
        advice = own_columns(found, columns.required)
    elif len(widest) > 1 and look_like_headings(widest):
        advice = f"{own_columns(widest, columns.required)} If those are data, add a row of headings."
    heading = columns.given.get(columns.required, columns.required)
    return NoHeadings(f'none of its first {HEADING_ROWS} rows has the heading "{heading}". {advice}')


def own_columns(headings: Iterable[str], wanted: str) -> str:
    """Lists a file's headings, and says how to give one of them as the field `wanted`."""
    shown = [reprlib.repr(heading) for heading in headings if heading]
    listed = ", ".join(shown[:_MOST_LISTED]) + ", …" * (len(shown) > _MOST_LISTED)
    return f"Its columns are {listed}. Give the right one as {wanted}=HEADING ({AFTER_THE_FLAG})."


def look_like_headings(values: Iterable[str]) -> bool:
    """Whether values look like headings, so that an error may list them. A row of data may hold what a user wrote."""
    return all(_HEADING.fullmatch(value.strip()) for value in values)


def named(
    rows: Iterator[BadLine | tuple[str, Sequence[Any]]], columns: Columns, *, margin: bool = False
) -> Iterator[Line | BadLine]:
    """Names each row's cells by the first row. With `margin`, a cell beyond the headings is only a remark."""
    if isinstance(first := next(rows), BadLine):
        raise InputError(f"{first.place} {first.reason}")
    written = list(first[1])
    headings = columns.singular(written)
    for row in rows:
        check_wanted()
        if isinstance(row, BadLine):
            yield row
            continue
        place, values = row[0], list(row[1][: len(headings)] if margin else row[1])
        filled = [index for index, value in enumerate(values) if str(value).strip()]
        if not filled or values in (written, [FENCE]):
            continue
        if _heads_another(values, headings, columns):
            headings = columns.singular(written := values)
        elif filled[-1] >= len(headings):
            advice = "Put quotation marks around a cell that contains the separator."
            yield BadLine(place, f"has {filled[-1] + 1} cells under {len(headings)} headings. {advice}")
        else:
            yield Line(place, tuple(zip(map(str, headings), values, strict=False)))


def _heads_another(values: Sequence[Any], headings: Sequence[Any], columns: Columns) -> bool:
    """Whether a second table begins here, perhaps with its columns in another order."""
    short = [value for value in values if isinstance(value, str) and len(value) <= _LONGEST_HEADING]
    known = any(map(columns.field_of, short)) and heading_score(short, columns)[1]
    return known > 1 and known >= heading_score(headings, columns)[1] - 1
