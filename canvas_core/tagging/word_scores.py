"""Each word's language, from scores that are worked out once and remembered, since a log repeats most of its words."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from canvas_core.tagging.catalogue import UNDETERMINED, language
from canvas_core.tagging.language_identification import identify_language, is_relative, prior_cost
from canvas_core.tagging.lexicon import has_lexicon, lexicon
from canvas_core.tagging.likelihoods import Likelihoods, languages_in, same_list
from canvas_core.tagging.loans import NEVER_A_LOAN
from canvas_core.tagging.romanised import is_romanised, twin_of
from canvas_core.tagging.segments import Segment, fold
from canvas_core.tagging.spelling import Floats

SWITCH_COST = 5.0  # the nats that a sentence needs to be in another language than the text as a whole
WORD_CAP = 7.0  # the most that one word can count against a language, so that one rare term cannot decide a sentence
NAME_WEIGHT = 0.3  # names say little about the language around them
FUNCTION_WORD, ROMANISED_FUNCTION_WORD = 1e-3, 2e-4  # frequencies. The second is divided among many spellings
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
# Close relatives share most words. So one that is this much likelier in a language that we do not know settles a
# sentence, as Galician's "onte" does among words that are Portuguese too.
_TELLING_ODDS, _WORDS_PER_TELLING = 5.0, 10


class WordScore(NamedTuple):
    nats: bytes  # float32 for each of `_codes(script)`: how much less likely than in the best language
    function_word: int  # a bit for each of those languages
    may_be_name: bool
    unusual: bool  # it has a letter that no language with a full list has


def scores_of(words: Sequence[str], script: str) -> list[WordScore]:
    """Gives each word's score, which never depends on which words came with it."""
    memory = _MEMORY.setdefault(script, {})
    try:
        return [memory[word] for word in words]
    except KeyError:
        known = remember(words, script)
        return [known[word] for word in words]


def unscored(words: set[str]) -> set[str]:
    return words.difference(*list(_MEMORY.values()))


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
    codes = table.codes
    as_word, lacking = table.of(codes)
    listed, full = table.listed, [table.has_full_list(code) for code in codes]
    nats = np.maximum(as_word - as_word.max(axis=0), -WORD_CAP)
    unusual, may_be_name = np.logical_and.reduce(lacking[full]), np.zeros(len(words), dtype=bool)
    if script == "Latin":
        english = table.row("en")
        nats = np.where(listed[english] < _RARE, np.maximum(nats, nats[english] - _RARE_WORD_CAP), nats)
        loan = (listed[english] >= _RARE) & (listed < NEVER_A_LOAN) & (nats < nats[english])
        nats = np.where(loan, np.maximum(nats + _LOAN_WEIGHT * (nats - nats[english]), -WORD_CAP), nats)
        usual = _TIMES_AS_FREQUENT * np.maximum(np.median(listed[full & ~table.romanised], axis=0), _UNLISTED)
        may_be_name = listed[:-1].max(axis=0) < np.minimum(usual, FUNCTION_WORD)
    least = np.where(table.romanised, ROMANISED_FUNCTION_WORD, FUNCTION_WORD)[:, None]
    frequent = np.packbits(listed > least, axis=0, bitorder="little")
    return [
        WordScore(column.tobytes(), int.from_bytes(bits.tobytes(), "little"), name, odd)
        for column, bits, name, odd in zip(
            nats.T.astype(np.float32), frequent.T, may_be_name.tolist(), unusual.tolist(), strict=True
        )
    ]


class Labels(NamedTuple):
    codes: list[str]  # for each word
    function_words: list[bool]
    close_calls: dict[str, list[str]]  # what each language's words could be as well: "como estas" may be Portuguese


def labelled(
    words: Sequence[Segment],
    scores: Sequence[WordScore],
    names: Sequence[bool],
    lengths: Sequence[int],
    script: str,
    expected: Collection[str],
) -> Labels:
    """Gives each word's language. `lengths` are those of the sentences, and `expected` languages win close calls."""
    codes, is_name = _codes(script), np.array(names)
    nats = np.frombuffer(b"".join([score.nats for score in scores]), np.float32).reshape(len(scores), -1)
    weighted: Floats = np.where(is_name, NAME_WEIGHT, 1.0)[:, None] * nats
    stands_for = {_stand_in(code, script): code for code in sorted(expected, reverse=True)}
    costs = _costs(script).copy()
    for code in stands_for.keys() - {"en"}:
        costs[codes.index(code)] = min(costs[codes.index(code)], 0)
    starts = [0, *accumulate(lengths)]
    if script == "Latin":
        rows = _beside_english(weighted, starts, lengths, costs)
    else:
        costs[-1] = np.inf if UNDETERMINED not in stands_for else 0  # few lists are too little to weigh it against
        rows = np.repeat(_by_sentence(weighted, starts, costs), lengths).tolist()

    named: dict[int, str] = {}
    close_calls: dict[str, list[str]] = {}
    by_word = np.array(rows)
    for row, _ in Counter(rows).most_common():
        code, own = codes[row], by_word == row
        totals = weighted[own].sum(axis=0)
        close = [codes[other] for other in np.flatnonzero(totals > totals[row] - CLOSE_CALL) if other != row]
        if code != "en":
            places = np.flatnonzero(own & ~is_name).tolist()
            some = [words[place] for place in places]
            unusual = any(scores[place].unusual for place in places)
            telling = np.array([scores[place].function_word >> len(codes) - 1 for place in places], dtype=bool)
            odds = nats[places, -1] - nats[places, row]
            told = np.count_nonzero(telling & (odds > _TELLING_ODDS)) * _WORDS_PER_TELLING >= max(len(places), 1)
            if not unusual and (told or is_relative(code, script, odds, telling)):
                code = UNDETERMINED
            elif unusual or not (code in stands_for or _has_full_list(code, script)):
                code = identify_language(some, language("en"))
            elif is_romanised(code, script):
                code = twin_of(code, [fold(word.text) for word in some])
        if code not in expected:
            code = next((stands_for[each] for each in (_stand_in(code, script), *close) if each in stands_for), code)
        named[row] = code
        others = (each for each in (codes[row], *close) if code not in same_list(each, script))
        close_calls.setdefault(code, [each for each in others if _has_full_list(each, script)])
    function_words = [score.function_word >> row & 1 == 1 for score, row in zip(scores, rows, strict=True)]
    return Labels([named[row] for row in rows], function_words, close_calls)


def _codes(script: str) -> tuple[str, ...]:
    return *languages_in(script), UNDETERMINED


def _stand_in(code: str, script: str) -> str:
    """The language whose scores a language goes by: its own, its twin's, or those of any that has no list."""
    return same_list(code, script)[0] if has_lexicon(code, script) else UNDETERMINED


@cache
def _has_full_list(code: str, script: str) -> bool:
    return lexicon(code, script).spelling is not None


@cache
def _costs(script: str) -> Floats:
    return np.array([prior_cost(code, script) + _MALAY_COST * (code == "ms") for code in _codes(script)])


def _by_sentence(nats: Floats, starts: Sequence[int], costs: Floats) -> NDArray[np.intp]:
    by_sentence = np.add.reduceat(nats, starts[:-1]) - costs
    by_sentence[:, (nats.sum(axis=0) - costs).argmax()] += SWITCH_COST
    return by_sentence.argmax(axis=1)


def _beside_english(nats: Floats, starts: Sequence[int], lengths: Sequence[int], costs: Floats) -> list[int]:
    """Gives each word's language as a row number. A sentence's words are in English or in one other language."""
    english, costs = languages_in("Latin").index("en"), costs.copy()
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
