"""A multilingual encoder, and a linear probe on its states that tells names and nouns in any language.

The encoder is read in the middle layer where words of different languages lie closest.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
import regex
from numpy.typing import NDArray

from canvas_core.alignment import ENCODER
from canvas_core.alignment.pairs import TextPiece, pieces_of
from canvas_core.data_files import ASSETS
from canvas_core.disk_cache import cached_arrays
from canvas_core.errors import ModelError

Vectors = NDArray[np.floating[Any]]

_DEPTH = 2 / 3
_BATCH = 16
MAX_TOKENS = 512
# The labels of the probe.
OTHER, NOUN, NAME = range(3)

_MARKED = regex.compile(r"\[(?P<noun>[^\]]+)\]|\{(?P<name>[^}]+)\}|[^\[{]+")
_INSIDE_A_NAME = ("'s", "’s", ".", "-", ":", "&", "・", "·")
_PENALTY = 0.02  # scikit-learn's C: there are few examples for so many dimensions


class Encoder:
    """Turns words into vectors. Its weights load when first needed, so work that is already stored needs none."""

    def __init__(self, name: str = ENCODER, device: str = "auto") -> None:
        from canvas_core.engine.hardware import choose_device
        from canvas_core.engine.hub import identity, locate

        self._given, self._device = name, choose_device(device)
        try:
            self._commit = locate(name).commit
        except ModelError as error:
            raise ModelError(f"Cannot load the encoder {name}: {error}") from None
        self.name, self.revision = identity(name, self._commit)

    def vectors(self, texts: Sequence[str], pieces: Sequence[Sequence[TextPiece]]) -> list[Vectors | None]:
        """Returns [pieces, d] for each text: the mean over each piece's tokens. A text that is too long gets None."""
        import torch

        tokenizer, model = self._loaded
        # A typed "[SEP]" is text.
        encoded = tokenizer(list(texts), return_offsets_mapping=True, split_special_tokens=True, verbose=False)
        ids, offsets = encoded["input_ids"], encoded["offset_mapping"]
        order = sorted((at for at in range(len(texts)) if len(ids[at]) <= MAX_TOKENS), key=lambda at: len(ids[at]))
        found: list[Vectors | None] = [None] * len(texts)
        for start in range(0, len(order), _BATCH):
            batch = order[start : start + _BATCH]
            inputs = tokenizer.pad({"input_ids": [ids[at] for at in batch]}, padding_side="right", return_tensors="pt")
            with torch.inference_mode():
                states = model(**inputs.to(self._device)).last_hidden_state.cpu().numpy()
            for at, each in zip(batch, states, strict=True):
                found[at] = _pooling(pieces[at], offsets[at]) @ each[: len(ids[at])]
        return found

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        import torch
        from transformers import AutoConfig, AutoModel, AutoTokenizer
        from transformers.utils import logging

        logging.disable_progress_bar()
        verbosity = logging.get_verbosity()
        logging.set_verbosity_error()  # or it lists the weights of every layer that is left out
        try:
            config = AutoConfig.from_pretrained(self._given, revision=self._commit)
            config.num_hidden_layers = max(1, round(_DEPTH * config.num_hidden_layers))
            tokenizer = AutoTokenizer.from_pretrained(self._given, revision=self._commit)
            if tokenizer.mask_token is None:
                raise ValueError("it is not an encoder like multilingual BERT or XLM-R. Leave out --encoder.")
            model = AutoModel.from_pretrained(self._given, revision=self._commit, config=config, dtype=torch.float32)
        except (OSError, ValueError, RuntimeError) as error:
            raise ModelError(f"Cannot load the encoder {self._given}: {error}") from error
        finally:
            logging.set_verbosity(verbosity)
        return tokenizer, model.to(self._device).eval()


def _pooling(pieces: Sequence[TextPiece], offsets: Sequence[tuple[int, int]]) -> Vectors:
    """Returns the averaging weights, [pieces, tokens]. A piece that the tokenizer drops gets a row of zeros."""
    starts, ends = np.array(offsets).T
    overlaps = np.array([(starts < piece.end) & (ends > piece.start) for piece in pieces]).reshape(-1, len(offsets))
    return (overlaps / overlaps.sum(axis=1, keepdims=True).clip(1)).astype(np.float32)


class PhraseProbe:
    def __init__(self, encoder: Encoder) -> None:
        examples = (ASSETS / "mixing" / "phrases.txt").read_text(encoding="utf-8")
        key = f"{encoder.name} {encoder.revision} {_PENALTY} {examples}"
        fitted = cached_arrays("phrases", key, lambda: _fit(encoder, examples))
        self._weights, self._bias = fitted["weights"], fitted["bias"]

    def __call__(self, vectors: Vectors) -> Vectors:
        """Gives each piece's probabilities of OTHER, NOUN and NAME: [pieces, 3]."""
        from scipy.special import softmax

        return softmax(vectors @ self._weights.T + self._bias, axis=1)


def chunks(pieces: Sequence[TextPiece], kinds: Vectors, language: str) -> Iterator[tuple[slice, str]]:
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


def _labelled(line: str) -> tuple[str, list[TextPiece], list[int]]:
    text, pieces, labels = "", [], []
    for part in _MARKED.finditer(line):
        words = part["noun"] or part["name"] or part[0]
        for piece in pieces_of(words, "und"):
            pieces.append(piece._replace(start=len(text) + piece.start, end=len(text) + piece.end))
            labels.append(NOUN if part["noun"] else NAME if part["name"] else OTHER)
        text += words
    return text, pieces, labels
