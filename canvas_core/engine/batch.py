"""The rows of a decode as the model sees them: their cache, their mask and their positions."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import pad

from canvas_core.engine.cache import attends_to_all, grow_in_place, join, keep_rows
from canvas_core.engine.edit import PlacedChange, apply_changes
from canvas_core.engine.hooks import editing
from canvas_core.engine.network import Network
from canvas_core.engine.passes import CapturedStep, Prefill


class Batch:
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

    @torch.inference_mode()
    def step(self, tokens: list[int]) -> Tensor:
        """Reads one more token in each row, and gives the logits [rows, vocabulary]."""
        self._prepare_graph()
        return self._forward(tokens, [])

    @torch.inference_mode()
    def edited_step(self, tokens: list[int], changes: Sequence[PlacedChange]) -> Tensor:
        """Like `step`, but never a captured one, which would run no Python."""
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

    @torch.inference_mode()
    def keep(self, rows: list[int]) -> None:
        self._leave_graph()
        keep_rows(self._cache.layers, rows, self._network.device)
        self._mask, self._positions = self._mask[rows], self._positions[rows]

    @torch.inference_mode()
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
