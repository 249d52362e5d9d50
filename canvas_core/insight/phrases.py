"""The switched phrases of a mixed question, each with the words that its source-language counterpart has for it."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import cache
from itertools import groupby
from typing import NamedTuple

import numpy as np

from canvas_core.alignment import ENCODER
from canvas_core.alignment.aligner import Aligner, soft_links
from canvas_core.alignment.encoder import Encoder
from canvas_core.engine.hub import download_weights, locate
from canvas_core.engine.loader import explained
from canvas_core.errors import InputError
from canvas_core.progress import OnProgress, Progress
from canvas_core.tagging import Tagging, Word, tag
from canvas_core.tagging.segments import fold

Span = tuple[int, int]  # of characters


class SwitchedPhrase(NamedTuple):
    span: Span
    # The counterpart's words for it. Another word order can part them, and a particle may have none.
    source_spans: tuple[Span, ...]


def switched_phrases(tagging: Tagging, counterpart: str) -> list[SwitchedPhrase]:
    """Finds each run of target-language words that the counterpart lacks, and what it has in their place."""
    ours, theirs, unshared, free, phrases, partners = _by_shared_words(tagging, counterpart)
    if partners is None:
        closest = _closest(tagging, counterpart, [ours[at] for at in unshared], [theirs[at] for at in free])
        partners = [[at for at, near in zip(free, closest, strict=True) if unshared[near] in run] for run in phrases]
    return [
        SwitchedPhrase(_span(ours, run), tuple(_span(theirs, each) for each in _runs(words)))
        for run, words in zip(phrases, partners, strict=True)
    ]


def waits_for_aligner(tagging: Tagging, counterpart: str) -> bool:
    """Whether `switched_phrases` would first have to load the aligner."""
    return not _aligner.cache_info().currsize and _by_shared_words(tagging, counterpart).partners is None


class _Match(NamedTuple):
    ours: list[Word]
    theirs: list[Word]
    unshared: list[int]  # of ours
    free: list[int]  # the same of theirs
    phrases: list[range]
    partners: Sequence[Sequence[int]] | None  # each phrase's among theirs, if the shared words can tell


def _by_shared_words(tagging: Tagging, counterpart: str) -> _Match:
    ours, theirs = _words(tagging), _words(tag(counterpart, tagging.source))
    shared = _shared_words(ours, theirs)
    unshared = [at for at in range(len(ours)) if at not in shared]
    free = [at for at in range(len(theirs)) if at not in shared.values()]
    # A number that is written another way, such as ১৯৬৯, has no tag, and goes with the words beside it.
    runs = _runs([at for at in unshared if ours[at].tag != "source"])
    phrases = [run for run in runs if any(ours[at].tag == "target" for at in run)]

    partners = _between_neighbours(phrases, shared, free, len(ours), len(theirs))
    if partners is None and (not free or len(phrases[0]) == len(unshared)):
        partners = [free for _ in phrases]  # There is nothing to share out, or nobody to share it with.
    return _Match(ours, theirs, unshared, free, phrases, partners)


def _words(tagging: Tagging) -> list[Word]:
    return [word for word in tagging.words if any(map(str.isalnum, word.text))]


def _shared_words(ours: Sequence[Word], theirs: Sequence[Word]) -> dict[int, int]:
    """Pairs the words that are spelled alike: first those in the same order, and then those that have moved."""
    left, right = ([fold(word.text) for word in words] for words in (ours, theirs))
    blocks = SequenceMatcher(None, left, right, autojunk=False).get_matching_blocks()
    shared = {a + step: b + step for a, b, size in blocks for step in range(size)}
    moved = {word: at for at, word in enumerate(right) if at not in shared.values()}
    return shared | {at: moved.pop(word) for at, word in enumerate(left) if at not in shared and word in moved}


def _between_neighbours(
    phrases: Sequence[range], shared: dict[int, int], free: Sequence[int], length: int, their_length: int
) -> list[Sequence[int]] | None:
    """Gives each phrase the words between its two neighbours, if the questions are otherwise nearly the same."""
    places = shared | {-1: -1, length: their_length}
    partners: list[Sequence[int]] = []
    for run in phrases:
        if run.start - 1 not in places or run.stop not in places:
            return None
        between = range(places[run.start - 1] + 1, places[run.stop])
        if not between or not set(between) <= set(free):
            return None
        partners.append(between)
    # A word left over may be a "the" that the question lacks. More are a sign of another word order.
    left_over = len(free) - sum(map(len, partners))
    return partners if not phrases or 2 * left_over < max(1, len(shared)) else None


def _closest(tagging: Tagging, counterpart: str, ours: Sequence[Word], theirs: Sequence[Word]) -> list[int]:
    """For each of `theirs`, the one of `ours` that the mixer's aligner finds most like it."""
    source, mixed = _aligner().sentences([(counterpart, tagging.source), (tagging.text, tagging.target or "und")])
    if source is None or mixed is None:
        raise InputError("The question is too long to be aligned with its counterpart. Shorten it.")
    rows, columns = (
        [[at for at, piece in enumerate(sentence.pieces) if word.start <= piece.start < word.end] for word in words]
        for sentence, words in ((source, theirs), (mixed, ours))
    )
    alike = np.add(*soft_links(source, mixed))
    return [int(np.argmax([alike[np.ix_(row, column)].max(initial=0) for column in columns])) for row in rows]


def load_aligner(on_progress: OnProgress = lambda _: None) -> None:
    """Loads the aligner now. Otherwise the first trace that needs it does."""
    with explained():
        download_weights(ENCODER, str(locate(ENCODER).commit), on_progress)
    on_progress(Progress("Loading the word aligner"))
    _aligner()


@cache
def _aligner() -> Aligner:
    aligner = Aligner(Encoder(device="cpu"))
    aligner.sentences([("Hello", "en")])  # Its weights load when they are first needed.
    return aligner


def _runs(places: Sequence[int]) -> list[range]:
    """Groups ascending numbers into runs without a gap."""
    groups = (list(group) for _, group in groupby(enumerate(places), key=lambda each: each[1] - each[0]))
    return [range(group[0][1], group[-1][1] + 1) for group in groups]


def _span(words: Sequence[Word], run: range) -> Span:
    return words[run[0]].start, words[run[-1]].end
