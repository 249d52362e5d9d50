"""The paper's tables, and a few that it lacks, computed from run folders. Nothing here imports torch."""

from collections.abc import Sequence

from canvas_core.study.report import build_tables, by_key
from canvas_core.study.table import Report
from canvas_core.tasks.questions.format import Run
from canvas_core.tasks.questions.report import (
    anchoring,
    cautions,
    gains,
    movement,
    open_questions,
    other_language,
    overview,
    routing,
    significance,
    tasks,
    unsteered,
)
from canvas_core.tasks.questions.report.labelled_runs import label_runs

# In the order of a report.
TABLES = by_key(
    overview.runs,
    overview.methods,
    cautions.cautions,
    overview.faults,
    unsteered.drafts,
    overview.answers,
    unsteered.unsteered,
    anchoring.frames,
    anchoring.other_conditions,
    anchoring.background,
    anchoring.bias_by_language,
    anchoring.bias_variants,
    anchoring.bias_by_layer,
    anchoring.word_order,
    anchoring.pivot_frames,
    open_questions.frame_effect,
    open_questions.estimate,
    routing.routing,
    routing.routing_link,
    gains.gains,
    gains.gains_by_language,
    gains.gains_by_cell,
    other_language.language_split,
    other_language.language_split_by_language,
    gains.pivot_gains,
    gains.recommended,
    gains.source_heavy,
    gains.span_sweep,
    gains.schedule_sweep,
    gains.tagger_sweep,
    gains.sweeps_by_condition,
    tasks.dialogs,
    tasks.dialogs_by_language,
    tasks.letters,
    tasks.retrieval,
    tasks.recall,
    significance.significance,
    significance.across_models,
    significance.bias_and_loss,
    movement.movement,
    movement.recovery_path,
    movement.recovery_crossing,
    movement.projection,
    overview.cost,
)


def build_report(
    runs: Sequence[Run], keys: Sequence[str] = (), *, against: str | None = None, by: str | None = None
) -> Report:
    return Report(tables=build_tables(TABLES, label_runs(runs), keys))
