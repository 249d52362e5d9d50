"""The key-value cache: how it grows in place while decoding, and how it is copied, reused and joined."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from transformers import Cache
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer, LinearAttentionLayer

from canvas_core.engine.chunked_prefill import Pass
from canvas_core.engine.network import Network
from canvas_core.engine.presets import WORKING_BYTES

_SPARE_COLUMNS = 32
_SPARE_ROWS = 4
# A study takes turns among all of its prompts, and `prompt` has two for each language.
_KEPT_PREFIXES = 64
_KEPT_BYTES = WORKING_BYTES / 2


class GrowableLayer(DynamicLayer):
    """A cache layer whose keys and values are views of buffers with room for more tokens and more rows."""

    keys: Tensor
    values: Tensor

    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.is_initialized = layer.is_initialized
        self.hold([layer.keys, layer.values])

    def hold(self, states: Sequence[Tensor]) -> None:
        """Takes these keys and values.

        Other caches may hold them too, so they are copied before anything is written.
        """
        self.keys, self.values = states
        self._buffers: list[Tensor] = []
        self._start = 0

    def update(self, key_states: Tensor, value_states: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
        rows, _, length, _ = self.keys.shape
        end = length + key_states.shape[2]
        if not self._has_room(rows, end):
            self._move(rows, length, end)
        self._show(rows, end)
        self.keys[:, :, length:], self.values[:, :, length:] = key_states, value_states
        return self.keys, self.values

    def reorder_cache(self, beam_idx: Tensor) -> None:
        if self.is_initialized:
            self.hold([states.index_select(0, beam_idx.to(states.device)) for states in (self.keys, self.values)])

    def shrink(self, rows: int, holes: Tensor, fillers: Tensor) -> None:
        """Keeps the first `rows` rows, after copying the rows `fillers` to the places `holes`."""
        if not self.is_initialized:
            return
        length = self.keys.shape[2]
        if not self._buffers:
            self._move(len(self.keys), length, length)
            self._show(len(self.keys), length)
        for states in (self.keys, self.values):
            states[holes.to(states.device)] = states[fillers.to(states.device)]
        self._show(rows, length)
        if len(self._buffers[0]) > 2 * rows + _SPARE_ROWS:
            self._move(rows, length, length)
            self._show(rows, length)

    def add_rows(self, added: Sequence[Tensor], length: int) -> None:
        """Adds rows, with every row, old or new, cut or padded at its start to `length` columns."""
        own, cut = len(self.keys), self.keys.shape[2] - length
        rows = own + len(added[0])
        if cut >= 0 and self._has_room(rows, cut + length):
            self._start += cut
        else:
            self._move(rows + _SPARE_ROWS, length, length)
        self._show(rows, length)
        for states, theirs in zip((self.keys, self.values), added, strict=True):
            _copy_to_end(states[own:], theirs)

    def _has_room(self, rows: int, columns: int) -> bool:
        return any(rows <= len(each) and self._start + columns <= each.shape[2] for each in self._buffers)

    def _move(self, rows: int, length: int, columns: int) -> None:
        """Moves the states into new buffers for at least `rows` and `columns`, so that they end at column `length`."""
        held = (self.keys, self.values)
        self._buffers = [
            each.new_empty((rows, each.shape[1], columns + _SPARE_COLUMNS, each.shape[3])) for each in held
        ]
        self._start = 0
        for buffer, states in zip(self._buffers, held, strict=True):
            _copy_to_end(buffer[: len(states), :, :length], states)

    def _show(self, rows: int, length: int) -> None:
        self.keys, self.values = (each[:rows, :, self._start : self._start + length] for each in self._buffers)


def _copy_to_end(place: Tensor, states: Tensor) -> None:
    length = place.shape[2]
    start = max(0, length - states.shape[2])
    if start:
        place[:, :, :start] = 0
    place[:, :, start:] = states[:, :, start - length :]


def after_prefix(network: Network, prefix: tuple[int, ...], rows: int) -> Cache:
    """A cache of `rows` rows that have all read `prefix`. The prefix itself is computed once and kept."""
    if not prefix:
        return network.new_cache()
    with network.running():
        prefixes = network.prefixes
        if (kept := prefixes.pop(prefix, None)) is None:
            kept, ids = network.new_cache(), torch.tensor([prefix], device=network.device)
            Pass(network, ids, torch.arange(len(prefix), device=network.device)[None], None, kept).run(logits=False)
        prefixes.pop(prefix, None)  # Another caller may have read it meanwhile.
        while len(prefixes) >= _KEPT_PREFIXES or sum(map(_bytes_of, prefixes.values())) > _KEPT_BYTES:
            del prefixes[next(iter(prefixes))]
        prefixes[prefix] = kept
        # In the layers that we know, selecting rows makes new tensors, so the copy need not.
        cache = alias(kept) if is_joinable(kept) else copy.deepcopy(kept)
        select_rows(cache.layers, [0] * rows, network.device)
    return cache


def _bytes_of(cache: Cache) -> int:
    return sum(states.nbytes for layer in cache.layers for states in states_of(layer))


def alias(cache: Cache) -> Cache:
    """Copies a cache without copying its tensors."""
    return copy.deepcopy(cache, {id(states): states for layer in cache.layers for states in states_of(layer)})


def select_rows(layers: list[Any], rows: list[int], device: torch.device) -> None:
    """Keeps, repeats or reorders rows. `reorder_cache` is the one such call that every kind of layer has."""
    # Left on the host, the index would be sent for every layer, and each sending waits for the GPU.
    index = torch.tensor(rows, device=device)
    for layer in layers:
        layer.reorder_cache(index)


def keep_rows(layers: list[Any], rows: list[int], device: torch.device) -> None:
    """Like `select_rows` without repeats. While decoding, a row that stays in its place is not copied."""
    moves = [(place, row) for place, row in enumerate(rows) if place != row]
    holes, fillers = torch.tensor(moves, dtype=torch.long, device=device).view(-1, 2).unbind(1)
    for layer in layers:
        if isinstance(layer, GrowableLayer):
            layer.shrink(len(rows), holes, fillers)
    select_rows([layer for layer in layers if not isinstance(layer, GrowableLayer)], rows, device)


def allows_gaps(cache: Cache, length: int) -> bool:
    """Whether masked padding may sit inside a row of `length` tokens.

    A full sliding window would count the gap as distance, and a recurrent layer would decay across it.
    """
    return all(
        type(layer) is DynamicLayer or (type(layer) is DynamicSlidingWindowLayer and length < layer.sliding_window)
        for layer in cache.layers
    )


def attends_to_all(cache: Cache) -> bool:
    """Whether one mask serves every layer: none has a window."""
    return all(type(layer) in (DynamicLayer, GrowableLayer, LinearAttentionLayer) for layer in cache.layers)


def is_joinable(cache: Cache) -> bool:
    known = (DynamicLayer, GrowableLayer, DynamicSlidingWindowLayer, LinearAttentionLayer)
    return all(type(layer) in known for layer in cache.layers)


def join(layers: list[Any], others: list[Any], length: int) -> None:
    """Adds the rows of `others`, with every row cut or padded at its start to `length` columns.

    Padding there is safe in every layer: it is outside any window's distances, and recurrent states have no columns.
    """
    for layer, added in zip(layers, others, strict=True):
        pairs = zip(states_of(layer), states_of(added), strict=True)
        if not isinstance(layer, DynamicLayer):
            set_states(layer, [torch.cat(pair) for pair in pairs])
            continue
        if isinstance(layer, GrowableLayer):
            layer.add_rows(states_of(added), length)
            continue
        kept = length
        if isinstance(layer, DynamicSlidingWindowLayer):
            layer.cumulative_length, kept = length, min(length, layer.sliding_window - 1)
        set_states(layer, [torch.cat([pad(each, (0, 0, kept - each.shape[2], 0)) for each in pair]) for pair in pairs])


def states_of(layer: Any) -> list[Tensor]:
    """All that a layer holds for its rows: keys and values, or recurrent states."""
    if isinstance(layer, DynamicLayer):
        return [states for states in (layer.keys, layer.values) if states is not None]
    return [held[key] for held, key in _recurrent_places(layer)]


def set_states(layer: Any, states: list[Tensor]) -> None:
    if isinstance(layer, GrowableLayer):
        layer.hold(states)
    elif isinstance(layer, DynamicLayer):
        layer.keys, layer.values = states
    else:
        for (held, key), each in zip(_recurrent_places(layer), states, strict=True):
            held[key] = each


def _recurrent_places(layer: Any) -> list[tuple[dict[int, Tensor], int]]:
    return [
        (held, key) for held in (layer.conv_states, layer.recurrent_states) for key in held if held[key] is not None
    ]


def grow_in_place(cache: Cache) -> None:
    cache.layers = [GrowableLayer(layer) if type(layer) is DynamicLayer else layer for layer in cache.layers]
