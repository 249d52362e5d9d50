"""The word tags that a visitor has set by hand, and which of them still hold after the question is edited."""

import json
from bisect import bisect_left
from dataclasses import asdict, dataclass
from functools import cache
from itertools import takewhile
from typing import Self

import regex

from canvas_core import InputError, Request
from canvas_core.tagging import Override


@dataclass(frozen=True)
class Corrections:
    text: str = ""
    overrides: tuple[Override, ...] = ()

    @classmethod
    def of(cls, request: Request) -> Self:
        return cls(request.question, tuple(Override(*each) for each in request.overrides))

    @classmethod
    def read(cls, kept: str | None) -> Self:
        """Reads the corrections as the browser keeps them. Damaged ones count as none."""
        try:
            sent = json.loads(kept or "")
            read = cls.of(Request(question=sent["text"], overrides=sent["overrides"]))
        except (InputError, ValueError, TypeError, KeyError, RecursionError):
            return cls()
        return read if all(0 <= start < end <= len(read.text) for start, end, _ in read.overrides) else cls()

    def written(self) -> str:
        """Gives the corrections as JSON, spelled as corrections.js spells them."""
        return json.dumps(asdict(self), ensure_ascii=False, separators=(",", ":")) if self.overrides else ""

    def on(self, text: str) -> tuple[Override, ...]:
        """The overrides whose words are still in `text`, at their new places. Another question gets none."""
        if text == self.text or not self.overrides:
            return self.overrides
        if not _is_edit_of(self.text, text):
            return ()
        same_start = _shared_start(self.text, text)
        same_end = _shared_start(self.text[same_start:][::-1], text[same_start:][::-1])
        places, kept = cache(_places), []
        for start, end, tag in self.overrides:
            word, sides = self.text[start:end], _letters_beside(self.text, start, end)
            before, after = places(self.text, word, sides), places(text, word, sides)
            # A word that is there as often as before keeps its rank. Otherwise only an untouched end says which it is.
            if len(before) == len(after):
                moved = after[bisect_left(before, start)]
            elif end <= same_start or start >= len(self.text) - same_end:
                moved = start if end <= same_start else start + len(text) - len(self.text)
            else:
                continue
            if moved in after:
                kept.append(Override(moved, moved + len(word), tag))
        return tuple(kept)


def _is_edit_of(old: str, new: str) -> bool:
    """Whether most of the old text is still there, by its runs of three characters, which suits every script."""
    was, now = (set(regex.findall(r"(?s)...", text.casefold(), overlapped=True)) for text in (old, new))
    return not was or len(was & now) > len(was) / 2


def _shared_start(a: str, b: str) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(a, b, strict=False)))


def _places(text: str, word: str, sides: tuple[str, ...]) -> list[int]:
    """Where `word` starts with these letters beside it. A letter typed right beside a word makes it another word."""
    starts = (at for at in range(len(text)) if text.startswith(word, at))
    return [at for at in starts if _letters_beside(text, at, at + len(word)) == sides]


def _letters_beside(text: str, start: int, end: int) -> tuple[str, ...]:
    return tuple(side if side.isalnum() else "" for side in (text[max(0, start - 1) : start], text[end : end + 1]))
