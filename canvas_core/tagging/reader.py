"""The one reader of a message's or a reply's languages: its main one if that can be told, their shares, each line's."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

import regex

from canvas_core.tagging.text_languages import Part, text_languages
from canvas_core.tagging.writing import TRADITIONAL, Writing

MIXED_SHARE = 0.1  # a second language makes a text mixed from this share of its words on
# A reply's first and last line each need this many words to decide its language, against a draft between them.
_FRAME_WORDS = 6
# The share of its characters by which one of the two Chinese character sets must spell more of a text than the other.
_CHARACTER_LEAD = 0.05
_NOT_HAN = regex.compile(r"\P{Han}+")
_SIMPLIFIED, _TRADITIONAL = Writing("zh", "Han"), Writing("zh", TRADITIONAL)


class Stretch(NamedTuple):
    """A sentence or a line."""

    start: int
    end: int
    words: float  # without names
    writing: Writing


class Reading(NamedTuple):
    prose: str = ""
    writing: Writing | None = None  # the main one, or None if the words do not tell
    guess: Writing | None = None  # the likeliest, however few the words are
    close_calls: Collection[Writing] = ()  # what the main words could be as well
    parts: Sequence[Part] = ()

    @property
    def words(self) -> float:
        return sum(part.words for part in self.parts)

    @property
    def shares(self) -> dict[Writing, float]:
        """Each language's share of the words, the largest first."""
        return shares_of(self.parts, "words")

    @property
    def mixed_with(self) -> Writing | None:
        others = (each for each, share in self.shares.items() if share >= MIXED_SHARE)
        return next((each for each in others if self.writing and each.language != self.writing.language), None)

    def sentences(self) -> list[Stretch]:
        return [_stretch(list(parts)) for _, parts in groupby(self.parts, lambda part: part.start)]

    def lines(self) -> list[Stretch]:
        lines: list[list[Part]] = []
        for part in self.parts:
            if not lines or "\n" in self.prose[lines[-1][-1].end : part.start]:
                lines.append([])
            lines[-1].append(part)
        return list(map(_stretch, lines))

    def text_of(self, stretch: Stretch) -> str:
        return self.prose[stretch.start : stretch.end]


def read(prose: str, expected: Collection[Writing] = ()) -> Reading:
    """Works out which languages some prose is in. The `expected` ones win close calls."""
    found = text_languages(prose, [(code, "Han" if script == TRADITIONAL else script) for code, script in expected])
    if not (parts := found.parts):
        return Reading(prose)
    close = {Writing(code, found.script or "") for code in found.close_calls}
    if any(part.language == "zh" for part in parts):
        chinese, *others = _chinese(prose, expected)
        parts = [part._replace(script=chinese.script) if part[2:4] == _SIMPLIFIED else part for part in parts]
        close.update(others if found.language == "zh" else ())
    reading = Reading(prose, None, next(iter(shares_of(parts, "votes"))), close, parts)
    return reading._replace(writing=reading.guess) if found.language else reading


def voice_of(reply: Reading) -> Reading:
    """Gives a reply the language of the lines that introduce a draft and sign off, whatever the draft is in."""
    if reply.writing and len(reply.shares) > 1 and len(lines := reply.lines()) > 2:
        first, last = lines[0], lines[-1]
        introduces = reply.text_of(first).rstrip("* ").endswith((":", "："))
        if introduces and first.writing == last.writing and min(first.words, last.words) >= _FRAME_WORDS:
            return reply._replace(writing=first.writing, guess=first.writing)
    return reply


def shares_of(parts: Iterable[Part], measure: str) -> dict[Writing, float]:
    """Each language's share of the parts' "words" or "votes", the largest first. English loses a tie."""
    counts = defaultdict[Writing, float](float)
    for part in parts:
        counts[Writing(part.language, part.script)] += getattr(part, measure)
    total = sum(counts.values())
    return {each: counts[each] / total for each in sorted(counts, key=lambda each: (-counts[each], each[0] == "en"))}


def _stretch(parts: Sequence[Part]) -> Stretch:
    leader = next(iter(shares_of(parts, "votes")))
    return Stretch(parts[0].start, parts[-1].end, sum(part.words for part in parts), leader)


def _chinese(prose: str, expected: Collection[Writing]) -> list[Writing]:
    """Gives the Chinese script that a text is in, or both if it has only the characters that they share."""
    characters = _NOT_HAN.sub("", prose)
    simplified, traditional = (len(characters.encode(name, "ignore")) // 2 for name in ("gb2312", "cp950"))
    if abs(simplified - traditional) > _CHARACTER_LEAD * len(characters):
        return [_SIMPLIFIED if simplified > traditional else _TRADITIONAL]
    return sorted([_SIMPLIFIED, _TRADITIONAL], key=lambda each: each not in expected)
