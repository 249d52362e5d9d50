"""CSV and TSV, as programs write them and as people type them."""

import csv
import logging
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import Any

import regex

from canvas_core.errors import InputError
from canvas_core.files import limits
from canvas_core.files.headings import HEADING_ROWS, heading_index, heading_score, is_title, named, no_headings
from canvas_core.files.lines import Columns, Line
from canvas_core.files.text import BOM

log = logging.getLogger(__name__)

# The first is for a file of one column, whose commas belong to its questions.
_DELIMITERS = "\x1f,;\t|"
_AFTER_A_BOM = regex.compile(f"{BOM}(?:sep=.\n)?([^\n{BOM}]+)")


def delimited_lines(text: str, columns: Columns, *, verbatim: bool) -> Iterator[Line]:
    offset = 0
    for part in [text] if verbatim else _joined_files(text, columns):
        lines = [f"{line}\n" for line in part.split("\n")]
        delimiter, start = _layout(lines[:HEADING_ROWS], columns)
        rows = _rows(lines, start, delimiter, offset, verbatim)
        yield from named(rows, columns, verbatim=verbatim)
        offset += len(lines) - 1


def _joined_files(text: str, columns: Columns) -> list[str]:
    """A byte-order mark before a row of headings is where a second file was appended."""
    starts = [
        found.start()
        for found in _AFTER_A_BOM.finditer(text)
        if columns.mentioned_in(found[1])
        and any(heading_score(_cells(found[1], mark), columns)[1] for mark in _DELIMITERS)
    ]
    parts = (text[start:end].replace(BOM, "") for start, end in pairwise([0, *starts, len(text)]))
    return [part for part in parts if part.strip()] or [""]


def _layout(top: Sequence[str], columns: Columns) -> tuple[str, int]:
    """The delimiter, and the index of the row of headings."""
    tops = {mark: [_cells(line, mark) for line in top] for mark in _DELIMITERS}
    delimiter = max(tops, key=lambda mark: max((heading_score(row, columns), len(row)) for row in tops[mark]))
    start, every = heading_index(tops[delimiter], columns), [row for rows in tops.values() for row in rows]
    if start is None or is_title(tops[delimiter][start], every, columns):
        raise no_headings(every, columns)
    return delimiter, start


def _rows(
    lines: Sequence[str], index: int, delimiter: str, offset: int, verbatim: bool
) -> Iterator[tuple[str, list[str]]]:
    """Each row with its place. Quotation marks enclose a cell, unless they are plainly its text."""
    width = 0
    while index < len(lines):
        reader = _reader(map(lines.__getitem__, range(index, len(lines))), delimiter, strict=True)
        try:
            values = next(reader)
            taken = lines[index : index + reader.line_num]
            if len(taken) > 1 and width and not verbatim:
                span = f"Lines {offset + index + 1} to {offset + index + len(taken)}"
                if width == 1:
                    log.warning("%s stand in quotation marks, and are read as one row.", span)
                elif _swallows_rows(values, taken, delimiter, width):
                    log.warning("%s are read as a row each, with their quotation marks as text.", span)
                    values, taken = _as_typed(lines[index], delimiter), taken[:1]
        except csv.Error as error:
            values, taken = _as_typed(lines[index], delimiter), [lines[index]]
            # A quotation mark that is never closed may be a CSV file that was cut off.
            sound = delimiter == "\t" or (len(values) == (width or len(values)) and not taken[0].count('"') % 2)
            if verbatim or not sound:
                raise InputError(
                    f"line {offset + index + 1} is not valid CSV ({error}). "
                    "A cell that has quotation marks must be in quotation marks, with its own doubled."
                ) from None
        if len(values) > limits.MAX_COLUMNS:
            raise limits.too_many("columns", limits.MAX_COLUMNS)
        yield f"line {offset + index + 1}", values
        index, width = index + len(taken), width or len(values)


def _swallows_rows(values: Sequence[str], lines: Sequence[str], delimiter: str, width: int) -> bool:
    """Whether a cell of several lines is really rows, from one stray quotation mark to the next."""
    whole = [len(_as_typed(line, delimiter)) == width for line in lines if line.strip()]
    if delimiter != "\t":
        return len(values) != width and all(whole)
    # A quotation mark inside the cell was doubled, which only a program does.
    holds_tabs = any("\t" in value and "\n" in value and '"' not in value for value in values)
    return len(values) > width or (holds_tabs and (len(values) != width or any(whole[:-1])))


def _as_typed(line: str, delimiter: str) -> list[str]:
    """The cells of one line. Only quotation marks around a whole cell are dropped."""
    found = _cell_pattern(delimiter).finditer(line.removesuffix("\n") + delimiter)
    return [each["typed"] if each["quoted"] is None else each["quoted"].replace('""', '"') for each in found]


@cache
def _cell_pattern(delimiter: str) -> regex.Pattern[str]:
    mark = regex.escape(delimiter)
    # A title in quotation marks may hold a comma, but no tab.
    title, inside = ("", r'[^"\t]') if delimiter == "\t" else ('(?:"[^"]*+")?', '[^"]')
    return regex.compile(rf' *+(?:"(?P<quoted>(?:{inside}|"")*+)" *+|(?P<typed>{title}[^{mark}]*+)){mark}')


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        return next(_reader([line], delimiter, strict=False))
    except csv.Error:  # too long for a heading
        return []


def _reader(lines: Iterable[str], delimiter: str, *, strict: bool) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
