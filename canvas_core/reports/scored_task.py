"""The report of a task that names no tables of its own, such as a user's. It reads each answer's scores by name."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from canvas_core.reports.frame import Frame, Lines
from canvas_core.reports.scores import mean_of
from canvas_core.reports.spec import N, Spec, Statistics, build_tables, parts
from canvas_core.study.table import Report


class ScoredRun(NamedTuple):
    name: str
    frame: Frame


def _score_columns(lines: Lines) -> dict[str, str]:
    """The frame's columns by the scores' names, with the judge's verdict if there is one."""
    columns: dict[str, str] = {"judged": "judged"} | lines.frame.columns_under("scores")
    return {name: column for name, column in columns.items() if lines.known(column)}


def _means(every: Sequence[Lines]) -> Statistics:
    columns = {name: column for lines in every for name, column in _score_columns(lines).items()}
    return [
        *(mean_of(column, name, ".3f", name) for name, column in columns.items() if name not in ("variant", "n")),
        N,
    ]


_VARIANT = parts("variant", lambda lines: lines.by("variant").items())

scores = Spec(
    "Scores",
    "Each variant's means.",
    key=None,
    rows=lambda run: run.frame.lines.known("variant"),
    by=[_VARIANT],
    statistics=_means,
)

TABLES = {"scores": scores}


def build_report(run: Any, frame: Frame, keys: Sequence[str] = ()) -> Report:
    return Report(tables=build_tables(TABLES, [ScoredRun(run.manifest.model.name, frame)], keys))
