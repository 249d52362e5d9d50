"""The page of a saved dashboard that holds its report: every table, and charts of its comparisons."""

from collections.abc import Iterator, Mapping, Sequence

from canvas_core.figures.dashboards import charts, comparisons, names
from canvas_core.figures.dashboards.blocks import Beside, Block, Chart, Source, section
from canvas_core.figures.dashboards.runs import QuestionRun
from canvas_core.figures.dashboards.selection import CORRECT, by_column, scored_source, series_by, source
from canvas_core.figures.dashboards.view import View
from canvas_core.figures.markup.text import escape
from canvas_core.study.table import Table
from canvas_core.tasks.questions.report.labelled_runs import label_runs

# What each of these tables is divided by.
_CHARTED = {"against": "condition", "against-by-language": "language", "by-column": "value"}
_MOST_LINES = 20


def draw(tables: Mapping[str, Table], view: View) -> Iterator[Block]:
    yield section("The report’s tables", "Small figures are 95% intervals. Table numbers are those of the papers.")
    origin = _origin(view)
    for key, table in tables.items():
        if key in _CHARTED:
            yield Beside(*_differences(key, table, view.runs))
        yield Chart(f"table-{key}", table.title, origin, table, caption=escape(table.note))


def _origin(view: View) -> Source:
    if view.runs:
        return source(view.runs, (len(run.stored.records) for run in view.runs))
    runs = view.crossturn_runs
    models = ", ".join(dict.fromkeys(run.model for run in runs))
    return Source("measured", names.listed([run.key for run in runs]), models, " + ".join(run.size for run in runs))


def _differences(key: str, table: Table, runs: Sequence[QuestionRun]) -> Iterator[Chart]:
    down = _CHARTED[key]
    for run, labelled in zip(runs, label_runs([run.stored for run in runs]), strict=True):
        if not (rows := (own := table.where(run=labelled.name)).records()):
            continue
        lines = list(by_column(rows, down))
        drawn = [row for row in rows if row[down] in lines[:_MOST_LINES]]
        rival = names.variant(rows[0]["against"])
        axis = f"{CORRECT.label} minus {rival}’s, points"
        figure = charts.intervals(series_by("variant", drawn), down, CORRECT.gain, axis)
        cut = f" Only the first {_MOST_LINES} of {len(lines):,} are drawn." if len(lines) > _MOST_LINES else ""
        name = f"{key}-{run.key}" if len(runs) > 1 else key
        yield Chart(name, table.title, scored_source([run]), own, figure, comparisons.INTERVALS + cut)
