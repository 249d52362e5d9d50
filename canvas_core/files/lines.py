"""What the reader gives, and what a file's columns may be called."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import regex

_NOT_LETTERS = regex.compile(r"[^\p{L}\p{N}]")


class Unreadable(NamedTuple):
    """A cell whose text is not known. That matters only in a column that is used."""

    reason: str


class Line(NamedTuple):
    place: str  # "line 3" or "row 3", for messages
    # Heading and value. A JSON object is a tuple of such pairs too, which keeps a key that is given twice.
    cells: Sequence[tuple[str, Any]]


class BadLine(NamedTuple):
    """A line that cannot be read. The reason goes on from the place, and quotes nothing of the line."""

    place: str
    reason: str


@lru_cache(maxsize=1024)
def key_of(heading: str) -> str:
    """The same for every case and spacing of a heading."""
    return _NOT_LETTERS.sub("", heading).lower()


class Columns:
    """`names` has each field's headings. A table's row of headings is the one with the `required` field."""

    def __init__(self, required: str, names: Mapping[str, Sequence[str]] | None = None) -> None:
        self.required = required
        self._fields = {
            key_of(name): field for field, each in (names or {required: [required]}).items() for name in each
        }
        self._required_keys = [key for key, field in self._fields.items() if field == required]

    def field_of(self, heading: object) -> str | None:
        return self._fields.get(key_of(heading)) if isinstance(heading, str) else None

    def mentioned_in(self, text: str) -> bool:
        """A quick look at whether a whole row may be the headings."""
        key = _NOT_LETTERS.sub("", text).lower()
        return any(name in key for name in self._required_keys)

    def singular(self, headings: Sequence[Any]) -> list[Any]:
        """With "Questions" as "question", unless another heading gives that field."""
        if self.required in map(self.field_of, headings):
            return list(headings)
        plural = f"{self.required}s"
        return [self.required if isinstance(each, str) and key_of(each) == plural else each for each in headings]
