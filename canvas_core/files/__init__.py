"""Users' files: one reader, which turns tables and JSON into lines of named cells, and one writer."""

from canvas_core.files.lines import BadLine, Columns, Line, Unreadable, key_of
from canvas_core.files.reader import JSON_SUFFIXES, read_lines, stream_lines
from canvas_core.files.renaming import ColumnNames
from canvas_core.files.text import nfc, read_text

__all__ = [
    "JSON_SUFFIXES",
    "BadLine",
    "ColumnNames",
    "Columns",
    "Line",
    "Unreadable",
    "key_of",
    "nfc",
    "read_lines",
    "read_text",
    "stream_lines",
]
