"""A question in two languages, and the links between their words."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from canvas_core.mixing.words import Piece, pieces_of


class Link(NamedTuple):
    """Characters of the source question, and those of the target question that translate them."""

    source_start: int
    source_end: int
    target_start: int
    target_end: int
    kind: str  # "name", "noun" or "word"


def overlap(a: Link, b: Link) -> bool:
    in_source = a.source_start < b.source_end and b.source_start < a.source_end
    return in_source or (a.target_start < b.target_end and b.target_start < a.target_end)


@dataclass(frozen=True)
class Pair:
    source_question: str
    target_question: str
    source: str
    target: str
    translated: bool = False  # by a model

    @cached_property
    def source_words(self) -> list[Piece]:
        return [piece for piece in pieces_of(self.source_question, self.source) if piece.is_word]

    def texts(self, link: Link) -> tuple[str, str]:
        ours, theirs = slice(*link[:2]), slice(*link[2:4])
        return self.source_question[ours], self.target_question[theirs]

    def words_in(self, link: Link) -> list[Piece]:
        return [word for word in self.source_words if link.source_start <= word.start < link.source_end]

    def share_of(self, links: Sequence[Link]) -> float:
        return sum(len(self.words_in(link)) for link in links) / len(self.source_words)
