"""A change to hidden states, and how a batch of them is applied."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from canvas_core.engine.activations import Activations

# From a layer's number and its output at some tokens, float32 [tokens, d], to what takes that output's place.
Change = Callable[[int, Tensor], Tensor]


@dataclass(frozen=True, eq=False)
class Edit:
    """What a method does to the output of each of `layers`. Each part of the text has its own function, or none."""

    tokens: Tensor | None = None  # bool [tokens]: where in the question `apply`, or `keep` and `add`, act. Default: all
    layers: Sequence[int] = ()
    _: KW_ONLY
    apply: Change | None = None
    before: Change | None = None  # all that precedes the question: the system prompt, earlier turns and a passage
    after: Change | None = None  # all between the question and the answer. Its last token gives the answer's first
    generated: Change | None = None  # each token of the answer, as the model reads it back
    # h ← keep·h + add is a faster `apply`: one operation serves a whole batch.
    keep: float = 1.0
    add: Tensor | None = None  # [len(layers), d]
    # Only reported: the strength, and the alignment that it was chosen from.
    alpha: float | None = None
    gamma: float | None = None


# A way to steer: from the clean pass over a question to its edit, or None to leave it alone.
EditMethod = Callable[[Activations], Edit | None]


def reads_states(method: object) -> bool:
    """A method whose attribute `reads_states` is False needs only the tags, so it can act in the first pass."""
    return bool(getattr(method, "reads_states", True))


class PlacedChange(NamedTuple):
    change: Change
    layers: Sequence[int]
    row: int
    columns: Tensor | slice


def apply_changes(changes: Sequence[PlacedChange], layer: int, hidden: Tensor) -> Tensor:
    """`hidden` is [rows, width, d], and is left as it is."""
    here = [each for each in changes if layer in each.layers]
    hidden = hidden.clone() if here else hidden
    for change, _, row, columns in here:
        columns = columns.to(hidden.device) if isinstance(columns, Tensor) else columns
        if len(chosen := hidden[row, columns]):
            hidden[row, columns] = change(layer, chosen.to(torch.float32, copy=True)).to(hidden)
    return hidden


class BatchEdit:
    """One edit, or none, for each row of a batch of prompts whose questions stand at `spans`."""

    def __init__(
        self,
        edits: Sequence[Edit | None],
        spans: Sequence[slice],
        width: int,
        padding: Sequence[int] = (),
        ends: Sequence[int] = (),
    ) -> None:
        """Each row has `padding` empty columns at its start. From its column in `ends` on, it holds an answer."""
        active = [(row, edit) for row, edit in enumerate(edits) if edit is not None]
        edited = [layer for _, edit in active for layer in edit.layers]
        self.layers = range(min(edited), max(edited) + 1)
        self._changes = [
            placed
            for row, edit in active
            for placed in _placed(edit, row, spans[row], padding[row] if padding else 0, ends[row] if ends else width)
        ]
        self._linear: tuple[Tensor, ...] = ()
        if linear := [(row, edit, edit.add) for row, edit in active if edit.add is not None]:
            like = linear[0][2]
            where = like.new_zeros((len(edits), width, 1), dtype=torch.bool)
            keep = like.new_ones((len(self.layers), len(edits), 1, 1))
            add = like.new_zeros((len(self.layers), len(edits), 1, like.shape[-1]))
            for row, edit, own in linear:
                layers = _index([layer - self.layers.start for layer in edit.layers])
                where[row, spans[row], 0] = True if edit.tokens is None else edit.tokens
                keep[layers, row] = edit.keep
                add[layers, row, 0] = own
            self._linear = (where, keep, add)

    def __call__(self, layer: int, hidden: Tensor) -> Tensor:
        """`hidden` is [rows, width, d]."""
        if self._linear:
            (where, keep, add), index, device = self._linear, layer - self.layers.start, hidden.device
            edited = torch.addcmul(add[index].to(device), keep[index].to(device), hidden.float())
            hidden = torch.where(where.to(device), edited.to(hidden.dtype), hidden)
        return apply_changes(self._changes, layer, hidden)


def _placed(edit: Edit, row: int, span: slice, padding: int, end: int) -> list[PlacedChange]:
    parts: list[tuple[Change | None, Tensor | slice]] = []
    if edit.apply:
        parts.append((edit.apply, span if edit.tokens is None else edit.tokens.nonzero()[:, 0] + span.start))
    parts += [(edit.before, slice(padding, span.start)), (edit.after, slice(span.stop, end))]
    parts.append((edit.generated, slice(end, None)))
    return [PlacedChange(change, edit.layers, row, columns) for change, columns in parts if change]


def _index(places: list[int]) -> slice | list[int]:
    """A slice where one will do, since a list has to be sent to a GPU."""
    return slice(places[0], places[-1] + 1) if places == list(range(places[0], places[-1] + 1)) else places
