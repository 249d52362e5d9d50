"""Which languages and scripts a text is in, when none is known to be the source, or that there is no telling."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, groupby, pairwise
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import regex

from canvas_core.data_files import ASSETS
from canvas_core.tagging import arabizi, han
from canvas_core.tagging.language_identification import by_letters, prior_cost
from canvas_core.tagging.likelihoods import languages_in
from canvas_core.tagging.segments import Segment, capitals, fold, segment
from canvas_core.tagging.switch_model import writing
from canvas_core.tagging.word_scores import SWITCH_COST, WordScore, labelled, remember, scores_of, unscored

# People put English nouns and verbs into the grammar of their own language, which its function words show.
INSERTED_WEIGHT = 0.5
# In scripts without spaces, the words that one character stands for.
WORDS_PER_CHARACTER = {"Han": 0.6, "Hiragana": 0.3, "Katakana": 0.3, "Thai": 0.25, "Khmer": 0.25, "Lao": 0.25}
HAN_OUTSIDER_COST = 8.0  # nats for Chinese where only Japanese is expected, and the reverse
FEWEST_WORDS = 3  # that can tell the languages of one script apart
MOST_CLOSE_CALLS = 3
_LONGEST_PARTICLE = 3  # the "de" or "of" inside a name
_I = ("I", "I'")
_LONGEST_GREETING = 15  # words
_HEADING = regex.compile(r"^(?:#+ |\*\*[^*\n]+\*\*:?[ \t]*$|[*#]*(?:Title|Subject):).*", regex.MULTILINE)
_NOT_SCORED = regex.compile(r"[`\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}]")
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

Run = list[Segment]  # the words of one script in one sentence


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
    sentences = _sentences(text)
    by_script = _runs_by_script(sentences)
    headings = {found.start() for found in _HEADING.finditer(text)}
    found = defaultdict[tuple[int, str, str], Run](list)  # by sentence, language and script
    grammar = defaultdict[tuple[int, str, str], float](float)  # how many of those are function words
    close_calls: dict[tuple[str, str], list[str]] = {}
    for script, runs in by_script.items():
        wanted = [code for code, written in expected if written == script]
        if _has_scores(script):
            words = list(chain.from_iterable(runs.values()))
            scores = scores_of([word.text for word in words], script)
            names: list[bool] = []
            for index, run in runs.items():
                guest = script == "Latin" and sum(index in others for others in by_script.values()) > 1
                heading = bool(headings) and text.rfind("\n", 0, run[0].start) + 1 in headings
                names += _names(run, scores[len(names) : len(names) + len(run)], guest=guest, heading=heading)
            labels = labelled(words, scores, names, [len(run) for run in runs.values()], script, wanted)
            close_calls |= {(code, script): others for code, others in labels.close_calls.items()}
            labelled_words = zip(names, scores, labels.codes, labels.function_words, strict=True)
            for index, run in runs.items():
                for word, (name, score, code, function_word) in zip(run, labelled_words, strict=False):
                    # German gives every noun a capital.
                    if not name or (code == "de" and not score.may_be_name):
                        found[index, code, script].append(word)
                        grammar[index, code, script] += function_word
        else:
            for (index, run), code in zip(runs.items(), _by_characters([*runs.values()], script, wanted), strict=True):
                found[index, code, script] = run
                grammar[index, code, script] = sum(word.script == "Hiragana" for word in run) or _size(run) / 2
    parts = [
        part
        for index, keys in groupby(sorted(found, key=itemgetter(0)), itemgetter(0))
        for part in _parts(sentences[index], {key[1:]: (found[key], grammar[key]) for key in keys})
    ]
    if not parts:
        return TextLanguages(None, None, [], [])
    votes: dict[tuple[str, str], float] = {}
    for part in parts:
        votes[part.language, part.script] = votes.get((part.language, part.script), 0) + part.votes
    code, script = max(votes, key=lambda each: (votes[each], each[0] != "en"))
    close = close_calls.get((code, script), [])
    own = [word for part in parts if part.script == script for word in part.segments]
    # A name or a word in another script can stand for one of them: "Who wrote Hamlet?"
    fewest = FEWEST_WORDS - (
        not close and sum(len(run) for runs in by_script.values() for run in runs.values()) > len(own)
    )
    untold = len(close) > MOST_CLOSE_CALLS or _beside_greetings(own) < (fewest if _has_scores(script) else 1)
    return TextLanguages(None if untold else code, script, parts, close)


def read_ahead(texts: Iterable[str]) -> None:
    """Looks up the words of many texts at once. It changes no result, and makes `text_languages` faster."""
    pieces = {word.strip(".,:;!?*") for text in texts for word in text.split()}
    words = segment(" ".join(piece for piece in unscored(pieces) if not _NOT_SCORED.search(piece)))
    for script, runs in _runs_by_script([words]).items():
        if _has_scores(script):
            remember([word.text for word in runs[0]], script)


def _has_scores(script: str) -> bool:
    return script != "Han" and len(languages_in(script)) > 1


def _sentences(text: str) -> list[list[Segment]]:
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


def _runs_by_script(sentences: Sequence[list[Segment]]) -> dict[str, dict[int, Run]]:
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


def _by_characters(runs: Sequence[Run], script: str, expected: Collection[str]) -> list[str]:
    """Gives each run's language, in a script whose words have no scores."""
    if script != "Han":
        return [by_letters([fold(word.text) for run in runs for word in run], script, preferred=expected)] * len(runs)
    chinese = "yue" if "yue" in expected and "zh" not in expected else "zh"
    cost = prior_cost("ja") - prior_cost("zh") + HAN_OUTSIDER_COST * ((chinese in expected) - ("ja" in expected))
    odds = np.array([han.japanese_odds(run) for run in runs])
    if expected and "ja" not in expected:
        cost -= HAN_OUTSIDER_COST * np.array([han.has_kana(run) for run in runs])  # kana are as plain as another script
    # A heading in a Japanese text may have no kana.
    lean = SWITCH_COST * np.sign(odds.sum() - np.min(cost)) * (len(runs) > 1)
    return ["ja" if japanese else chinese for japanese in odds + lean > cost]


def _beside_greetings(words: Sequence[Segment]) -> int:
    """Counts the words that are left without the greetings and thanks, which people borrow from any language."""
    if len(words) > _LONGEST_GREETING:
        return len(words)
    in_order = sorted(words, key=lambda word: word.start)
    return len(_greetings().sub("", " ".join(fold(word.text) for word in in_order)).split())


@cache
def _greetings() -> regex.Pattern[str]:
    phrases = regex.split(r", |\n", (ASSETS / "tagging" / "greetings.txt").read_text(encoding="utf-8").strip())
    return regex.compile(r"(?<!\S)\L<phrases>(?!\S)", phrases=phrases)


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


def _parts(sentence: list[Segment], found: dict[tuple[str, str], tuple[Run, float]]) -> Iterator[Part]:
    """Weighs a sentence's languages. The one with most function words counts in full, and English loses a tie."""
    host = max(found, key=lambda key: (found[key][1], key[0] != "en"))
    for (code, script), (words, function_words) in found.items():
        size = len(words) if _has_scores(script) else _size(words)
        votes = size if (code, script) == host else INSERTED_WEIGHT * (size + function_words * _has_scores(script))
        yield Part(sentence[0].start, sentence[-1].end, code, script, size, votes, words)


def _size(words: Sequence[Segment]) -> float:
    return sum(
        [
            len(word.text) * WORDS_PER_CHARACTER[word.script] if word.script in WORDS_PER_CHARACTER else 1
            for word in words
        ]
    )
