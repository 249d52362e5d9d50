"""An edit to hidden states: what a method returns, how a batch of edits is applied, and how each is checked."""

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from canvas_core.engine.activations import Activations
from canvas_core.engine.hardware import is_out_of_memory
from canvas_core.errors import InputError, MethodError, ModelError, cause

# A function that takes a layer's number and its output at some tokens, float32 [tokens, d], and gives the new output.
Change = Callable[[int, Tensor], Tensor]
_FUNCTIONS = ("apply", "before", "after", "generated")


@dataclass(frozen=True, eq=False)
class Edit:
    """What a method does to the output of each of `layers`. Each part of the text has its own function, or none.

    `apply` acts on the question's `tokens`. It takes a layer's number and those tokens' states, and gives new states.

        def damp(question):
            return Edit(question.tagged("target"), range(4, 8), apply=lambda layer, hidden: 0.9 * hidden)

        lab.compare("Who wrote 햄릿?", methods=[damp])
    """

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
    # These two are only reported: the strength, and the alignment that it was chosen from.
    alpha: float | None = None
    gamma: float | None = None


# A method that edits takes the states of a question's clean pass, and gives its edit, or None to leave it alone.
EditMethod = Callable[[Activations], Edit | None]


def reads_states(method: object) -> bool:
    """Whether a method needs the states of a clean pass. One that needs only the tags can act in the first pass."""
    return bool(getattr(method, "reads_states", True))


class PlacedChange(NamedTuple):
    change: Change
    layers: Sequence[int]
    row: int
    columns: Tensor | slice


def apply_changes(changes: Sequence[PlacedChange], layer: int, hidden: Tensor) -> Tensor:
    """Applies the changes that act at this layer to a copy of `hidden` [rows, width, d]."""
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
        """Gives `hidden` [rows, width, d] with each row's edit for this layer applied."""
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
    """Gives the places as a slice if they are consecutive, since a list has to be sent to a GPU."""
    return slice(places[0], places[-1] + 1) if places == list(range(places[0], places[-1] + 1)) else places


@contextmanager
def blaming(method: str) -> Iterator[None]:
    try:
        yield
    except (MethodError, ModelError):
        raise
    except Exception as error:
        # A runner answers a lack of memory with a smaller batch.
        if isinstance(error, MemoryError | RuntimeError) and is_out_of_memory(error):
            raise
        raise MethodError(f"The method {method!r} failed. {cause(error)}", method) from error


def plan_edit(name: str, method: EditMethod, question: Activations) -> Edit | None:
    """Asks a method for its edit and checks it.

    Gives None if the method changes nothing. Any fault, now or when the edit's functions run, names the method.
    """
    with blaming(name):
        edit = method(question)
        if edit is None:
            return None
        if not isinstance(edit, Edit):
            raise InputError(f"It returned a {type(edit).__name__}. Return an Edit, or None to change nothing.")
        functions = {part: change for part in _FUNCTIONS if (change := getattr(edit, part)) is not None}
        if edit.add is None and (edit.keep != 1 or not functions):
            raise InputError(f"Its edit needs a function ({', '.join(_FUNCTIONS)}), or `add` to go with `keep`.")
        checked: dict[str, Any] = {part: partial(_checked_call, name, part, each) for part, each in functions.items()}
        checked |= {
            key: float(value) for key in ("keep", "alpha", "gamma") if (value := getattr(edit, key)) is not None
        }
        layers, tokens = _layers(edit, question.depth), _tokens(edit, question)
        edit = replace(edit, layers=layers, tokens=tokens, add=_add(edit, len(layers), question), **checked)
    elsewhere = edit.before or edit.after or edit.generated
    return edit if elsewhere or tokens is None or tokens.any() else None


def _layers(edit: Edit, depth: int) -> range | tuple[int, ...]:
    try:
        layers = edit.layers if isinstance(edit.layers, range) else tuple(map(operator.index, edit.layers))
    except TypeError:
        raise InputError("Its edit's `layers` must be a range or a list of whole numbers.") from None
    if not layers or len(set(layers)) < len(layers):
        raise InputError("Its edit's `layers` must name at least one layer, and none twice.")
    if (missing := next((layer for layer in layers if not 0 <= layer < depth), None)) is not None:
        raise InputError(f"It edits layer {missing}, but this model has layers 0 to {depth - 1}.")
    return layers


def _tokens(edit: Edit, question: Activations) -> Tensor | None:
    if edit.tokens is None:
        return None
    tokens = torch.as_tensor(edit.tokens, device=question.device)
    if tokens.dtype != torch.bool or tokens.shape != (len(question.tags),):
        raise InputError(
            f"Its edit's `tokens` must be one True or False for each of the question's {len(question.tags)} tokens, "
            f"not {tokens.dtype} of shape {list(tokens.shape)}."
        )
    return tokens


def _add(edit: Edit, layers: int, question: Activations) -> Tensor | None:
    if edit.add is None:
        return None
    states = question.states[-1]
    add = torch.as_tensor(edit.add, dtype=torch.float32, device=states.device)
    return _usable(add, "Its edit's `add` is", [layers, states.shape[-1]], states)


def _checked_call(name: str, part: str, change: Change, layer: int, hidden: Tensor) -> Tensor:
    with blaming(name):
        return _usable(change(layer, hidden.clone()), f"At layer {layer}, `{part}` returned", [*hidden.shape], hidden)


def _usable(values: object, subject: str, shape: list[int], given: Tensor) -> Tensor:
    if not isinstance(values, Tensor) or list(values.shape) != shape:
        found = f"a tensor of shape {list(values.shape)}" if isinstance(values, Tensor) else type(values).__name__
        raise InputError(f"{subject} {found}, where a tensor of shape {shape} is needed.")
    # If the model itself overflowed, decoding says so.
    if not values.isfinite().all() and given.isfinite().all():
        raise InputError(f"{subject} a tensor with NaN or infinite values.")
    return values
