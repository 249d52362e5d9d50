"""Each word's language from scores that are worked out once and remembered, since a log repeats most of its words.

Languages without a full word list are left to the tagger.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from canvas_core.tagging.catalogue import language
from canvas_core.tagging.language_identification import prior_cost
from canvas_core.tagging.likelihoods import Likelihoods, languages_in
from canvas_core.tagging.loans import NEVER_A_LOAN
from canvas_core.tagging.segments import fold
from canvas_core.tagging.sentence_languages import (
    FUNCTION_WORD,
    NAME_WEIGHT,
    SWITCH_COST,
    WORD_CAP,
    least_function_word,
)
from canvas_core.tagging.spelling import Floats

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

# The cost in nats of going into or out of English between two words, and between two sentences.
WORD_SWITCH, SENTENCE_SWITCH = 1.5, 1.0
# The cost of a second language being in an English text at all, on top of its prior.
MIXING_COST = 3.0
# A short message in Indonesian often fits Malay's list as well, and is far more common.
_MALAY_COST = 2.0
# A word speaks for a language once it is this much likelier there than in English.
_LEAST_ODDS = 1.0
# A language that explains the words within this of the best cannot be ruled out.
CLOSE_CALL = 3.0


class WordScore(NamedTuple):
    nats: bytes  # float32 for each of `languages_in(script)`: how much less likely than in the best language
    function_word: int  # a bit for each of those languages
    may_be_name: bool
    unusual: bool  # Arabizi, or has a letter that no language with a full list has


def scores_of(words: Sequence[str], script: str) -> list[WordScore]:
    """Gives each word's score, which never depends on which words came with it."""
    memory = _MEMORY.setdefault(script, {})
    try:
        return [memory[word] for word in words]
    except KeyError:
        known = remember(words, script)
        return [known[word] for word in words]


def remember(words: Iterable[str], script: str) -> dict[str, WordScore]:
    """Scores words and remembers them. One new word costs as much as fifty, so give it many texts' words at once."""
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


class Labels(NamedTuple):
    codes: list[str]  # for each word
    nats: Floats  # [word, language]


def quick_labels(
    scores: Sequence[WordScore], names: Sequence[bool], lengths: Sequence[int], script: str
) -> Labels | None:
    """Gives each word's language, or None where the words need the tagger. `lengths` are those of the sentences."""
    if any(score.unusual and not name for score, name in zip(scores, names, strict=True)):
        return None
    codes = languages_in(script)
    nats = np.frombuffer(b"".join([score.nats for score in scores]), np.float32).reshape(len(scores), -1)
    weighted: Floats = np.where(names, NAME_WEIGHT, 1.0)[:, None] * nats.astype(np.float64)
    starts = [0, *accumulate(lengths)]
    if script == "Latin":
        rows = _beside_english(weighted, starts, lengths)
    else:
        rows = np.repeat(_by_sentence(weighted, starts, _costs(script)), lengths).tolist()
    if not all(has_full_list(codes[row], script) for row in set(rows)):
        return None
    return Labels([codes[row] for row in rows], weighted)


def close_calls(labels: Labels, code: str, script: str) -> list[str]:
    """The other languages that the words of one language could as well be in: "como estas" may be Portuguese."""
    totals = labels.nats[[each == code for each in labels.codes]].sum(axis=0)
    codes = languages_in(script)
    close = np.flatnonzero(totals > totals[codes.index(code)] - CLOSE_CALL).tolist()
    return [codes[row] for row in close if codes[row] != code and has_full_list(codes[row], script)]


@cache
def has_full_list(code: str, script: str) -> bool:
    entry = language(code)
    return (bool(entry.wordfreq) and script == entry.scripts[0]) or (script == "Latin" and code in ("hi", "ur"))


@cache
def _costs(script: str) -> Floats:
    return np.array([prior_cost(code) + _MALAY_COST * (code == "ms") for code in languages_in(script)])


def _by_sentence(nats: Floats, starts: Sequence[int], costs: Floats) -> NDArray[np.intp]:
    by_sentence = np.add.reduceat(nats, starts[:-1]) - costs
    by_sentence[:, (nats.sum(axis=0) - costs).argmax()] += SWITCH_COST
    return by_sentence.argmax(axis=1)


def _beside_english(nats: Floats, starts: Sequence[int], lengths: Sequence[int]) -> list[int]:
    """Gives each word's language as a row number. A sentence's words are in English or in one other language."""
    english, costs = languages_in("Latin").index("en"), _costs("Latin").copy()
    head_start, costs[english] = -costs[english], np.inf
    against_english = nats - nats[:, [english]]
    rivals = np.repeat(_by_sentence(np.maximum(against_english - _LEAST_ODDS, 0), starts, costs), lengths)
    odds = against_english[np.arange(len(nats)), rivals].tolist()
    switches = [WORD_SWITCH] * len(odds)
    for start in starts[:-1]:
        switches[start] = SENTENCE_SWITCH
    rows = [rival if away else english for rival, away in zip(rivals.tolist(), _viterbi(odds, switches), strict=True)]
    evidence: dict[int, float] = {}
    for row, each in zip(rows, odds, strict=True):
        evidence[row] = evidence.get(row, 0.0) + each
    for (before, row), switch in zip(pairwise(rows), switches[1:], strict=True):
        if before != row:
            evidence[before if row == english else row] -= switch
    # A few words that are foreign by chance must not make an English text mixed.
    needed = MIXING_COST if english in evidence else head_start
    doubted = {row for row, total in evidence.items() if total <= needed + costs[row]}
    if english not in evidence and len(doubted) < len(evidence):
        return rows
    return [english if row in doubted else row for row in rows]


def _viterbi(odds: Sequence[float], switches: Sequence[float]) -> list[bool]:
    """Which words are not English on the likeliest path. With two states, only their scores' difference counts."""
    lead, leads = 0.0, []
    for each, switch in zip(odds, switches, strict=True):
        lead = each + (switch if lead > switch else -switch if lead < -switch else lead)
        leads.append(lead)
    away = [lead > 0] * len(odds)
    for index in range(len(odds) - 2, -1, -1):
        away[index] = leads[index] > 0 if abs(leads[index]) > switches[index + 1] else away[index + 1]
    return away
