"""The one sheet of an XLSX workbook that has the table, with its cells as they are shown."""

import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from xml.parsers import expat

import regex

from canvas_core.errors import InputError
from canvas_core.files import limits
from canvas_core.files.lines import (
    HEADING_ROWS,
    BadLine,
    Columns,
    Line,
    Unreadable,
    heading_index,
    heading_score,
    is_title,
    named,
    no_headings,
)

# How a workbook spells a control character, such as the carriage return _x000D_, and the underscore of such a text.
_ESCAPED = regex.compile(r"_x(00[01][0-9A-F]|005F)_", regex.IGNORECASE)


def workbook_lines(path: Path, columns: Columns) -> Iterator[Line | BadLine]:
    from openpyxl import load_workbook

    check_workbook(path, limits.MAX_CELLS)
    with _opening():
        # openpyxl warns about styles and extensions that it leaves out, none of which hold text.
        with warnings.catch_warnings(action="ignore"):
            book = load_workbook(path, read_only=True, data_only=True)
        with closing(book):
            sheet, start = _only_sheet(book, columns)
            numbered = islice(enumerate(_shown_rows(sheet), start=1), start, None)
            rows = ((f"row {number}", list(map(_unescaped, row))) for number, row in numbered if row)
            yield from named(rows, columns, margin=True)


def check_workbook(path: Path, most_cells: int) -> None:
    """Raises at a workbook's first row or cell past a limit, before openpyxl would build every one of them."""
    extent = _Extent(most_cells)
    with _opening(), zipfile.ZipFile(path) as archive:
        limits.check_size(path.stat().st_size)
        limits.check_size(sum(member.file_size for member in archive.infolist()), "unpacked, it has")
        for member in archive.infolist():
            part = archive.read(member)
            # Counting bytes settles the plain case at once, where parsing takes a second for a million cells.
            if b"<sheetData" in part and sum(map(part.count, (b"<c ", b"<c>", b"<c/>"))) > most_cells:
                raise limits.too_many("cells", most_cells)
            parser = expat.ParserCreate(namespace_separator=" ")
            parser.StartElementHandler = extent.start_of_part()
            with suppress(expat.ExpatError):  # a picture is not XML
                parser.Parse(part, True)


class _Extent:
    """Counts a sheet's rows and cells as openpyxl does: those that it skips are there, and empty."""

    _ROW, _CELL = (f"http://schemas.openxmlformats.org/spreadsheetml/2006/main {name}" for name in ("row", "c"))

    def __init__(self, most_cells: int) -> None:
        from openpyxl.utils import column_index_from_string

        self._index, self._most_cells = column_index_from_string, most_cells
        self._row = self._column = self._cells = 0

    def start_of_part(self) -> Any:
        self._row = 0
        return self._element

    def _element(self, name: str, attributes: dict[str, str]) -> None:
        if name == self._CELL and self._row:
            column = self._index(attributes["r"].rstrip("0123456789")) if "r" in attributes else self._column + 1
            self._cells += column - self._column if column > self._column else 1
            self._column = column
            if column > limits.MAX_COLUMNS:
                raise limits.too_many("columns", limits.MAX_COLUMNS)
            if self._cells > self._most_cells:
                raise limits.too_many("cells", self._most_cells)
        elif name == self._ROW:
            self._row, self._column = max(int(float(attributes.get("r", 0))), self._row + 1), 0
            if self._row > limits.MAX_ROWS:
                raise limits.too_many("rows", limits.MAX_ROWS)


@contextmanager
def _opening() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{error.strerror or error}.") from None
    except (
        zipfile.BadZipFile,
        zlib.error,
        ParseError,
        LookupError,
        ValueError,
        TypeError,
        OverflowError,
        RuntimeError,
    ):
        raise InputError("it is damaged, has a password, or is not an XLSX workbook. Save it again as XLSX.") from None


def _only_sheet(book: Any, columns: Columns) -> tuple[Any, int]:
    """Returns the visible sheet that has the table, and the index of its row of headings."""
    tops = {}
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs store a wrong size, which would cut rows off
        if sheet.sheet_state == "visible":
            tops[sheet.title] = list(islice(_shown_rows(sheet), HEADING_ROWS))
    starts = {title: start for title, top in tops.items() if (start := heading_index(top, columns)) is not None}
    exact = [title for title, start in starts.items() if heading_score(tops[title][start], columns)[0]]
    titles, every = exact or list(starts), [row for top in tops.values() for row in top]
    if len(titles) > 1:
        raise InputError(
            f"several sheets have {columns.required}s ({', '.join(titles)}). Put them on one, or hide the others."
        )
    if not titles or is_title(tops[titles[0]][starts[titles[0]]], every, columns):
        raise no_headings(every, columns)
    return book[titles[0]], starts[titles[0]]


def _unescaped(value: str | Unreadable) -> str | Unreadable:
    return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), value) if isinstance(value, str) else value


def _shown_rows(sheet: Any) -> Iterator[list[Any]]:
    return ([_shown(cell) for cell in row] for row in sheet.iter_rows())


def _shown(cell: Any) -> str | Unreadable:
    value = cell.value
    if cell.data_type == "e":
        return Unreadable(f"the error {value}")
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, bool):
        return str(value).upper()
    if not isinstance(value, int | float):
        return Unreadable(f"a date or time ({value}) whose spelling was not kept", str(value))
    if cell.number_format in ("General", "@"):
        return f"{value:.15g}"
    if set(cell.number_format) == {"0"} and value == int(value):
        return f"{int(value):0{len(cell.number_format)}d}"
    return Unreadable(f"the number {value} shown in the format {cell.number_format}", str(value))
