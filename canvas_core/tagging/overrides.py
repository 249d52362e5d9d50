"""The user's corrections to a text's tags."""

import reprlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import get_args

from canvas_core.errors import InputError
from canvas_core.tagging.results import Override, Tag, Word

_TAGS: tuple[Tag, ...] = get_args(Tag)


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
