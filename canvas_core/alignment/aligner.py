"""Which stretch of a translation says the same as which stretch of its source."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from canvas_core.alignment.encoder import NAME, OTHER, Encoder, PhraseProbe, Vectors, chunks
from canvas_core.alignment.pairs import UNSPACED, Link, Pair, TextPiece, overlap, pieces_of, rarity
from canvas_core.tagging.segments import fold
from canvas_core.tagging.sounds import consonants, likeness

# Raise it whenever a change gives other links: stored ones are then made again.
VERSION = 1

# Chosen on the dev part of Mintaka.
_TEMPERATURE = 0.05
_SAME_SPELLING = 0.3
_SAME_SOUND = 0.3
_NOUN_WEIGHT = 0.5
_LEAST_NOMINAL_EDGE = 0.15
_LEAST_AGREEMENT = 0.55
_LEAST_WORD_AGREEMENT = 0.5
_LEAST_RARITY = 3.5  # "many" and "does" are more frequent

_MARKS = regex.compile(r"[\p{Ps}\p{Pe}\p{Pi}\p{Pf}\"]")
_APOSTROPHE = "’"


class Alignment(NamedTuple):
    phrases: list[Link]  # names and noun phrases; no two overlap on either side
    words: list[Link]  # single content words, verbs too; nor do these


class Sentence(NamedTuple):
    language: str
    pieces: list[TextPiece]
    vectors: Vectors  # [pieces, d]
    kinds: Vectors  # [pieces, 3]: see `PhraseProbe`

    @property
    def nominal(self) -> Vectors:
        return (1 - self.kinds[:, OTHER]) * np.array([not piece.clitic for piece in self.pieces])


class Aligner:
    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder

    def align(self, pairs: Sequence[Pair]) -> list[Alignment | None]:
        """Aligns each pair. The result is None where a question is too long for the encoder."""
        sides = [((pair.source_question, pair.source), (pair.target_question, pair.target)) for pair in pairs]
        texts = list(dict.fromkeys(side for both in sides for side in both))
        read = dict(zip(texts, self.sentences(texts), strict=True))
        sentences = ((read[ours], read[theirs]) for ours, theirs in sides)
        return [align(ours, theirs) if ours and theirs else None for ours, theirs in sentences]

    def sentences(self, texts: Sequence[tuple[str, str]]) -> list[Sentence | None]:
        pieces = [pieces_of(*each) for each in texts]
        vectors = self.encoder.vectors([text for text, _ in texts], pieces)
        return [
            None if states is None else Sentence(code, each, states, self._probe(states))
            for (_, code), each, states in zip(texts, pieces, vectors, strict=True)
        ]

    @cached_property
    def _probe(self) -> PhraseProbe:
        return PhraseProbe(self.encoder)


def align(source: Sentence, target: Sentence) -> Alignment:
    if not (source.pieces and target.pieces):
        return Alignment([], [])
    goes, comes = soft_links(source, target)
    return Alignment(_apart(_phrases(source, target, goes, comes)), _apart(_words(source, target, goes, comes)))


def soft_links(source: Sentence, target: Sentence) -> tuple[Vectors, Vectors]:
    """Where each source piece goes, and where each target piece comes from, as probabilities: [source, target]."""
    from scipy.special import softmax

    similarity = _similarity(source, target) / _TEMPERATURE
    return softmax(similarity, axis=1), softmax(similarity, axis=0)


def _similarity(source: Sentence, target: Sentence) -> Vectors:
    def directions(sentence: Sentence) -> Vectors:
        # The sentence's mean is mostly its language and its topic, which tell no word from another.
        centred = sentence.vectors - sentence.vectors.mean(axis=0)
        return centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-6)

    ours, theirs = (np.array([fold(piece.text) for piece in each.pieces]) for each in (source, target))
    sounds = np.array([[likeness(consonants(a), consonants(b)) for b in theirs] for a in ours], dtype=np.float32)
    alike = np.maximum(_SAME_SPELLING * (ours[:, None] == theirs), _SAME_SOUND * sounds * source.nominal[:, None])
    # A particle often shares its token with its noun, and would take half of the noun's link.
    clitics = np.logical_or.outer(*([piece.clitic for piece in each.pieces] for each in (source, target)))
    return np.where(clitics, -1, directions(source) @ directions(target).T + alike)


def _phrases(source: Sentence, target: Sentence, goes: Vectors, comes: Vectors) -> Iterator[tuple[float, Link]]:
    """Links names and noun phrases. Neighbours that cannot each be placed, as in "Halo games", are tried as one."""
    runs: list[list[tuple[slice, str]]] = []
    for chunk in chunks(source.pieces, source.kinds, source.language):
        if runs and runs[-1][-1][0].stop == chunk[0].start:
            runs[-1].append(chunk)
        else:
            runs.append([chunk])
    for run in runs:
        placed = [found for chunk in run if (found := _placed(*chunk, source, target, goes, comes))]
        if len(run) > 1 and len(_apart(placed)) < len(run):
            together = _placed(slice(run[0][0].start, run[-1][0].stop), "name", source, target, goes, comes)
            # If it is only what one of them got, the other was left out of the translation.
            if together and (len(placed) == len(run) or all(link[2:4] != together[1][2:4] for _, link in placed)):
                placed = [together]
        yield from placed


def _placed(
    ours: slice, kind: str, source: Sentence, target: Sentence, goes: Vectors, comes: Vectors
) -> tuple[float, Link] | None:
    # How much each of the target's pieces belongs to the phrase, and to the rest of the source.
    belongs = np.maximum(comes[ours].sum(axis=0), goes[ours].max(axis=0))
    mutual = np.minimum(goes, comes) * np.array([piece.is_word for piece in source.pieces])[:, None]
    taken = np.delete(mutual, ours, axis=0).max(axis=0, initial=0)
    if (theirs := _best_span(belongs - taken - 0.5 + _NOUN_WEIGHT * (target.nominal - 0.5), target)) is None:
        return None
    words = [at for at in range(ours.start, ours.stop) if source.pieces[at].is_word]
    recall = np.average(goes[words][:, theirs].sum(axis=1), weights=source.nominal[words] + 0.1)
    agreement = min(recall, np.average(belongs[theirs], weights=target.nominal[theirs] + 0.1))
    theirs = _widened(theirs, target, (taken < 0.5) & (target.nominal > 0.5), belongs, is_name=kind == "name")
    if theirs.start and _is_first_letter(target.pieces[theirs.start - 1 : theirs.start + 1], source.pieces[ours]):
        theirs = slice(theirs.start - 1, theirs.stop)
    # Switched, a word whose translation lies outside would be said twice in one frame and lost in the other.
    split = np.delete(mutual[ours] * (source.nominal[ours, None] > 0.5), theirs, axis=1).max(initial=0) > 0.5
    if agreement >= _LEAST_AGREEMENT and not split and _is_whole(source, ours) and _is_whole(target, theirs):
        return agreement, _link(source, ours, target, theirs, kind)
    return None


def _is_first_letter(pieces: Sequence[TextPiece], source: Sequence[TextPiece]) -> bool:
    """Whether what looked like a preposition is part of a transliterated name, as the L of "Lady" is in Arabic."""
    prefix, stem = pieces
    whole, rest = (
        max(likeness(consonants(text), consonants(word.text)) for word in source)
        for text in (prefix.text + stem.text, stem.text)
    )
    return prefix.clitic and prefix.end == stem.start and whole > rest


def _widened(span: slice, sentence: Sentence, free: NDArray[np.bool_], belongs: Vectors, *, is_name: bool) -> slice:
    """Widens a span to the rest of a word or a name that it would cut, unless that translates something else."""

    def continues(inner: int, outer: int) -> bool:
        if not (0 <= outer < len(free) and free[outer] and sentence.pieces[outer].is_word):
            return False
        one_word = sentence.pieces[inner].script == sentence.pieces[outer].script in UNSPACED
        return one_word or (is_name and sentence.kinds[outer, NAME] > 0.5 and belongs[outer] > _LEAST_NOMINAL_EDGE)

    start, end = span.start, span.stop
    while continues(start, start - 1):
        start -= 1
    while continues(end - 1, end):
        end += 1
    return slice(start, end)


def _best_span(gains: Vectors, sentence: Sentence) -> slice | None:
    """The stretch with the highest sum that begins and ends with what may be a noun."""
    edges = np.array([piece.text[0].isalnum() for piece in sentence.pieces]) & (sentence.nominal > _LEAST_NOMINAL_EDGE)
    totals = np.concatenate([[0], gains.cumsum()])
    sums = np.triu((totals[1:] - totals[:-1, None]) * np.outer(edges, edges))
    first, last = np.unravel_index(sums.argmax(), sums.shape)
    return slice(int(first), int(last) + 1) if sums[first, last] > 0 else None


def _is_whole(sentence: Sentence, span: slice) -> bool:
    """Whether the span has a word, and takes no quotation mark or bracket away from its partner."""
    pieces = sentence.pieces[span]
    marks = sum(bool(_MARKS.fullmatch(piece.text)) and piece.text != _APOSTROPHE for piece in pieces)
    return marks % 2 == 0 and any(piece.is_word for piece in pieces)


def _words(source: Sentence, target: Sentence, goes: Vectors, comes: Vectors) -> Iterator[tuple[float, Link]]:
    """Links content words that are each other's best match. Function words stay, since they make the frame."""
    to, back = goes.argmax(axis=1), comes.argmax(axis=0)
    for ours, theirs in enumerate(to):
        agreement = min(goes[ours, theirs], comes[ours, theirs])
        sure = back[theirs] == ours and agreement >= _LEAST_WORD_AGREEMENT
        if sure and _has_content(source, ours) and _has_content(target, theirs):
            spans = _word_at(source, ours, to == theirs), _word_at(target, theirs, back == ours)
            yield agreement, _link(source, spans[0], target, spans[1], "word")


