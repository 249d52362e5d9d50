"""A multilingual encoder, read in the middle layer where words of different languages lie closest."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from canvas_core.backends.provenance import identity
from canvas_core.errors import ModelError
from canvas_core.mixing.settings import ENCODER
from canvas_core.mixing.words import Piece

Vectors = NDArray[np.floating[Any]]

_DEPTH = 2 / 3
_BATCH = 16
MAX_TOKENS = 512


class Encoder:
    """Its weights load when they are first needed, so work that is already stored needs none."""

    def __init__(self, name: str = ENCODER, device: str = "auto") -> None:
        from canvas_core.engine.hardware import choose_device
        from canvas_core.engine.hub import locate

        self._given, self._device = name, choose_device(device)
        try:
            self._commit = locate(name).commit
        except ModelError as error:
            raise ModelError(f"Cannot load the encoder {name}: {error}") from None
        self.name, self.revision = identity(name, self._commit)

    def vectors(self, texts: Sequence[str], pieces: Sequence[Sequence[Piece]]) -> list[Vectors | None]:
        """For each text [pieces, d], the mean over each piece's tokens. None for a text that is too long."""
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


def _pooling(pieces: Sequence[Piece], offsets: Sequence[tuple[int, int]]) -> Vectors:
    """[pieces, tokens]. A piece that the tokenizer drops gets a row of zeros."""
    starts, ends = np.array(offsets).T
    overlaps = np.array([(starts < piece.end) & (ends > piece.start) for piece in pieces]).reshape(-1, len(offsets))
    return (overlaps / overlaps.sum(axis=1, keepdims=True).clip(1)).astype(np.float32)
