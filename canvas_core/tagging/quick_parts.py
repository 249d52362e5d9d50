"""Each word's language from remembered scores, for logs. It leaves languages without a full list to the tagger."""

from collections.abc import Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from canvas_core.tagging.catalogue import language
from canvas_core.tagging.language_identification import prior_cost
from canvas_core.tagging.likelihoods import languages_in
from canvas_core.tagging.sentence_languages import NAME_WEIGHT, SWITCH_COST
from canvas_core.tagging.spelling import Floats
from canvas_core.tagging.word_scores import WordScore

# Nats. To go into or out of English between two words, and between two sentences.
WORD_SWITCH, SENTENCE_SWITCH = 1.5, 1.0
# For a second language to be in an English text at all, on top of its prior.
MIXING_COST = 3.0
# A short message in Indonesian often fits Malay's list as well, and is far more common.
_MALAY_COST = 2.0
# A word speaks for a language once it is this much likelier there than in English.
_LEAST_ODDS = 1.0
# A language that explains the words within this of the best cannot be ruled out.
CLOSE_CALL = 3.0


class Labels(NamedTuple):
    codes: list[str]  # for each word
    nats: Floats  # [word, language]


def quick_labels(
    scores: Sequence[WordScore], names: Sequence[bool], lengths: Sequence[int], script: str
) -> Labels | None:
    """`lengths` are those of the sentences. None where the words need the tagger's closer look."""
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
    """Each sentence has one language besides English, and each of its words is in one of the two."""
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
