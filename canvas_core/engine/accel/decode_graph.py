"""A decode step as a graph."""

import weakref
from collections.abc import Callable

import torch
from torch import Tensor
from transformers import Cache
from transformers.cache_utils import DynamicLayer

from canvas_core.engine.accel.cuda_graphs import Capture, captured, fixed_cache
from canvas_core.engine.cache import set_states, states_of
from canvas_core.engine.network import Network

ROWS = (2, 4, 8, 16)
# Prompt and answer together. Longer rows take ordinary steps.
_COLUMNS = 384


class DecodeGraph:
    """One batch at a time borrows the buffers. Rows and columns that it does not fill are masked."""

    @torch.inference_mode()
    def __init__(self, network: Network, like: Cache, rows: int, capture: Capture) -> None:
        """`like` is any cache after a prefill, for the shapes of its states."""
        self._lock = network.lock
        self._ids, self._positions = torch.zeros((2, rows, 1), dtype=torch.long, device=network.device)
        self._column = torch.zeros(1, dtype=torch.long, device=network.device)
        self._mask = torch.ones((rows, 1, 1, _COLUMNS), dtype=torch.bool, device=network.device)
        self._cache = fixed_cache(like, rows, _COLUMNS, self._column)
        self._borrower: Callable[[], object | None] = lambda: None

        def step() -> Tensor:
            logits = network.forward(self._ids, self._positions, self._mask, self._cache, logits=True)
            assert logits is not None
            return logits

        self._step = captured(step, capture)

    def fits(self, rows: int, length: int) -> bool:
        return rows <= len(self._ids) and length < _COLUMNS

    def lend(self, borrower: object, rows: int, length: int) -> bool:
        """A borrower that is dropped has given the buffers back."""
        with self._lock:
            if self._borrower() is not None or not self.fits(rows, length):
                return False
            self._borrower = weakref.ref(borrower)
            return True

    def load(self, cache: Cache) -> None:
        for own, theirs in zip(self._cache.layers, cache.layers, strict=True):
            for buffer, states in zip(states_of(own), states_of(theirs), strict=True):
                buffer.zero_()[tuple(map(slice, states.shape))] = states

    def step(self, ids: Tensor, positions: Tensor, mask: Tensor) -> Tensor:
        """`mask` is [rows, length], and its last column is that of `ids`."""
        rows, length = mask.shape
        self._ids[:rows], self._positions[:rows] = ids, positions
        self._column.fill_(length - 1)
        # Spare rows attend to their newest column, since attending to nothing gives NaN.
        self._mask.zero_()[..., length - 1] = True
        self._mask[:rows, 0, 0, :length] = mask
        with self._lock:
            return self._step()[:rows]

    def give_back(self, cache: Cache, rows: int, length: int) -> None:
        for own, theirs in zip(self._cache.layers, cache.layers, strict=True):
            used = (slice(rows), slice(None), slice(length)) if isinstance(own, DynamicLayer) else slice(rows)
            set_states(theirs, [buffer[used].clone() for buffer in states_of(own)])
        self._borrower = lambda: None
