"""The cross-turn paper's tables, and ours, from run folders or the authors' results. Nothing here imports torch."""

from collections.abc import Sequence

from canvas_core.reports.scores import percent
from canvas_core.reports.spec import build_tables, specs_in
from canvas_core.reports.table import Report
from canvas_core.tasks.crossturn.conditions import FAMILIES
from canvas_core.tasks.crossturn.report import ours, paper
from canvas_core.tasks.crossturn.report.replies import ModelReplies

# The tables, in the order of a report.
TABLES = specs_in(paper, ours)


class CrossturnReport(Report):
    fidelity: dict[str, dict[str, float]]  # percent, by model and family of conditions


def build_report(models: Sequence[ModelReplies], keys: Sequence[str] = ()) -> CrossturnReport:
    fidelity = {model.name: _fidelity(model) for model in models}
    return CrossturnReport(tables=build_tables(TABLES, models, keys), fidelity=fidelity)


def _fidelity(model: ModelReplies) -> dict[str, float]:
    shares = {family: percent(model.plain.among("family", family)["fidelity"]) for family in FAMILIES}
    return {family: round(share, 6) for family, share in shares.items() if share is not None}
