"""A file of any of the formats as lines of named cells."""

from collections.abc import Generator, Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from canvas_core.errors import InputError
from canvas_core.files.delimited import delimited_lines
from canvas_core.files.json_rows import JSON_SUFFIXES, json_lines
from canvas_core.files.lines import BadLine, Columns, Line, Unreadable
from canvas_core.files.text import decoded, tidy, unfenced
from canvas_core.files.workbook import workbook_lines

_DEEPEST = 8  # no format of ours has text further down


def read_lines(path: Path, columns: Columns) -> Generator[Line, None, None]:
    """All text is in NFC. Its errors end a sentence that names the file."""
    suffix = path.suffix.lower()
    if suffix in JSON_SUFFIXES:
        lines = json_lines(unfenced(decoded(path)), columns)
    elif suffix in (".csv", ".tsv", ".txt"):
        lines = _all_good(delimited_lines(unfenced(decoded(path)), columns))
    elif suffix == ".xlsx":
        lines = _all_good(workbook_lines(path, columns))
    else:
        raise InputError("its name does not end in .jsonl, .json, .csv, .tsv or .xlsx. Save it as one of those.")
    mended = lru_cache(maxsize=64)(lambda headings: columns.singular(list(map(tidy, headings))))
    for place, cells in lines:
        headings = mended(tuple(heading for heading, _ in cells))
        yield Line(place, tuple(zip(headings, (_tidied(value) for _, value in cells), strict=True)))


def _all_good(lines: Iterable[Line | BadLine]) -> Iterator[Line]:
    for line in lines:
        if isinstance(line, BadLine):
            raise InputError(" ".join(line))
        yield line


def _tidied(value: Any, depth: int = 0) -> Any:
    if isinstance(value, str):
        return tidy(value)
    if isinstance(value, list | tuple) and not isinstance(value, Unreadable) and depth < _DEEPEST:
        return type(value)(_tidied(each, depth + 1) for each in value)
    return value
