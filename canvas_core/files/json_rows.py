"""JSON as rows: an object on each line, an array of objects, or an object that holds the table."""

import json
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import regex

from canvas_core.errors import InputError
from canvas_core.files import limits
from canvas_core.files.lines import Columns, Line
from canvas_core.files.watching import check_wanted

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
# Space, comments, and the byte-order mark of a second file that was appended.
_BETWEEN = regex.compile(r"(?:[\s,\ufeff\x1c-\x1f]++|(?:#|//).*+)*+")


def json_lines(text: str, columns: Columns) -> Iterator[Line]:
    values = _values(text)
    first = list(islice(values, 2))
    if len(first) == 1 and (table := table_in(first[0][1], columns)):
        first = [(first[0][0], table)]
    for number, value in chain(first, values):
        if not isinstance(value, list):
            yield _line(f"line {number}", value, columns)
        elif len(value) > limits.MAX_ROWS:
            raise limits.too_many("rows", limits.MAX_ROWS)
        else:
            yield from (_line(f"row {row}", each, columns) for row, each in enumerate(value, start=1))


def _whole(number: str) -> str:
    """pandas writes 1989 as 1989.0 in a column that has a gap."""
    return number.removesuffix(".0")


def json_decoder() -> json.JSONDecoder:
    """Numbers keep their spelling, and an object is a tuple of pairs."""
    return json.JSONDecoder(parse_int=str, parse_float=_whole, parse_constant=lambda _: None, object_pairs_hook=tuple)


def _values(text: str) -> Iterator[tuple[int, Any]]:
    """Each with the line that it starts on."""
    decoder = json_decoder()
    number, counted, end = 1, 0, 0
    while (gap := _BETWEEN.match(text, end)) and (start := gap.end()) < len(text):
        number, counted = number + text.count("\n", counted, start), start
        try:
            value, end = decoder.raw_decode(text, start)
        except RecursionError:
            raise InputError(f"line {number} is not JSON (it is nested too deeply). Flatten it.") from None
        except json.JSONDecodeError as error:
            # In a file with an object on each line, one that is cut off shows only on the next.
            at = number if text[start] == "{" and text[start + 1 : start + 2] != "\n" else error.lineno
            raise InputError(
                f"line {at} is not JSON ({error.msg}). Give one whole object on each line, or one array of them."
            ) from None
        yield number, value


def table_in(value: Any, columns: Columns) -> list[Any] | None:
    """The rows of {"data": [...]}, or of the object of columns that pandas writes by default."""
    if not isinstance(value, tuple):
        return None
    if _has_required(value, columns):
        if not all(isinstance(cells, tuple) and all(key.isdecimal() for key, _ in cells) for _, cells in value):
            return None
        rows: dict[str, list[tuple[str, Any]]] = {}
        for heading, cells in value:
            for index, cell in cells:
                rows.setdefault(index, []).append((heading, cell))
        return [tuple(cells) for cells in rows.values()]
    tables = [rows for _, rows in value if isinstance(rows, list) and rows and _has_required(rows[0], columns)]
    return tables[0] if len(tables) == 1 else None


def _has_required(pairs: Any, columns: Columns) -> bool:
    return isinstance(pairs, tuple) and any(columns.field_of(key) == columns.required for key, _ in pairs)


def _line(place: str, pairs: Any, columns: Columns) -> Line:
    check_wanted()
    if not isinstance(pairs, tuple):
        raise InputError(f'{place} is not an object with the key "{columns.required}". Give one for each row.')
    if len(pairs) > limits.MAX_COLUMNS:
        raise limits.too_many("columns", limits.MAX_COLUMNS)
    return Line(place, pairs)
