"""A question in two languages: the smallest pieces of each that may be switched, and the links between them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import regex

from canvas_core.tagging.lexicon import has_lexicon, keys_of, lexicon
from canvas_core.tagging.segments import Segment, fold, segment

# No space shows where their words end, so each character is a piece and the encoder joins them.
UNSPACED = ("Han", "Thai", "Lao", "Khmer", "Myanmar")
# Grammar that is written onto a noun. It stays with its sentence when the noun is switched.
_CLITICS = {
    "ar": regex.compile(r"(?P<before>و?لل|و?[بل]|و)ـ?(?P<stem>.{3,})"),
    "he": regex.compile(r"(?P<before>ו?[בלמ]|ו)(?P<stem>.{3,})"),
    "en": regex.compile(r"(?P<stem>.{2,})(?P<after>['’]s)"),
    "tr": regex.compile(r"(?P<stem>.{2,})(?P<after>['’]\p{Ll}+)"),
    "ko": regex.compile(
        r"(?P<stem>.+?)(?P<after>(?:에서|에게|으로|부터|까지|보다|[에로와과])[는의]?|[은는이가을를의]|인가요|입니까)"
    ),
}
_UNLISTED = 1e-8
# The first letter of "Brad" is an Arabic preposition too. It is one only before a stem that is so much more frequent.
_STEM_MARGIN, _KOREAN_MARGIN = 2, 100
_ARTICLE = regex.compile("[وب]ال")


class TextPiece(NamedTuple):
    text: str
    start: int
    end: int
    script: str | None  # None for numbers and signs
    clitic: bool = False

    @property
    def is_word(self) -> bool:
        return self.script is not None and not self.clitic


def pieces_of(text: str, language: str) -> list[TextPiece]:
    return [piece for each in segment(text) for piece in _split(text[each.start : each.end], each, language)]


def rarity(piece: TextPiece, language: str) -> float:
    """The word's surprisal in digits. Without a word list, a longer word counts as rarer."""
    if not has_lexicon(language, piece.script or ""):
        return min(2 + len(piece.text) / 2, -math.log10(_UNLISTED))
    return -math.log10(_frequency(piece.text, language, piece.script or ""))


def _split(word: str, where: Segment, language: str) -> Iterator[TextPiece]:
    parts = [(0, len(word), False)]
    if where.script in UNSPACED:
        parts = [(*letter.span(), False) for letter in regex.finditer(r"\X", word)]
    elif where.script and (found := language in _CLITICS and _CLITICS[language].fullmatch(word)):
        start, end = found.span("stem")
        if where.script == "Latin" or _has_clitic(word, found["stem"], language, where.script):
            parts = [(0, start, True), (start, end, False), (end, len(word), True)]
    for start, end, clitic in parts:
        if start < end:
            yield TextPiece(word[start:end], where.start + start, where.start + end, where.script, clitic)


def _has_clitic(word: str, stem: str, language: str, script: str) -> bool:
    if not has_lexicon(language, script):
        return False
    whole = _frequency(word, language, script)
    # The Korean list has stems and particles apart, so a word that it lacks has a particle.
    if language == "ko":
        return whole == _UNLISTED or _frequency(stem, language, script) > _KOREAN_MARGIN * whole
    margin = 1 if _ARTICLE.match(word) else _STEM_MARGIN
    return _frequency(stem, language, script) > margin * whole or word.startswith(("لل", "ولل"))


def _frequency(word: str, language: str, script: str) -> float:
    return max(float(lexicon(language, script).frequencies.of(keys_of([fold(word)]))[0]), _UNLISTED)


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
    def source_words(self) -> list[TextPiece]:
        return [piece for piece in pieces_of(self.source_question, self.source) if piece.is_word]

    def texts(self, link: Link) -> tuple[str, str]:
        ours, theirs = slice(*link[:2]), slice(*link[2:4])
        return self.source_question[ours], self.target_question[theirs]

    def words_in(self, link: Link) -> list[TextPiece]:
        return [word for word in self.source_words if link.source_start <= word.start < link.source_end]

    def share_of(self, links: Sequence[Link]) -> float:
        return sum(len(self.words_in(link)) for link in links) / len(self.source_words)
