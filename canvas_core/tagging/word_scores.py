"""What each word says about its language, worked out once and remembered. A log repeats most of its words."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from canvas_core.tagging.likelihoods import Likelihoods
from canvas_core.tagging.loans import NEVER_A_LOAN
from canvas_core.tagging.segments import fold
from canvas_core.tagging.sentence_languages import FUNCTION_WORD, WORD_CAP, least_function_word

REMEMBERED_WORDS = 40_000  # of one script: about 20 MB in Latin letters
LONGEST_WORD = 40
_AT_ONCE = 2_000  # words, which bounds the size of the tables
# Only the English list has words rarer than this, so they are weak evidence for English: this many nats at most.
_RARE, _RARE_WORD_CAP = 1e-6, 2.0
# English words are in every list, because people insert them. So a lead for English counts this much more.
_LOAN_WEIGHT = 1.0
# A word is some language's own if it is this many times as frequent there as in most. Names seldom are.
_TIMES_AS_FREQUENT, _UNLISTED = 30, 1e-7

_MEMORY: dict[str, dict[str, "WordScore"]] = {}


class WordScore(NamedTuple):
    nats: bytes  # float32 for each of `languages_in(script)`: how much less likely than in the best language
    function_word: int  # a bit for each of those languages
    may_be_name: bool
    unusual: bool  # Arabizi, or has a letter that no language with a full list has


def scores_of(words: Sequence[str], script: str) -> list[WordScore]:
    """A word's score never depends on which words came with it."""
    memory = _MEMORY.setdefault(script, {})
    try:
        return [memory[word] for word in words]
    except KeyError:
        known = remember(words, script)
        return [known[word] for word in words]


def remember(words: Iterable[str], script: str) -> dict[str, WordScore]:
    """A look-up of one new word costs as much as that of fifty, so a caller with many texts does them all at once."""
    memory, distinct = _MEMORY.setdefault(script, {}), set(words)
    known = {word: score for word in distinct if (score := memory.get(word))}
    new = list(distinct.difference(known))
    for start in range(0, len(new), _AT_ONCE):
        some = new[start : start + _AT_ONCE]
        known.update(zip(some, _scored([fold(word[:LONGEST_WORD]) for word in some], script), strict=True))
    if len(memory) + len(new) > REMEMBERED_WORDS:
        memory.clear()
    if len(known) <= REMEMBERED_WORDS:
        memory.update((word, score) for word, score in known.items() if len(word) <= LONGEST_WORD)
    return known


def _scored(words: list[str], script: str) -> list[WordScore]:
    table = Likelihoods(words, script, unrelated=True)
    codes = table.codes[:-1]
    as_word, lacking = table.of(codes)
    listed, full = table.listed[:-1], [table.has_full_list(code) for code in codes]
    nats = np.maximum(as_word - as_word.max(axis=0), -WORD_CAP)
    unusual, may_be_name = np.logical_and.reduce(lacking[full]), np.zeros(len(words), dtype=bool)
    if script == "Latin":
        english = table.row("en")
        nats = np.where(listed[english] < _RARE, np.maximum(nats, nats[english] - _RARE_WORD_CAP), nats)
        loan = (listed[english] >= _RARE) & (listed < NEVER_A_LOAN) & (nats < nats[english])
        nats = np.where(loan, np.maximum(nats + _LOAN_WEIGHT * (nats - nats[english]), -WORD_CAP), nats)
        unusual |= as_word.argmax(axis=0) == table.row("ar")
        usual = _TIMES_AS_FREQUENT * np.maximum(np.median(listed[full], axis=0), _UNLISTED)
        may_be_name = listed.max(axis=0) < np.minimum(usual, FUNCTION_WORD)
    frequent = np.packbits(listed > [[least_function_word(code, script)] for code in codes], axis=0, bitorder="little")
    return [
        WordScore(column.tobytes(), int.from_bytes(bits.tobytes(), "little"), name, odd)
        for column, bits, name, odd in zip(
            nats.T.astype(np.float32), frequent.T, may_be_name.tolist(), unusual.tolist(), strict=True
        )
    ]
