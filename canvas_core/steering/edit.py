"""A change to the question's hidden states, and how a batch of them is applied."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Edit:
    """h ← keep·h + add, on the output of each of `layers`, at the chosen tokens of the question."""

    tokens: Tensor  # bool [span]
    layers: range
    keep: float
    add: Tensor  # float32 [len(layers), d]
    alpha: float
    gamma: float | None = None
    after: Tensor | None = None  # like `add`, for the template's tokens between the question and the answer


class BatchEdit:
    """One edit, or none, for each row of a batch whose questions stand at `spans`."""

    def __init__(self, edits: Sequence[Edit | None], spans: Sequence[slice], width: int) -> None:
        active = [(row, edit) for row, edit in enumerate(edits) if edit is not None]
        self.layers = range(min(edit.layers.start for _, edit in active), max(edit.layers.stop for _, edit in active))
        like = active[0][1].add
        self._where = like.new_zeros((len(edits), width, 1), dtype=torch.bool)
        self._keep = like.new_ones((len(self.layers), len(edits), 1, 1))
        self._add = like.new_zeros((len(self.layers), len(edits), 1, like.shape[-1]))
        self._tail = torch.zeros_like(self._where)
        self._after = torch.zeros_like(self._add) if any(edit.after is not None for _, edit in active) else None
        for row, edit in active:
            layers = slice(edit.layers.start - self.layers.start, edit.layers.stop - self.layers.start)
            self._where[row, spans[row], 0] = edit.tokens
            self._keep[layers, row] = edit.keep
            self._add[layers, row, 0] = edit.add
            if self._after is not None and edit.after is not None:
                self._tail[row, spans[row].stop :] = True
                self._after[layers, row, 0] = edit.after

    def become(self, other: "BatchEdit") -> None:
        """Takes, in place, the values of an edit of the same shape. Neither may have an `after`."""
        for own, theirs in ((self._where, other._where), (self._keep, other._keep), (self._add, other._add)):
            own.copy_(theirs)

    def __call__(self, layer: int, hidden: Tensor) -> Tensor:
        """`hidden` is [rows, width, d]."""
        index, device = layer - self.layers.start, hidden.device
        edited = torch.addcmul(self._add[index].to(device), self._keep[index].to(device), hidden.float())
        hidden = torch.where(self._where.to(device), edited.to(hidden.dtype), hidden)
        if self._after is None:
            return hidden
        return torch.where(self._tail.to(device), (hidden + self._after[index].to(device)).to(hidden.dtype), hidden)
