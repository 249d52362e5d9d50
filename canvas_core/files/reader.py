"""Reading a table or a JSON file as lines of named cells. No text becomes a number or a date.

An error's message does not name the file, so callers put "Cannot read FILE: " before it.
"""

import io
from collections.abc import Generator, Iterator
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

import regex

from canvas_core.errors import InputError
from canvas_core.files import limits
from canvas_core.files.delimited import delimited_lines
from canvas_core.files.json_values import json_values, rows_in
from canvas_core.files.lines import BadLine, Columns, Line, Unreadable
from canvas_core.files.parquet import parquet_lines
from canvas_core.files.renaming import ColumnNames, Renaming
from canvas_core.files.text import decoded, opened, tidy
from canvas_core.files.workbook import workbook_lines
from canvas_core.progress import check_wanted

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")

_OPENING_CHARS = 4_096
_JSON_LINE = regex.compile(r'^\s*+[\[{]\s*+["\[{]', regex.MULTILINE)
_DEEPEST = 8  # no format of ours has text further down


def read_lines(
    path: Path, columns: Columns, given: ColumnNames | None = None, *, suffix: str = ""
) -> Generator[Line, None, None]:
    """Reads a file that must be within the limits and have no bad line. All its text is put in NFC.

    `given` has the headings that a user gave for its fields. `suffix` gives the format, where its name does not.
    """
    if given:
        renaming = Renaming(columns, given)
        yield from renaming.applied(read_lines(path, renaming.columns, suffix=suffix))
        return
    suffix = suffix or path.suffix.lower()
    if suffix in JSON_SUFFIXES:
        lines = _json_rows(decoded(path), columns)
    elif suffix in (".csv", ".tsv", ".txt"):
        lines = delimited_lines("", io.StringIO(decoded(path)), columns)
    elif suffix == ".xlsx":
        lines = workbook_lines(path, columns)
    elif suffix == ".parquet":
        lines = parquet_lines(path, limited=True)
    else:
        raise InputError("its name does not end in .jsonl, .json, .csv, .tsv, .xlsx or .parquet. Save it as one.")
    mended = lru_cache(maxsize=64)(lambda headings: columns.singular(list(map(tidy, headings))))
    for line in lines:
        if isinstance(line, BadLine):
            advice = " Give one whole object on each line, or one array of them." * (suffix in JSON_SUFFIXES)
            raise InputError(f"{line.place} {line.reason}{advice}")
        if len(line.cells) > limits.MAX_COLUMNS:
            raise limits.too_many("columns", limits.MAX_COLUMNS)
        headings = mended(tuple(heading for heading, _ in line.cells))
        yield Line(line.place, tuple(zip(headings, (_tidied(value) for _, value in line.cells), strict=True)))


def stream_lines(path: Path, columns: Columns) -> Iterator[Line | BadLine]:
    """Reads a file of any size, such as a log, in flat memory, and goes on after a bad line.

    "-" is standard input, and .gz is unpacked. JSON's values come as they are: see `rows_in` for the rows inside one.
    """
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".xlsx", ".parquet"):
        yield from workbook_lines(path, columns) if suffix == ".xlsx" else parquet_lines(path)
        return
    with opened(path) as file:
        opening = file.read(_OPENING_CHARS)
        if suffix in JSON_SUFFIXES or (suffix not in (".csv", ".tsv") and _JSON_LINE.search(opening)):
            yield from json_values(opening, file, limits.MAX_RECORD_CHARS)
        elif opening.strip():
            yield from delimited_lines(opening, file, columns)


def _json_rows(text: str, columns: Columns) -> Iterator[Line | BadLine]:
    values = json_values("", io.StringIO(text), limits.MAX_FILE_BYTES)
    first = list(islice(values, 2))
    count = 0
    for value in chain(first, values):
        # Among several objects, one with a list inside is a row all the same.
        whole = isinstance(value, BadLine) or (len(first) > 1 and isinstance(value.cells, tuple))
        for row in [value] if whole else rows_in(value, columns, alone=len(first) == 1):
            check_wanted()
            if (count := count + 1) > limits.MAX_ROWS:
                raise limits.too_many("rows", limits.MAX_ROWS)
            is_array = isinstance(row, Line) and isinstance(row.cells, list)
            yield BadLine(row.place, "is not an object.") if is_array else row


def _tidied(value: Any, depth: int = 0) -> Any:
    if isinstance(value, str):
        return tidy(value)
    if isinstance(value, list | tuple) and not isinstance(value, Unreadable) and depth < _DEEPEST:
        return type(value)(_tidied(each, depth + 1) for each in value)
    return value
