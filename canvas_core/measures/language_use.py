"""The languages and scripts of a message or a reply: its main one, their shares, and each line's."""

import re
from bisect import bisect
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate, chain
from typing import NamedTuple

from canvas_core.measures.reply_language import FRAME_WORDS, own_words
from canvas_core.measures.written_language import Writing
from canvas_core.tagging.catalogue import catalogue
from canvas_core.tagging.language_identification import settled
from canvas_core.tagging.likelihoods import languages_in, same_list
from canvas_core.tagging.segments import Segment, fold
from canvas_core.tagging.sentence_languages import Run, capitals
from canvas_core.tagging.tagger import MAX_TEXT_CHARS
from canvas_core.tagging.word_counts import (
    INSERTED_WEIGHT,
    WORDS_PER_CHARACTER,
    language_parts,
    runs_by_script,
    sentences_of,
)
from canvas_core.tagging.word_scores import (
    Labels,
    WordScore,
    close_calls,
    has_full_list,
    quick_labels,
    remember,
    scores_of,
)

# A second language makes a text mixed from this share of its words on.
MIXED_SHARE = 0.1
_LONGEST_PARTICLE = 3  # the "de" or "of" inside a name
_INTRODUCTION_WORDS = 3  # fewer are a label: "Error:", "Question:"
_I = ("I", "I'")
_BETWEEN_SPACES = re.compile(r"[^\W_]\S*")
_HEADING = re.compile(r"#+ |\*\*[^*]+\*\*:?\s*$|[*#]*(?:Title|Subject):")

Tally = dict[Writing, float]


class Text:
    """A message or a reply, cut into sentences. Only its first 100,000 characters are read."""

    def __init__(self, text: str) -> None:
        self.prose = own_words(text[:MAX_TEXT_CHARS])
        self.lines = self.prose.split("\n")
        self.sentences = sentences_of(self.prose)
        self.runs = runs_by_script(self.sentences)
        ends = list(accumulate(len(line) + 1 for line in self.lines))
        self.line_of = [bisect(ends, sentence[0].start) for sentence in self.sentences]
        self.headings = {number for number, line in enumerate(self.lines) if _HEADING.match(line)}


class Line(NamedTuple):
    text: str
    words: float  # without names
    writing: Writing

    @property
    def length(self) -> float:
        """The line's length in words as the benchmark counts them: between spaces, with names and numbers."""
        return max(self.words, len(_BETWEEN_SPACES.findall(self.text)))


@dataclass(frozen=True, slots=True)
class LanguageUse:
    writing: Writing | None = None  # the main one; None if there are only names, numbers and code
    words: Tally = field(default_factory=dict)  # how many are in each
    votes: Tally = field(default_factory=dict)  # like `words`, but words set into another language's grammar count half
    lines: Sequence[Line] = ()  # those that have words
    close_calls: Sequence[Writing] = ()  # what the main words could be as well
    introduction: Writing | None = None  # that of a first sentence which ends in a colon, as "Translate this:" does

    @property
    def language(self) -> str | None:
        return self.writing.language if self.writing else None

    @property
    def script(self) -> str | None:
        return self.writing.script if self.writing else None

    @property
    def shares(self) -> Tally:
        """Each language's share of the words, the largest first."""
        total = sum(self.words.values())
        return {each: count / total for each, count in sorted(self.words.items(), key=lambda item: -item[1])}

    @property
    def mixed_with(self) -> Writing | None:
        others = ((each, share) for each, share in self.shares.items() if each.language != self.language)
        return next((each for each, share in others if share >= MIXED_SHARE), None)


class _Part(NamedTuple):
    """The words of one language in one sentence, without its names."""

    writing: Writing
    words: float
    function_words: float


def read_ahead(texts: Iterable[Text]) -> None:
    """Looks up the words of many texts at once. It changes no result, and makes `language_use` faster."""
    words: dict[str, list[str]] = {}
    for text in texts:
        for script, runs in text.runs.items():
            if _has_scores(script):
                words.setdefault(script, []).extend([word.text for run in runs.values() for word in run])
    for script, some in words.items():
        remember(some, script)


def language_use(text: Text, expected: Writing | None = None) -> LanguageUse:
    """Works out which languages a text is in, as a whole and line by line. The `expected` one wins close calls."""
    parts: dict[int, list[_Part]] = {}
    labels: dict[str, Labels | None] = {}
    for script in text.runs:
        labels[script], found = _parts_in(text, script, expected)
        for index, part in found:
            parts.setdefault(index, []).append(part)
    if not parts:
        return LanguageUse()
    words: Tally = {}
    votes: Tally = {}
    by_line: dict[int, tuple[Tally, Tally]] = {}
    for index in sorted(parts):
        line_words, line_votes = by_line.setdefault(text.line_of[index], ({}, {}))
        for part, vote in zip(parts[index], _votes(parts[index]), strict=True):
            for tally, count in ((words, part.words), (line_words, part.words), (votes, vote), (line_votes, vote)):
                tally[part.writing] = tally.get(part.writing, 0) + count
    lines = [
        Line(text.lines[number], sum(counts.values()), _leader(line_votes))
        for number, (counts, line_votes) in by_line.items()
    ]
    main = _frame(lines) or _leader(votes)
    quick = labels[main.script]
    row = same_list(main.language, main.script)[0]
    close = [Writing(code, main.script) for code in close_calls(quick, row, main.script)] if quick else []
    use = LanguageUse(main, words, votes, lines, close, _introduction(text, parts))
    return _renamed(use, main, expected) if expected and not expected.twins.isdisjoint([main, *close]) else use


