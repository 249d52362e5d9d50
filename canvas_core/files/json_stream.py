"""JSON values one at a time, from lines or from one long array, going on after those that are broken."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from canvas_core.files import limits
from canvas_core.files.json_rows import json_decoder, table_in
from canvas_core.files.lines import BadLine, Columns

_WINDOW_CHARS = 1 << 17
# An array that is longer, or on several lines, is the file's list of records.
_SHORT_ARRAY = 1 << 16
# Space, comments, a Markdown fence, the marks of the list of records, and what an appended file or a crash leaves.
_BETWEEN = re.compile(r"(?:[\s,\]\ufeff\x00\x1c-\x1f]+|(?:#|//|```).*)*+")
_OPENS_RECORDS = re.compile(r"\[\s*+(?:\[\s*+)?[{\]]")
_INDENT = re.compile(r"[ \t]*")


class Record(NamedTuple):
    place: str
    value: Any  # an object is a tuple of pairs


def json_records(opening: str, file: IO[str], columns: Columns) -> Iterator[Record | BadLine]:
    """`opening` is what has been read of the file. An object that holds a table gives its rows."""
    for record in _Window(opening, file).records():
        if isinstance(record, Record) and (rows := table_in(record.value, columns)):
            yield from (Record(f"{record.place}, row {number}", row) for number, row in enumerate(rows, start=1))
        else:
            yield record


class _Window:
    """The part of the file that is in memory. `at` is the next character to read, on line `number`."""

    def __init__(self, opening: str, file: IO[str]) -> None:
        self.file, self.text, self.at = file, opening, 0
        self.number, self.indent, self.row = 1, _indent(opening, 0), 0
        self.ended = False
        self.decoder = json_decoder()

    def records(self) -> Iterator[Record | BadLine]:
        in_array = False
        while self._to_next_value():
            first = self.text[self.at]
            if first == "[" and (array := self._short_array()):
                yield array
            elif _OPENS_RECORDS.match(self.text, self.at):
                in_array = True
                self._move(self.at + 1)
            else:
                self.row += 1
                crowded = self.row > 1 or (in_array and self.text[self.at - 1 : self.at] == "[")
                place = f"line {self.number}, row {self.row}" if crowded else f"line {self.number}"
                if first == "{":
                    yield self._object(place)
                else:
                    yield BadLine(place, "is not a JSON object.")
                    self._skip_record()

    def _object(self, place: str) -> Record | BadLine:
        while True:
            try:
                value, end = self.decoder.raw_decode(self.text, self.at)
            except RecursionError:
                reason = "is nested too deeply."
            except json.JSONDecodeError as error:
                # The window's edge may be what cut it off.
                cut = not self.ended and (error.msg.startswith("Unterminated") or len(self.text) - error.pos < 16)
                if cut and len(self.text) - self.at < limits.MAX_RECORD_CHARS:
                    self._read(max(len(self.text) - self.at, _WINDOW_CHARS))
                    continue
                reason = f"is not JSON ({error.msg.removesuffix(' at').removesuffix(' starting')})."
                if cut:
                    reason = f"has no whole object in {limits.MAX_RECORD_CHARS:,} characters, which is the limit."
            else:
                self._move(end)
                return Record(place, value)
            self._skip_record()
            return BadLine(place, f"{reason} The rest of its line is left out." if "row" in place else reason)

    def _short_array(self) -> Record | None:
        try:
            value, length = self.decoder.raw_decode(self.text[self.at : self.at + _SHORT_ARRAY].partition("\n")[0])
        except (json.JSONDecodeError, RecursionError):
            return None
        self._move(self.at + length)
        return Record(f"line {self.number}", value)

    def _to_next_value(self) -> bool:
        while True:
            self._fill()
            gap = _BETWEEN.match(self.text, self.at)
            if not gap or gap.end() == self.at:
                return self.at < len(self.text)
            self._move(gap.end())

    def _skip_record(self) -> None:
        """To the next line that is not inside a record which is written over several."""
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
        self.at = end

    def _fill(self) -> bool:
        """Whether there is more to read."""
        if not self.ended and len(self.text) - self.at < _SHORT_ARRAY:
            self._read(_WINDOW_CHARS)
        return self.at < len(self.text)

    def _read(self, count: int) -> None:
        more = self.file.read(count)
        self.text, self.at, self.ended = self.text[self.at :] + more, 0, len(more) < count


def _indent(text: str, start: int) -> int:
    found = _INDENT.match(text, start)
    return len(found[0]) if found else 0
