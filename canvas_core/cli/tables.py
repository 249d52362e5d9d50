"""A report's tables at the terminal."""

import logging
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import typer
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from canvas_core.cli.terminal import printable
from canvas_core.figures.columns import folded
from canvas_core.reports import table as data

log = logging.getLogger(__name__)
_GAP = 2
# Longer text is wrapped, so that it does not push the figures out.
_WIDEST, _WIDEST_ALONE = 38, 64


class _Shown(NamedTuple):
    heading: str
    cells: list[str]
    role: str
    widest: int = _WIDEST

    @property
    def width(self) -> int:
        """The column's width, given that its heading may take two lines."""
        words = self.heading.split()
        halves = (max(len(" ".join(words[:cut])), len(" ".join(words[cut:]))) for cut in range(len(words)))
        return min(self.widest, max(min(halves), *map(cell_len, self.cells)))


def show_report(report: data.Report, asked: Sequence[str], *, as_json: bool, several_runs: bool = True) -> None:
    """Prints the report. `asked` are the keys of --tables."""
    if empty := [key for key in asked if key not in report.tables]:
        log.warning("These runs have no data for: %s.", ", ".join(empty))
    if as_json:
        typer.echo(report.model_dump_json())
    else:
        _print_report(report, Console(highlight=False), details=bool(asked), several_runs=several_runs)


def _print_report(report: data.Report, console: Console, *, details: bool, several_runs: bool) -> None:
    for key, table in report.tables.items():
        if details or not table.detail:
            console.print(Text.assemble((table.title, "bold"), (f"  [{key}]", "dim")))
            console.print(Text(printable(table.note), "dim"))
            for run, part in _parts(table):
                if run and several_runs:
                    console.print(Text(_formatted(run, ""), "underline"))
                for panel in _panels(_blocks(part, with_run=several_runs and not run), console.width):
                    console.print(_drawn(panel))
                    console.print()
    if not details and (hidden := [key for key, table in report.tables.items() if table.detail]):
        console.print(Text(f"Longer tables are in --json and --csv, or print with --tables {','.join(hidden)}", "dim"))


def _parts(table: data.Table) -> Iterator[tuple[data.Cell, data.Table]]:
    """Splits a table by run if each has several rows, so that a run's name can go above them and save a column."""
    if table.columns[0].name != "run" or table.columns[1].role != "key":
        yield None, table
        return
    for run, rows in groupby(table.rows, key=lambda row: row[0]):
        yield run, table.model_copy(update={"rows": tuple(rows)})


def _blocks(table: data.Table, *, with_run: bool) -> list[list[_Shown]]:
    """The columns as text, in the blocks that must stay together: a value and its interval."""
    blocks: list[list[_Shown]] = []
    widest = _WIDEST_ALONE if sum(column.role != "key" for column in table.columns) == 1 else _WIDEST
    for column, cells, interval_heading, intervals in folded(table):
        if with_run or column.name != "run":
            blocks.append([_Shown(column.heading, [_formatted(c, column.format) for c in cells], column.role, widest)])
        if interval_heading:
            spans = [" to ".join(_formatted(end, column.format) for end in ends) if ends else "–" for ends in intervals]
            blocks[-1].append(_Shown(interval_heading, spans, "value"))
    return blocks


def _formatted(cell: Any, specification: str) -> str:
    return "–" if cell is None else " ".join(printable(format(cell, specification)).split())


def _panels(blocks: list[list[_Shown]], width: int) -> Iterator[list[_Shown]]:
    """Splits a table that is too wide into even parts, each with the key columns."""
    keys = [block[0] for block in blocks if block[0].role == "key"]
    values = [block for block in blocks if block[0].role != "key"]

    def packed(room: int) -> list[list[_Shown]]:
        panels: list[list[_Shown]] = [[]]
        for block in values:
            if panels[-1] and sum(column.width + _GAP for column in (*keys, *panels[-1], *block)) - _GAP > room:
                panels.append([])
            panels[-1] += block
        return panels

    fewest = len(packed(width))
    narrowest = next(room for room in range(width + 1) if len(packed(room)) <= fewest)
    return ([*keys, *panel] for panel in packed(narrowest))


def _drawn(columns: Sequence[_Shown]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for column in columns:
        justify: Any = "right" if column.role == "value" else "left"
        table.add_column(Text(column.heading), justify=justify, overflow="fold", max_width=column.width)
    for cells in zip(*(column.cells for column in columns), strict=True):
        table.add_row(*map(Text, cells))
    return table
