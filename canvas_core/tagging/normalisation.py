"""Composed (NFC) text, so that an accent reads the same however it was stored."""

import unicodedata
from collections.abc import Sequence

import regex

# Python sorts a stack of marks in quadratic time. No language stacks more than 30 (Unicode's stream-safe format).
_MARK = r"[\p{M}\uff9e\uff9f]"  # the half-width kana sound marks count as letters, but normalise to marks
_TALL_STACK = regex.compile(rf"({_MARK}{{30}}){_MARK}++")
# A character with all that may compose with it: marks, and the vowels and finals of a Hangul syllable.
_CLUSTER = regex.compile(rf"\S(?:{_MARK}|[\u1160-\u11ff])*+|\s")


def without_tall_stacks(text: str) -> str:
    """Text that is quick to normalise."""
    return text if len(text) <= 30 or text.isascii() else _TALL_STACK.sub(r"\1", text)


def composed(text: str) -> str:
    return unicodedata.normalize("NFC", without_tall_stacks(text))


def composed_with_offsets(text: str) -> tuple[str, Sequence[int]]:
    """The composed text, and for each of its offsets, its end included, the offset in `text`."""
    if composed(text) == text:
        return text, range(len(text) + 1)
    clusters, offsets = [], []
    for found in _CLUSTER.finditer(text):
        start, end = found.span()
        clusters.append(cluster := composed(found[0]))
        offsets += [start, *(max(end - left, start + 1) for left in range(len(cluster) - 1, 0, -1))]
    return "".join(clusters), [*offsets, len(text)]