def _has_scores(script: str) -> bool:
    return script != "Han" and len(languages_in(script)) > 1


def _parts_in(text: Text, script: str, expected: Writing | None) -> tuple[Labels | None, list[tuple[int, _Part]]]:
    runs = text.runs[script]
    expected = expected if expected and expected.script == script else None
    candidates = [expected.language, "en"] if expected else _every_language()
    if not _has_scores(script):
        found = language_parts(text.sentences, runs, script, candidates)
        return None, [(index, _unscored(Writing(code, script), run)) for index in found for code, run in found[index]]

    words = list(chain.from_iterable(runs.values()))
    scores = scores_of([word.text for word in words], script)
    names = _names(text, script, scores)
    labels = None
    if not expected or has_full_list(*expected):
        labels = quick_labels(scores, names, [len(run) for run in runs.values()], script)
    if labels:
        codes = labels.codes
        if script == "Latin" and "hi" in codes and settled("hi", [fold(word.text) for word in words]) == "ur":
            codes = ["ur" if code == "hi" else code for code in codes]
    else:
        found = language_parts(text.sentences, runs, script, candidates)
        by_word = {word: code for parts in found.values() for code, run in parts for word in run}
        codes = [by_word[word] for word in words]

    bits, counts = {code: _bit(code, script) for code in set(codes)}, dict[tuple[int, str], list[int]]()
    sentences = [index for index, run in runs.items() for _ in run]
    for index, code, score, name in zip(sentences, codes, scores, names, strict=True):
        # German gives every noun a capital.
        if not name or (code == "de" and not score.may_be_name):
            count = counts.setdefault((index, code), [0, 0])
            count[0] += 1
            count[1] += score.function_word & bits[code] > 0
    return labels, [(index, _Part(Writing(code, script), *count)) for (index, code), count in counts.items()]


@cache
def _every_language() -> list[str]:
    return list(catalogue())


@cache
def _bit(code: str, script: str) -> int:
    codes, listed = languages_in(script), same_list(code, script)[0]
    return 1 << codes.index(listed) if listed in codes else 0


def _names(text: Text, script: str, scores: Sequence[WordScore]) -> list[bool]:
    """For each word of a script: whether it has a capital that the start of a sentence does not explain."""
    found: list[bool] = []
    for index, run in text.runs[script].items():
        start = len(found)
        names = capitals(run)
        guest = script == "Latin" and len(text.runs) > 1 and sum(index in runs for runs in text.runs.values()) > 1
        names[0] &= guest or scores[start].may_be_name
        if any(names):
            capital = [at for at, name in enumerate(names) if name and run[at].text.replace("’", "'")[:2] not in _I]
            if not guest and text.line_of[index] in text.headings:  # where any word may have a capital
                capital = [at for at in capital if scores[start + at].may_be_name]
            names = [False] * len(run)
            for at, after in zip(capital, [*capital[1:], None], strict=False):
                names[at] = True
                if after == at + 2 and len(run[at + 1].text) <= _LONGEST_PARTICLE and _touch(run[at : after + 1]):
                    names[at + 1] = True
        found += names
    return found


def _touch(words: Run) -> bool:
    return words[1].start - words[0].end == words[2].start - words[1].end == 1


def _unscored(writing: Writing, run: Run) -> _Part:
    """Makes a part for a script with no list of function words. Hiragana words count as those, or else half of all."""
    size = _size(run)
    return _Part(writing, size, sum(word.script == "Hiragana" for word in run) or size / 2)


def _size(words: Sequence[Segment]) -> float:
    return sum(
        [
            len(word.text) * WORDS_PER_CHARACTER[word.script] if word.script in WORDS_PER_CHARACTER else 1
            for word in words
        ]
    )


def _votes(parts: Sequence[_Part]) -> list[float]:
    """Weighs a sentence's parts. The one with most function words counts in full, and English loses a tie."""
    if len(parts) == 1:
        return [parts[0].words]
    host = max(parts, key=lambda part: (part.function_words, part.writing.language != "en"))
    return [part.words if part is host else INSERTED_WEIGHT * (part.words + _grammar(part)) for part in parts]


def _grammar(part: _Part) -> float:
    return part.function_words if _has_scores(part.writing.script) else 0


def _leader(votes: Tally) -> Writing:
    return max(votes, key=lambda each: (votes[each], each.language != "en"))


def _frame(lines: Sequence[Line]) -> Writing | None:
    """Gives the language of the lines that introduce a draft and sign off, which are the text's own voice."""
    opening, closing = lines[0], lines[-1]
    framed = len(lines) > 2 and opening.text.rstrip("* ").endswith((":", "：")) and opening.writing == closing.writing
    return opening.writing if framed and min(opening.words, closing.words) >= FRAME_WORDS else None


def _introduction(text: Text, parts: dict[int, list[_Part]]) -> Writing | None:
    first = parts.get(0, [])
    if sum(part.words for part in first) < _INTRODUCTION_WORDS or text.sentences[0][-1].text not in (":", "："):
        return None
    return _leader(dict(zip([part.writing for part in first], _votes(first), strict=True)))


def _renamed(use: LanguageUse, old: Writing, new: Writing) -> LanguageUse:
    def merged(tally: Tally) -> Tally:
        return {each: count for each, count in tally.items() if each != old} | {new: tally[old] + tally.get(new, 0)}

    if old == new:
        return use
    lines = [line._replace(writing=new) if line.writing == old else line for line in use.lines]
    return LanguageUse(new, merged(use.words), merged(use.votes), lines, use.close_calls)
