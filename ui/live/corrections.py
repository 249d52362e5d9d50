"""The tags that a visitor has set by clicking, kept on their words while the question is edited."""

import json
from dataclasses import asdict, dataclass
from itertools import takewhile
from typing import Self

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
        """Spelled as corrections.js spells them."""
        return json.dumps(asdict(self), ensure_ascii=False, separators=(",", ":")) if self.overrides else ""

    def on(self, text: str) -> tuple[Override, ...]:
        """The overrides whose words an edit from `self.text` to `text` has left alone, at their new places."""
        if text == self.text or not self.overrides:
            return self.overrides
        before = _shared_start(self.text, text)
        after = _shared_start(self.text[before:][::-1], text[before:][::-1])
        kept = []
        for start, end, tag in self.overrides:
            if end > before and start < len(self.text) - after:
                continue
            shift = 0 if end <= before else len(text) - len(self.text)
            # A letter typed right beside a word makes it another word.
            if _letters_beside(text, start + shift, end + shift) == _letters_beside(self.text, start, end):
                kept.append(Override(start + shift, end + shift, tag))
        return tuple(kept)


def _shared_start(a: str, b: str) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(a, b, strict=False)))


def _letters_beside(text: str, start: int, end: int) -> list[str]:
    return [side if side.isalnum() else "" for side in (text[max(0, start - 1) : start], text[end : end + 1])]
