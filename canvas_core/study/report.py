"""From a task's table builders to its report. Nothing here imports torch."""

import json
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from statistics import fmean
from typing import TypeVar

from canvas_core.errors import InputError
from canvas_core.result import MethodInfo
from canvas_core.study.table import Table, keys, table, text

_Item = TypeVar("_Item")
_Key = TypeVar("_Key", bound=Hashable)

Builder = Callable[[_Item], Table]  # given the runs


def by_key(*builders: Builder[_Item]) -> dict[str, Builder[_Item]]:
    """A table's key is the name of its function."""
    return {builder.__name__.replace("_", "-"): builder for builder in builders}


def build_tables(builders: Mapping[str, Builder[_Item]], runs: _Item, asked: Sequence[str] = ()) -> dict[str, Table]:
    """The tables that are `asked` for, or all. One for which the runs have no data is left out."""
    if unknown := [key for key in asked if key not in builders]:
        raise InputError(f"There is no table {unknown[0]!r}. Choose from: {', '.join(builders)}.")
    tables = {key: builder(runs) for key, builder in builders.items() if key in asked or not asked}
    return {key: each for key, each in tables.items() if each.rows}


def methods_table(key: str, methods: Mapping[str, Mapping[str, MethodInfo]]) -> Table:
    """`methods` are those of each manifest, under its label in the column `key`."""
    return table(
        "Methods",
        "Those that were asked for by name. The hash is of a method's source file, and of its weights if it has any.",
        [*keys(key, "variant"), text("settings", "Settings"), text("fitted_on", "Fitted on"), text("sha256", "Hash")],
        (
            [label, name, json.dumps(info.settings, ensure_ascii=False), info.fit and info.fit.data, info.sha256[:12]]
            for label, named in methods.items()
            for name, info in named.items()
        ),
    )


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
