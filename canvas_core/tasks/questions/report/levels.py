"""Scores and anchor bias with intervals of their own, for charts that set them side by side."""

from collections.abc import Iterable, Iterator, Sequence

from canvas_core.study.statistics import mean_interval, score_interval
from canvas_core.study.table import Cell, N, Table, estimated, keys, table
from canvas_core.tasks.questions.format import UNSTEERED
from canvas_core.tasks.questions.report.anchoring import biases
from canvas_core.tasks.questions.report.labelled_runs import (
    ALL,
    LabelledRun,
    Records,
    by_condition,
    by_language,
    groups,
    having,
    judged,
)

_JUDGED = estimated("judged", "Judged correct", ".1f")


def scores(runs: Sequence[LabelledRun]) -> Table:
    return _scores(runs, languages=False)


def scores_by_language(runs: Sequence[LabelledRun]) -> Table:
    return _scores(runs, languages=True)


def _scores(runs: Sequence[LabelledRun], *, languages: bool) -> Table:
    def cells(records: Records, variant: str) -> Iterator[Cell]:
        yield len(records)
        for score, rows in (("f1", records), ("correct", records), ("judged", judged(records, variant))):
            yield from score_interval([100.0 * getattr(r.answers[variant], score) for r in rows], groups(rows))

    def parts(records: Records) -> Iterable[tuple[str, Records]]:
        return by_language(records) if languages or not records else [(ALL, records)]

    return table(
        "Scores",
        "Two intervals can overlap although the difference is clear, since the variants answer the same questions.",
        [
            *keys("run", "variant", "language"),
            N,
            *estimated("f1", "F1", ".1f"),
            *estimated("correct", "Correct", ".1f"),
            *_JUDGED,
        ],
        (
            [run.label, variant, language, *cells(records, variant)]
            for run in runs
            for variant in (*UNSTEERED, *run.steered())
            for language, records in parts(having(run.scored, variant))
        ),
        optional=_JUDGED,
    )


def bias_by_condition(runs: Sequence[LabelledRun]) -> Table:
    return table(
        "Anchor bias by condition",
        "Normalised and averaged over the upper half of the layers; above 0 leans to the source.",
        [*keys("run", "condition"), N, *estimated("anchor_bias", "Anchor bias", "+.3f")],
        (
            [run.label, condition, len(records), *mean_interval(biases(records), groups(records))]
            for run in runs
            for condition, records in by_condition(run.placed(run.mixed))
        ),
    )
