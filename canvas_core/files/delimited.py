"""CSV and TSV, as programs write them and as people type them."""

import csv
import logging
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, islice, pairwise
from typing import Any

import regex

from canvas_core.files import limits
from canvas_core.files.headings import HEADING_ROWS, heading_index, heading_score, is_title, named, no_headings
from canvas_core.files.lines import BadLine, Columns, Line
from canvas_core.files.text import BOM

log = logging.getLogger(__name__)

# The first is for a file of one column, whose commas belong to its questions.
_DELIMITERS = "\x1f,;\t|"
_AFTER_A_BOM = regex.compile(f"{BOM}(?:sep=.\n)?([^\n{BOM}]+)")


def delimited_lines(text: str, columns: Columns) -> Iterator[Line | BadLine]:
    offset = 0
    for part in _joined_files(text, columns):
        lines = [f"{line}\n" for line in part.split("\n")]
        yield from table_lines(iter(lines), columns, offset)
        offset += len(lines) - 1


def table_lines(lines: Iterator[str], columns: Columns, offset: int = 0) -> Iterator[Line | BadLine]:
    """One table, read no further ahead than its next row."""
    top = list(islice(lines, HEADING_ROWS))
    delimiter, start = _layout(top, columns)
    # Excel takes such a line as its setting, and does not show it.
    hidden = int(top[0].startswith("sep="))
    rows = _rows(chain(top[start:], lines), offset + start + 1, hidden, delimiter)
    return named(rows, columns)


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


def _rows(lines: Iterator[str], number: int, hidden: int, delimiter: str) -> Iterator[tuple[str, Any]]:
    """Each row with its place, from line `number`. Quotation marks enclose a cell, unless plainly its text.

    `hidden` counts the lines that are no row in a spreadsheet, such as the second line of a cell.
    """
    width = 0
    ahead: deque[str] = deque()  # read for a row that turned out not to hold them

    def following(taken: list[str]) -> Iterator[str]:
        while line := ahead.popleft() if ahead else next(lines, ""):
            taken.append(line)
            yield line

    while True:
        taken: list[str] = []
        fault, place = None, f"row {number - hidden} (line {number})" if hidden else f"line {number}"
        try:
            values = next(_reader(following(taken), delimiter, strict=True))
            used = len(taken)
            if used > 1 and width:
                span = f"Lines {number} to {number + used - 1}"
                if width == 1:
                    log.warning("%s stand in quotation marks, and are read as one row.", span)
                elif _swallows_rows(values, taken, delimiter, width):
                    log.warning("%s are read as a row each, with their quotation marks as text.", span)
                    values, used = _as_typed(taken[0], delimiter), 1
        except StopIteration:
            return
        except csv.Error as error:
            values, used = _as_typed(taken[0], delimiter), 1
            # A quotation mark that is never closed may be a CSV file that was cut off.
            sound = delimiter == "\t" or (len(values) == (width or len(values)) and not taken[0].count('"') % 2)
            if not sound:
                advice = "A cell that has quotation marks must be in quotation marks, with its own doubled."
                fault = BadLine(place, f"is not valid CSV ({error}). {advice}")
        if not fault and len(values) > limits.MAX_COLUMNS:
            raise limits.too_many("columns", limits.MAX_COLUMNS)
        yield fault or (place, values)
        ahead.extendleft(reversed(taken[used:]))
        number, hidden, width = number + used, hidden + used - 1, width or len(values)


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
