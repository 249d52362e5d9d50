"""A table as a spec: which lines of a run it reads, how it groups them, and the statistics of each group.

    lengths = Spec(
        "Answer length",
        "In tokens.",
        rows=lambda run: run.mixed,
        by=[STEERED, LANGUAGE],
        statistics=[N, value("tokens", "Tokens", ".1f", lambda lines: mean(lines["tokens"]))],
    )

A spec in one of a task's report modules is in that task's report, with its variable's name as the key.
"""

import json
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from types import ModuleType
from typing import Any, NamedTuple

from canvas_core.errors import InputError
from canvas_core.reports.frame import Lines
from canvas_core.reports.statistics import Estimate, benjamini_hochberg
from canvas_core.reports.table import Column, Table, TableRow, estimated, grouped, keys, number, table, text


class Group(NamedTuple):
    """A way to split lines into a table's rows, with its key columns. Each part notes its keys under their names."""

    columns: Sequence[Column]
    split: Callable[[Lines], Iterable[Lines]]


class Statistic(NamedTuple):
    """Some columns of a table, and the function that computes their cells from a group's lines."""

    columns: Sequence[Column]
    cells: Callable[[Lines], TableRow]
    optional: bool = False  # a table's optional columns are left out if they are all blank


class Correction(NamedTuple):
    """The Benjamini-Hochberg q of the column `p`, over the lines of one family. A line of the family None gets none."""

    column: Column
    p: str
    family: Callable[[Lines], Hashable]


Statistics = Sequence[Statistic | Correction]
Builder = Callable[[Sequence[Any]], Table]  # a spec, or a function of one


@dataclass(frozen=True, eq=False)
class Spec:
    """A table's definition. Called with some runs, it gives their table.

    A run is anything that has a `name` and that `rows` can read.
    """

    title: str
    note: str | Callable[[Sequence[Lines]], str]  # a function gets each run's rows
    _: KW_ONLY
    rows: Callable[[Any], Lines]
    statistics: Statistics | Callable[[Sequence[Lines]], Statistics]
    by: Sequence[Group] = ()  # without any, each run has one line
    only: Callable[[Lines], object] = lambda lines: True  # whether a run, given by its rows, is in the table
    key: str | None = "run"  # the column with the run's name
    pool: Callable[[Sequence[Any]], Sequence[Any]] = list  # for a table whose units are several runs each
    rank: Callable[[TableRow], Any] | None = None  # sorts the lines that differ only in the last key, highest first
    detail: bool = False

    def __call__(self, runs: Sequence[Any], others: Sequence[Any] | None = None) -> Table:
        """Builds the table of `runs`. `others` are the runs that a statistic may consult; the default is `runs`."""
        peers = runs if others is None else others
        every = [replace(self.rows(run), run=run, runs=peers) for run in self.pool(runs)]
        statistics = self.statistics(every) if callable(self.statistics) else self.statistics
        parts = [lines.noting(**{self.key or "run": lines.run.name}) for lines in every if self.only(lines)]
        for group in self.by:
            parts = [part for lines in parts for part in group.split(lines)]

        columns = [*keys(*filter(None, [self.key])), *(column for group in self.by for column in group.columns)]
        named = [column.name for column in columns]
        rows = [{name: lines.keys[name] for name in named} for lines in parts]
        optional: list[Column] = []
        for statistic in statistics:
            if isinstance(statistic, Correction):
                columns.append(statistic.column)
                _correct(statistic, parts, rows)
                continue
            columns += statistic.columns
            optional += statistic.columns if statistic.optional else ()
            for lines, row in zip(parts, rows, strict=True):
                row |= statistic.cells(lines)
        if self.rank:
            rivals = grouped(rows, lambda row: tuple(row[name] for name in named[:-1])).values()
            rows = [row for alike in rivals for row in sorted(alike, key=self.rank, reverse=True)]

        note = self.note(every) if callable(self.note) else self.note
        cells = ([row[column.name] for column in columns] for row in rows)
        return table(self.title, note, columns, cells, detail=self.detail, optional=optional)

    def but(self, **changes: Any) -> "Spec":
        return replace(self, **changes)


