"""Keys and values while decoding, where copying all of them for each token or question can cost more than the model."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor
from transformers.cache_utils import DynamicLayer

_SPARE_COLUMNS = 32
_SPARE_ROWS = 4


class GrowableLayer(DynamicLayer):
    """Keys and values are views of buffers that have room for the next tokens, and for rows that join."""

    keys: Tensor
    values: Tensor

    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.is_initialized = layer.is_initialized
        self.hold([layer.keys, layer.values])

    def hold(self, states: Sequence[Tensor]) -> None:
        """They may belong to others too, so they are copied before anything is written."""
        self.keys, self.values = states
        self._buffers: list[Tensor] = []
        self._start = 0

    def update(self, key_states: Tensor, value_states: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
        rows, _, length, _ = self.keys.shape
        end = length + key_states.shape[2]
        if not self._has_room(rows, end):
            self._move(rows, length, end)
        self._show(rows, end)
        self.keys[:, :, length:], self.values[:, :, length:] = key_states, value_states
        return self.keys, self.values

    def reorder_cache(self, beam_idx: Tensor) -> None:
        if self.is_initialized:
            self.hold([states.index_select(0, beam_idx.to(states.device)) for states in (self.keys, self.values)])

    def shrink(self, rows: int, holes: Tensor, fillers: Tensor) -> None:
        """Keeps the first `rows` rows, after copying the rows `fillers` to the places `holes`."""
        if not self.is_initialized:
            return
        length = self.keys.shape[2]
        if not self._buffers:
            self._move(len(self.keys), length, length)
            self._show(len(self.keys), length)
        for states in (self.keys, self.values):
            states[holes.to(states.device)] = states[fillers.to(states.device)]
        self._show(rows, length)

    def add_rows(self, added: Sequence[Tensor], length: int) -> None:
        """Every row, old or new, is cut or padded at its start to `length` columns."""
        own, cut = len(self.keys), self.keys.shape[2] - length
        rows = own + len(added[0])
        if cut >= 0 and self._has_room(rows, cut + length):
            self._start += cut
        else:
            self._move(rows + _SPARE_ROWS, length, length)
        self._show(rows, length)
        for states, theirs in zip((self.keys, self.values), added, strict=True):
            _copy_to_end(states[own:], theirs)

    def _has_room(self, rows: int, columns: int) -> bool:
        return any(rows <= len(each) and self._start + columns <= each.shape[2] for each in self._buffers)

    def _move(self, rows: int, length: int, columns: int) -> None:
        """Into new buffers for at least `rows` and `columns`, whose first `length` columns end with what it holds."""
        held = (self.keys, self.values)
        self._buffers = [
            each.new_empty((rows, each.shape[1], columns + _SPARE_COLUMNS, each.shape[3])) for each in held
        ]
        self._start = 0
        for buffer, states in zip(self._buffers, held, strict=True):
            _copy_to_end(buffer[: len(states), :, :length], states)

    def _show(self, rows: int, length: int) -> None:
        self.keys, self.values = (each[:rows, :, self._start : self._start + length] for each in self._buffers)


def _copy_to_end(place: Tensor, states: Tensor) -> None:
    length = place.shape[2]
    start = max(0, length - states.shape[2])
    if start:
        place[:, :, :start] = 0
    place[:, :, start:] = states[:, :, start - length :]
