"""Score a tagger against labelled sentences."""

import json
import reprlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from canvas_core.errors import InputError
from canvas_core.tagging.tagger import tag
from canvas_core.tagging.tags import Tag, Tagging

# Words labelled "other" or "skip" (names, mixed or ambiguous words) are not scored.
_LABELS: dict[str, Tag] = {
    "src": "source",
    "source": "source",
    "tgt": "target",
    "target": "target",
    "other": "other",
    "skip": "other",
}
_SCORED: tuple[Tag, ...] = ("source", "target")


class LabelledSentence(NamedTuple):
    words: list[str]
    labels: list[Tag]


class SentenceOutcome(NamedTuple):
    label: Tag
    tag: Tag
    doubtful: bool


@dataclass(frozen=True, slots=True)
class Score:
    sentences: int
    outcomes: Counter[SentenceOutcome]

    def count(self, *, label: Tag | None = None, tag: Tag | None = None) -> int:
        return sum(n for seen, n in self.outcomes.items() if label in (None, seen.label) and tag in (None, seen.tag))

    def measures(self, side: Tag) -> dict[str, float]:
        """Precision, recall and F1 in percent."""
        right, labelled, tagged = self.count(label=side, tag=side), self.count(label=side), self.count(tag=side)
        return {
            "words": labelled,
            "precision": 100 * right / max(tagged, 1),
            "recall": 100 * right / max(labelled, 1),
            "f1": 200 * right / max(labelled + tagged, 1),
        }

    @property
    def macro_f1(self) -> float:
        """The mean over source and target, leaving out one that neither the labels nor the tags have."""
        scores = [self.measures(side)["f1"] for side in _SCORED if self.count(label=side) or self.count(tag=side)]
        return sum(scores) / len(scores)

    def to_dict(self) -> dict[str, Any]:
        sides: dict[str, Any] = {side: self.measures(side) for side in _SCORED}
        return {"sentences": self.sentences, "words": self.count(), "macro_f1": self.macro_f1, **sides}


def parse_labelled(text: str) -> list[LabelledSentence]:
    """Reads labelled sentences from JSON Lines, each `{"words": [...], "labels": [...]}`."""
    sentences = []
    for number, line in enumerate(text.split("\n"), start=1):
        if line.strip():
            try:
                sentences.append(_sentence(line))
            except InputError as error:
                raise InputError(f"Line {number}: {error}") from None
    return sentences


def _sentence(line: str) -> LabelledSentence:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        record = None
    match record:
        case {"words": list(words), "labels": list(labels)}:
            if len(words) != len(labels):
                raise InputError(f"there are {len(words)} words and {len(labels)} labels. Give one label a word.")
            return LabelledSentence([_word(word) for word in words], [_label(label) for label in labels])
    raise InputError('expected one JSON object a line, such as {"words": ["hola"], "labels": ["tgt"]}.')


def _word(word: object) -> str:
    if not isinstance(word, str):
        raise InputError(f"the word {reprlib.repr(word)} is not a string. Put it in quotes.")
    return word


def _label(label: object) -> Tag:
    known = _LABELS.get(label.strip().lower()) if isinstance(label, str) else None
    if known is None:
        raise InputError(f"unknown label {reprlib.repr(label)}. Use src, tgt, other or skip.")
    return known


def score(
    sentences: Iterable[LabelledSentence], source: str = "en", target: str | None = None, tagger: str = "default"
) -> Score:
    """Tag each sentence's words joined by spaces, and compare those labelled source or target."""
    outcomes: Counter[SentenceOutcome] = Counter()
    count = 0
    for sentence in sentences:
        count += 1
        text = " ".join(sentence.words)
        if text.strip():
            outcomes.update(_outcomes(sentence, tag(text, source, target, tagger=tagger)))
    if not outcomes:
        raise InputError("No word is labelled src or tgt, so there is nothing to score.")
    return Score(count, outcomes)


def _outcomes(sentence: LabelledSentence, tagging: Tagging) -> Iterable[SentenceOutcome]:
    """Yields each scored word's label and tag. A word that the tagger split takes the tag of most of its letters."""
    letters: list[tuple[Tag, bool] | None] = [None] * len(tagging.text)
    for word in tagging.words:
        if word.tag != "other":
            letters[word.start : word.end] = [(word.tag, word.doubtful)] * len(word.text)
    start = 0
    for text, label in zip(sentence.words, sentence.labels, strict=True):
        if label in _SCORED:
            found = [letter for letter in letters[start : start + len(text)] if letter]
            majority = Counter(tag for tag, _ in found).most_common(1)[0][0] if found else "other"
            yield SentenceOutcome(label, majority, any(doubtful for _, doubtful in found))
        start += len(text) + 1
