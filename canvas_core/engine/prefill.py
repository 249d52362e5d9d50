"""The passes over a batch of prompts: the clean pass, and the steered pass that starts from it."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile

import torch
from torch import Tensor
from transformers import Cache
from transformers.cache_utils import DynamicLayer

from canvas_core.engine.chunked_prefill import Pass
from canvas_core.engine.edit import BatchEdit, Edit
from canvas_core.engine.kv_cache import after_prefix, alias, allows_gaps, is_joinable, join, select_rows, states_of
from canvas_core.engine.network import Network
from canvas_core.engine.prompts import Prompt

# From this size on, a pass on a CPU costs by the token, so nothing is gained by sharing it.
_TOKENS_FOR_OWN_PASS = 256


@dataclass(frozen=True, eq=False)
class PromptBatch:
    """Prompts as one batch: a prefix that all share, then each row's own tokens."""

    prefix: tuple[int, ...]
    ids: Tensor  # [rows, width]
    positions: Tensor  # [rows, width]
    mask: Tensor | None  # [rows, prefix + width]; None when nothing needs masking
    spans: list[slice]  # where each row's question is in `ids`
    padding: Sequence[int] = ()  # each row's empty columns at the start of `ids`

    def take(self, rows: list[int]) -> "PromptBatch":
        mask = None if self.mask is None else self.mask[rows]
        spans, padding = [self.spans[row] for row in rows], [self.padding[row] for row in rows if self.padding]
        return PromptBatch(self.prefix, self.ids[rows], self.positions[rows], mask, spans, padding)


@dataclass(frozen=True, eq=False)
class Prefill:
    layout: PromptBatch
    cache: Cache
    logits: Tensor | None  # [rows, vocabulary]
    # By row, [width, d] for each block that ran, and under the key L the last one after the final norm.
    outputs: Mapping[int, Tensor | Sequence[Tensor]]
    experts: dict[int, tuple[Tensor, int]]
    in_parts: bool = False  # whether it took more than one pass over `layout.ids`

    def states(self, row: int) -> dict[int, Tensor]:
        """The question's part of `outputs`, each [span, d]."""
        return {key: output[row][self.layout.spans[row]] for key, output in self.outputs.items()}

    def states_after(self, row: int) -> list[Tensor]:
        """Like `states`, for the tokens that follow the question."""
        return [output[row][self.layout.spans[row].stop :] for output in self.outputs.values()]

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
    """Runs a pass that gives only hidden states: it computes no logits, and reads nothing after the question."""
    prefix = shared_prefix(network, prompts)
    bodies = [prompt.ids[len(prefix) : prompt.span.stop] for prompt in prompts]
    width = max(map(len, bodies))
    # No token attends to a later one, so padding on the right needs no mask.
    ids = torch.tensor([body + (0,) * (width - len(body)) for body in bodies], device=network.device)
    positions = torch.arange(len(prefix), len(prefix) + width, device=network.device).expand_as(ids)
    spans = [slice(prompt.span.start - len(prefix), prompt.span.stop - len(prefix)) for prompt in prompts]
    layout = PromptBatch(prefix, ids, positions, None, spans)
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
    """Runs the clean pass over whole prompts, lined up at their ends so that decoding can follow.

    `edits` are applied in this pass. They are those of methods that need no clean states.
    """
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
    layout = PromptBatch(prefix, ids, steps.clamp(min=0) + len(prefix), mask, spans, pads)
    cache = after_prefix(network, prefix, len(ids))
    return clean_pass(network, layout, cache, logits=True, keep_states=keep_states, edits=edits)


def clean_pass(
    network: Network,
    layout: PromptBatch,
    cache: Cache,
    *,
    logits: bool,
    keep_states: bool = True,
    edits: Sequence[Edit | None] = (),
) -> Prefill:
    """Runs one pass over a layout, and keeps its states if asked. `cache` must have read the prefix in every row."""
    edit = BatchEdit(edits, layout.spans, layout.ids.shape[1], layout.padding) if any(edits) else None
    read = Pass(network, layout.ids, layout.positions, layout.mask, cache, edit, keep_from=0 if keep_states else None)
    return Prefill(layout, cache, *read.run(logits=logits))


def shared_prefix(network: Network, prompts: Sequence[Prompt]) -> tuple[int, ...]:
    if not network.can_split(max(len(prompt.ids) for prompt in prompts)):
        return ()
    columns = zip(*(prompt.ids[: prompt.span.start] for prompt in prompts), strict=False)
    return tuple(column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns))


def steered_prefill(
    network: Network, clean: Prefill, rows: list[int], edits: Sequence[Edit | None], *, keep_states: bool = True
) -> Prefill:
    """Runs the steered pass: row `rows[i]` of the clean pass under `edits[i]`. It takes over the clean pass's cache.

    In half precision, rounding depends on the shape of a pass. So if one pass serves all edits, a row without an edit
    is run again beside them, unless they can be run in the shape that the clean pass had.
    """
    edited = {place: edit for place, edit in enumerate(edits) if edit}
    groups = _groups(network, clean, rows, edited)
    same_shape = None in edits and [rows[place] for place in edited] == list(range(len(clean.layout.ids)))
    apart = network.shortcuts and is_joinable(clean.cache) and not clean.in_parts
    if apart and (same_shape or len(groups) > 1):
        return _beside_clean(network, clean, rows, edits, groups)

    reused = _reused(network, edits)
    lower, clean.cache.layers = clean.cache.layers[:reused], []
    steered = _upper_pass(network, clean, rows, edits, keep_states)
    steered.cache.layers[:reused] = lower
    select_rows(lower, rows, network.device)
    return steered


