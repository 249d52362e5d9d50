"""The cross-turn paper's tables, and ours, from run folders or the authors' results. Nothing here imports torch."""

from collections.abc import Callable, Sequence

from canvas_core.errors import InputError
from canvas_core.study.table import Report, Table
from canvas_core.tasks.crossturn.conditions import FAMILIES
from canvas_core.tasks.crossturn.report import ours, paper
from canvas_core.tasks.crossturn.report.labelled_runs import Subject
from canvas_core.tasks.crossturn.report.rates import followed, share

# In the order of a report. A table's key is the name of its function.
_BUILDERS: tuple[Callable[[Sequence[Subject]], Table], ...] = (
    ours.rows,
    paper.fidelity,
    paper.by_language,
    paper.by_length,
    paper.length_test,
    paper.accuracy,
    paper.cross_lingual,
    paper.system_prompt,
    paper.consistency,
    paper.conditions,
    ours.steering,
    ours.outcomes,
    ours.coherence,
    ours.switch_turn,
    ours.lean,
)
TABLES = {builder.__name__.replace("_", "-"): builder for builder in _BUILDERS}


class CrossturnReport(Report):
    fidelity: dict[str, dict[str, float]]  # percent, by model and family of conditions


def build_report(subjects: Sequence[Subject], keys: Sequence[str] = ()) -> CrossturnReport:
    """The tables named by `keys`, or all. One for which there is no data is left out."""
    if unknown := [key for key in keys if key not in TABLES]:
        raise InputError(f"There is no table {unknown[0]!r}. Choose from: {', '.join(TABLES)}.")
    tables = {key: builder(subjects) for key, builder in TABLES.items() if key in keys or not keys}
    shares = {
        subject.label: {
            family: round(value, 6) for family in FAMILIES if (value := share(subject.of(family), followed)) is not None
        }
        for subject in subjects
    }
    return CrossturnReport(tables={key: table for key, table in tables.items() if table.rows}, fidelity=shares)