def _correct(correction: Correction, parts: Sequence[Lines], rows: Sequence[TableRow]) -> None:
    for family, members in grouped(range(len(rows)), lambda at: correction.family(parts[at])).items():
        for at, q in zip(members, benjamini_hochberg([rows[at][correction.p] for at in members]), strict=True):
            rows[at][correction.column.name] = None if family is None else q


def specs_in(*modules: ModuleType) -> dict[str, Spec]:
    """The public specs of these modules by key, in the order in which they are written."""
    found = (item for module in modules for item in vars(module).items())
    return {name.replace("_", "-"): spec for name, spec in found if isinstance(spec, Spec) and name[0] != "_"}


def build_tables(specs: Mapping[str, Spec], runs: Sequence[Any], asked: Sequence[str] = ()) -> dict[str, Table]:
    """The tables that are `asked` for, or all. One for which the runs have no data is left out."""
    if unknown := [key for key in asked if key not in specs]:
        raise InputError(f"There is no table {unknown[0]!r}. Choose from: {', '.join(specs)}.")
    tables = {key: spec(runs) for key, spec in specs.items() if key in asked or not asked}
    return {key: each for key, each in tables.items() if each.rows}


def parts(name: str, split: Callable[[Lines], Iterable[tuple[Any, Lines]]]) -> Group:
    """Makes a group that gives the table a row for each part from `split` that is not empty."""
    return Group(keys(name), lambda lines: (part.noting(**{name: key}) for key, part in split(lines) if part))


def each(name: str, options: Callable[[Lines], Iterable[Any]]) -> Group:
    """Makes a group that repeats the same lines for each option, such as a measure."""
    return Group(keys(name), lambda lines: (lines.noting(**{name: option}) for option in options(lines)))


def variants(names: Callable[[Any], Iterable[str]]) -> Group:
    """Makes a group that gives the table a row for each variant that `names` gives for the run."""
    return parts("variant", lambda lines: ((name, lines.of(name)) for name in names(lines.run)))


def value(name: str, heading: str, format: str, compute: Callable[[Lines], Any]) -> Statistic:
    return Statistic([number(name, heading, format)], lambda lines: {name: compute(lines)})


def count(name: str, heading: str, compute: Callable[[Lines], Any]) -> Statistic:
    def cells(lines: Lines) -> TableRow:
        found = compute(lines)
        return {name: None if found is None else int(found)}

    return Statistic([number(name, heading)], cells)


def words(name: str, heading: str, compute: Callable[[Lines], str | None]) -> Statistic:
    return Statistic([text(name, heading)], lambda lines: {name: compute(lines)})


def interval(name: str, heading: str, format: str, compute: Callable[[Lines], Estimate]) -> Statistic:
    """A value with its 95% interval, which goes in the columns `NAME_low` and `NAME_high`."""

    def cells(lines: Lines) -> TableRow:
        found = compute(lines)
        return {name: found.value, f"{name}_low": found.low, f"{name}_high": found.high}

    return Statistic(estimated(name, heading, format), cells)


def optional(statistic: Statistic) -> Statistic:
    return statistic._replace(optional=True)


def noted(name: str) -> Callable[[Lines], Any]:
    """Makes a function that reads what a group noted under `name` as it split the lines."""
    return lambda lines: lines.keys[name]


N = count("n", "n", len)


def methods_spec(key: str) -> Spec:
    """Makes the spec of the Methods table, for any task whose runs have their manifest's methods as `described`."""

    def info(lines: Lines) -> Any:
        return lines.run.described[lines.keys["variant"]]

    return Spec(
        "Methods",
        "Those that were asked for by name. The hash stands for a built-in method's version or another's source file, "
        "and for its weights if it has any.",
        key=key,
        rows=lambda run: run.frame.rows,
        by=[each("variant", lambda lines: lines.run.described)],
        statistics=[
            words("settings", "Settings", lambda lines: json.dumps(info(lines).settings, ensure_ascii=False)),
            words("fitted_on", "Fitted on", lambda lines: info(lines).fit and info(lines).fit.data),
            words("sha256", "Hash", lambda lines: info(lines).sha256[:12]),
        ],
    )
