"""The one reader of users' files: tables and JSON in, lines of named cells out. No text becomes a number or a date."""

from canvas_core.files.lines import Columns, Line, Unreadable, key_of
from canvas_core.files.reading import JSON_SUFFIXES, read_lines
from canvas_core.files.text import nfc, read_text

__all__ = ["JSON_SUFFIXES", "Columns", "Line", "Unreadable", "key_of", "nfc", "read_lines", "read_text"]
