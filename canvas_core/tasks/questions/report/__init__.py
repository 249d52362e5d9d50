"""The paper's tables, and a few that it lacks, computed from run folders. Nothing here imports torch."""

from collections.abc import Callable, Sequence

from canvas_core.errors import InputError
from canvas_core.study.table import Report, Table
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
from canvas_core.tasks.questions.report.labelled_runs import Subject, subjects_of

# In the order of a report. A table's key is the name of its function.
_BUILDERS: tuple[Callable[[Sequence[Subject]], Table], ...] = (
    overview.runs,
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
TABLES = {builder.__name__.replace("_", "-"): builder for builder in _BUILDERS}
_LOCAL_ONLY = ("background", "bias-by-language", "cost")


def build_report(runs: Sequence[Run], keys: Sequence[str] = ()) -> Report:
    """The tables named by `keys`, or all. One for which the runs have no data is left out."""
    if unknown := [key for key in keys if key not in TABLES]:
        raise InputError(f"There is no table {unknown[0]!r}. Choose from: {', '.join(TABLES)}.")
    subjects = subjects_of(runs)
    # An endpoint shows nothing of its inside, so these tables could give it only rows of blanks.
    local = [subject for subject in subjects if not subject.manifest.model.endpoint]
    tables = {
        key: builder(local if key in _LOCAL_ONLY else subjects)
        for key, builder in TABLES.items()
        if key in keys or not keys
    }
    return Report(tables={key: table for key, table in tables.items() if table.rows})
