"""The passes over the prompt: clean, and for hidden states only."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import takewhile
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from transformers import Cache

from canvas_core.engine.cache import after_prefix, allows_gaps
from canvas_core.engine.hooks import recording, recording_experts
from canvas_core.engine.network import Network
from canvas_core.engine.prompts import Prompt

if TYPE_CHECKING:
    from canvas_core.engine.accel.prefill_graph import PrefillGraph


@dataclass(frozen=True, eq=False)
class Layout:
    """Prompts as one batch: a prefix that all share, then each row's own tokens."""

    prefix: tuple[int, ...]
    ids: Tensor  # [rows, width]
    positions: Tensor  # [rows, width]
    mask: Tensor | None  # [rows, prefix + width]; None when nothing needs masking
    spans: list[slice]  # where each row's question is in `ids`
    padding: Sequence[int] = ()  # each row's empty columns at the start of `ids`

    def take(self, rows: list[int]) -> "Layout":
        mask = None if self.mask is None else self.mask[rows]
        spans, padding = [self.spans[row] for row in rows], [self.padding[row] for row in rows if self.padding]
        return Layout(self.prefix, self.ids[rows], self.positions[rows], mask, spans, padding)


@dataclass(frozen=True, eq=False)
class Prefill:
    layout: Layout
    cache: Cache
    logits: Tensor | None  # [rows, vocabulary]
    # [rows, width, d] for each block that ran, and under the key L the last one after the final norm.
    outputs: dict[int, Tensor]
    experts: dict[int, tuple[Tensor, int]]
    graph: "PrefillGraph | None" = None  # the recording that made it
    in_parts: bool = False  # whether it took more than one pass over `layout.ids`

    def states(self, row: int) -> dict[int, Tensor]:
        """The question's part of `outputs`, each [span, d]."""
        return {key: output[row, self.layout.spans[row]] for key, output in self.outputs.items()}

    def states_after(self, row: int) -> list[Tensor]:
        """The same for the tokens that follow the question."""
        return [output[row, self.layout.spans[row].stop :] for output in self.outputs.values()]

    def expert_shares(self, row: int) -> Tensor | None:
        """How often the question's tokens chose each expert (Eq. 10): [routing layers, experts]."""
        shares = []
        for chosen, count in self.experts.values():
            picks = chosen.reshape(*self.layout.ids.shape, -1)[row, self.layout.spans[row]].flatten()
            # Counted without `bincount`, which would wait for a GPU at every layer.
            counts = picks.new_zeros(count).scatter_add_(0, picks.long(), torch.ones_like(picks))
            shares.append((counts / len(picks)).to(self.layout.ids.device))
        return torch.stack(shares).cpu() if shares else None


def states_only_pass(network: Network, prompts: Sequence[Prompt]) -> Prefill:
    """Hidden states only: no logits, and nothing after the question."""
    if graph := _graph_for(network, [prompt.span.stop for prompt in prompts]):
        return graph.clean(prompts[0].ids[: prompts[0].span.stop], prompts[0].span)
    prefix = _shared_prefix(network, prompts)
    bodies = [prompt.ids[len(prefix) : prompt.span.stop] for prompt in prompts]
    width = max(map(len, bodies))
    # No token attends to a later one, so padding on the right needs no mask.
    ids = torch.tensor([body + (0,) * (width - len(body)) for body in bodies], device=network.device)
    positions = torch.arange(len(prefix), len(prefix) + width, device=network.device).expand_as(ids)
    spans = [slice(prompt.span.start - len(prefix), prompt.span.stop - len(prefix)) for prompt in prompts]
    layout = Layout(prefix, ids, positions, None, spans)
    return clean_pass(network, layout, after_prefix(network, prefix, len(ids)), logits=False)


def clean_prefill(
    network: Network, prompts: Sequence[Prompt], answer_tokens: int, *, reuse_prefix: bool = True
) -> Prefill:
    """Whole prompts, lined up at their ends so that decoding can follow."""
    lengths = [len(prompt.ids) for prompt in prompts]
    if graph := _graph_for(network, lengths):
        return graph.clean(prompts[0].ids, prompts[0].span)
    padded = min(lengths) < max(lengths)
    # Padding goes between the prefix and the question. Where that would change the result, it goes first instead.
    shareable = not padded or allows_gaps(network.new_cache(), max(lengths) + answer_tokens)
    prefix = _shared_prefix(network, prompts) if shareable and reuse_prefix else ()
    pads = [max(lengths) - length for length in lengths]
    rows = [(0,) * pad + prompt.ids[len(prefix) :] for prompt, pad in zip(prompts, pads, strict=True)]
    ids = torch.tensor(rows, device=network.device)
    steps = torch.arange(ids.shape[1], device=network.device) - torch.tensor(pads, device=network.device)[:, None]
    mask = torch.nn.functional.pad((steps >= 0).long(), (len(prefix), 0), value=1) if padded else None
    spans = [
        slice(prompt.span.start - len(prefix) + pad, prompt.span.stop - len(prefix) + pad)
        for prompt, pad in zip(prompts, pads, strict=True)
    ]
    layout = Layout(prefix, ids, steps.clamp(min=0) + len(prefix), mask, spans, pads)
    return clean_pass(network, layout, after_prefix(network, prefix, len(ids)), logits=True)


def clean_pass(network: Network, layout: Layout, cache: Cache, *, logits: bool) -> Prefill:
    """`cache` has read the layout's prefix, in every row."""
    outputs: dict[int, Tensor] = {}
    experts: dict[int, tuple[Tensor, int]] = {}
    hooks = [recording_from(network, 0, outputs), recording_experts(network.layers, experts)]
    last = network.forward(layout.ids, layout.positions, layout.mask, cache, logits=logits, hooks=hooks)
    return Prefill(layout, cache, last, on_one_device(network, outputs), experts)


def recording_from(network: Network, first: int, into: dict[int, Tensor]) -> AbstractContextManager[Any]:
    modules = dict(enumerate([*network.layers, network.decoder]))
    return recording({key: module for key, module in modules.items() if key >= first}, into)


def on_one_device(network: Network, outputs: dict[int, Tensor]) -> dict[int, Tensor]:
    return {key: output.to(network.device) for key, output in outputs.items()}


def _graph_for(network: Network, lengths: Sequence[int]) -> "PrefillGraph | None":
    return next((each for each in network.prefill_graphs if len(lengths) == 1 and lengths[0] <= each.width), None)


def _shared_prefix(network: Network, prompts: Sequence[Prompt]) -> tuple[int, ...]:
    if not network.shortcuts:
        return ()
    columns = zip(*(prompt.ids[: prompt.span.start] for prompt in prompts), strict=False)
    return tuple(column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns))
