"""A run as one DataFrame, with a line for each row and variant, and the selections of its lines that tables read."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter, itemgetter
from types import UnionType
from typing import Any, Self, TypeVar, Union, get_args, get_origin

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel

Numbers = NDArray[np.float64]
Mask = NDArray[np.bool_]
Objects = NDArray[np.object_]
_Result = TypeVar("_Result")

BASE = "base"


class Frame:
    """A run's rows as a DataFrame, `data`, with the values as they are stored and None for those that are missing.

    Its index is the number of the row, so the lines with one index are the variants' answers to one question.
    """

    def __init__(self, data: pd.DataFrame) -> None:
        self.data = data
        self.row: NDArray[np.intp] = data.index.to_numpy(np.intp)
        self._arrays: dict[tuple[str, str], NDArray[Any]] = {}

    @classmethod
    def of(cls, records: Sequence[Any], model: type[BaseModel]) -> Self:
        """Builds the frame of some records. A nested field's column has a dot, as in `placement.upper_mean`.

        A row without answers has one line, with no variant.
        """
        variants = [record.answers or (None,) for record in records]
        row = np.repeat(np.arange(len(records)), list(map(len, variants)))
        # The fields that a record holds by variant, each with the prefix of its columns.
        by_variant = {name: prefix for name, prefix in _BY_VARIANT.items() if name in model.model_fields}
        columns = {name: values[row] for name, values in columns_of(records, model, skip=by_variant).items()}
        columns["variant"] = objects(name for names in variants for name in names)
        for name, prefix in by_variant.items():
            held = zip(map(attrgetter(name), records), variants, strict=True)
            items = [each.get(variant) for each, names in held for variant in names]
            for key, values in columns_of(items, get_args(model.model_fields[name].annotation)[1]).items():
                # A question and its answer both have a language.
                columns[f"answer_{key}" if prefix + key in columns else prefix + key] = values
        in_order = {name: columns[name] for name in sorted(columns, key=lambda name: "." in name)}
        return cls(pd.DataFrame(in_order, index=row, dtype=object, copy=False))

    @cached_property
    def lines(self) -> "Lines":
        return Lines(self, np.arange(len(self.data)))

    @cached_property
    def rows(self) -> "Lines":
        """The first line of each row."""
        return Lines(self, np.flatnonzero(~self.data.index.duplicated()))

    def columns_under(self, field: str) -> dict[str, str]:
        """Gives the column's name for each key of a field whose keys the user chose, such as `scores`."""
        return {name.removeprefix(f"{field}."): name for name in self.data if name.startswith(f"{field}.")}

    def values(self, column: str) -> Objects:
        return self._array("values", column, lambda: self.data[column].to_numpy(object))

    def numbers(self, column: str) -> Numbers:
        return self._array("numbers", column, lambda: self.values(column).astype(np.float64))

    def known(self, column: str) -> Mask:
        return self._array("known", column, lambda: pd.notna(self.values(column)))

    def codes(self, column: str) -> NDArray[np.intp]:
        """Gives a column as numbers, one for each distinct value, in the order in which the values first come."""
        return self._array("codes", column, lambda: pd.factorize(self.values(column), use_na_sentinel=False)[0])

    def kinds(self, column: str) -> Objects:
        """Gives a column's distinct values, in the order of their numbers in `codes`."""
        return self._array("kinds", column, lambda: self.values(column)[~pd.Index(self.codes(column)).duplicated()])

    def places(self, variant: str) -> NDArray[np.intp]:
        """For each row, the line with this variant's answer, or −1."""

        def find() -> NDArray[np.intp]:
            places, at = np.full(self.row.max(initial=0) + 1, -1), self.lines.among("variant", variant).at
            places[self.row[at]] = at
            return places

        return self._array("places", variant, find)

    def _array(self, kind: str, name: str, make: Callable[[], NDArray[Any]]) -> NDArray[Any]:
        if (kind, name) not in self._arrays:
            self._arrays[kind, name] = make()
        return self._arrays[kind, name]


