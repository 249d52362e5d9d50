"""The passes over the prompt: clean, and for hidden states only."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from itertools import takewhile
from typing import Any

import torch
from torch import Tensor
from transformers import Cache

from canvas_core.engine.cache import after_prefix, allows_gaps
from canvas_core.engine.edit import BatchEdit, Edit
from canvas_core.engine.hooks import editing, saving_expert_choices, saving_outputs
from canvas_core.engine.network import Network
from canvas_core.engine.passes import Layout, Prefill
from canvas_core.engine.prompts import Prompt


def states_only_pass(network: Network, prompts: Sequence[Prompt]) -> Prefill:
    """Hidden states only: no logits, and nothing after the question."""
    prefix = shared_prefix(network, prompts)
    bodies = [prompt.ids[len(prefix) : prompt.span.stop] for prompt in prompts]
    width = max(map(len, bodies))
    # No token attends to a later one, so padding on the right needs no mask.
    ids = torch.tensor([body + (0,) * (width - len(body)) for body in bodies], device=network.device)
    positions = torch.arange(len(prefix), len(prefix) + width, device=network.device).expand_as(ids)
    spans = [slice(prompt.span.start - len(prefix), prompt.span.stop - len(prefix)) for prompt in prompts]
    layout = Layout(prefix, ids, positions, None, spans)
    return clean_pass(network, layout, after_prefix(network, prefix, len(ids)), logits=False)


def clean_prefill(
    network: Network,
    prompts: Sequence[Prompt],
    answer_tokens: int,
    *,
    longest_prefix: int | None = None,
    keep_states: bool = True,
    edits: Sequence[Edit | None] = (),
) -> Prefill:
    """Whole prompts, lined up at their ends so that decoding can follow. `edits` are those that need no clean pass."""
    lengths = [len(prompt.ids) for prompt in prompts]
    padded = min(lengths) < max(lengths)
    # Padding goes between the prefix and the question. Where that would change the result, it goes first instead.
    shareable = not padded or allows_gaps(network.new_cache(), max(lengths) + answer_tokens)
    prefix = shared_prefix(network, prompts)[:longest_prefix] if shareable else ()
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
    cache = after_prefix(network, prefix, len(ids))
    return clean_pass(network, layout, cache, logits=True, keep_states=keep_states, edits=edits)


def clean_pass(
    network: Network,
    layout: Layout,
    cache: Cache,
    *,
    logits: bool,
    keep_states: bool = True,
    edits: Sequence[Edit | None] = (),
) -> Prefill:
    """`cache` has read the layout's prefix, in every row."""
    outputs: dict[int, Tensor] = {}
    experts: dict[int, tuple[Tensor, int]] = {}
    hooks: list[AbstractContextManager[Any]] = []
    if any(edits):
        edit = BatchEdit(edits, layout.spans, layout.ids.shape[1], layout.padding)
        hooks.append(editing({layer: network.layers[layer] for layer in edit.layers}, edit))
    if keep_states:
        hooks += [saving_outputs_from(network, 0, outputs), saving_expert_choices(network.layers, experts)]
    last = network.forward(layout.ids, layout.positions, layout.mask, cache, logits=logits, hooks=hooks)
    return Prefill(layout, cache, last, on_one_device(network, outputs), experts)


def saving_outputs_from(network: Network, first: int, into: dict[int, Tensor]) -> AbstractContextManager[Any]:
    modules = dict(enumerate([*network.layers, network.decoder]))
    return saving_outputs({key: module for key, module in modules.items() if key >= first}, into)


def on_one_device(network: Network, outputs: dict[int, Tensor]) -> dict[int, Tensor]:
    return {key: output.to(network.device) for key, output in outputs.items()}


def shared_prefix(network: Network, prompts: Sequence[Prompt]) -> tuple[int, ...]:
    if not network.shortcuts:
        return ()
    columns = zip(*(prompt.ids[: prompt.span.start] for prompt in prompts), strict=False)
    return tuple(column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns))
