"""Word tags, the user's corrections to them, and the token tags that follow.

Offsets count code points of the text exactly as it was given.
"""

import reprlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, NamedTuple, get_args

import regex

from canvas_core.errors import InputError
from canvas_core.notebook import Displayed

Tag = Literal["source", "target", "other"]

DOUBTFUL_BELOW = 0.9

_TAGS: tuple[Tag, ...] = get_args(Tag)


_COUNTED = {"source": regex.compile(r"\p{L}"), "target": regex.compile(r"[\p{L}\p{M}]")}


class Override(NamedTuple):
    """The user's own tag for the words in `text[start:end]`."""

    start: int
    end: int
    tag: Tag


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    start: int
    end: int
    tag: Tag
    confidence: float = 1.0  # the tagger's probability for this tag; 1 where a rule or the user decided
    overridden: bool = False

    @property
    def doubtful(self) -> bool:
        return self.confidence < DOUBTFUL_BELOW


@dataclass(frozen=True, slots=True, repr=False)
class Tagging(Displayed):
    """What `tag` gives. Its `words` are in order, do not overlap, and cover every character but white space."""

    text: str
    source: str
    target: str | None  # None when no word is target; "und" when the language could not be named
    words: tuple[Word, ...]
    note: str | None = None  # a sentence for the user on how far to trust these tags

    def to_dict(self) -> dict[str, Any]:
        return {
            "text": self.text,
            "source": self.source,
            "target": self.target,
            "words": [{**asdict(word), "doubtful": word.doubtful} for word in self.words],
            "note": self.note,
        }


class Verdict(NamedTuple):
    """A tagger's answer: for each word of letters, the probability that it is not in the source language."""

    target: str | None
    target_probabilities: list[float]


def apply_overrides(words: Sequence[Word], overrides: Iterable[Sequence[object]], length: int) -> tuple[Word, ...]:
    """Give the words inside each override its tag. Of two overrides on one word, the later wins."""
    if isinstance(overrides, str | bytes) or not isinstance(overrides, Iterable):
        raise InputError(f"Overrides must be a list of (start, end, tag), not {reprlib.repr(overrides)}.")
    changed = list(words)
    starts, ends = [word.start for word in words], [word.end for word in words]
    for triple in overrides:
        start, end, tag = _checked(triple, length)
        inside = range(bisect_left(starts, start), bisect_right(ends, end))
        if not inside:
            raise InputError(f"The override from {start} to {end} holds no whole word. Use a word's start and end.")
        for index in inside:
            changed[index] = replace(words[index], tag=tag, confidence=1.0, overridden=True)
    return tuple(changed)


def _checked(triple: object, length: int) -> Override:
    match triple:
        case [int(start), int(end), tag] if not isinstance(start, bool) and not isinstance(end, bool):
            if tag not in _TAGS:
                raise InputError(f"An override's tag must be source, target or other, not {reprlib.repr(tag)}.")
            if not 0 <= start < end <= length:
                raise InputError(f"The override from {start} to {end} is not a span of the text (0 to {length}).")
            return Override(start, end, tag)
    raise InputError(f"An override must be (start, end, tag) with whole-number offsets, not {reprlib.repr(triple)}.")


def project(tagging: Tagging, offsets: Sequence[tuple[int, int]]) -> list[Tag]:
    """One tag per token, given each token's (start, end) in `tagging.text`.

    A token is target if it covers a target letter or mark, else source if it covers a source letter, else other.
    Offsets may reach past either end of the text, as when a token also covers part of the chat template.
    """
    characters: list[Tag] = ["other"] * len(tagging.text)
    for word in tagging.words:
        if word.tag != "other":
            for letter in _COUNTED[word.tag].finditer(word.text):
                characters[word.start + letter.start()] = word.tag
    return [_strongest(characters[max(start, 0) : max(end, 0)]) for start, end in offsets]


def _strongest(tags: list[Tag]) -> Tag:
    if "target" in tags:
        return "target"
    return "source" if "source" in tags else "other"
