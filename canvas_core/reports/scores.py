"""Means and paired changes of a frame's columns, with their intervals. A line that lacks the value is left out."""

from math import fsum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from canvas_core.reports.frame import BASE, Lines, Numbers
from canvas_core.reports.spec import Statistic, count, value
from canvas_core.reports.statistics import Estimate, change_interval, mean_interval, score_interval


def mean(values: NDArray[Any], scale: float = 1) -> float | None:
    known = values[~np.isnan(values)]
    return scale * (fsum(known.tolist()) / len(known)) if len(known) else None


def percent(values: NDArray[Any]) -> float | None:
    """The mean of truth values, or of scores from 0 to 1, out of 100."""
    return mean(values, 100)


def differences(lines: Lines, column: str, scale: float = 100.0) -> Numbers:
    """Gives each line's value minus its baseline's, times `scale`."""
    return scale * (lines[column] - lines.before[column])


def average(lines: Lines, column: str) -> Estimate:
    """The mean of a column that has no bounds."""
    known = lines.known(column)
    return mean_interval(known[column].tolist(), known.groups)


def level(lines: Lines, score: str) -> Estimate:
    """The mean of a score from 0 to 1, out of 100."""
    known = lines.known(score)
    return score_interval((100.0 * known[score]).tolist(), known.groups)


def change(lines: Lines, points: Numbers) -> Estimate:
    """The mean of paired differences in points, one for each line."""
    return change_interval(points.tolist(), lines.groups)


def gain(lines: Lines, score: str) -> Estimate:
    """The lines' score minus their baseline's, in points."""
    paired = lines.paired(score)
    return change(paired, differences(paired, score))


def mean_of(column: str, heading: str, format: str, name: str = "") -> Statistic:
    return value(name or column, heading, format, lambda lines: mean(lines[column]))


def percent_of(column: str, heading: str, format: str = ".1f", name: str = "") -> Statistic:
    return value(name or column, heading, format, lambda lines: percent(lines[column]))


def unless_base(statistic: Statistic) -> Statistic:
    """Leaves a change from base blank in base's own line."""
    blank = dict.fromkeys(column.name for column in statistic.columns)
    return statistic._replace(cells=lambda lines: blank if lines.keys["variant"] == BASE else statistic.cells(lines))


QUESTIONS = count("questions", "Questions", lambda lines: len(set(lines.groups)))
FIXED = count("fixed", "Fixed", lambda lines: (differences(lines, "correct") > 0).sum())
BROKEN = count("broken", "Broken", lambda lines: (differences(lines, "correct") < 0).sum())
