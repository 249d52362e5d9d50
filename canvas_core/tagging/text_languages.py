"""Which languages and scripts a text is in, when none is known to be the source, or that there is no telling."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from itertools import chain
from typing import NamedTuple

from canvas_core.tagging.catalogue import catalogue
from canvas_core.tagging.language_identification import settled
from canvas_core.tagging.likelihoods import languages_in, same_list
from canvas_core.tagging.segments import Segment, fold, segment
from canvas_core.tagging.sentence_languages import Run, capitals
from canvas_core.tagging.word_counts import (
    INSERTED_WEIGHT,
    WORDS_PER_CHARACTER,
    language_parts,
    runs_by_script,
    sentences_of,
)
from canvas_core.tagging.word_scores import WordScore, close_calls, has_full_list, quick_labels, remember, scores_of

FEWEST_WORDS = 3  # that can tell the languages of one script apart
MOST_CLOSE_CALLS = 3
_LONGEST_PARTICLE = 3  # the "de" or "of" inside a name
_I = ("I", "I'")
_HEADING = re.compile(r"^(?:#+ |\*\*[^*\n]+\*\*:?[ \t]*$|[*#]*(?:Title|Subject):).*", re.MULTILINE)


class Part(NamedTuple):
    """The words of one language in one sentence, without its names. `start` and `end` are those of the sentence."""

    start: int
    end: int
    language: str
    script: str
    words: float
    votes: float  # like `words`, but words set into another language's grammar count half
    segments: list[Segment]


class TextLanguages(NamedTuple):
    language: str | None  # the main one: "und" if it is none that we know, and None if the words do not tell
    script: str | None
    parts: list[Part]  # the best guess, even where `language` is None
    close_calls: list[str]  # what the main words could be as well


def text_languages(text: str, expected: Collection[tuple[str, str]] = ()) -> TextLanguages:
    """Finds each sentence's languages, and the text's main one. `expected` (code, script) pairs win close calls."""
    sentences = sentences_of(text)
    by_script = runs_by_script(sentences)
    headings = [range(*found.span()) for found in _HEADING.finditer(text)]
    found: dict[int, dict[tuple[str, str], list[tuple[Segment, bool]]]] = {}
    labels = {}
    for script, runs in by_script.items():
        wanted = [code for code, written in expected if written == script]
        candidates = [*wanted, "en"] if wanted else list(catalogue())
        words = list(chain.from_iterable(runs.values()))
        quick, scores, names = None, [], []
        if _has_scores(script):
            scores = scores_of([word.text for word in words], script)
            for index, run in runs.items():
                guest = script == "Latin" and sum(index in others for others in by_script.values()) > 1
                heading = any(run[0].start in span for span in headings)
                names += _names(run, scores[len(names) : len(names) + len(run)], guest=guest, heading=heading)
            if all(has_full_list(code, script) for code in wanted):
                quick = quick_labels(scores, names, [len(run) for run in runs.values()], script)
        labels[script] = quick
        if quick:
            codes = quick.codes
            if script == "Latin" and "hi" in codes and settled("hi", [fold(word.text) for word in words]) == "ur":
                codes = ["ur" if code == "hi" else code for code in codes]
        else:
            parts = language_parts(sentences, runs, script, candidates)
            by_word = {word: code for some in parts.values() for code, run in some for word in run}
            codes = [by_word[word] for word in words]
        places = [index for index, run in runs.items() for _ in run]
        for at, (index, code, word) in enumerate(zip(places, codes, words, strict=True)):
            # German gives every noun a capital.
            if not scores or not names[at] or (code == "de" and not scores[at].may_be_name):
                grammar = scores[at].function_word & _bit(code, script) > 0 if scores else word.script == "Hiragana"
                found.setdefault(index, {}).setdefault((code, script), []).append((word, grammar))
    every = [part for index in sorted(found) for part in _parts(sentences[index], found[index])]
    if not every:
        return TextLanguages(None, None, [], [])
    votes: Counter[tuple[str, str]] = Counter()
    for part in every:
        votes[part.language, part.script] += part.votes  # type: ignore[assignment]
    code, script = max(votes, key=lambda each: (votes[each], each[0] != "en"))
    quick = labels[script]
    close = close_calls(quick, same_list(code, script)[0], script) if quick else []
    for other, written in expected:
        if written == script and (code, script) not in expected and {code, *close} & {*same_list(other, script)}:
            every = [part._replace(language=other) if part[2:4] == (code, script) else part for part in every]
            code, close = other, [each for each in (code, *close) if each != other]
    few = _has_scores(script) and sum(part.words for part in every if part.script == script) < FEWEST_WORDS
    return TextLanguages(None if few or len(close) > MOST_CLOSE_CALLS else code, script, every, close)


def read_ahead(texts: Iterable[str]) -> None:
    """Looks up the words of many texts at once. It changes no result, and makes `text_languages` faster."""
    words = segment(" ".join({word for text in texts for word in text.split() if "`" not in word}))
    for script, runs in runs_by_script([words]).items():
        if _has_scores(script):
            remember([word.text for word in runs[0]], script)


def _has_scores(script: str) -> bool:
    return script != "Han" and len(languages_in(script)) > 1


@cache
def _bit(code: str, script: str) -> int:
    codes, listed = languages_in(script), same_list(code, script)[0]
    return 1 << codes.index(listed) if listed in codes else 0


def _names(run: Run, scores: Sequence[WordScore], *, guest: bool, heading: bool) -> list[bool]:
    """For each word of a sentence: whether it has a capital that the sentence's start does not explain."""
    names = capitals(run)
    names[0] &= guest or scores[0].may_be_name
    if not any(names):
        return names
    capital = [at for at, name in enumerate(names) if name and run[at].text.replace("’", "'")[:2] not in _I]
    if heading and not guest:  # where any word may have a capital
        capital = [at for at in capital if scores[at].may_be_name]
    names = [False] * len(run)
    for at, after in zip(capital, [*capital[1:], None], strict=False):
        names[at] = True
        if after == at + 2 and len(run[at + 1].text) <= _LONGEST_PARTICLE:
            names[at + 1] = run[at + 1].start - run[at].end == run[after].start - run[at + 1].end == 1
    return names


def _parts(sentence: list[Segment], found: dict[tuple[str, str], list[tuple[Segment, bool]]]) -> list[Part]:
    """Weighs a sentence's languages. The one with most function words counts in full, and English loses a tie."""
    sizes = {key: _size([word for word, _ in words]) for key, words in found.items()}
    grammar = {
        key: sum(is_grammar for _, is_grammar in words) or (0 if _has_scores(key[1]) else sizes[key] / 2)
        for key, words in found.items()
    }
    host = max(found, key=lambda key: (grammar[key], key[0] != "en"))
    return [
        Part(
            sentence[0].start,
            sentence[-1].end,
            *key,
            sizes[key],
            sizes[key] if key == host else INSERTED_WEIGHT * (sizes[key] + grammar[key] * _has_scores(key[1])),
            [word for word, _ in words],
        )
        for key, words in found.items()
    ]


def _size(words: Sequence[Segment]) -> float:
    return sum(
        [
            len(word.text) * WORDS_PER_CHARACTER[word.script] if word.script in WORDS_PER_CHARACTER else 1
            for word in words
        ]
    )
