"""The steered pass over a prompt, which starts from the clean one."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import Tensor

from canvas_core.engine.cache import after_prefix, is_joinable, join, select_rows
from canvas_core.engine.edit import BatchEdit, Edit
from canvas_core.engine.hooks import editing, skipping
from canvas_core.engine.network import Network
from canvas_core.engine.passes import Prefill
from canvas_core.engine.prefill import on_one_device, saving_outputs_from


def steered_prefill(network: Network, clean: Prefill, rows: list[int], edits: Sequence[Edit | None]) -> Prefill:
    """Row `rows[i]` of the clean pass, under `edits[i]`. Takes over the clean pass's cache.

    In half precision, rounding depends on the shape of a pass. So a row without an edit is run again beside the others,
    unless they can be run in the shape that the clean pass had.
    """
    edited_rows = [row for row, edit in zip(rows, edits, strict=True) if edit]
    real_edits = [edit for edit in edits if edit]
    if clean.graph and all(map(clean.graph.takes, real_edits)):
        return _beside_clean(network, clean, rows, edits, [clean.graph.steered(clean, edit) for edit in real_edits])
    same_shape = not (clean.graph or clean.in_parts) and edited_rows == list(range(len(clean.layout.ids)))
    if same_shape and None in edits and network.shortcuts and is_joinable(clean.cache):
        return _beside_clean(network, clean, rows, edits, [_upper_pass(network, clean, edited_rows, real_edits)])

    steered = _upper_pass(network, clean, rows, edits)
    reused = _reused(network, min(steered.outputs))
    steered.cache.layers[:reused] = clean.cache.layers[:reused]
    clean.cache.layers.clear()
    select_rows(steered.cache.layers[:reused], rows, network.device)
    return steered


def steering_hooks(network: Network, edit: BatchEdit, clean_output: Tensor) -> list[AbstractContextManager[Any]]:
    """`clean_output` is that of the first edited block."""
    return [
        skipping(network.layers[: _reused(network, edit.layers.start)], clean_output),
        editing({layer: network.layers[layer] for layer in edit.layers}, edit),
    ]


def _reused(network: Network, first_edited: int) -> int:
    """An edit to a block's output changes nothing up to and including that block, so those need not run again."""
    return first_edited + 1 if network.shortcuts else 0


def _upper_pass(network: Network, clean: Prefill, rows: list[int], edits: Sequence[Edit | None]) -> Prefill:
    layout = clean.layout.take(rows)
    edit = BatchEdit(edits, layout.spans, layout.ids.shape[1], layout.padding)
    first = edit.layers.start
    outputs: dict[int, Tensor] = {}
    hooks = [*steering_hooks(network, edit, clean.outputs[first][rows]), saving_outputs_from(network, first, outputs)]
    cache = after_prefix(network, layout.prefix, len(rows))
    logits = network.forward(layout.ids, layout.positions, layout.mask, cache, logits=True, hooks=hooks)
    return Prefill(layout, cache, logits, on_one_device(network, outputs), {})


def _beside_clean(
    network: Network, clean: Prefill, rows: list[int], edits: Sequence[Edit | None], steered: list[Prefill]
) -> Prefill:
    """The rows of `steered` are those with an edit, in order. The others are taken from the clean pass."""
    later = iter(range(len(clean.layout.ids), len(clean.layout.ids) + len(rows)))
    order = [next(later) if edit else row for row, edit in zip(rows, edits, strict=True)]
    reused = _reused(network, min(steered[0].outputs))
    lower, upper = clean.cache.layers[:reused], clean.cache.layers[reused:]
    for each in steered:
        join(upper, each.cache.layers[reused:], len(clean.layout.prefix) + clean.layout.ids.shape[1])
    select_rows(lower, rows, network.device)
    select_rows(upper, order, network.device)

    index, passes = torch.tensor(order, device=network.device), [clean, *steered]
    logits = torch.cat([each.logits for each in passes if each.logits is not None])
    outputs = {key: torch.cat([each.outputs[key] for each in passes])[index] for key in steered[0].outputs}
    return Prefill(clean.layout.take(rows), clean.cache, logits[index.to(logits.device)], outputs, {})
