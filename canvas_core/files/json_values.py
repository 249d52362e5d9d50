"""JSON values one at a time, from lines or from one long array, going on after those that are broken."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any

from canvas_core.files.lines import BadLine, Columns, Line
from canvas_core.files.text import check_decoded

# Numbers keep their spelling, except that pandas writes 1989 as 1989.0 in a column that has a gap.
# An object is a tuple of pairs, which keeps a key that is given twice.
DECODER = json.JSONDecoder(
    parse_int=str,
    parse_float=lambda number: number.removesuffix(".0"),
    parse_constant=lambda _: None,
    object_pairs_hook=tuple,
)

_WINDOW_CHARS = 1 << 17
# An array that is longer, or on several lines, is the file's list of records.
_SHORT_ARRAY = 1 << 16
# Space, comments, a Markdown fence, and what an appended file or a crash leaves.
_BETWEEN = re.compile(r"(?:[\s,\ufeff\x00\x1c-\x1f]+|(?:#|//|```).*)*+")
_OPENS_RECORDS = re.compile(r"\[\s*+(?:\[\s*+)?[{\]]")
_INDENT = re.compile(r"[ \t]*")


def json_values(opening: str, file: IO[str], most_chars: int) -> Iterator[Line | BadLine]:
    """Gives objects and short arrays. `opening` has been read of the file, and `most_chars` limits an object."""
    return _Window(opening, file, most_chars).values()


def rows_in(line: Line | BadLine, columns: Columns, *, alone: bool = False) -> Iterator[Line | BadLine]:
    """Yields the rows of an array, of {"data": [...]} or of pandas' object of columns. Any other value is one row.

    In a value that is `alone` in its file, the one list of objects is the table even if it lacks the required column.
    """
    rows = None if isinstance(line, BadLine) else _table_in(line.cells, columns, alone)
    if rows is None:
        yield line
    for number, row in enumerate(rows or (), start=1):
        place = f"{line.place}, row {number}"
        yield Line(place, row) if isinstance(row, tuple | list) else BadLine(place, "is not an object.")


def _table_in(value: Any, columns: Columns, alone: bool) -> list[Any] | None:
    if isinstance(value, list):
        return value
    if _has_required(value, columns):
        if not all(type(cells) is tuple and all(key.isdecimal() for key, _ in cells) for _, cells in value):
            return None
        rows: dict[str, list[tuple[str, Any]]] = {}
        for heading, cells in value:
            for index, cell in cells:
                rows.setdefault(index, []).append((heading, cell))
        return [tuple(cells) for cells in rows.values()] or None
    lists = [rows for _, rows in value if isinstance(rows, list) and rows and isinstance(rows[0], tuple)]
    tables = [rows for rows in lists if _has_required(rows[0], columns)] or lists * alone
    return tables[0] if len(tables) == 1 else None


def _has_required(pairs: Any, columns: Columns) -> bool:
    return isinstance(pairs, tuple) and any(columns.field_of(key) == columns.required for key, _ in pairs)


class _Window:
    """The part of the file that is in memory. `at` is the next character to read, on line `number`."""

    def __init__(self, opening: str, file: IO[str], most_chars: int) -> None:
        self.file, self.text, self.at, self.most_chars = file, opening, 0, most_chars
        self.number, self.indent, self.row = 1, _indent(opening, 0), 0
        self.open_arrays, self.ended = 0, False
        self.passed = 0  # characters

    def values(self) -> Iterator[Line | BadLine]:
        objects = 0
        while self._to_next_value():
            first = self.text[self.at]
            if first == "[" and (array := self._short_array()):
                yield array
            elif first == "]" or _OPENS_RECORDS.match(self.text, self.at):
                self.open_arrays = max(0, self.open_arrays + (1 if first == "[" else -1))
                self._move(self.at + 1)
            else:
                self.row += 1
                crowded = self.row > 1 or (self.open_arrays and self.text[self.at - 1 : self.at] == "[")
                place = f"line {self.number}, row {self.row}" if crowded else f"line {self.number}"
                value = self._object(place) if first == "{" else BadLine(place, "is not a JSON object.")
                if isinstance(value, BadLine):
                    start = self.passed
                    self._skip_record()
                    self.open_arrays = 0  # its end may be among what was skipped
                    if crowded:
                        lost = max(1, (self.passed - start) * objects // start)
                        value = BadLine(place, f"{value.reason} The rest of its line is left out.", lost)
                objects += 1
                yield value
        if self.open_arrays:
            yield BadLine(f"line {self.number}", "is not JSON (the array is never closed).")

    def _object(self, place: str) -> Line | BadLine:
        while True:
            try:
                return self._take(place, *DECODER.raw_decode(self.text, self.at))
            except RecursionError:
                return BadLine(place, "is not JSON (it is nested too deeply).")
            except json.JSONDecodeError as error:
                # The window's edge may be what cut it off.
                cut = not self.ended and (error.msg.startswith("Unterminated") or len(self.text) - error.pos < 16)
                if not cut:
                    cause = error.msg.removesuffix(" at").removesuffix(" starting")
                    if self.text[self.at + 1 : self.at + 2] == "\n":  # an object on several lines
                        line = self.number + self.text.count("\n", self.at, error.pos)
                        cause += f" on line {line}"
                    return BadLine(place, f"is not JSON ({cause}).")
                if len(self.text) - self.at >= self.most_chars:
                    return BadLine(place, f"has no whole object in {self.most_chars:,} characters, which is the limit.")
                self._read(max(len(self.text) - self.at, _WINDOW_CHARS))

    def _short_array(self) -> Line | None:
        try:
            value, length = DECODER.raw_decode(self.text[self.at : self.at + _SHORT_ARRAY].partition("\n")[0])
        except (json.JSONDecodeError, RecursionError):
            return None
        return self._take(f"line {self.number}", value, self.at + length)

    def _take(self, place: str, value: Any, end: int) -> Line:
        # Only a whole value is checked, since a broken line may have been cut off in the middle of a character.
        check_decoded(self.text[self.at : end], self.number)
        self._move(end)
        return Line(place, value)

    def _to_next_value(self) -> bool:
        while self._fill():
            gap = _BETWEEN.match(self.text, self.at)
            if not gap or gap.end() == self.at:
                return True
            self._move(gap.end())
        return False

    def _skip_record(self) -> None:
        """Moves to the next line that is not inside a record which is written over several."""
        indent = self.indent
        while self._fill():
            end = self.text.find("\n", self.at)
            self._move(len(self.text) if end < 0 else end + 1)
            if end >= 0 and self._fill() and self.indent <= indent:
                start = self.at + self.indent
                if self.text[start : start + 1] != "}":
                    return

    def _move(self, end: int) -> None:
        if lines := self.text.count("\n", self.at, end):
            self.number, self.row = self.number + lines, 0
            self.indent = _indent(self.text, self.text.rfind("\n", self.at, end) + 1)
        self.at, self.passed = end, self.passed + end - self.at

    def _fill(self) -> bool:
        """Returns whether there is more to read."""
        if not self.ended and len(self.text) - self.at < _SHORT_ARRAY:
            self._read(_WINDOW_CHARS)
        return self.at < len(self.text)

    def _read(self, count: int) -> None:
        more = self.file.read(count)
        self.text, self.at, self.ended = self.text[self.at :] + more, 0, len(more) < count


def _indent(text: str, start: int) -> int:
    found = _INDENT.match(text, start)
    return len(found[0]) if found else 0
