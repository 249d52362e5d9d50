"""Arithmetic on the papers' printed figures, exact to within their rounding."""

from decimal import Decimal
from typing import NamedTuple

from canvas_core.reports.papers import reported

FRAMES = ("gf-src", "gf-tgt")
CONDITIONS = (*FRAMES, "random", "selective")
NOT_DIMENSIONS = ("paper", "table", "kind", "value", "printed")


class Range(NamedTuple):
    """The numbers that a figure could have been before rounding. Decimals keep the edges exact."""

    low: Decimal
    high: Decimal

    def __sub__(self, other):
        return Range(self.low - other.high, self.high - other.low)

    def __truediv__(self, other):
        ratios = [a / b for a in self for b in other]
        return Range(min(ratios), max(ratios))

    def meets(self, other):
        return self.low <= other.high and other.low <= self.high


def unrounded(row):
    value = Decimal(row["printed"])
    half = Decimal(5).scaleb(value.as_tuple().exponent - 1)
    return Range(value - half, value + half)


def cell(table, **wanted):
    (row,) = table.select(**wanted)
    return unrounded(row)


def printed(table, **wanted):
    """A figure as a note spells it."""
    (row,) = table.select(**wanted)
    return row["printed"].replace("-", "−")


def mean(ranges):
    lows, highs = zip(*ranges, strict=True)
    return Range(sum(lows) / len(lows), sum(highs) / len(highs))


def canvas(number):
    return reported("canvas", number)


def crossturn(number):
    return reported("crossturn", number)


def place(row):
    return {column: value for column, value in row.items() if column not in NOT_DIMENSIONS}


def distinct(table, column):
    return list(dict.fromkeys(row[column] for row in table.rows))


def unexplained(rows, recompute, by="model"):
    """The names of the rows that `recompute(row)` does not give."""
    assert rows
    names = by.split()
    return {" ".join(row[name] for name in names) for row in rows if not unrounded(row).meets(recompute(row))}


def noted(table, *figures):
    return any(all(figure in note for figure in figures) for note in table.notes)
