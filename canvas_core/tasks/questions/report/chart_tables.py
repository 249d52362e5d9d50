"""Tables that only the dashboards draw. They are in no report."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from canvas_core.reports.frame import Lines, Numbers
from canvas_core.reports.scores import average, differences, gain, level
from canvas_core.reports.spec import Group, N, Spec, count, each, interval, noted, optional
from canvas_core.reports.statistics import Estimate, contrast, mean_interval
from canvas_core.reports.table import Table, keys, number, table
from canvas_core.tasks.questions.format import SOURCE
from canvas_core.tasks.questions.report.anchoring import routed, routing_bias
from canvas_core.tasks.questions.report.gains import GAIN_NOTE, gains
from canvas_core.tasks.questions.report.ranking import ranking, ranking_note
from canvas_core.tasks.questions.report.runs import (
    ALL,
    BIAS,
    CONDITION,
    EVERY_VARIANT,
    FRAMES,
    LANGUAGE,
    RAND,
    STEERED,
    LabelledRun,
    by_condition,
)

_SRC, _TGT = FRAMES

# The lines of `gains` for all conditions together, which take a third of its time.
total_gains = gains.but(note=GAIN_NOTE, by=[STEERED, each("condition", lambda _: [ALL])])
# Without the subsets, for a page that chooses the rows itself.
total_ranking = ranking.but(note=ranking_note(), by=[STEERED])

scores = Spec(
    "Scores",
    "Two intervals can overlap although the difference is clear, since the variants answer the same questions.",
    rows=lambda run: run.scored,
    by=[EVERY_VARIANT, each("language", lambda _: [ALL])],
    statistics=[
        N,
        interval("f1", "F1", ".1f", lambda lines: level(lines, "f1")),
        interval("correct", "Correct", ".1f", lambda lines: level(lines, "correct")),
        optional(interval("judged", "Judged correct", ".1f", lambda lines: level(lines, "judged"))),
    ],
)
scores_by_language = scores.but(by=[EVERY_VARIANT, LANGUAGE])

bias_by_condition = Spec(
    "Anchor bias by condition",
    "Normalised and averaged over the upper half of the layers; above 0 leans to the source.",
    rows=lambda run: run.placed,
    by=[CONDITION],
    statistics=[N, interval("anchor_bias", "Anchor bias", "+.3f", lambda lines: average(lines, BIAS))],
)


def _by_frame(lines: Lines, values: Numbers, first: str) -> tuple[Estimate, int]:
    """The `first` frame minus the other. Rows of other conditions are a stratum with one side, which has no weight."""
    sides, strata = lines.holds("condition", first), lines.holds("condition", *FRAMES)
    return contrast(values.tolist(), sides.tolist(), lines.groups, strata.tolist())


def _effects(run: LabelledRun, method: str) -> Iterator[tuple[str, tuple[Estimate, int]]]:
    source = run.mixed.of(SOURCE).paired("f1")
    yield "loss", (gain(source, "f1"), len(source))
    yield "loss-by-frame", _by_frame(source, differences(source, "f1"), _TGT)

    scored = run.scored.of(method)
    yield "gain-by-frame", _by_frame(scored, differences(scored, "f1"), _TGT)
    controlled = scored.against(RAND)
    yield "over-rand", (gain(controlled, "f1"), len(controlled))

    steered = run.mixed.of(method).known("alpha")
    yield "alpha-by-frame", _by_frame(steered, steered["alpha"], _TGT)
    moved = run.with_anchors(steered).known(BIAS)
    yield "eta", (mean_interval(np.nan_to_num(moved["placement.eta"]).tolist(), moved.groups), len(moved))

    with_experts = routed(run)
    yield "routing-by-frame", _by_frame(with_experts, routing_bias(with_experts, "cosine"), _SRC)


@cache
def effects(method: str) -> Spec:
    """The differences that the paper's claims turn on, where no other table gives them an interval."""

    def measured(lines: Lines) -> Iterator[Lines]:
        return (lines.noting(effect=name, value=found, n=n) for name, (found, n) in _effects(lines.run, method) if n)

    return Spec(
        "Effects",
        "Each is signed so that the paper's claim puts it above 0.",
        rows=lambda run: run.mixed,
        by=[Group(keys("effect"), measured)],
        statistics=[count("n", "n", noted("n")), interval("value", "Value", "+.3f", noted("value"))],
    )


def steered_rows(run: LabelledRun, method: str) -> Table:
    """Gives a table with ρ, α and η for each row that the method steered."""

    def rows() -> Iterator[tuple[object, ...]]:
        for condition, lines in by_condition(run.mixed.of(method)):
            etas = np.where(lines.holds("anchors", run.anchors), lines.values("placement.eta"), np.array(None))
            for id, rho, alpha, eta in zip(*map(lines.values, ("id", "rho", "alpha")), etas, strict=True):
                if alpha is not None or eta is not None:
                    yield run.name, method, id, condition, rho, alpha, eta

    figures = [number("rho", "ρ", ".3f"), number("alpha", "α", ".3f"), number("eta", "η", "+.3f")]
    columns = [*keys("run", "variant", "id", "condition"), *figures]
    return table("Each steered row (Figure 4)", "", columns, rows(), detail=True)
