"""From a task's table builders to its report. Nothing here imports torch."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from statistics import fmean
from typing import TypeVar

from canvas_core.errors import InputError
from canvas_core.study.table import Table

_Item = TypeVar("_Item")
_Key = TypeVar("_Key", bound=Hashable)

Builder = Callable[[Sequence[_Item]], Table]


def by_key(*builders: Builder[_Item]) -> dict[str, Builder[_Item]]:
    """A table's key is the name of its function."""
    return {builder.__name__.replace("_", "-"): builder for builder in builders}


def build_tables(
    builders: Mapping[str, Builder[_Item]], runs: Sequence[_Item], keys: Sequence[str] = ()
) -> dict[str, Table]:
    """The tables named by `keys`, or all. One for which the runs have no data is left out."""
    if unknown := [key for key in keys if key not in builders]:
        raise InputError(f"There is no table {unknown[0]!r}. Choose from: {', '.join(builders)}.")
    tables = {key: builder(runs) for key, builder in builders.items() if key in keys or not keys}
    return {key: table for key, table in tables.items() if table.rows}


def grouped(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    """In the order in which the keys first come."""
    parts: dict[_Key, list[_Item]] = {}
    for item in items:
        parts.setdefault(key(item), []).append(item)
    return parts


def mean(values: Iterable[float | None], scale: float = 1) -> float | None:
    """Of the values that there are."""
    known = [value for value in values if value is not None]
    return scale * fmean(known) if known else None
