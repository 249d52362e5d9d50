"""A decode step on buffers that never move, so that a GPU can record it once and replay it without Python."""

import copy
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from transformers import Cache
from transformers.cache_utils import DynamicLayer

from canvas_core.model.cache import select_rows, set_states, states_of
from canvas_core.model.network import Network

ROWS = (2, 4, 8, 16)
# Prompt and answer together. Longer rows take ordinary steps.
_COLUMNS = 384

Step = Callable[[], Tensor]
Recorder = Callable[[Step], Step]


class Replay:
    """One batch at a time borrows the buffers. Rows and columns that it does not fill are masked."""

    @torch.inference_mode()
    def __init__(self, network: Network, like: Cache, rows: int, record: Recorder) -> None:
        """`like` is any cache after a prefill, for the shapes of its states."""
        self._lock = network.lock
        self._ids, self._positions = torch.zeros((2, rows, 1), dtype=torch.long, device=network.device)
        self._column = torch.zeros(1, dtype=torch.long, device=network.device)
        self._mask = torch.ones((rows, 1, 1, _COLUMNS), dtype=torch.bool, device=network.device)
        self._cache = copy.deepcopy(like)
        select_rows(self._cache.layers, [0] * rows, network.device)
        self._cache.layers = [
            _FixedLayer(layer, self._column) if isinstance(layer, DynamicLayer) else layer
            for layer in self._cache.layers
        ]
        self._borrower: Callable[[], object | None] = lambda: None

        def step() -> Tensor:
            logits = network.forward(self._ids, self._positions, self._mask, self._cache, logits=True)
            assert logits is not None
            return logits

        # A recording that fails can leave the device unusable, so what would fail it is ruled out first.
        with _NeverAskingTheHost():
            step()
        self._step = record(step)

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


def cuda_graph(step: Step) -> Step:
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    # Kernels that set themselves up on first use must do so on the recording's stream, and before it starts.
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        step()
    torch.cuda.current_stream().wait_stream(stream)
    with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        logits = step()

    def replay() -> Tensor:
        graph.replay()
        return logits

    return replay


class _FixedLayer(DynamicLayer):
    """Writes at the column that a tensor names, where transformers' own static cache keeps its own count."""

    keys: Tensor
    values: Tensor

    def __init__(self, layer: Any, column: Tensor) -> None:
        super().__init__()
        self.keys, self.values = (
            each.new_zeros((*each.shape[:2], _COLUMNS, each.shape[3])) for each in states_of(layer)
        )
        self.is_initialized, self._column = True, column

    def update(self, key_states: Tensor, value_states: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
        return self.keys.index_copy_(2, self._column, key_states), self.values.index_copy_(
            2, self._column, value_states
        )


class _NeverAskingTheHost(TorchDispatchMode):
    """Refuses an operation whose result or shape the host must read, or that moves data to or from the host."""

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operation(*args, **(kwargs or {}))
        tensors = [each for each in (result, *args) if isinstance(each, Tensor)]
        read = bool(tensors) and isinstance(result, bool | int | float)
        moved = len({each.device for each in tensors if each.ndim or each is result}) > 1
        if read or moved or torch.Tag.dynamic_output_shape in operation.tags:
            raise RuntimeError(f"{operation} waits for the host")
        return result
