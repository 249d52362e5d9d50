"""Copying, sharing and growing the key-value cache."""

import copy
from typing import Any

import torch
from torch import Tensor
from transformers import Cache
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

from canvas_core.model.network import Network

_KEPT_PREFIXES = 4
_GROWTH = 32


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
    cache = copy.deepcopy(kept)
    select_rows(cache.layers, [0] * rows)
    return cache


def select_rows(layers: list[Any], rows: list[int]) -> None:
    """Keeps, repeats or reorders rows. `reorder_cache` is the one such call that every kind of layer has."""
    index = torch.tensor(rows)
    for layer in layers:
        layer.reorder_cache(index)


def allows_gaps(cache: Cache, length: int) -> bool:
    """Whether masked padding may sit inside a row of `length` tokens.

    A full sliding window would count the gap as distance, and a recurrent layer would decay across it.
    """
    return all(
        type(layer) is DynamicLayer or (type(layer) is DynamicSlidingWindowLayer and length < layer.sliding_window)
        for layer in cache.layers
    )


def grow_in_place(cache: Cache) -> None:
    """Prepares `cache` for decoding, where copying all of it at each step can cost more than the model."""
    cache.layers = [_RoomyLayer(layer) if type(layer) is DynamicLayer else layer for layer in cache.layers]


class _RoomyLayer(DynamicLayer):
    """Keys and values are views of buffers that have room for the next tokens."""

    keys: Tensor
    values: Tensor

    def __init__(self, layer: DynamicLayer) -> None:
        super().__init__()
        vars(self).update(vars(layer))
        self._buffers = (self.keys, self.values)

    def update(self, key_states: Tensor, value_states: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
        start = self.keys.shape[-2]
        end = start + key_states.shape[-2]
        if end > self._buffers[0].shape[-2]:
            self._buffers = (_widened(self.keys, end + _GROWTH), _widened(self.values, end + _GROWTH))
        keys, values = self._buffers
        keys[:, :, start:end], values[:, :, start:end] = key_states, value_states
        self.keys, self.values = keys[:, :, :end], values[:, :, :end]
        return self.keys, self.values

    def reorder_cache(self, beam_idx: Tensor) -> None:
        if self.is_initialized:
            length = self.keys.shape[-2]
            keys, values = (buffer.index_select(0, beam_idx.to(buffer.device)) for buffer in self._buffers)
            self._buffers = (keys, values)
            self.keys, self.values = keys[:, :, :length], values[:, :, :length]


def _widened(states: Tensor, length: int) -> Tensor:
    buffer = states.new_empty((*states.shape[:2], length, states.shape[-1]))
    buffer[:, :, : states.shape[-2]] = states
    return buffer
