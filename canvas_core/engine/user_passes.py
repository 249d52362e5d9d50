"""Steering the passes that users run themselves, through `generate` or a forward call."""

import threading
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from inspect import signature
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from transformers import BatchEncoding, Cache

from canvas_core.engine.edit import BatchEdit, Edit, PlacedChange, apply_changes
from canvas_core.engine.hooks import editing
from canvas_core.engine.network import Network
from canvas_core.engine.prompts import Prompt
from canvas_core.errors import InputError

_ADVICE = "Inside `steer`, give the model the input_ids and attention_mask that it yielded, with any tokens after them."
# The attribute in which a cache says whose rows it holds. A copy of the cache keeps it.
_MARK = "steered_rows"


class _Row(NamedTuple):
    question: int
    start: int  # the column of its prompt's first token


@contextmanager
def steering(network: Network, prompts: Sequence[Prompt], edits: Sequence[Edit | None]) -> Iterator[BatchEncoding]:
    """Yields the inputs, and checks and edits every pass over the model meanwhile, on any thread. The engine waits."""
    passes = _Passes(prompts, edits)
    network.finish_packing()  # Another thread that asked for the model in the block would wait for it for ever.
    with network.lock, ExitStack() as attached:
        network.lock.steering_thread = threading.get_ident()
        attached.callback(setattr, network.lock, "steering_thread", None)
        # Not the whole model, whose hooks peft skips. Around a vision tower, only the backbone sees the ids.
        for module in {network.module.base_model, network.decoder}:
            attached.enter_context(module.register_forward_pre_hook(passes.begin, with_kwargs=True))
            attached.enter_context(module.register_forward_hook(passes.end, always_call=True))
        layers = {layer: network.layers[layer] for edit in edits if edit for layer in edit.layers}
        # First, so that the user's own hooks and `output_hidden_states` see the edit.
        attached.enter_context(editing(layers, passes.edit, first=True))
        yield passes.inputs(network.chat.tokenizer.pad_token_id or 0).to(network.device)


class _Passes:
    def __init__(self, prompts: Sequence[Prompt], edits: Sequence[Edit | None]) -> None:
        self._prompts, self._edits = prompts, edits
        self._width = max(len(prompt.ids) for prompt in prompts)
        self._name = uuid.uuid4()
        self._under_way: dict[int, tuple[list[_Row], BatchEdit | list[PlacedChange]]] = {}  # by thread

    def inputs(self, padding: int) -> BatchEncoding:
        ids = [[padding] * (self._width - len(each.ids)) + list(each.ids) for each in self._prompts]
        mask = [[0] * (self._width - len(each.ids)) + [1] * len(each.ids) for each in self._prompts]
        return BatchEncoding({"input_ids": torch.tensor(ids), "attention_mask": torch.tensor(mask)})

    def begin(self, module: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        given = dict(zip(signature(module.forward).parameters, args, strict=False)) | kwargs
        ids, mask, cache = given.get("input_ids"), given.get("attention_mask"), _cache_among(given)
        if ids is None and threading.get_ident() in self._under_way:
            return None
        if ids is None or ids.ndim != 2:
            raise InputError(f"Without input_ids [rows, tokens], the question cannot be found. {_ADVICE}")
        plain_mask = mask if isinstance(mask, Tensor) and mask.ndim == 2 else None
        if cache is not None and (read := int(cache.get_seq_length())):
            rows = self._cached_rows(cache, read, len(ids), plain_mask)
            self._under_way[threading.get_ident()] = rows, self._answer_changes(rows)
        else:
            rows = [self._find(place, ids, plain_mask, masked=mask is not None) for place in range(len(ids))]
            self._under_way[threading.get_ident()] = rows, self._whole_edit(rows, ids.shape[1])
        if plain_mask is None or given.get("position_ids") is not None or not any(row.start for row in rows):
            return None
        # As `generate` does. A plain forward call would count the padding.
        return (), given | {"position_ids": (plain_mask.long().cumsum(dim=1) - 1).clamp(min=0)[:, -ids.shape[1] :]}

    def edit(self, layer: int, hidden: Tensor) -> Tensor:
        if threading.get_ident() not in self._under_way:
            raise InputError(
                "Inside `steer` a layer cannot run on its own. Call the whole model, without gradient checkpointing."
            )
        _, edit = self._under_way[threading.get_ident()]
        if isinstance(edit, BatchEdit):
            return edit(layer, hidden) if layer in edit.layers else hidden
        return apply_changes(edit, layer, hidden)

    def end(self, _module: nn.Module, _args: Any, output: Any) -> None:
        under_way = self._under_way.pop(threading.get_ident(), None)
        if under_way and (cache := _cache_among(output)) is not None:
            setattr(cache, _MARK, (self._name, under_way[0]))

    def _find(self, place: int, ids: Tensor, mask: Tensor | None, *, masked: bool) -> _Row:
        """The question that this row starts with."""
        tokens, seen = ids[place].tolist(), None if mask is None else mask[place].bool().tolist()
        found = []
        for question, prompt in enumerate(self._prompts):
            # A static cache's mask is not a row of ones and zeros.
            starts = {seen.index(True)} if seen and any(seen) else {0, self._width - len(prompt.ids) if masked else 0}
            for start in starts:
                columns = slice(start, start + len(prompt.ids))
                if tuple(tokens[columns]) == prompt.ids and (seen is None or all(seen[columns])):
                    found.append(_Row(question, start))
        if not found:
            raise InputError(f"Row {place} does not start with a whole prompt of the steered questions. {_ADVICE}")
        # Beams and further samples repeat each row in its place, which decides between prompts that are the same.
        if len(found) > 1 and len(ids) % len(self._prompts) == 0:
            found = [row for row in found if row.question == place * len(self._prompts) // len(ids)]
        if len(found) != 1:
            raise InputError(f"Row {place} fits several of the steered questions. Give the model all rows, in order.")
        return found[0]

    def _cached_rows(self, cache: Cache, read: int, count: int, mask: Tensor | None) -> list[_Row]:
        name, rows = getattr(cache, _MARK, (None, []))
        if name != self._name or any(read < self._end(row) for row in rows):
            raise InputError(f"This cache has not read the whole prompt inside this `steer` block. {_ADVICE}")
        rows = rows[:1] * count if len(set(rows)) == 1 else rows
        if len(rows) != count or (mask is not None and mask.long().argmax(dim=1).tolist() != [r.start for r in rows]):
            raise InputError("The rows are no longer those that this cache has read. Keep their number and order.")
        return rows

    def _whole_edit(self, rows: list[_Row], width: int) -> BatchEdit | list[PlacedChange]:
        edits = [self._edits[row.question] for row in rows]
        spans = [self._prompts[row.question].span for row in rows]
        moved = [slice(span.start + row.start, span.stop + row.start) for span, row in zip(spans, rows, strict=True)]
        starts, ends = [row.start for row in rows], [self._end(row) for row in rows]
        return BatchEdit(edits, moved, width, starts, ends) if any(edits) else []

    def _answer_changes(self, rows: list[_Row]) -> list[PlacedChange]:
        return [
            PlacedChange(edit.generated, edit.layers, place, slice(None))
            for place, row in enumerate(rows)
            if (edit := self._edits[row.question]) and edit.generated
        ]

    def _end(self, row: _Row) -> int:
        return row.start + len(self._prompts[row.question].ids)


def _cache_among(values: Any) -> Cache | None:
    """Finds the cache by its type, since its name differs between releases of transformers."""
    listed = values.values() if isinstance(values, Mapping) else values or ()
    return next((each for each in listed if isinstance(each, Cache)), None)