@dataclass(eq=False)
class Lines:
    """Some lines of a frame, by their places in it.

    A table has hundreds of groups that each read a few of the frame's many columns, so a selection copies none of them.
    """

    frame: Frame
    at: NDArray[np.intp]
    baseline: str = BASE  # the variant that changes are taken from
    # A spec fills in these three.
    run: Any = None
    runs: Sequence[Any] = ()  # all that the report is on
    keys: Mapping[str, Any] = field(default_factory=dict)  # what its groups have noted
    _results: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.at)

    def __getitem__(self, column: str) -> Numbers:
        """A column of numbers or truth values, with NaN for those that are missing."""
        return self.frame.numbers(column)[self.at]

    def values(self, column: str) -> Objects:
        """Any column, as it is stored."""
        return self.frame.values(column)[self.at]

    def curves(self, column: str) -> Numbers:
        """A column with a value for each layer: [lines, layers]."""
        return np.array(self.values(column).tolist())

    def distinct(self, column: str) -> list[Any]:
        """Gives a column's distinct values, in the order in which they first come."""
        return list(dict.fromkeys(self.values(column).tolist()))

    @property
    def groups(self) -> list[int]:
        """The number of each line's source question or conversation.

        In a frame without those, each row is its own group.
        """
        return (self.frame.codes("group") if "group" in self.frame.data else self.frame.row)[self.at].tolist()

    def where(self, mask: NDArray[Any] | list[bool] | list[int]) -> "Lines":
        """Selects lines by a truth value for each, or by their places among these lines."""
        return self._at(self.at[mask])

    def known(self, column: str) -> "Lines":
        return self.where(self.frame.known(column)[self.at])

    def filled(self, column: str) -> "Lines":
        """Selects the lines whose value is not missing, empty, false or 0."""
        return self.where(self.values(column).astype(bool))

    def holds(self, column: str, *wanted: object) -> Mask:
        """For each line, whether it has one of these values."""
        chosen = set(wanted)
        by_code = np.array([kind in chosen for kind in self.frame.kinds(column).tolist()], dtype=bool)
        return by_code[self.frame.codes(column)[self.at]]

    def among(self, column: str, *wanted: object) -> "Lines":
        return self.where(self.holds(column, *wanted))

    def by(self, column: str, label: Callable[[Any], Hashable] = lambda value: value) -> dict[Any, "Lines"]:
        """The lines of each value, or of each value's `label`, in the order in which they first come."""
        _, first, codes = np.unique(self.frame.codes(column)[self.at], return_index=True, return_inverse=True)
        labels = [label(value) for value in self.frame.values(column)[self.at[first]]]
        numbers = {name: at for at, name in enumerate(dict.fromkeys(labels[each] for each in np.argsort(first)))}
        parts = np.array([numbers[name] for name in labels], dtype=np.intp)[codes]
        places = np.split(np.argsort(parts, kind="stable"), np.cumsum(np.bincount(parts))[:-1])
        return {name: self.where(places[at]) for name, at in numbers.items()}

    def has(self, variant: str) -> Mask:
        """For each line, whether its row has an answer of this variant."""
        return self.frame.places(variant)[self.frame.row[self.at]] >= 0

    def of(self, variant: str) -> "Lines":
        """Gives a variant's lines for the same rows, leaving out the rows that lack it."""
        at = self.frame.places(variant)[self.frame.row[self.at]]
        return self._at(at[at >= 0])

    def against(self, variant: str) -> "Lines":
        """Selects the lines whose row also has this variant, and makes it their baseline."""
        return Lines(self.frame, self.at[self.has(variant)], variant, self.run, self.runs, self.keys)

    @cached_property
    def before(self) -> "Lines":
        """The baseline's lines, in the same order."""
        return self.of(self.baseline)

    def paired(self, column: str) -> "Lines":
        """Selects the lines that have a value in this column, and whose baseline's line has one too."""
        before, known = self.frame.places(self.baseline)[self.frame.row[self.at]], self.frame.known(column)
        return self.where((before >= 0) & known[before] & known[self.at])

    def noting(self, **keys: Any) -> "Lines":
        return Lines(self.frame, self.at, self.baseline, self.run, self.runs, {**self.keys, **keys})

    def once(self, compute: Callable[["Lines"], _Result]) -> _Result:
        """Computes a result once for these lines, so that several statistics can share it."""
        if compute not in self._results:
            self._results[compute] = compute(self)
        return self._results[compute]

    def _at(self, at: NDArray[np.intp]) -> "Lines":
        return Lines(self.frame, at, self.baseline, self.run, self.runs, self.keys)


_BY_VARIANT = {"answers": "", "placements": "placement."}


def objects(values: Iterable[Any]) -> Objects:
    """Makes an array of objects. Unlike `np.array`, it keeps a tuple as one value."""
    return np.fromiter(values, dtype=object)


def columns_of(items: Sequence[Any], model: type[BaseModel], skip: Iterable[str] = ()) -> dict[str, Objects]:
    """Gives a column for each field of `model`, with a value for each of `items`. Any item may be None."""
    at = np.flatnonzero([item is not None for item in items])
    present = [vars(item) for item in items if item is not None]
    columns: dict[str, Objects] = {}
    for name, about in model.model_fields.items():
        if name in skip:
            continue
        values, kind = objects(map(itemgetter(name), present)), about.annotation
        kind = get_args(kind)[0] if get_origin(kind) in (Union, UnionType) else kind
        if get_origin(kind) is dict:
            inner = pd.json_normalize([each or {} for each in values]) if any(values) else {}
            columns |= {f"{name}.{key}": inner[key].astype(object).to_numpy(na_value=None) for key in inner}
        elif get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, BaseModel):
            columns |= {f"{name}.{key}": each for key, each in columns_of(values.tolist(), kind).items()}
        else:
            columns[name] = values
    if len(present) < len(items):
        for name, values in columns.items():
            columns[name] = np.empty(len(items), dtype=object)
            columns[name][at] = values
    return columns
