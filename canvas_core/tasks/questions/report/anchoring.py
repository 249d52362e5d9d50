"""Where mixed questions lie between their two languages before any steering, and what that costs in F1."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from canvas_core.study.report import mean
from canvas_core.study.statistics import change_interval, mean_interval
from canvas_core.study.table import Cell, N, Table, estimated, keys, number, table, text
from canvas_core.tasks.questions.data.faults import WORD_ORDER_PROBES
from canvas_core.tasks.questions.format import BASE, SOURCE, TARGET
from canvas_core.tasks.questions.report.cautions import name_of
from canvas_core.tasks.questions.report.labelled_runs import (
    FRAMES,
    LabelledRun,
    Records,
    by_condition,
    by_language,
    differences,
    groups,
    having,
    local,
    points,
)
from canvas_core.tasks.questions.report.other_language import SPLIT_NOTE, split, split_columns

_BIAS = number("anchor_bias", "Anchor bias", "+.3f")
_F1 = number("f1", "F1", ".1f")
_PLACED = number("n_placed", "n placed")


def biases(records: Records) -> list[float]:
    return [record.placements[BASE].upper_mean for record in records]


def beside_source(records: Records) -> Records:
    """The rows whose base answer can be set against their source question's."""
    return [record for record in having(records, SOURCE) if record.answers[SOURCE].f1 is not None]


def frames(runs: Sequence[LabelledRun]) -> Table:
    english = [run for run in runs if run.manifest.settings.source == "en"]
    return _by_condition("Grammatical frame (Table 1)", english, lambda condition: condition in FRAMES)


def pivot_frames(runs: Sequence[LabelledRun]) -> Table:
    pivots = [run for run in runs if run.manifest.settings.source != "en"]
    return _by_condition("Frame, with another source language (Table 6)", pivots, lambda name: name in FRAMES)


def other_conditions(runs: Sequence[LabelledRun]) -> Table:
    return _by_condition("Other kinds of mixing (Table 9)", runs, lambda condition: condition not in FRAMES)


def _by_condition(title: str, runs: Sequence[LabelledRun], wanted: Callable[[str], bool]) -> Table:
    def cells(run: LabelledRun, records: Records) -> list[Cell]:
        placed, paired = run.placed(records), beside_source(records)
        return [
            len(records),
            len(placed),
            mean(biases(placed)),
            mean((record.placements[BASE].source_anchored_share for record in placed), 100),
            *(points(records, variant) for variant in (SOURCE, BASE, TARGET)),
            *change_interval(differences(paired, BASE, SOURCE), groups(paired)),
            *split(paired, BASE, SOURCE),
        ]

    return table(
        title,
        "Anchor bias is normalised and averaged over the upper half of the layers; above 0 leans to the source. "
        f"It is over the placed rows, which are those with anchors. {SPLIT_NOTE}",
        [
            *keys("run", "condition"),
            N,
            _PLACED,
            _BIAS,
            number("source_anchored", "Source layers %", ".1f"),
            number("source_f1", "Source F1", ".1f"),
            number("base_f1", "Mixed F1", ".1f"),
            number("target_f1", "Target F1", ".1f"),
            *estimated("f1_change", "Mixed − source", "+.1f"),
            *split_columns("f1_change", "Change", "+.1f"),
        ],
        (
            [run.label, condition, *cells(run, records)]
            for run in runs
            for condition, records in by_condition(run.mixed)
            if wanted(condition)
        ),
    )


