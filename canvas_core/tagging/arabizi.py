"""Arabic typed in Latin letters, with digits for the sounds that those lack: ya3ni, 7al."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from canvas_core.tagging.lexicon import keys_of, lexicon
from canvas_core.tagging.romanised import romanisations
from canvas_core.tagging.segments import Segment

ENGLISH_TERM = 3e-8  # "mp3", "h2o" and "2day" are at least this frequent in English
ENGLISH_STEM, LONG_ENGLISH_STEM = 1e-5, 1e-7  # and the "web" of "web3" and the "llama" of "llama3" this frequent

_DIGIT = re.compile("[235-9]")
# A word has a vowel, no letter that Arabic has no use for, and no number of two digits at either end.
_SHAPE = re.compile(r"(?=.*[aeiouy])(?!.*(?:[pvx]|c(?!h)|\d{3}))(?!\d\d)[a-z235-9]{3,20}(?<!\d\d)")
_HEXADECIMAL = re.compile(r"(?:[a-f]*\d){3}[a-f\d]*")
_QUANTITY = re.compile(r"\d(?:am|yrs?|yo|mo|mins?|ish|ers?|oz|in|mah?|eme|[dtr][oae]|era|ste|fa)")


def with_whole_words(segments: list[Segment], *, expected: bool) -> list[Segment]:
    """Make one word of each run of letters and digits: an Arabizi word, or a term such as "mp3" in no language.

    Other languages put digits in words too ("salu2", "anak2"). So unless Arabic is expected, the text must have one of
    the common Arabizi words that are spelled with a digit.
    """
    runs = dict(_letters_and_digits(segments))
    if not (expected or any(run.text.lower() in _common_words() for run in runs.values())):
        return segments
    words = {place: run if _is_arabizi(run.text) else run._replace(script=None) for place, run in runs.items()}
    joined: list[Segment] = []
    for place, piece in enumerate(segments):
        if not joined or piece.start >= joined[-1].end:
            joined.append(words.get(place, piece))
    return joined


def has_digit(word: str) -> bool:
    return _DIGIT.search(word) is not None


def _letters_and_digits(segments: Sequence[Segment]) -> Iterator[tuple[int, Segment]]:
    """Yields each unbroken run of letters and digits as one segment, with the place of its first part."""
    done = 0
    for place, piece in enumerate(segments):
        if piece.script or place < done or not _is_plain(piece):
            continue
        first = last = place
        while first > done and segments[first - 1].end == segments[first].start and _is_plain(segments[first - 1]):
            first -= 1
        while last + 1 < len(segments) and segments[last].end == segments[last + 1].start:
            if not _is_plain(segments[last + 1]):
                break
            last += 1
        done = last + 1
        text = "".join(part.text for part in segments[first:done])
        if has_digit(text) and not text.isdigit():
            yield first, Segment(text, segments[first].start, segments[last].end, "Latin")


def _is_plain(piece: Segment) -> bool:
    return piece.text.isascii() and piece.text.isalnum()


def _is_arabizi(text: str) -> bool:
    word = text.lower()
    if word in _common_words():
        return True
    if text[1:] != word[1:] or not _SHAPE.fullmatch(word) or _HEXADECIMAL.fullmatch(word) or _QUANTITY.fullmatch(word):
        return False
    stems = _DIGIT.sub(" ", word).split()
    whole, *parts = lexicon("en", "Latin").frequencies.of(keys_of([word, *stems]))
    least = LONG_ENGLISH_STEM if len(stems[0]) > 4 and word[:-1] == stems[0] else ENGLISH_STEM
    return whole < ENGLISH_TERM and (min(map(len, stems)) < 3 or min(parts) < least)


@cache
def _common_words() -> frozenset[str]:
    return frozenset(romanisations()["ar"].words.split())
