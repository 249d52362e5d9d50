"""Finding a table's row of headings, and naming the cells below it."""

import reprlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from canvas_core.errors import InputError
from canvas_core.files.lines import BadLine, Columns, Line
from canvas_core.files.watching import check_wanted

# How far down the headings may stand, below titles and blank rows.
HEADING_ROWS = 30


def heading_score(values: Sequence[Any], columns: Columns) -> tuple[bool, int]:
    """Higher for a likelier row of headings, and (False, 0) for none. A plural may as well be a title."""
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


def no_headings(rows: Iterable[Sequence[Any]], columns: Columns) -> InputError:
    found = _other_headings(rows, columns)
    advice = f"Rename one of {', '.join(map(reprlib.repr, found[:8]))}." if found else "Add a row of headings."
    return InputError(f'none of its first {HEADING_ROWS} rows has the heading "{columns.required}". {advice}')


def named(
    rows: Iterator[tuple[str, Sequence[Any]]], columns: Columns, *, margin: bool = False
) -> Iterator[Line | BadLine]:
    """`rows` have their places, and begin with the headings. With `margin`, a cell beyond those is only a remark."""
    if isinstance(first := next(rows), BadLine):
        raise InputError(" ".join(first))
    written = list(first[1])
    headings = columns.singular(written)
    for row in rows:
        check_wanted()
        if isinstance(row, BadLine):
            yield row
            continue
        place, values = row[0], list(row[1][: len(headings)] if margin else row[1])
        filled = [index for index, value in enumerate(values) if str(value).strip()]
        if not filled or values == written:
            continue
        if _heads_another(values, headings, columns):
            headings = columns.singular(written := values)
        elif filled[-1] >= len(headings):
            advice = "Put quotation marks around a cell that contains the separator."
            yield BadLine(place, f"has {filled[-1] + 1} cells under {len(headings)} headings. {advice}")
        else:
            yield Line(place, list(zip(map(str, headings), values, strict=False)))


def _heads_another(values: Sequence[Any], headings: Sequence[Any], columns: Columns) -> bool:
    """Whether a second table begins here, perhaps with its columns in another order."""
    known = columns.mentioned_in("".join(map(str, values))) and heading_score(values, columns)[1]
    return known > 1 and known >= heading_score(headings, columns)[1] - 1
