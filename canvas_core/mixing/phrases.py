"""Which words are names or nouns: a linear probe on the encoder's states, which carries over to other languages."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import regex

from canvas_core.data_files import ASSETS
from canvas_core.disk_cache import cached_arrays
from canvas_core.errors import ModelError
from canvas_core.mixing.encoder import Encoder, Vectors
from canvas_core.mixing.words import Piece, pieces_of

OTHER, NOUN, NAME = range(3)

_MARKED = regex.compile(r"\[(?P<noun>[^\]]+)\]|\{(?P<name>[^}]+)\}|[^\[{]+")
_INSIDE_A_NAME = ("'s", "’s", ".", "-", ":", "&", "・", "·")
_PENALTY = 0.02  # scikit-learn's C: there are few examples for so many dimensions


class PhraseProbe:
    def __init__(self, encoder: Encoder) -> None:
        examples = (ASSETS / "mixing" / "phrases.txt").read_text(encoding="utf-8")
        key = f"{encoder.name} {encoder.revision} {_PENALTY} {examples}"
        fitted = cached_arrays("phrases", key, lambda: _fit(encoder, examples))
        self._weights, self._bias = fitted["weights"], fitted["bias"]

    def __call__(self, vectors: Vectors) -> Vectors:
        """[pieces, 3]: the probabilities of OTHER, NOUN and NAME."""
        from scipy.special import softmax

        return softmax(vectors @ self._weights.T + self._bias, axis=1)


def chunks(pieces: Sequence[Piece], kinds: Vectors, language: str) -> Iterator[tuple[slice, str]]:
    """Each name and each noun phrase. `kinds` are from the probe."""
    labels = np.where(kinds[:, OTHER] < 0.5, kinds[:, NOUN:].argmax(axis=1) + NOUN, OTHER)
    for at, piece in enumerate(pieces):
        opens = not any(each.is_word for each in pieces[:at]) or (pieces[at - 1].text in ".?!" and len(piece.text) > 1)
        if piece.clitic:
            labels[at] = OTHER
        elif piece.is_word and piece.text[0].isupper() and piece.text != "I" and not opens and language != "de":
            labels[at] = NAME
    for at in range(1, len(pieces) - 1):
        if labels[at - 1] == NAME == labels[at + 1] and pieces[at].text in _INSIDE_A_NAME:
            labels[at] = NAME
    for label, run in groupby(range(len(pieces)), key=labels.__getitem__):
        inside = [at for at in run if pieces[at].text[0].isalnum()]
        if label != OTHER and any(pieces[at].is_word for at in inside):
            end = inside[-1] + 1
            # The last full stop of "U.S." is its own.
            end += len(pieces[end - 1].text) == 1 and end + 1 < len(pieces) and pieces[end].text == "."
            yield slice(inside[0], end), "name" if label == NAME else "noun"


def _fit(encoder: Encoder, examples: str) -> dict[str, Any]:
    from sklearn.linear_model import LogisticRegression

    lines = [_labelled(line) for line in examples.splitlines() if not line.startswith("#")]
    texts, pieces, labels = zip(*lines, strict=True)
    vectors = [each for each in encoder.vectors(texts, pieces) if each is not None]
    if len(vectors) < len(texts):
        raise ModelError(f"{encoder.name} cannot read short questions in many languages. Leave out --encoder.")
    states = np.concatenate(vectors).astype(np.float64)
    mean, spread = states.mean(axis=0), states.std(axis=0) + 1e-6
    probe = LogisticRegression(C=_PENALTY, max_iter=500).fit((states - mean) / spread, np.concatenate(labels))
    weights = probe.coef_ / spread
    return {"weights": weights.astype(np.float32), "bias": (probe.intercept_ - weights @ mean).astype(np.float32)}


def _labelled(line: str) -> tuple[str, list[Piece], list[int]]:
    text, pieces, labels = "", [], []
    for part in _MARKED.finditer(line):
        words = part["noun"] or part["name"] or part[0]
        for piece in pieces_of(words, "und"):
            pieces.append(piece._replace(start=len(text) + piece.start, end=len(text) + piece.end))
            labels.append(NOUN if part["noun"] else NAME if part["name"] else OTHER)
        text += words
    return text, pieces, labels
