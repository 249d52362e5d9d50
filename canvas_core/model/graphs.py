"""Recording a forward pass on buffers that never move, so that a GPU can replay it without Python."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from transformers import Cache
from transformers.cache_utils import DynamicLayer

from canvas_core.model.cache import select_rows, states_of

Pass = Callable[[], Tensor]
Recorder = Callable[[Pass], Pass]


def recorded(run: Pass, record: Recorder) -> Pass:
    # A recording that fails can leave the device unusable, so what would fail it is ruled out first.
    with _NeverAskingTheHost():
        run()
    return record(run)


def cuda_graph(run: Pass) -> Pass:
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    # Kernels that set themselves up on first use must do so on the recording's stream, and before it starts.
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        run()
    torch.cuda.current_stream().wait_stream(stream)
    with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        logits = run()

    def replay() -> Tensor:
        graph.replay()
        return logits

    return replay


def fixed_cache(like: Cache, rows: int, columns: int, written: Tensor) -> Cache:
    """A cache that is only changed in place, at the columns that `written` holds. `like` has been through a prefill."""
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


class _NeverAskingTheHost(TorchDispatchMode):
    """Refuses an operation whose result or shape the host must read, or that moves data to or from the host."""

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operation(*args, **(kwargs or {}))
        tensors = [each for each in tree_leaves((result, args)) if isinstance(each, Tensor)]
        read = bool(tensors) and isinstance(result, bool | int | float)
        moved = len({each.device for each in tensors if each.ndim or each is result}) > 1
        # A tensor made from a Python list, as an index may be, shows only as this operation.
        sent = operation is torch.ops.aten.lift_fresh.default and result.numel() and (result.ndim or not result.is_cpu)
        if read or moved or sent or torch.Tag.dynamic_output_shape in operation.tags:
            raise RuntimeError(f"{operation} waits for the host")
        return result
