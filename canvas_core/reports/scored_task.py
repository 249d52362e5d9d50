"""The report of a task that names no tables of its own, such as a user's. It reads each answer's scores by name."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from canvas_core.reports.frame import BASE, Frame, Lines
from canvas_core.reports.scores import average, differences, gain, level, mean, mean_of
from canvas_core.reports.spec import N, Spec, Statistics, build_tables, interval, parts, specs_in, value
from canvas_core.reports.statistics import Estimate, mean_interval
from canvas_core.reports.table import Report


class _Run(NamedTuple):
    name: str
    frame: Frame


def _score_columns(lines: Lines) -> dict[str, str]:
    """The frame's columns by the scores' names, with the judge's verdict if there is one."""
    columns: dict[str, str] = {"judged": "judged"} | lines.frame.columns_under("scores")
    return {name: column for name, column in columns.items() if lines.known(column)}


def _means(every: Sequence[Lines]) -> Statistics:
    columns = {name: column for lines in every for name, column in _score_columns(lines).items()}
    return [*(mean_of(columns[name], name, ".3f", name) for name in columns if name not in ("variant", "n")), N]


_VARIANT = parts("variant", lambda lines: lines.by("variant").items())

scores = Spec(
    "Scores",
    "Each variant's means.",
    key=None,
    rows=lambda run: run.frame.lines.known("variant"),
    by=[_VARIANT],
    statistics=_means,
)


def _by_score(lines: Lines) -> Iterator[tuple[str, Lines]]:
    for name, column in _score_columns(lines).items():
        known = lines.known(column)
        yield name, known.noting(column=column, bounded=((known[column] >= 0) & (known[column] <= 1)).all())


def _as_fraction(points: Estimate) -> Estimate:
    return Estimate(*(None if end is None else end / 100 for end in points))


def _mean(lines: Lines) -> Estimate:
    column = lines.keys["column"]
    return _as_fraction(level(lines, column)) if lines.keys["bounded"] else average(lines, column)


def _gain(lines: Lines) -> Estimate:
    column = lines.keys["column"]
    if lines.keys["bounded"]:
        return _as_fraction(gain(lines, column))
    return mean_interval(differences(lines, column, scale=1).tolist(), lines.groups)


def _against_base(lines: Lines) -> Iterator[tuple[str, Lines]]:
    return ((name, part.paired(lines.keys["column"])) for name, part in lines.by("variant").items() if name != BASE)


_SCORE = parts("score", _by_score)
_BOUNDS = "A score that is from 0 to 1 throughout gets the interval of a share, and any other that of a mean."

intervals = scores.but(
    title="Scores with their intervals",
    note=_BOUNDS,
    by=[_SCORE, _VARIANT],
    statistics=[N, interval("mean", "Mean", ".3f", _mean)],
)

ranking = scores.but(
    title="Methods by their change in each score",
    note=f"Δ is the variant minus base on the same samples. The highest is first, even if less is better. {_BOUNDS}",
    by=[_SCORE, parts("variant", _against_base)],
    statistics=[
        N,
        value("base_mean", "Base", ".3f", lambda lines: mean(lines.before[lines.keys["column"]])),
        value("mean", "Mean", ".3f", lambda lines: mean(lines[lines.keys["column"]])),
        interval("gain", "Δ", "+.3f", _gain),
    ],
    rank=lambda row: row["gain"],
)

TABLES = specs_in(sys.modules[__name__])


def build_report(run: Any, frame: Frame, keys: Sequence[str] = ()) -> Report:
    return Report(tables=build_tables(TABLES, [_Run(run.manifest.model.name, frame)], keys))