def background(runs: Sequence[LabelledRun]) -> Table:
    def row(run: LabelledRun) -> list[Cell]:
        mu = np.array(run.manifest.mu)
        upper = float(mu[len(mu) // 2 :].mean())
        code, count = run.manifest.mu_language, run.manifest.mu_questions
        origin = f"{count} of the run's own" if count else "everyday's"
        return [run.label, float(mu.mean()), upper, 1 - upper, code, f"{origin} {name_of(code)} questions"]

    return table(
        "Background cosine (Table 10)",
        "μ is the cosine between unrelated questions. Normalising divides each layer's anchor bias by its 1 − μ.",
        [
            *keys("run"),
            number("mu", "μ, all layers", ".4f"),
            number("mu_upper", "μ, upper half", ".4f"),
            number("range_upper", "1 − μ, upper half", ".4f"),
            text("mu_language", "Language"),
            text("mu_from", "Taken from"),
        ],
        map(row, local(runs)),
    )


def bias_by_language(runs: Sequence[LabelledRun]) -> Table:
    def cells(run: LabelledRun, records: Records) -> list[Cell]:
        placed = run.placed(records)
        return [
            len(records),
            len(placed),
            mean(biases(placed)),
            points(records, BASE),
            points(records, BASE, "correct"),
        ]

    return table(
        "Anchor bias by language (Table 11)",
        "The scores are the base answer's.",
        [*keys("run", "language", "condition"), N, _PLACED, _BIAS, _F1, number("correct", "Correct", ".1f")],
        (
            [run.label, language, condition, *cells(run, records)]
            for run in local(runs)
            for language, in_language in by_language(run.mixed)
            for condition, records in by_condition(in_language)
        ),
    )


def bias_variants(runs: Sequence[LabelledRun]) -> Table:
    def cells(records: Records) -> list[Cell]:
        curves = np.array([record.placements[BASE].raw for record in records])
        measures = [record.matched for record in records if record.matched]
        return [
            len(records),
            float(curves[:, curves.shape[1] // 2 :].mean()),
            mean(biases(records)),
            mean(each.token_raw for each in measures),
            mean(each.token_normalised for each in measures),
        ]

    return table(
        "Four measures of anchor bias (Table 20)",
        "Upper-half means. The unit measures scale each token to length 1 before pooling.",
        [
            *keys("run", "condition"),
            N,
            number("raw", "Raw", "+.4f"),
            number("normalised", "Normalised", "+.3f"),
            number("token_raw", "Unit raw", "+.4f"),
            number("token_normalised", "Unit normalised", "+.3f"),
        ],
        (
            [run.label, condition, *cells(records)]
            for run in runs
            for condition, records in by_condition([record for record in run.mixed if record.matched])
        ),
    )


def bias_by_layer(runs: Sequence[LabelledRun]) -> Table:
    def rows(run: LabelledRun) -> Iterator[list[Cell]]:
        for condition, records in by_condition(run.placed(run.answered)):
            for variant in (BASE, *run.steered()):
                if curves := [record.placements[variant].raw for record in records if variant in record.placements]:
                    for layer, raw in enumerate(np.mean(curves, axis=0).tolist()):
                        yield [run.label, condition, variant, layer, len(curves), raw]

    return table(
        "Anchor bias by layer (Figure 2)",
        "Raw, before and after steering.",
        [*keys("run", "condition", "variant", "layer"), N, number("raw", "Raw anchor bias", "+.4f")],
        (row for run in runs for row in rows(run)),
        detail=True,
    )


def word_order(runs: Sequence[LabelledRun]) -> Table:
    def rows(run: LabelledRun) -> Iterator[list[Cell]]:
        parts = dict(by_condition([record for record in run.answered if record.matched]))
        if not parts.keys() & set(WORD_ORDER_PROBES):
            return
        for condition in (WORD_ORDER_PROBES[0], *FRAMES, WORD_ORDER_PROBES[1]):
            if records := parts.get(condition):
                scaled = mean_interval([r.matched.scaled for r in records if r.matched], groups(records))
                yield [run.label, condition, len(records), *scaled, points(records, BASE)]

    return table(
        "Words against word order (Table 14)",
        "Scaled so that the source question is at +1 and the target question at −1. src-tgt-order has the source's "
        "words in the target's order, and tgt-src-order the reverse.",
        [*keys("run", "condition"), N, *estimated("scaled", "Anchor bias", "+.3f"), _F1],
        (row for run in runs for row in rows(run)),
    )
