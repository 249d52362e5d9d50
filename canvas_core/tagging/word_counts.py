"""About how many of a text's words are in each language, when no language is known to be the source."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from itertools import compress, pairwise

import numpy as np
import regex
from numpy.typing import NDArray

from canvas_core.tagging import arabizi
from canvas_core.tagging.catalogue import UNDETERMINED, language
from canvas_core.tagging.default import judge
from canvas_core.tagging.lexicon import has_lexicon, keys_of, lexicon
from canvas_core.tagging.segments import Segment, fold, segment
from canvas_core.tagging.sentence_languages import (
    NAME_WEIGHT,
    Run,
    candidate_for,
    capitals,
    least_function_word,
    sentence_languages,
)
from canvas_core.tagging.spelling import Floats
from canvas_core.tagging.switch_model import writing

# People put English nouns and verbs into the grammar of their own language, which its function words show.
INSERTED_WEIGHT = 0.5
# In scripts without spaces, the words that one character stands for.
WORDS_PER_CHARACTER = {"Han": 0.6, "Hiragana": 0.3, "Katakana": 0.3, "Thai": 0.25, "Khmer": 0.25, "Lao": 0.25}

Parts = dict[int, list[tuple[str, Run]]]  # by sentence: each of its languages, with its words

_SENTENCE_END = regex.compile(r"\n|[.!?؟।:]\s|[。！？：]")
_LETTER_AND_DIGIT = regex.compile(r"[0-9](?:[A-Za-z]|(?<=[A-Za-z].))")
# Maths outside TeX: a unit, a function, a variable beside a sign, and an option's letter, as in "Ответ: B".
_SIGN = r"[=+/^<>≤≥≈×÷−{}]"
_MATHS = regex.compile(
    r"(?<=\d ?°?)(?:[kcm]?[mg]|ml|[kMG]?(?:Hz|Wh?|B|Pa)|mol|mph|[CFJKNV])\b"
    r"|(?:sin|cos|tan|log|ln|exp|sqrt)(?=\(| [xθ]\b)"
    rf"|[A-Za-z]\b(?:(?<=(?:{_SIGN} ?|\d).)|(?= ?{_SIGN}|[(²³]|\)(?<=\(..))"
    r"|(?<=(?:[:：]|^)[ *]{0,4}.)[.)* ]{0,4}$)",
    regex.MULTILINE,
)


def word_counts(text: str, codes: Sequence[str]) -> Counter[str]:
    """Estimates how many of a text's words are in each language. `codes` are the candidates, which win close calls."""
    sentences = sentences_of(text)
    parts: Parts = {}
    for script, runs in runs_by_script(sentences).items():
        for index, more in language_parts(sentences, runs, script, codes).items():
            parts.setdefault(index, []).extend(more)
    counts: Counter[str] = Counter()
    for in_sentence in parts.values():
        hosts = [part for part in in_sentence if part[0] != "en"]
        for code, run in in_sentence:
            weights = _weights(run)
            if code == "en" and any(_function_words(*host).any() for host in hosts):
                weights = np.where(_function_words(code, run), 1, INSERTED_WEIGHT) * weights
            counts[code] += weights.sum()
    return counts


def runs_by_script(sentences: Sequence[list[Segment]]) -> dict[str, dict[int, Run]]:
    """For each script, its words in each sentence that has any."""
    by_script: dict[str, dict[int, Run]] = {}
    for index, sentence in enumerate(sentences):
        script, run = None, []
        for word in sentence:
            if word.script:
                if word.script != script:
                    script, run = word.script, by_script.setdefault(writing(word.script), {}).setdefault(index, [])
                run.append(word)
    return by_script


def language_parts(
    sentences: Sequence[list[Segment]], runs: dict[int, Run], script: str, codes: Sequence[str]
) -> Parts:
    """The words of one script, by sentence and language."""
    found, mixed = sentence_languages(list(runs.values()), script, codes)
    parts = {index: [(code, run)] for (index, run), code in zip(runs.items(), found, strict=True)}
    if any(mixed):
        parts |= _split({index: sentences[index] for index in compress(runs, mixed)}, codes)
    return parts


def sentences_of(text: str) -> list[list[Segment]]:
    segments = segment(text)
    if _LETTER_AND_DIGIT.search(text):
        segments = arabizi.with_whole_words(segments, expected=False)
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
            len(word.text) * WORDS_PER_CHARACTER[word.script]
            if word.script in WORDS_PER_CHARACTER
            else (NAME_WEIGHT if index and capital else 1.0)
            for index, (word, capital) in enumerate(zip(run, capitals(run), strict=True))
        ]
    )


def _function_words(code: str, run: Run) -> NDArray[np.bool_]:
    script = writing(run[0].script or "")
    if script == "Han":
        return np.array([code == "ja" and word.script == "Hiragana" for word in run])
    if not has_lexicon(code, script):
        return np.zeros(len(run), dtype=bool)
    frequencies = lexicon(code, script).frequencies.of(keys_of([fold(word.text) for word in run]))
    return frequencies > least_function_word(code, script)


def _split(sentences: dict[int, list[Segment]], codes: Sequence[str]) -> Parts:
    """The English and the other words of each sentence in which the tagger finds another language."""
    pieces = [piece for sentence in sentences.values() for piece in sentence if piece.script in (None, "Latin")]
    verdict = judge(pieces, language("en"), None)
    if verdict.target in (None, UNDETERMINED):
        return {}
    code = candidate_for(verdict.target or "", "Latin", codes)
    shares = dict(zip((piece for piece in pieces if piece.script), verdict.target_probabilities, strict=True))
    parts = {}
    for index, sentence in sentences.items():
        english = [word for word in sentence if shares.get(word, 1) <= 0.5]
        other = [word for word in sentence if shares.get(word, 0) > 0.5]
        if len(other) > (code not in codes):  # one word is not enough to show a language that is not a candidate
            parts[index] = [(code, other), ("en", english)] if english else [(code, other)]
    return parts
