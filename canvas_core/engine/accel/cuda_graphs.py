"""A decode step as a CUDA graph, on buffers that never move, so that a GPU can run it without Python."""

import copy
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from transformers import Cache
from transformers.cache_utils import DynamicLayer

from canvas_core.engine import hardware
from canvas_core.engine.kv_cache import select_rows, set_states, states_of
from canvas_core.engine.network import Network
from canvas_core.engine.presets import WORKING_BYTES

Pass = Callable[[], Tensor]
Capture = Callable[[Pass], Pass]
ROWS = (2, 4, 8, 16)
# Prompt and answer together. Longer rows take ordinary steps.
_COLUMNS = 384


class NoRoomToCapture(Exception):
    """There is no memory for this graph. The smaller graphs that were made before it are still good."""


def captured(run: Pass, capture: Capture) -> Pass:
    from canvas_core.engine.accel.host_waits import NeverAskingTheHost

    # A capture that fails can leave the device unusable, so what would fail it is ruled out first.
    with NeverAskingTheHost():
        run()
    return capture(run)


def cuda_graph(run: Pass, pool: Any = None) -> Pass:
    """Captures a pass as a CUDA graph. Graphs with one `pool` share their memory, so they must never run at once."""
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    # Kernels that set themselves up on first use must do so on the capture's stream, and before it starts.
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        run()
    torch.cuda.current_stream().wait_stream(stream)
    with torch.cuda.graph(graph, pool=pool, stream=stream, capture_error_mode="thread_local"):
        logits = run()

    def launch() -> Tensor:
        graph.replay()
        return logits.clone()  # Another graph of the pool may write there next.

    return launch


def fixed_cache(like: Cache, rows: int, columns: int, written: Tensor) -> Cache:
    """A cache that is only changed in place, at the columns that `written` holds. `like` has been through a prefill."""
    row_bytes = sum(
        states.nbytes // states.shape[2] * columns if isinstance(layer, DynamicLayer) else states.nbytes
        for layer in like.layers
        for states in states_of(layer)
    )
    if rows * row_bytes + WORKING_BYTES > hardware.free_bytes(written.device):
        raise NoRoomToCapture(f"its {rows * row_bytes / 1e9:.1f} GB of buffers would leave the model too little memory")
    cache = copy.deepcopy(like)
    select_rows(cache.layers, [0] * rows, written.device)
    cache.layers = [
        _FixedLayer(layer, columns, written) if isinstance(layer, DynamicLayer) else layer for layer in cache.layers
    ]
    return cache


class _FixedLayer(DynamicLayer):
    """Writes at the columns that a tensor names, where transformers' own static cache keeps its own count."""

    keys: Tensor
    values: Tensor

    def __init__(self, layer: Any, columns: int, written: Tensor) -> None:
        super().__init__()
        self.keys, self.values = (
            each.new_zeros((*each.shape[:2], columns, each.shape[3])) for each in states_of(layer)
        )
        self.is_initialized, self._written = True, written

    def update(self, key_states: Tensor, value_states: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
        self.keys.index_copy_(2, self._written, key_states)
        self.values.index_copy_(2, self._written, value_states)
        return self.keys, self.values


class DecodeGraph:
    """A captured decode step, whose buffers one batch at a time borrows. Rows and columns that it leaves are masked."""

    @torch.inference_mode()
    def __init__(self, network: Network, like: Cache, rows: int, capture: Capture) -> None:
        """Captures the step for up to `rows` rows.

        `like` is any cache after a prefill, for the shapes of its states.
        """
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
        """Lends the buffers if they are free and large enough. A borrower that is garbage-collected frees them."""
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
        """Runs the captured step and gives its logits.

        `mask` is [rows, length], and its last column is that of `ids`.
        """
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
