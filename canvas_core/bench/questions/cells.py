"""A JSONL, CSV, TSV or XLSX file as lines of named cells. No text is ever turned into a number or a date."""

import csv
import json
import warnings
import zipfile
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO
from xml.etree.ElementTree import ParseError

from canvas_core.bench.questions.columns import QUESTIONS, Columns
from canvas_core.errors import InputError

MAX_FILE_BYTES = 100_000_000
# How far down the headings may stand, below titles and blank rows.
_HEADING_ROWS = 30
# The first is for a file of one column, whose commas belong to its questions.
_DELIMITERS = "\x1f,;\t|"


class Unreadable(NamedTuple):
    """A cell whose text is not known. That matters only in a column that is used."""

    reason: str


class Line(NamedTuple):
    place: str  # "line 3" or "row 3", for messages
    cells: Sequence[tuple[str, Any]]  # heading and value


def read_lines(path: Path, columns: Columns = QUESTIONS) -> Generator[Line, None, None]:
    """Its errors end a sentence that names the file."""
    readers = {".jsonl": _json, ".ndjson": _json, ".csv": _delimited, ".tsv": _delimited, ".txt": _delimited}
    reader = (readers | {".xlsx": _workbook}).get(path.suffix.lower())
    if reader is None:
        raise InputError("its name does not end in .jsonl, .csv, .tsv or .xlsx. Save it as one of those.")
    try:
        _check_size(path.stat().st_size, "it has")
        yield from reader(path, columns)
    except UnicodeError:
        raise InputError('it is not UTF-8 or UTF-16 text. In a spreadsheet, save it as "CSV UTF-8" or XLSX.') from None
    except OSError as error:
        raise InputError(f"{error.strerror or error}.") from None


def _check_size(size: int, opening: str) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"{opening} {size / 1e6:,.1f} MB; the limit is {MAX_FILE_BYTES / 1e6:.0f} MB. Split it.")


def _open_text(path: Path) -> TextIO:
    with path.open("rb") as file:
        return path.open(encoding=json.detect_encoding(file.read(4)))


def _json(path: Path, columns: Columns) -> Iterator[Line]:
    with _open_text(path) as file:
        for number, text in enumerate(file, start=1):
            if not text.strip():
                continue
            try:
                # Numbers keep their spelling, and pairs keep a key that is given twice.
                pairs = json.loads(
                    text, parse_int=str, parse_float=str, parse_constant=lambda _: None, object_pairs_hook=tuple
                )
            except (json.JSONDecodeError, RecursionError) as error:
                cause = getattr(error, "msg", "it is nested too deeply")
                raise InputError(f"line {number} is not JSON ({cause}). Each line must be one whole object.") from None
            if not isinstance(pairs, tuple):
                raise InputError(
                    f'line {number} is not an object such as {{"{columns.required}": "..."}}. Give one per line.'
                )
            yield Line(f"line {number}", pairs)


def _delimited(path: Path, columns: Columns) -> Iterator[Line]:
    with _open_text(path) as file:
        top = list(islice(file, _HEADING_ROWS))
        number = 0
        try:
            tops = {mark: [next(_split([text], mark, strict=False)) for text in top] for mark in _DELIMITERS}
            scores = {mark: [_heading_score(values, columns) for values in tops[mark]] for mark in tops}
            delimiter = max(scores, key=lambda mark: max(scores[mark], default=(0, 0)))
            start = _heading_index(tops[delimiter], columns)
            if start is None:
                raise _no_headings(columns)
            file.seek(0)
            number = start
            reader = _split(islice(file, start, None), delimiter, strict=True)
            headings = next(reader)
            number = start + reader.line_num
            for values in reader:
                yield from _named(f"line {number + 1}", headings, values)
                number = start + reader.line_num
        except csv.Error as error:
            raise InputError(
                f"line {number + 1} is not valid CSV ({error}). "
                "A cell that has quotation marks must be in quotation marks, with its own doubled."
            ) from None


def _split(lines: Iterable[str], delimiter: str, *, strict: bool) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _workbook(path: Path, columns: Columns) -> Iterator[Line]:
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(sum(member.file_size for member in archive.infolist()), "unpacked, it has")
        # openpyxl warns about styles and extensions that it leaves out, none of which hold text.
        with warnings.catch_warnings(action="ignore"):
            book = load_workbook(path, read_only=True, data_only=True)
        with closing(book):
            yield from _only_sheet(book, columns)
    except InputError:
        raise
    except (zipfile.BadZipFile, KeyError, ParseError, ValueError):
        raise InputError("it is damaged, has a password, or is not an XLSX workbook. Save it again as XLSX.") from None


def _only_sheet(book: Any, columns: Columns) -> Iterator[Line]:
    starts = {}
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs store a wrong size, which would cut rows off
        start = _heading_index(list(islice(_shown_rows(sheet), _HEADING_ROWS)), columns)
        if start is not None and sheet.sheet_state == "visible":
            starts[sheet.title] = start
    if not starts:
        raise _no_headings(columns)
    if len(starts) > 1:
        raise InputError(
            f"several sheets have {columns.required}s ({', '.join(starts)}). Put them on one, or hide the others."
        )
    ((title, start),) = starts.items()
    rows = islice(_shown_rows(book[title]), start, None)
    headings = next(rows)
    for number, values in enumerate(rows, start=start + 2):
        # In a sheet, a cell beyond the headings is a remark in the margin and not a sign of a wrong split.
        yield from _named(f"row {number}", headings, values[: len(headings)])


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
        return Unreadable(f"a date or time ({value}) whose spelling was not kept")
    if cell.number_format in ("General", "@"):
        return f"{value:.15g}"
    if set(cell.number_format) == {"0"} and value == int(value):
        return f"{int(value):0{len(cell.number_format)}d}"
    return Unreadable(f"the number {value} shown in the format {cell.number_format}")


def _no_headings(columns: Columns) -> InputError:
    return InputError(
        f'none of its first {_HEADING_ROWS} rows has the heading "{columns.required}". Add a row of headings.'
    )


def _heading_score(values: Sequence[Any], columns: Columns) -> tuple[int, int]:
    fields = {columns.field_of(value) for value in values} - {None}
    return (len(fields), len(values)) if columns.required in fields else (0, 0)


def _heading_index(rows: Sequence[Sequence[Any]], columns: Columns) -> int | None:
    known = [_heading_score(values, columns)[0] for values in rows]
    return known.index(max(known)) if any(known) else None


def _named(place: str, headings: Sequence[Any], values: Sequence[Any]) -> Iterator[Line]:
    filled = [index for index, value in enumerate(values) if str(value).strip()]
    if not filled or (len(headings) > 1 and list(values) == list(headings)):
        return
    if filled[-1] >= len(headings):
        raise InputError(
            f"{place} has {filled[-1] + 1} cells under {len(headings)} headings. "
            "Put quotation marks around a cell that contains the separator."
        )
    yield Line(place, list(zip(map(str, headings), values, strict=False)))
