"""Asking a method for its edit, and making sure that the edit fits the model and the question."""

import operator
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from canvas_core.engine.activations import Activations
from canvas_core.engine.edit import Change, Edit, EditMethod
from canvas_core.engine.method_errors import blaming
from canvas_core.errors import InputError

_FUNCTIONS = ("apply", "before", "after", "generated")


def plan_edit(name: str, method: EditMethod, question: Activations) -> Edit | None:
    """None if the method changes nothing. Any fault, now or when the edit's functions run, names the method."""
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
