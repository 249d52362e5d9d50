"""Copying, reusing, joining and growing the key-value cache."""

import copy
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from transformers import Cache
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer, LinearAttentionLayer

from canvas_core.engine.growable_kv_cache import GrowableLayer
from canvas_core.engine.network import Network

_KEPT_PREFIXES = 6


def after_prefix(network: Network, prefix: tuple[int, ...], rows: int) -> Cache:
    """A cache of `rows` rows that have all read `prefix`. The prefix itself is computed once and kept."""
    if not prefix:
        return network.new_cache()
    with network.lock:
        kept = network.prefixes.pop(prefix, None)
        if kept is None:
            kept = network.new_cache()
            ids = torch.tensor([prefix], device=network.device)
            network.forward(ids, torch.arange(len(prefix), device=network.device)[None], None, kept, logits=False)
        network.prefixes[prefix] = kept
        if len(network.prefixes) > _KEPT_PREFIXES:
            del network.prefixes[next(iter(network.prefixes))]
    # In the layers that we know, selecting rows makes new tensors, so the copy need not.
    cache = alias(kept) if is_joinable(kept) else copy.deepcopy(kept)
    select_rows(cache.layers, [0] * rows, network.device)
    return cache


def alias(cache: Cache) -> Cache:
    """A copy that holds the same tensors."""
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