def _has_content(sentence: Sentence, at: int) -> bool:
    piece = sentence.pieces[at]
    return piece.is_word and (sentence.nominal[at] > 0.5 or rarity(piece, sentence.language) >= _LEAST_RARITY)


def _word_at(sentence: Sentence, at: int, agrees: Sequence[bool]) -> slice:
    """Finds the word around a piece. In a script without spaces, that is the characters with the same partner."""

    def joins(index: int) -> bool:
        return 0 <= index < len(agrees) and agrees[index] and sentence.pieces[index].script in UNSPACED

    start, end = at, at + 1
    while joins(at) and joins(start - 1):
        start -= 1
    while joins(at) and joins(end):
        end += 1
    return slice(start, end)


def _link(source: Sentence, ours: slice, target: Sentence, theirs: slice, kind: str) -> Link:
    left, right = source.pieces[ours], target.pieces[theirs]
    return Link(left[0].start, left[-1].end, right[0].start, right[-1].end, kind)


def _apart(scored: Iterable[tuple[float, Link]]) -> list[Link]:
    """Keeps only the surest of links that overlap."""
    kept: list[Link] = []
    for _, link in sorted(scored, reverse=True):
        if not any(overlap(link, other) for other in kept):
            kept.append(link)
    return sorted(kept)
