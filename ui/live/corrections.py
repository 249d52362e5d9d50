"""The tags that a visitor has set by clicking, kept on their words while the question is edited."""

from dataclasses import dataclass
from itertools import takewhile

from canvas_core.tagging import Override, Tag, Tagging

_NEXT_TAG: dict[Tag, Tag] = {"source": "target", "target": "other", "other": "source"}


@dataclass(frozen=True)
class Corrections:
    text: str = ""
    overrides: tuple[Override, ...] = ()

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


def cycled(shown: Tagging, automatic: Tagging, start: int) -> Corrections:
    """The word at `start` moves to the next tag. Back at the tagger's own, it is no longer an override."""
    overrides = []
    for word, guessed in zip(shown.words, automatic.words, strict=True):
        tag = _NEXT_TAG[word.tag] if word.start == start else word.tag
        if tag != guessed.tag:
            overrides.append(Override(word.start, word.end, tag))
    return Corrections(shown.text, tuple(overrides))


def _shared_start(a: str, b: str) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(a, b, strict=False)))


def _letters_beside(text: str, start: int, end: int) -> list[str]:
    return [side if side.isalnum() else "" for side in (text[max(0, start - 1) : start], text[end : end + 1])]
