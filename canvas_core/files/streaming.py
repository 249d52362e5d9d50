"""A file of any size, such as a log, in flat memory. A line that cannot be read is named, and the rest are read."""

import gzip
import io
import json
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

import regex

from canvas_core.errors import InputError
from canvas_core.files import limits
from canvas_core.files.delimited import table_lines
from canvas_core.files.json_rows import JSON_SUFFIXES
from canvas_core.files.json_stream import Record, json_records
from canvas_core.files.lines import BadLine, Columns, Line
from canvas_core.files.text import BOM, NOT_TEXT
from canvas_core.files.workbook import workbook_lines

# What a byte that is not text is read as.
UNDECODED = regex.compile("[\udc80-\udcff]")

_OPENING_CHARS = 4_096
_JSON_LINE = regex.compile(r'^\s*+[\[{]\s*+["\[{]', regex.MULTILINE)


def stream_records(path: Path, columns: Columns) -> Iterator[Record | BadLine]:
    """A table's rows, as pairs of heading and cell, or JSON's values. "-" is standard input, and .gz is unpacked.

    Its errors end a sentence that names the file.
    """
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix == ".xlsx":
        yield from _as_records(workbook_lines(path, columns))
        return
    with _opened(path) as file:
        opening = file.read(_OPENING_CHARS)
        if "\0" in opening and UNDECODED.search(opening):
            raise InputError(NOT_TEXT)
        if suffix in JSON_SUFFIXES or (suffix not in (".csv", ".tsv") and _JSON_LINE.search(opening)):
            yield from json_records(opening, file, columns)
        elif opening.strip():
            yield from _as_records(table_lines(_lines(opening, file), columns))


@contextmanager
def _opened(path: Path) -> Iterator[IO[str]]:
    try:
        with ExitStack() as stack:
            opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
            data: Any = sys.stdin.buffer if str(path) == "-" else stack.enter_context(opener(path, "rb"))
            data = io.BufferedReader(data)
            stack.callback(data.detach)
            text = io.TextIOWrapper(data, json.detect_encoding(data.peek(4)[:4]), errors="surrogateescape")
            stack.callback(text.detach)
            yield text
    except UnicodeError:
        raise InputError(NOT_TEXT) from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError("it is cut off, or is not a gzip file. Unpack what there is with gzip -dc.") from None
    except OSError as error:
        raise InputError(f"{error.strerror or error}.") from None


def _lines(opening: str, file: IO[str]) -> Iterator[str]:
    read_line = partial(file.readline, limits.MAX_RECORD_CHARS)
    for line in chain(io.StringIO(opening + read_line()), iter(read_line, "")):
        if len(line) >= limits.MAX_RECORD_CHARS:
            raise InputError(f"it has a line of over {limits.MAX_RECORD_CHARS:,} characters; that is the limit.")
        yield line.removeprefix(BOM) or "\n"


def _as_records(lines: Iterable[Line | BadLine]) -> Iterator[Record | BadLine]:
    return (line if isinstance(line, BadLine) else Record(line.place, tuple(line.cells)) for line in lines)
