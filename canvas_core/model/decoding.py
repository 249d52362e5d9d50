"""Greedy decoding of a prefilled batch: the only decode loop."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from canvas_core.errors import ModelError
from canvas_core.model.cache import grow_in_place, select_rows
from canvas_core.model.network import Network
from canvas_core.model.prefill import Prefill
from canvas_core.result import Finish

# Dropping finished rows copies the cache, so wait until it pays.
_DROP_WHEN_FINISHED = 0.25


@dataclass(frozen=True)
class Generation:
    ids: tuple[int, ...] = ()  # with the stop token, once it came
    logprobs: tuple[float, ...] = ()
    finish: Finish | None = None

    def text(self, network: Network) -> str:
        return network.chat.text(self.ids[:-1] if self.finish == "stop" else self.ids)


class Limit(NamedTuple):
    tokens: int
    enough: Callable[[Generation], bool] | None = None  # ends the row early


class Decoder:
    """Iterating gives every row's generation after each step. Nothing runs between steps, so one may just stop."""

    def __init__(self, network: Network, prefill: Prefill, limits: Sequence[Limit]) -> None:
        assert prefill.logits is not None
        self._network = network
        self._limits = limits
        self._cache, self._logits, self._mask = prefill.cache, prefill.logits, prefill.layout.mask
        self._positions = prefill.layout.positions[:, -1:]
        self._rows = list(range(len(limits)))
        grow_in_place(self._cache)

    def __iter__(self) -> Iterator[list[Generation]]:
        generations = [Generation()] * len(self._limits)
        while True:
            tokens, logprobs = self._choose()
            for row, token, logprob in zip(self._rows, tokens.tolist(), logprobs.tolist(), strict=True):
                if generations[row].finish is None:
                    generations[row] = self._extended(generations[row], token, logprob, self._limits[row])
            yield list(generations)
            running = [place for place, row in enumerate(self._rows) if generations[row].finish is None]
            if not running:
                return
            self._step(tokens, running)

    @torch.inference_mode()
    def _choose(self) -> tuple[Tensor, Tensor]:
        logits = self._logits.float()
        best, tokens = logits.max(dim=-1)
        return tokens, best - logits.logsumexp(dim=-1)

    def _extended(self, generation: Generation, token: int, logprob: float, limit: Limit) -> Generation:
        if math.isnan(logprob):
            raise ModelError("The model's numbers overflowed (NaN logits). Load it as bfloat16 or float32.")
        longer = Generation((*generation.ids, token), (*generation.logprobs, logprob))
        if token in self._network.stop_ids:
            return replace(longer, finish="stop")
        if len(longer.ids) >= limit.tokens or (limit.enough and limit.enough(longer)):
            return replace(longer, finish="length")
        return longer

    @torch.inference_mode()
    def _step(self, tokens: Tensor, running: list[int]) -> None:
        if len(running) <= (1 - _DROP_WHEN_FINISHED) * len(self._rows):
            select_rows(self._cache.layers, running)
            self._rows = [self._rows[place] for place in running]
            tokens, self._positions = tokens[running], self._positions[running]
            self._mask = None if self._mask is None else self._mask[running]
        # A finished row that is still in the batch must not run off the position table.
        self._positions = (self._positions + 1).clamp(0, self._network.context and self._network.context - 1)
        if self._mask is not None:
            self._mask = torch.nn.functional.pad(self._mask, (0, 1), value=1)
        ids = tokens[:, None].to(self._network.device)
        logits = self._network.forward(ids, self._positions, self._mask, self._cache, logits=True)
        assert logits is not None
        self._logits = logits
