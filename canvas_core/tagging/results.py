"""What the tagger returns. Offsets count code points of the text exactly as it was given."""

from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple

from canvas_core.notebook import Displayed

Tag = Literal["source", "target", "other"]

DOUBTFUL_BELOW = 0.9


class Override(NamedTuple):
    """The user's own tag for the words in `text[start:end]`."""

    start: int
    end: int
    tag: Tag


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    start: int
    end: int
    tag: Tag
    confidence: float = 1.0  # the tagger's probability for this tag; 1 where a rule or the user decided
    overridden: bool = False

    @property
    def doubtful(self) -> bool:
        return self.confidence < DOUBTFUL_BELOW


@dataclass(frozen=True, slots=True, repr=False)
class Tagging(Displayed):
    """`words` are in order, do not overlap, and cover every character that is not white space."""

    text: str
    source: str
    target: str | None  # None when no word is target; "und" when the language could not be named
    words: tuple[Word, ...]
    note: str | None = None  # a sentence for the user on how far to trust these tags

    def to_dict(self) -> dict[str, Any]:
        return {
            "text": self.text,
            "source": self.source,
            "target": self.target,
            "words": [{**asdict(word), "doubtful": word.doubtful} for word in self.words],
            "note": self.note,
        }


class Verdict(NamedTuple):
    """A tagger's answer: for each word of letters, the probability that it is not in the source language."""

    target: str | None
    target_probabilities: list[float]
