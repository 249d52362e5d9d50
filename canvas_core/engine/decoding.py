"""The only decode loop: how each row's next token is chosen, and how a prefilled batch takes a step."""

import math
import zlib
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad
from transformers import TopPLogitsWarper

from canvas_core.engine.edit import Edit, PlacedChange, apply_changes
from canvas_core.engine.hooks import editing
from canvas_core.engine.kv_cache import attends_to_all, grow_in_place, join, keep_rows
from canvas_core.engine.network import CapturedStep, Network
from canvas_core.engine.prefill import Prefill
from canvas_core.errors import ModelError
from canvas_core.result import Finish

# A lower temperature is greedy in effect, and would overflow.
_COLDEST = 1e-6
# Dropping finished rows copies the cache, so wait until it pays.
_DROP_WHEN_FINISHED = 0.25
OVERFLOW = "The model's numbers overflowed (NaN logits). Load it as bfloat16 or float32."


class Sampling(NamedTuple):
    temperature: float
    top_p: float
    seed: tuple[int, ...]


def sampling_for(text: str, temperature: float, top_p: float, seed: int) -> Sampling | None:
    """Gives the settings for sampling, or None for greedy decoding.

    The text is part of the seed, or every question of a study would favour the same tokens.
    """
    return Sampling(temperature, top_p, (seed, zlib.crc32(text.encode()))) if temperature else None


@torch.inference_mode()
def next_tokens(logits: Tensor, sampled: Mapping[int, tuple[Sampling, int]]) -> tuple[list[int], list[float]]:
    """Each row's token, and the model's own log-probability of it.

    `sampled` has the settings and the answer's length for each row that is not greedy.
    """
    logprobs = logits.float().log_softmax(dim=-1)
    chosen, tokens = logprobs.max(dim=-1)
    noise = {each: _gumbel(*each, logits.shape[-1]).to(logits.device) for each in set(sampled.values())}
    for row, (sampling, step) in sampled.items():
        scores = (logprobs[row] - chosen[row]) / max(sampling.temperature, _COLDEST)
        if sampling.top_p < 1:
            scores = TopPLogitsWarper(sampling.top_p)(tokens, scores[None])[0]
        tokens[row] = (scores + noise[sampling, step]).argmax()
        chosen[row] = logprobs[row, tokens[row]]
    return tokens.tolist(), chosen.tolist()


def _gumbel(sampling: Sampling, step: int, vocabulary: int) -> Tensor:
    """Gives Gumbel noise for one step. The token with the largest score plus noise is an exact sample.

    Close distributions mostly get the same token.
    It depends on neither the row, the batch nor the device.
    """
    waits = np.random.default_rng([*sampling.seed, step]).standard_exponential(vocabulary, dtype=np.float32)
    return -torch.from_numpy(waits).clamp(min=1e-30).log()


class Batch:
    """The rows of a decode as the model sees them: their cache, their mask and their positions."""

    def __init__(self, network: Network, prefill: Prefill) -> None:
        layout = prefill.layout
        rows, length = len(layout.ids), len(layout.prefix) + layout.ids.shape[1]
        self._network = network
        self._cache = prefill.cache
        self._mask = layout.ids.new_ones((rows, length)).bool() if layout.mask is None else layout.mask.bool()
        self._positions = layout.positions[:, -1:]
        self._graph: CapturedStep | None = None  # while there is one, it holds the cache
        # A finished mask saves building one, and lets the heads that share keys attend in one call.
        self._gives_mask = network.takes_finished_mask and attends_to_all(self._cache)
        if network.optimize:
            grow_in_place(self._cache)

    @property
    def columns(self) -> int:
        return self._mask.shape[1]

    @torch.inference_mode()
    def step(self, tokens: list[int]) -> Tensor:
        """Reads one more token in each row, and gives the logits [rows, vocabulary]."""
        self._prepare_graph()
        return self._forward(tokens, [])

    @torch.inference_mode()
    def edited_step(self, tokens: list[int], changes: Sequence[PlacedChange]) -> Tensor:
        """Like `step`, with `changes` applied. It never uses a CUDA graph, which would run no Python."""
        self._leave_graph()
        edited = {layer: self._network.layers[layer] for each in changes for layer in each.layers}
        return self._forward(tokens, [editing(edited, partial(apply_changes, changes))])

    def _forward(self, tokens: list[int], hooks: list[AbstractContextManager[None]]) -> Tensor:
        network = self._network
        ids = torch.tensor(tokens, device=network.device)[:, None]
        # A finished row that is still in the batch must not run off the position table.
        self._positions = (self._positions + 1).clamp(0, network.context and network.context - 1)
        self._mask = pad(self._mask, (0, 1), value=True)
        if self._graph:
            return self._graph.step(ids, self._positions, self._mask)
        mask = self._mask[:, None, None] if self._gives_mask else self._mask
        logits = network.forward(ids, self._positions, mask, self._cache, logits=True, hooks=hooks)
        assert logits is not None
        return logits

    def keep(self, rows: list[int]) -> None:
        self._leave_graph()
        keep_rows(self._cache.layers, rows, self._network.device)
        self._mask, self._positions = self._mask[rows], self._positions[rows]

    def absorb(self, other: "Batch") -> None:
        """Adds another batch's rows. All end in the same column, and columns that no row uses any more are cut."""
        batches = (self, other)
        for each in batches:
            each._leave_graph()
        length = max(int(each._mask.any(dim=0).cummax(dim=0).values.sum()) for each in batches)
        join(self._cache.layers, other._cache.layers, length)
        self._mask = torch.cat([pad(each._mask, (length - each._mask.shape[1], 0)) for each in batches])
        self._positions = torch.cat([each._positions for each in batches])

    def _prepare_graph(self) -> None:
        rows, length = self._mask.shape
        if self._graph is None:
            self._graph = next((each for each in self._network.decode_graphs if each.lend(self, rows, length)), None)
            if self._graph:
                self._graph.load(self._cache)
        elif not self._graph.fits(rows, length):
            self._leave_graph()

    def _leave_graph(self) -> None:
        if self._graph:
            self._graph.give_back(self._cache, *self._mask.shape)
            self._graph = None


