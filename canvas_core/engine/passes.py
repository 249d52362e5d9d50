"""What goes into a pass over prompts, what comes out of it, and the speed-ups that can stand in for a pass."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor
from transformers import Cache


@dataclass(frozen=True, eq=False)
class Layout:
    """Prompts as one batch: a prefix that all share, then each row's own tokens."""

    prefix: tuple[int, ...]
    ids: Tensor  # [rows, width]
    positions: Tensor  # [rows, width]
    mask: Tensor | None  # [rows, prefix + width]; None when nothing needs masking
    spans: list[slice]  # where each row's question is in `ids`
    padding: Sequence[int] = ()  # each row's empty columns at the start of `ids`

    def take(self, rows: list[int]) -> "Layout":
        mask = None if self.mask is None else self.mask[rows]
        spans, padding = [self.spans[row] for row in rows], [self.padding[row] for row in rows if self.padding]
        return Layout(self.prefix, self.ids[rows], self.positions[rows], mask, spans, padding)


@dataclass(frozen=True, eq=False)
class Prefill:
    layout: Layout
    cache: Cache
    logits: Tensor | None  # [rows, vocabulary]
    # [rows, width, d] for each block that ran, and under the key L the last one after the final norm.
    outputs: dict[int, Tensor]
    experts: dict[int, tuple[Tensor, int]]
    in_parts: bool = False  # whether it took more than one pass over `layout.ids`

    def states(self, row: int) -> dict[int, Tensor]:
        """The question's part of `outputs`, each [span, d]."""
        return {key: output[row, self.layout.spans[row]] for key, output in self.outputs.items()}

    def states_after(self, row: int) -> list[Tensor]:
        """The same for the tokens that follow the question."""
        return [output[row, self.layout.spans[row].stop :] for output in self.outputs.values()]

    def expert_shares(self, row: int) -> Tensor | None:
        """How often the question's tokens chose each expert (Eq. 10): [routing layers, experts]."""
        shares = []
        for chosen, count in self.experts.values():
            picks = chosen.reshape(*self.layout.ids.shape, -1)[row, self.layout.spans[row]].flatten()
            # Counted without `bincount`, which would wait for a GPU at every layer.
            counts = picks.new_zeros(count).scatter_add_(0, picks.long(), torch.ones_like(picks))
            shares.append((counts / len(picks)).to(self.layout.ids.device))
        return torch.stack(shares).cpu() if shares else None


class CapturedStep(Protocol):
    """A decode step on buffers that one batch at a time borrows. See `accel.decode_graph`."""

    def fits(self, rows: int, length: int) -> bool: ...
    def lend(self, borrower: object, rows: int, length: int) -> bool: ...
    def load(self, cache: Cache) -> None: ...
    def step(self, ids: Tensor, positions: Tensor, mask: Tensor) -> Tensor: ...
    def give_back(self, cache: Cache, rows: int, length: int) -> None: ...


class SharedDecode(Protocol):
    """Decodes a `Decoder` together with those of other callers. See `continuous_batching`."""

    def for_prompts_of(self, tokens: float) -> "SharedDecode | None": ...
    def decode(self, decoder: Any) -> Generator[list[Any], None, None]: ...
