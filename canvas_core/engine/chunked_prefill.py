"""One pass over many tokens. A long one goes in chunks, between which other callers take their decode steps.

A chunk is some columns in one layer, and a layer is finished before the next begins. So an edit still sees all of its
tokens at once, and the only large tensors are the states that were asked for and the cache.
"""

import copy
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

import torch
from torch import Tensor
from transformers import Cache

from canvas_core.engine.edit import BatchEdit
from canvas_core.engine.hooks import editing, saving_expert_choices, saving_outputs, skipping
from canvas_core.engine.network import Network
from canvas_core.progress import check_wanted

# A pass with up to this share of a chunk's tokens is short enough to go through all layers at once.
_SHORT = 0.25


class PassResult(NamedTuple):
    logits: Tensor | None  # [rows, vocabulary]
    # [rows, width, d] for each block from the first that was asked for, and under the key L after the final norm.
    outputs: dict[int, Tensor]
    experts: dict[int, tuple[Tensor, int]]  # see `saving_expert_choices`


class _LayerDone(Exception):
    """Ends a forward call above a chunk's layer."""


@dataclass(frozen=True, eq=False)
class Pass:
    """Extends `cache` by `ids` [rows, width]."""

    network: Network
    ids: Tensor
    positions: Tensor
    mask: Tensor | None  # [rows, cached + width]
    cache: Cache
    edit: BatchEdit | None = None
    # The clean output of the first edited block. With it, the blocks up to that one are neither run nor cached.
    resume: Tensor | None = None
    keep_from: int | None = None  # the first block whose output is kept

    def run(self, *, logits: bool) -> PassResult:
        network = self.network
        in_chunks = network.shortcuts and self.ids.numel() > _SHORT * network.chunk_tokens
        with network.running():
            last, outputs, experts = self._in_chunks(logits) if in_chunks else self._at_once(logits)
            return PassResult(last, {key: output.to(network.device) for key, output in outputs.items()}, experts)

    @property
    def _skipped(self) -> int:
        return self.edit.layers.start + 1 if self.edit and self.resume is not None else 0

    @property
    def _kept(self) -> range:
        return range(0) if self.keep_from is None else range(self.keep_from, self.network.depth + 1)

    def _at_once(self, logits: bool) -> PassResult:
        network, found = self.network, PassResult(None, {}, {})
        modules = [*network.layers, network.decoder]
        hooks: list[Any] = [editing(dict(enumerate(network.layers)), _if_wanted)]
        if self.resume is not None:
            hooks.append(skipping(network.layers[: self._skipped], self.resume))
        if self.edit:
            hooks.append(editing({layer: modules[layer] for layer in self.edit.layers}, self.edit))
        hooks.append(saving_outputs({key: modules[key] for key in self._kept}, found.outputs))
        hooks.append(saving_expert_choices(network.layers if self._kept else (), found.experts))
        last = network.forward(self.ids, self.positions, self.mask, self.cache, logits=logits, hooks=hooks)
        return found._replace(logits=last)

    def _in_chunks(self, logits: bool) -> PassResult:
        network, found = self.network, PassResult(None, {}, {})
        hidden, chunks = self.resume, self._chunks()
        for layer in range(max(0, self._skipped - 1), network.depth):
            if layer >= self._skipped:
                hidden = self._layer(layer, hidden, chunks, found.experts if self._kept else {})
            assert hidden is not None
            if self.edit and layer in self.edit.layers:
                hidden = self.edit(layer, hidden)
            if layer in self._kept:
                found.outputs[layer] = hidden
        assert hidden is not None
        if self._kept:
            found.outputs[network.depth] = torch.cat([self._top(hidden, each, False)[0] for each in chunks], dim=1)
        return found._replace(logits=self._top(hidden, slice(-1, None), True)[1] if logits else None)

    def _chunks(self) -> list[slice]:
        width, count = self.ids.shape[1], -(-self.ids.numel() // self.network.chunk_tokens)
        if not self.network.can_split(int(self.positions.max()) + 1):
            count = 1
        # A recurrent layer takes a single column for a decode step, which has no padding.
        count = max(1, min(count, width // 2))
        return [slice(width * index // count, width * (index + 1) // count) for index in range(count)]

    def _layer(
        self, layer: int, below: Tensor | None, chunks: list[slice], experts: dict[int, tuple[Tensor, int]]
    ) -> Tensor:
        """Gives a block's output from that of the block below, and adds its choices to `experts`."""
        network, module = self.network, self.network.layers[layer]
        cached = 0 if self.mask is None else self.mask.shape[1] - self.ids.shape[1]
        outputs, choices = [], []
        for columns in chunks:
            part = PassResult(None, {}, {})
            hooks = [
                *([] if below is None else [skipping(network.layers[:layer], below[:, columns])]),
                saving_outputs({0: module}, part.outputs),
                saving_expert_choices([module], part.experts),
                editing({0: module}, _stop),
            ]
            ids, positions = self.ids[:, columns], self.positions[:, columns]
            mask = None if self.mask is None else self.mask[:, : cached + columns.stop]
            with suppress(_LayerDone):
                network.forward(ids, positions, mask, _sized_by(self.cache, layer), logits=False, hooks=hooks)
            outputs.append(part.outputs[0])
            choices += [(chosen.reshape(*ids.shape, -1), count) for chosen, count in part.experts.values()]
            network.lock.give_way()
            check_wanted()
        if choices:
            experts[layer] = torch.cat([chosen for chosen, _ in choices], dim=1), choices[0][1]
        return torch.cat(outputs, dim=1)

    def _top(self, hidden: Tensor, columns: slice, logits: bool) -> tuple[Tensor, Tensor | None]:
        """Takes the last block's output through the final norm, and gives that and any logits."""
        network, normed = self.network, dict[int, Tensor]()
        hooks = [skipping(network.layers, hidden[:, columns]), saving_outputs({0: network.decoder}, normed)]
        ids, positions = self.ids[:, columns], self.positions[:, columns]
        last = network.forward(ids, positions, None, network.new_cache(), logits=logits, hooks=hooks)
        return normed[0], last


def _if_wanted(_layer: int, output: Tensor) -> Tensor:
    check_wanted()
    return output


def _stop(_layer: int, _output: Tensor) -> NoReturn:
    raise _LayerDone


def _sized_by(cache: Cache, layer: int) -> Cache:
    """Gives `cache` with this layer in the place of all of its kind. The model sizes a kind's mask by the first one."""
    own, view = cache.layers[layer], copy.copy(cache)
    view.layers = [own if type(each) is type(own) else each for each in cache.layers]
    return view
