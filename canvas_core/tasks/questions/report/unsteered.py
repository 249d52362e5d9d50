"""What can be said of any model, also one behind an endpoint: its loss from mixing, and what was drafted for it."""

from collections.abc import Sequence

from canvas_core.study.statistics import change_interval
from canvas_core.study.table import Cell, N, Table, estimated, keys, number, table, text
from canvas_core.tasks.questions.format import BASE, SOURCE, TARGET, UNSTEERED
from canvas_core.tasks.questions.report.labelled_runs import LabelledRun, differences, groups, having, points
from canvas_core.tasks.questions.report.other_language import SPLIT_NOTE, split, split_columns


def unsteered(runs: Sequence[LabelledRun]) -> Table:
    def row(run: LabelledRun) -> list[Cell]:
        paired = having(run.scored, SOURCE)
        changes = (
            change_interval(differences(records, variant, SOURCE), groups(records))
            for variant, records in ((BASE, paired), (TARGET, having(paired, TARGET)))
        )
        return [
            run.label,
            len(run.mixed),
            *(points(run.scored, variant) for variant in (SOURCE, BASE, TARGET)),
            *(cell for change in changes for cell in change),
            sum(not r.answers[name].text for name in UNSTEERED for r in having(run.mixed, name)),
            *split(paired, BASE, SOURCE),
            *split(having(paired, TARGET), TARGET, SOURCE),
        ]

    return table(
        "Without steering (Table 13)",
        "F1 for the question in the source language, mixed, and in the target language. Each difference is over the "
        f"rows that have both answers. An empty reply is scored as wrong. {SPLIT_NOTE}",
        [
            *keys("run"),
            N,
            number("source_f1", "Source F1", ".2f"),
            number("base_f1", "Mixed F1", ".2f"),
            number("target_f1", "Target F1", ".2f"),
            *estimated("mixed_change", "Mixed − source", "+.2f"),
            *estimated("target_change", "Target − source", "+.2f"),
            number("empty", "Empty replies"),
            *split_columns("mixed_change", "Mixed", "+.2f"),
            *split_columns("target_change", "Target", "+.2f"),
        ],
        (row(each) for each in runs if each.mixed and (each.manifest.model.endpoint or having(each.scored, SOURCE))),
    )


def drafts(runs: Sequence[LabelledRun]) -> Table:
    return table(
        "Drafted counterparts",
        "A model wrote these and nobody checked them. Source and target answers and matched anchor bias rest on them.",
        [*keys("run"), text("drafter", "Drafted by"), N, number("source", "Source"), number("target", "Target")],
        (
            [run.label, run.manifest.data.drafter, len(run.stored.records)]
            + [sum(name in record.drafted for record in run.stored.records) for name in (SOURCE, TARGET)]
            for run in runs
            if run.manifest.data.drafter
        ),
    )
