"""CSV and TSV, as programs write them and as people type them."""

import csv
import io
import logging
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import IO, Any

import regex

from canvas_core.errors import InputError
from canvas_core.files import limits
from canvas_core.files.lines import (
    HEADING_ROWS,
    BadLine,
    Columns,
    Line,
    heading_index,
    heading_score,
    is_title,
    named,
    no_headings,
)
from canvas_core.files.text import BOM, check_decoded

log = logging.getLogger(__name__)

# The first is for a file of one column, whose commas belong to its questions.
_DELIMITERS = "\x1f,;\t|"


def delimited_lines(opening: str, file: IO[str], columns: Columns) -> Iterator[Line | BadLine]:
    """Yields a table's rows, reading no further ahead than the next. `opening` is what has been read of the file."""
    for start, part in groupby(_lines(opening, file, columns), key=itemgetter(0)):
        lines = map(itemgetter(1), part)
        top = list(islice(lines, HEADING_ROWS))
        delimiter, index = _layout(top, columns)
        # Excel takes such a line as its setting, and does not show it.
        hidden = int(top[0].startswith("sep="))
        yield from named(_rows(chain(top[index:], lines), start[0] + index, hidden, delimiter), columns)


def _lines(opening: str, file: IO[str], columns: Columns) -> Iterator[tuple[tuple[int, int], str]]:
    """Each line, with the place where its table starts. A byte-order mark before headings starts an appended file."""
    read_line = partial(file.readline, limits.MAX_RECORD_CHARS)
    start, filled = (1, 0), False
    for number, line in enumerate(chain(io.StringIO(opening + read_line() or "\n"), iter(read_line, "")), start=1):
        if len(line) >= limits.MAX_RECORD_CHARS:
            raise InputError(f"it has a line of over {limits.MAX_RECORD_CHARS:,} characters; that is the limit.")
        check_decoded(line, number)
        text, *after_marks = line.removesuffix("\n").split(BOM)
        for index, piece in enumerate(after_marks, start=1):
            if (filled or text.strip()) and _starts_a_file(piece, columns):
                if text:
                    yield start, f"{text}\n"
                start, text = (number, index), ""
            text += piece
        filled = filled or bool(text.strip())
        yield start, f"{text}\n"


def _starts_a_file(line: str, columns: Columns) -> bool:
    return line[:-1] == "sep=" or any(heading_score(_cells(line, mark), columns)[1] for mark in _DELIMITERS)


def _layout(top: Sequence[str], columns: Columns) -> tuple[str, int]:
    """The delimiter, and the index of the row of headings."""
    tops = {mark: [_cells(line, mark) for line in top] for mark in _DELIMITERS}
    delimiter = max(tops, key=lambda mark: max((heading_score(row, columns), len(row)) for row in tops[mark]))
    start, every = heading_index(tops[delimiter], columns), [row for rows in tops.values() for row in rows]
    if start is None or is_title(tops[delimiter][start], every, columns):
        raise no_headings(every, columns)
    return delimiter, start


def _rows(lines: Iterator[str], number: int, hidden: int, delimiter: str) -> Iterator[BadLine | tuple[str, Any]]:
    """Yields each row with its place, from line `number`. Quotation marks enclose a cell, unless plainly part of it.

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