@dataclass(frozen=True)
class Generation:
    ids: tuple[int, ...] = ()  # with the stop token, once it came
    logprobs: tuple[float, ...] = ()
    finish: Finish | None = None

    def text(self, network: Network) -> str:
        # The token that ends a base model's line may hold the answer's last characters too.
        stopped = self.finish == "stop" and self.ids[-1] in network.stop_ids
        return network.chat.text(self.ids[:-1] if stopped else self.ids)


class Limit(NamedTuple):
    tokens: int
    enough: Callable[[Generation], bool] | None = None  # ends the row early


@dataclass(eq=False)
class DecodeRow:
    limit: Limit
    edit: Edit | None = None  # it goes with the row, to whichever batch and place that moves
    sampling: Sampling | None = None  # None is greedy
    given: Generation | None = None  # its whole answer, if the prefill has settled that
    generation: Generation = Generation()
    abandoned: bool = False

    @property
    def running(self) -> bool:
        return self.generation.finish is None and not self.abandoned


class Decoder:
    """Decodes a prefilled batch. Iterating gives every row's generation after each step, and may stop at any time."""

    def __init__(self, network: Network, prefill: Prefill, rows: Sequence[DecodeRow]) -> None:
        self.rows = list(rows)  # those still in the batch
        self._network = network
        self._batch = Batch(network, prefill)
        self._first_logits = prefill.logits

    def __iter__(self) -> Generator[list[Generation], None, None]:
        rows = self.rows
        while self.running:
            self.advance()
            yield [row.generation for row in rows]

    @property
    def running(self) -> int:
        return sum(row.running for row in self.rows)

    @property
    def columns(self) -> int:
        """The most tokens that a row can come to hold."""
        left = (row.limit.tokens - len(row.generation.ids) for row in self.rows if row.running)
        return self._batch.columns + max(left, default=0)

    def advance(self) -> None:
        """Gives each running row one more token."""
        with self._network.running():
            self._advance()

    def absorb(self, other: "Decoder") -> None:
        """Takes over another decode's rows. Both must have their first token."""
        with self._network.running():
            self.drop_finished()
            self._batch.absorb(other._batch)
        self.rows = self.rows + other.rows

    def drop_finished(self) -> None:
        running = [place for place, row in enumerate(self.rows) if row.running]
        if 0 < len(running) < len(self.rows):
            # The last rows fill the holes, so that the others need not move.
            stay = set(running)
            places = [place if place in stay else running.pop() for place in range(len(stay))]
            with self._network.running():
                self._batch.keep(places)
            self.rows = [self.rows[place] for place in places]

    def _advance(self) -> None:
        logits, self._first_logits = self._first_logits, None
        if logits is None:
            if self.running <= (1 - _DROP_WHEN_FINISHED) * len(self.rows):
                self.drop_finished()
            logits = self._step()
        sampled = {
            place: (row.sampling, len(row.generation.ids))
            for place, row in enumerate(self.rows)
            if row.sampling and row.running
        }
        for row, token, logprob in zip(self.rows, *next_tokens(logits, sampled), strict=True):
            if row.running:
                row.generation = row.given or self._extended(row.generation, token, logprob, row.limit)

    def _step(self) -> Tensor:
        tokens = [row.generation.ids[-1] for row in self.rows]
        changes = [
            PlacedChange(row.edit.generated, row.edit.layers, place, slice(None))
            for place, row in enumerate(self.rows)
            if row.running and row.edit and row.edit.generated
        ]
        return self._batch.edited_step(tokens, changes) if changes else self._batch.step(tokens)

    def _extended(self, generation: Generation, token: int, logprob: float, limit: Limit) -> Generation:
        if math.isnan(logprob):
            raise ModelError(OVERFLOW)
        longer = Generation((*generation.ids, token), (*generation.logprobs, logprob))
        if token in self._network.stop_ids or self._network.chat.ends_answer(longer.ids):
            return replace(longer, finish="stop")
        if len(longer.ids) >= limit.tokens or (limit.enough and limit.enough(longer)):
            return replace(longer, finish="length")
        return longer
