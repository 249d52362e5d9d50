"""The steered pass over a prompt, which starts from the clean one."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from canvas_core.engine.cache import after_prefix, alias, is_joinable, join, select_rows
from canvas_core.engine.edit import BatchEdit, Edit
from canvas_core.engine.hooks import editing, skipping
from canvas_core.engine.network import Network
from canvas_core.engine.passes import Prefill
from canvas_core.engine.prefill import on_one_device, saving_outputs_from

# From this size on, a pass on a CPU costs by the token, so nothing is gained by sharing it.
_TOKENS_FOR_OWN_PASS = 256


def steered_prefill(network: Network, clean: Prefill, rows: list[int], edits: Sequence[Edit | None]) -> Prefill:
    """Row `rows[i]` of the clean pass, under `edits[i]`. Takes over the clean pass's cache.

    In half precision, rounding depends on the shape of a pass. So if one pass serves all edits, a row without an edit
    is run again beside them, unless they can be run in the shape that the clean pass had.
    """
    edited = {place: edit for place, edit in enumerate(edits) if edit}
    groups = _groups(network, clean, rows, edited)
    same_shape = None in edits and [rows[place] for place in edited] == list(range(len(clean.layout.ids)))
    apart = network.shortcuts and is_joinable(clean.cache) and not clean.in_parts
    if apart and (same_shape or len(groups) > 1):
        passes = [
            (places, _upper_pass(network, clean, [rows[at] for at in places], [edits[at] for at in places]))
            for places in groups
        ]
        return _beside_clean(network, clean, rows, passes)

    steered = _upper_pass(network, clean, rows, edits)
    reused = _reused(network, min(steered.outputs))
    steered.cache.layers[:reused] = clean.cache.layers[:reused]
    clean.cache.layers.clear()
    select_rows(steered.cache.layers[:reused], rows, network.device)
    return steered


def _reused(network: Network, first_edited: int) -> int:
    """An edit to a block's output changes nothing up to and including that block, so those need not run again."""
    return first_edited + 1 if network.shortcuts else 0


def _upper_pass(network: Network, clean: Prefill, rows: list[int], edits: Sequence[Edit | None]) -> Prefill:
    layout = clean.layout.take(rows)
    edit = BatchEdit(edits, layout.spans, layout.ids.shape[1], layout.padding)
    first = edit.layers.start
    outputs: dict[int, Tensor] = {}
    hooks = [
        skipping(network.layers[: _reused(network, first)], clean.outputs[first][rows]),
        editing({layer: network.layers[layer] for layer in edit.layers}, edit),
        saving_outputs_from(network, first, outputs),
    ]
    cache = after_prefix(network, layout.prefix, len(rows))
    logits = network.forward(layout.ids, layout.positions, layout.mask, cache, logits=True, hooks=hooks)
    return Prefill(layout, cache, logits, on_one_device(network, outputs), {})


def _groups(network: Network, clean: Prefill, rows: list[int], edits: Mapping[int, Edit]) -> list[list[int]]:
    """The edits that share a pass. One that starts in a low layer would make all the others start there too."""
    one_for_each_row = network.device.type == "cpu" and clean.layout.ids.numel() >= _TOKENS_FOR_OWN_PASS
    groups: dict[tuple[int, int], list[int]] = defaultdict(list)
    met: Counter[tuple[int, int]] = Counter()
    for place, edit in edits.items():
        first = min(edit.layers)
        groups[first, met[first, rows[place]]].append(place)
        met[first, rows[place]] += one_for_each_row
    return list(groups.values())


def _beside_clean(
    network: Network, clean: Prefill, rows: list[int], steered: Sequence[tuple[list[int], Prefill]]
) -> Prefill:
    """Each steered pass comes with its places in `rows`. The other places are taken from the clean pass."""
    order = list(rows)
    for row, place in enumerate((place for places, _ in steered for place in places), len(clean.layout.ids)):
        order[place] = row
    lowest = min(min(each.outputs) for _, each in steered)
    reused = _reused(network, lowest)
    for places, each in steered:
        _fill_from_clean(network, clean, each, [rows[place] for place in places], lowest)
    lower, upper = clean.cache.layers[:reused], clean.cache.layers[reused:]
    for _, each in steered:
        join(upper, each.cache.layers[reused:], len(clean.layout.prefix) + clean.layout.ids.shape[1])
    select_rows(lower, rows, network.device)
    select_rows(upper, order, network.device)

    index, passes = torch.tensor(order, device=network.device), [clean, *(each for _, each in steered)]
    logits = torch.cat([each.logits for each in passes if each.logits is not None])
    outputs = {key: torch.cat([each.outputs[key] for each in passes])[index] for key in sorted(passes[1].outputs)}
    return Prefill(clean.layout.take(rows), clean.cache, logits[index.to(logits.device)], outputs, {})


def _fill_from_clean(network: Network, clean: Prefill, steered: Prefill, rows: list[int], lowest: int) -> None:
    """Gives a pass the layers that it skipped, down to `lowest`."""
    first = min(steered.outputs)
    if first > lowest:
        skipped = slice(_reused(network, lowest), _reused(network, first))
        steered.cache.layers[skipped] = alias(clean.cache).layers[skipped]
        select_rows(steered.cache.layers[skipped], rows, network.device)
        steered.outputs.update({key: clean.outputs[key][rows] for key in range(lowest, first)})
