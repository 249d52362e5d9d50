"""About how many of a text's words are in each language, when no language is known to be the source."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import regex

from canvas_core.tagging import arabizi, han
from canvas_core.tagging.catalogue import UNDETERMINED, catalogue, language
from canvas_core.tagging.default import judge
from canvas_core.tagging.language_identification import (
    better_alphabets,
    by_letters,
    prior_cost,
    ruled_out,
    settled,
    short_list_odds,
)
from canvas_core.tagging.lexicon import has_lexicon, keys_of, lexicon
from canvas_core.tagging.likelihoods import Likelihoods, languages_in, same_list
from canvas_core.tagging.passage import writing
from canvas_core.tagging.segments import Segment, fold, segment
from canvas_core.tagging.spelling import Floats

# Nats of evidence that a sentence needs to be in a language that is not a candidate.
OUTSIDER_COST = 8.0
# To be Hindi, Urdu or Arabic in Latin letters. A bare name ("Mahatma Gandhi") needs as much as an outsider.
ROMANISED_COST = 3.0
# And to be in another language than the text as a whole.
SWITCH_COST = 5.0
# The most that one word can count against a language, so that one rare term cannot decide a sentence.
WORD_CAP = 7.0
# Capitalised words are often names, which say little about the language around them.
NAME_WEIGHT = 0.3
# People put English nouns and verbs into the grammar of their own language, which its function words show.
INSERTED_WEIGHT, FUNCTION_WORD = 0.5, 1e-3
# The tagger reads an English sentence if this share of its words is this many nats likelier in one other language.
MIXED_SHARE, MIXED_ODDS = 0.2, 3.0
# In scripts without spaces, the words that one character stands for.
_WORDS_PER_CHARACTER = {"Han": 0.6, "Hiragana": 0.3, "Katakana": 0.3, "Thai": 0.25, "Khmer": 0.25, "Lao": 0.25}

_SENTENCE_END = regex.compile(r"\n|[.!?؟।:]\s|[。！？：]")
# Maths outside TeX: a unit, a function, a variable beside a sign, and an option's letter, as in "Ответ: B".
_SIGN = r"[=+/^<>≤≥≈×÷−{}]"
_MATHS = regex.compile(
    r"(?<=\d ?°?)(?:[kcm]?[mg]|ml|[kMG]?(?:Hz|Wh?|B|Pa)|mol|mph|[CFJKNV])\b"
    r"|(?:sin|cos|tan|log|ln|exp|sqrt)(?=\(| [xθ]\b)"
    rf"|[A-Za-z]\b(?:(?<=(?:{_SIGN} ?|\d).)|(?= ?{_SIGN}|[(²³]|\)(?<=\(..))"
    r"|(?<=(?:[:：]|^)[ *]{0,4}.)[.)* ]{0,4}$)",
    regex.MULTILINE,
)

Run = list[Segment]  # the words of one script in one sentence


def word_counts(text: str, codes: Sequence[str]) -> Counter[str]:
    """`codes` are the candidates, which win close calls. Within a sentence, the words of one script vote together."""
    sentences = _sentences(text)
    by_script: dict[str, dict[int, Run]] = {}
    for index, sentence in enumerate(sentences):
        for word in sentence:
            if word.script:
                by_script.setdefault(writing(word.script), {}).setdefault(index, []).append(word)
    parts: dict[int, list[tuple[str, Run]]] = {}
    for script, runs in by_script.items():
        found, mixed = _languages(list(runs.values()), script, codes)
        parts_of = {index: [(code, run)] for (index, run), code in zip(runs.items(), found, strict=True)}
        parts_of |= _split({index: sentences[index] for index, flag in zip(runs, mixed, strict=True) if flag}, codes)
        for index, more in parts_of.items():
            parts.setdefault(index, []).extend(more)
    counts: Counter[str] = Counter()
    for in_sentence in parts.values():
        hosts = [part for part in in_sentence if part[0] != "en"]
        for code, run in in_sentence:
            weights = _weights(run)
            if code == "en" and any(_function_words(*host).any() for host in hosts):
                weights = weights * np.where(_function_words(code, run), 1, INSERTED_WEIGHT)
            counts[code] += weights.sum()
    return counts


def _sentences(text: str) -> list[list[Segment]]:
    segments = arabizi.with_whole_words(segment(text), expected=False)
    segments = [
        piece._replace(script=None)
        if piece.script == "Latin" and len(piece.text) < 5 and _MATHS.match(text, piece.start)
        else piece
        for piece in segments
    ]
    starts = [piece.start for piece in segments]
    cuts = [0, *(bisect_left(starts, end.end()) for end in _SENTENCE_END.finditer(text)), len(segments)]
    return [segments[start:end] for start, end in pairwise(cuts) if start < end]


def _weights(run: Run) -> Floats:
    return np.array(
        [
            len(word.text) * _WORDS_PER_CHARACTER[word.script]
            if word.script in _WORDS_PER_CHARACTER
            else (NAME_WEIGHT if index and word.text[0].isupper() else 1.0)
            for index, word in enumerate(run)
        ]
    )


def _function_words(code: str, run: Run) -> Floats:
    script = writing(run[0].script or "")
    if script == "Han" or not has_lexicon(code, script):
        return np.zeros(len(run))
    frequencies = lexicon(code, script).frequencies.of(keys_of([fold(word.text) for word in run]))
    return np.where(frequencies > FUNCTION_WORD, 1.0, 0.0)


def _languages(runs: Sequence[Run], script: str, codes: Sequence[str]) -> tuple[list[str], list[bool]]:
    """Each run's language, and whether it is English that may be mixed with another."""
    unmixed = [False] * len(runs)
    if script == "Han":
        return _chinese_or_japanese(runs, codes), unmixed
    folded = [fold(word.text) for run in runs for word in run]
    if len(languages_in(script)) < 2:
        return [by_letters(folded, script, preferred=codes)] * len(runs), unmixed

    table = Likelihoods(folded, script)
    starts = np.cumsum([0, *map(len, runs)])[:-1]
    capital = np.array([word.text[0].isupper() for run in runs for word in run])
    weights = np.where(capital, NAME_WEIGHT, 1.0)
    weights[starts] = 1.0
    has_prose = np.add.reduceat(~capital, starts) >= 2

    def scores_of(rivals: list[str]) -> tuple[Floats, Floats, Floats]:
        """By word, by run, and for all the runs together."""
        as_word, lacking = table.of(rivals)
        by_word = np.maximum(as_word - as_word.max(axis=0), -WORD_CAP) * weights
        outsider = np.array([OUTSIDER_COST * (code not in codes) for code in rivals])
        romanised = np.array([code != UNDETERMINED and script not in language(code).scripts for code in rivals])
        # English turns up in every text, so it gets no head start here.
        prior = np.array([max(prior_cost(code), 0) for code in rivals])
        costs = np.maximum(outsider[:, None], np.outer(romanised, np.where(has_prose, ROMANISED_COST, OUTSIDER_COST)))
        by_run = np.add.reduceat(by_word, starts, axis=1) - costs - prior[:, None]
        by_run[ruled_out(table, rivals, lacking, capital, starts)] = -np.inf
        overall = by_word.sum(axis=1) - costs.min(axis=1) - prior
        look = short_list_odds(table, rivals, overall)
        return by_word, by_run + look[:, None], overall + look

    rivals = [_candidate_for(code, script, codes) for code in languages_in(script)]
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
    shares = np.add.reduceat(foreign, starts, axis=1).max(axis=0) / [len(run) for run in runs]
    return found, ((np.array(found) == "en") & has_prose & (shares >= MIXED_SHARE)).tolist()


def _candidate_for(code: str, script: str, codes: Sequence[str]) -> str:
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


def _split(sentences: dict[int, list[Segment]], codes: Sequence[str]) -> dict[int, list[tuple[str, Run]]]:
    """The English and the other words of each sentence in which the tagger finds two words of another language."""
    pieces = [piece for sentence in sentences.values() for piece in sentence if piece.script in (None, "Latin")]
    verdict = judge(pieces, language("en"), None)
    if verdict.target in (None, UNDETERMINED):
        return {}
    code = _candidate_for(verdict.target or "", "Latin", codes)
    shares = dict(zip((piece for piece in pieces if piece.script), verdict.target_probabilities, strict=True))
    parts = {}
    for index, sentence in sentences.items():
        english = [word for word in sentence if shares.get(word, 1) <= 0.5]
        other = [word for word in sentence if shares.get(word, 0) > 0.5]
        if len(other) >= 2:
            parts[index] = [(code, other), ("en", english)] if english else [(code, other)]
    return parts
