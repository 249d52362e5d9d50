"""Which language each sentence is in, among the words of one script."""

from collections.abc import Sequence

import numpy as np

from canvas_core.tagging import han
from canvas_core.tagging.catalogue import UNDETERMINED, catalogue, language
from canvas_core.tagging.language_identification import (
    better_alphabets,
    by_letters,
    prior_cost,
    ruled_out,
    settled,
    short_list_odds,
)
from canvas_core.tagging.likelihoods import Likelihoods, languages_in, same_list
from canvas_core.tagging.segments import Segment, fold
from canvas_core.tagging.spelling import Floats

# Nats of evidence that a sentence needs to be in a language that is not a candidate.
OUTSIDER_COST = 8.0
# The nats that it needs to be Hindi, Urdu or Arabic in Latin letters. A bare name ("Mahatma Gandhi") needs
# OUTSIDER_COST.
ROMANISED_COST = 3.0
# The nats that it needs to be in another language than the text as a whole.
SWITCH_COST = 5.0
# The most that one word can count against a language, so that one rare term cannot decide a sentence.
WORD_CAP = 7.0
# Capitalised words are often names, which say little about the language around them.
NAME_WEIGHT = 0.3
FUNCTION_WORD = 1e-3  # a frequency
ROMANISED_FUNCTION_WORD = 2e-4  # divided among many spellings
# The tagger, which is slower, reads an English sentence if this share of its words, a function word among them, is this
# many nats likelier in one other language.
MIXED_SHARE, MIXED_ODDS = 0.2, 3.0

Run = list[Segment]  # the words of one script in one sentence


def sentence_languages(runs: Sequence[Run], script: str, codes: Sequence[str]) -> tuple[list[str], list[bool]]:
    """Each run's language, and whether it is English that may be mixed with another."""
    unmixed = [False] * len(runs)
    if script == "Han":
        return _chinese_or_japanese(runs, codes), unmixed
    folded = [fold(word.text) for run in runs for word in run]
    if len(languages_in(script)) < 2:
        return [by_letters(folded, script, preferred=codes)] * len(runs), unmixed

    table = Likelihoods(folded, script)
    starts = np.cumsum([0, *map(len, runs)])[:-1]
    capital = np.array([capital for run in runs for capital in capitals(run)])
    weights = np.where(capital, NAME_WEIGHT, 1.0)
    weights[starts] = 1.0
    lower_case = np.add.reduceat(~capital, starts)

    def scores_of(rivals: list[str]) -> tuple[Floats, Floats, Floats]:
        """Scores each rival language by word, by run, and for all the runs together."""
        as_word, lacking = table.of(rivals)
        by_word = np.maximum(as_word - as_word.max(axis=0), -WORD_CAP) * weights
        outsider = np.array([OUTSIDER_COST * (code not in codes) for code in rivals])
        romanised = np.array([_is_romanised(code, script) for code in rivals])
        # English turns up in every text, so it gets no head start here.
        prior = np.array([max(prior_cost(code), 0) for code in rivals])
        script_cost = np.where(lower_case >= 2, ROMANISED_COST, OUTSIDER_COST)
        costs = np.maximum(outsider[:, None], np.outer(romanised, script_cost))
        by_run = np.add.reduceat(by_word, starts, axis=1) - costs - prior[:, None]
        by_run[ruled_out(table, rivals, lacking, capital, starts)] = -np.inf
        overall = by_word.sum(axis=1) - costs.min(axis=1) - prior
        look = short_list_odds(table, rivals, overall)
        return by_word, by_run + look[:, None], overall + look

    rivals = [candidate_for(code, script, codes) for code in languages_in(script)]
    if len(codes) < len(catalogue()):
        # A candidate with no list of its own is scored by the row for any such language.
        rivals += [code for code in codes if script in language(code).scripts and code not in rivals]
    by_word, by_run, overall = scores_of(rivals)
    if more := [code for code in better_alphabets(table, rivals[overall.argmax()]) if code not in rivals]:
        rivals += more
        by_word, by_run, overall = scores_of(rivals)
    by_run[overall.argmax()] += SWITCH_COST
    found = [rivals[index] for index in by_run.argmax(axis=0)]
    if script != "Latin":
        return found, unmixed
    if "hi" in found and "ur" in codes and settled("hi", folded) == "ur":
        found = ["ur" if code == "hi" else code for code in found]
    foreign = (by_word - by_word[rivals.index("en")] > MIXED_ODDS) & (weights == 1)
    least = [[least_function_word(code, script)] for code in rivals]
    frequent = table.listed[[table.row(code) for code in rivals]] > least
    shares = np.add.reduceat(foreign, starts, axis=1) / [len(run) for run in runs]
    mixed = ((shares >= MIXED_SHARE) & np.logical_or.reduceat(foreign & frequent, starts, axis=1)).any(axis=0)
    return found, ((np.array(found) == "en") & (lower_case > 0) & mixed).tolist()


def candidate_for(code: str, script: str, codes: Sequence[str]) -> str:
    """The language itself, or a candidate that shares its list, as Urdu does romanised Hindi's."""
    return next((other for other in (code, *same_list(code, script)) if other in codes), code)


def _chinese_or_japanese(runs: Sequence[Run], codes: Sequence[str]) -> list[str]:
    chinese = "yue" if "yue" in codes and "zh" not in codes else "zh"
    cost = prior_cost("ja") - prior_cost("zh") + OUTSIDER_COST * ((chinese in codes) - ("ja" in codes))
    odds = np.array([han.japanese_odds(run) for run in runs])
    if "ja" not in codes:
        cost -= OUTSIDER_COST * np.array([han.has_kana(run) for run in runs])  # kana are as plain as another script
    # A heading in a Japanese text may have no kana.
    lean = SWITCH_COST * np.sign(odds.sum() - np.min(cost)) * (len(runs) > 1)
    return ["ja" if japanese else chinese for japanese in odds + lean > cost]


def capitals(run: Run) -> list[bool]:
    """Says which words have a capital that may mark a name. In a run that is all capitals, none has."""
    shouted = len(run) > 2 and all(word.text.isupper() for word in run)
    return [not shouted and word.text[0].isupper() for word in run]


def least_function_word(code: str, script: str) -> float:
    return ROMANISED_FUNCTION_WORD if _is_romanised(code, script) else FUNCTION_WORD


def _is_romanised(code: str, script: str) -> bool:
    return code != UNDETERMINED and script not in language(code).scripts