def _first_layer(edits: Sequence[Edit | None]) -> int:
    return min(min(edit.layers) for edit in edits if edit)


def _reused(network: Network, edits: Sequence[Edit | None]) -> int:
    """Counts the blocks that need not run again. An edit to a block's output changes nothing up to and including it."""
    return _first_layer(edits) + 1 if network.shortcuts else 0


def _upper_pass(
    network: Network, clean: Prefill, rows: list[int], edits: Sequence[Edit | None], keep_states: bool = True
) -> Prefill:
    layout, first = clean.layout.take(rows), _first_layer(edits)
    edit = BatchEdit(edits, layout.spans, layout.ids.shape[1], layout.padding)
    resume = torch.stack([clean.outputs[first][row] for row in rows]) if network.shortcuts else None
    cache = after_prefix(network, layout.prefix, len(rows))
    read = Pass(network, layout.ids, layout.positions, layout.mask, cache, edit, resume, first if keep_states else None)
    logits, outputs, _ = read.run(logits=True)
    return Prefill(layout, cache, logits, outputs, {})


def _groups(network: Network, clean: Prefill, rows: list[int], edits: Mapping[int, Edit]) -> list[list[int]]:
    """Groups the edits that can share a pass. One that starts in a low layer would make the others start there too."""
    one_for_each_row = network.device.type == "cpu" and clean.layout.ids.numel() >= _TOKENS_FOR_OWN_PASS
    groups: dict[tuple[int, int], list[int]] = defaultdict(list)
    met: Counter[tuple[int, int]] = Counter()
    for place, edit in edits.items():
        first = min(edit.layers)
        groups[first, met[first, rows[place]]].append(place)
        met[first, rows[place]] += one_for_each_row
    return list(groups.values())


def _beside_clean(
    network: Network, clean: Prefill, rows: list[int], edits: Sequence[Edit | None], groups: Sequence[list[int]]
) -> Prefill:
    """Runs a pass for each group of places in `rows`, and joins them. The clean pass fills the other places."""
    reused, length = _reused(network, edits), len(clean.layout.prefix) + clean.layout.ids.shape[1]
    lower, upper = clean.cache.layers[:reused], clean.cache.layers[reused:]
    # Nothing is copied here: each row's states stay those of its own pass.
    layers = range(_first_layer(edits), network.depth + 1)
    outputs = {key: [clean.outputs[key][row] for row in rows] for key in layers}
    order, logits = list(rows), clean.logits
    for places in groups:
        own_rows, own_edits = [rows[place] for place in places], [edits[place] for place in places]
        steered = _upper_pass(network, clean, own_rows, own_edits)
        assert logits is not None and steered.logits is not None
        for row, place in enumerate(places):
            order[place] = len(logits) + row
            for key, output in steered.outputs.items():
                outputs[key][place] = output[row]
        logits = torch.cat([logits, steered.logits])
        skipped = slice(reused, _reused(network, own_edits))
        steered.cache.layers[skipped] = alias(clean.cache).layers[skipped]
        select_rows(steered.cache.layers[skipped], own_rows, network.device)
        join(upper, steered.cache.layers[reused:], length)
        del steered
    select_rows(lower, rows, network.device)
    select_rows(upper, order, network.device)
    assert logits is not None
    return Prefill(clean.layout.take(rows), clean.cache, logits[torch.tensor(order, device=logits.device)], outputs, {})


class PrefixReuser:
    """Reads long prompts that begin alike one after another, each from where it parts from the one before."""

    def __init__(self, network: Network) -> None:
        self._network = network
        # A sliding window or a recurrent state cannot be wound back.
        self._rewinds = all(type(layer) is DynamicLayer for layer in network.new_cache().layers)
        self._ids: tuple[int, ...] = ()
        self._held: list[list[Tensor]] = []
        self._outputs: dict[int, Tensor] = {}

    def prefill(self, prompt: Prompt) -> Prefill:
        network, known = self._network, self._known(prompt)
        ids = torch.tensor([prompt.ids], device=network.device)
        positions = torch.arange(ids.shape[1], device=network.device)[None]
        cache = network.new_cache()
        for layer, (keys, values) in enumerate(self._held if known else ()):
            cache.update(keys[:, :, :known], values[:, :, :known], layer)
        self._ids, self._held, self._outputs = (), [], dict(self._outputs if known else {})
        logits, outputs, _ = Pass(network, ids[:, known:], positions[:, known:], None, cache, keep_from=0).run(
            logits=True
        )
        if known:
            outputs = {
                key: torch.cat([self._outputs.pop(key)[:, :known], outputs.pop(key)], 1) for key in list(outputs)
            }
        if self._rewinds and network.can_split(len(prompt.ids)):
            self._ids, self._held, self._outputs = prompt.ids, [states_of(layer) for layer in cache.layers], outputs
        whole = PromptBatch((), ids, positions, None, [slice(prompt.span.start, prompt.span.stop)])
        return Prefill(whole, cache, logits, outputs, {}, in_parts=known > 0)

    def _known(self, prompt: Prompt) -> int:
        # The last token is always read, for its logits.
        pairs = zip(self._ids, prompt.ids[:-1], strict=False)
        shared = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
        # The steered pass of a prompt that was read in parts runs base again, which a short opening does not repay.
        return shared if 4 * shared > len(prompt.ids) and self._network.can_split(len(prompt.ids)) else 0
