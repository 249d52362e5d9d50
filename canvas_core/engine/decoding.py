"""Decoding a prefilled batch: the only decode loop."""

import math
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from torch import Tensor

from canvas_core.engine.batch import Batch
from canvas_core.engine.edit import Edit, PlacedChange
from canvas_core.engine.network import Network
from canvas_core.engine.passes import Prefill
from canvas_core.engine.sampling import Sampling, next_tokens
from canvas_core.errors import ModelError
from canvas_core.result import Finish

# Dropping finished rows copies the cache, so wait until it pays.
_DROP_WHEN_FINISHED = 0.25


@dataclass(frozen=True)
class Generation:
    ids: tuple[int, ...] = ()  # with the stop token, once it came
    logprobs: tuple[float, ...] = ()
    finish: Finish | None = None

    def text(self, network: Network) -> str:
        # The token that ends a base model's line may hold the answer's last characters too.
        stopped = self.finish == "stop" and self.ids[-1] in network.stop_ids
        return network.chat.text(self.ids[:-1] if stopped else self.ids)


# From an answer so far, the tokens that may not come next, if there are any.
Ban = Callable[[Generation], Tensor | None]


class Limit(NamedTuple):
    tokens: int
    enough: Callable[[Generation], bool] | None = None  # ends the row early


@dataclass(eq=False)
class DecodeRow:
    limit: Limit
    edit: Edit | None = None  # it goes with the row, to whichever batch and place that moves
    sampling: Sampling | None = None  # None is greedy
    banned: Ban | None = None
    generation: Generation = Generation()
    abandoned: bool = False

    @property
    def running(self) -> bool:
        return self.generation.finish is None and not self.abandoned


class Decoder:
    """Iterating gives every row's generation after each step. Nothing runs between steps, so one may just stop."""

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

    def advance(self) -> None:
        """Gives each running row one more token."""
        logits, self._first_logits = self._first_logits, None
        if logits is None:
            if self.running <= (1 - _DROP_WHEN_FINISHED) * len(self.rows):
                self._drop_finished()
            logits = self._step()
        sampled = {
            place: (row.sampling, len(row.generation.ids))
            for place, row in enumerate(self.rows)
            if row.sampling and row.running
        }
        banned = {
            place: ids
            for place, row in enumerate(self.rows)
            if row.banned and (ids := row.banned(row.generation)) is not None
        }
        for row, token, logprob in zip(self.rows, *next_tokens(logits, sampled, banned), strict=True):
            if row.running:
                row.generation = self._extended(row.generation, token, logprob, row.limit)

    def absorb(self, other: "Decoder") -> None:
        """Takes over another decode's rows. Both must have their first token."""
        self._drop_finished()
        self._batch.absorb(other._batch)
        self.rows = self.rows + other.rows

    def _step(self) -> Tensor:
        tokens = [row.generation.ids[-1] for row in self.rows]
        changes = [
            PlacedChange(row.edit.generated, row.edit.layers, place, slice(None))
            for place, row in enumerate(self.rows)
            if row.running and row.edit and row.edit.generated
        ]
        return self._batch.edited_step(tokens, changes) if changes else self._batch.step(tokens)

    def _drop_finished(self) -> None:
        running = [place for place, row in enumerate(self.rows) if row.running]
        if 0 < len(running) < len(self.rows):
            # The last rows fill the holes, so that the others need not move.
            stay = set(running)
            places = [place if place in stay else running.pop() for place in range(len(stay))]
            self._batch.keep(places)
            self.rows = [self.rows[place] for place in places]

    def _extended(self, generation: Generation, token: int, logprob: float, limit: Limit) -> Generation:
        if math.isnan(logprob):
            raise ModelError("The model's numbers overflowed (NaN logits). Load it as bfloat16 or float32.")
        longer = Generation((*generation.ids, token), (*generation.logprobs, logprob))
        if token in self._network.stop_ids or self._network.chat.ends_answer(longer.ids):
            return replace(longer, finish="stop")
        if len(longer.ids) >= limit.tokens or (limit.enough and limit.enough(longer)):
            return replace(longer, finish="length")
        return longer
