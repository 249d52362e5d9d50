"""A table's columns as the terminal, the page and LaTeX show them: each value together with its interval."""

from typing import NamedTuple

from canvas_core.reports.table import Cell, Column, Table


class Folded(NamedTuple):
    column: Column
    cells: list[Cell]
    interval_heading: str | None  # None for a column without intervals
    intervals: list[tuple[Cell, Cell] | None]  # one for each cell


def folded(table: Table) -> list[Folded]:
    """Every column but the low and high ones, which become the intervals of the value before them."""
    found: list[Folded] = []
    for at, column in enumerate(table.columns):
        if column.role == "low":
            ends = [None if None in row[at : at + 2] else (row[at], row[at + 1]) for row in table.rows]
            found[-1] = found[-1]._replace(interval_heading=column.heading, intervals=ends)
        elif column.role != "high":
            found.append(Folded(column, [row[at] for row in table.rows], None, [None] * len(table.rows)))
    return found
