"""Capturing a forward pass as a CUDA graph, on buffers that never move, so that a GPU can run it without Python."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from transformers import Cache
from transformers.cache_utils import DynamicLayer

from canvas_core.engine import hardware
from canvas_core.engine.cache import select_rows, states_of
from canvas_core.engine.presets import WORKING_BYTES

Pass = Callable[[], Tensor]
Capture = Callable[[Pass], Pass]


class NoRoomToCapture(Exception):
    """The smaller graphs that were made before it are still good."""


def captured(run: Pass, capture: Capture) -> Pass:
    from canvas_core.engine.accel.host_waits import NeverAskingTheHost

    # A capture that fails can leave the device unusable, so what would fail it is ruled out first.
    with NeverAskingTheHost():
        run()
    return capture(run)


def cuda_graph(run: Pass, pool: Any = None) -> Pass:
    """Graphs with one `pool` share their working memory, so they must never run at once."""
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
