"""The paper's tables, and a few that it lacks, computed from run folders. Nothing here imports torch."""

from collections.abc import Sequence

from canvas_core.reports.spec import build_tables, specs_in
from canvas_core.reports.table import Report
from canvas_core.tasks.questions.format import Run
from canvas_core.tasks.questions.report import (
    accuracy,
    anchoring,
    answers,
    controls,
    costs,
    gains,
    movement,
    provenance,
    ranking,
    significance,
    tasks,
)
from canvas_core.tasks.questions.report.against import check_column, check_variant, chosen_tables
from canvas_core.tasks.questions.report.runs import label_runs

# The tables, in the order of a report. Those of --against and --by come last, where a terminal leaves them in sight.
TABLES = specs_in(
    accuracy, provenance, answers, anchoring, gains, ranking, controls, tasks, significance, movement, costs
)
TABLES |= chosen_tables()


def build_report(
    runs: Sequence[Run], keys: Sequence[str] = (), *, against: str | None = None, by: str | None = None
) -> Report:
    labelled = label_runs(runs)
    if by:
        check_column(by, labelled)
    chosen = chosen_tables(against and check_variant(against, labelled), by)
    return Report(tables=build_tables(TABLES | chosen, labelled, keys))
