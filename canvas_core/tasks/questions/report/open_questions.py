"""What the paper leaves open: how much anchor bias says beyond ρ, the share of source tokens."""

from collections.abc import Iterator, Sequence

from canvas_core.study.report import mean
from canvas_core.study.statistics import cohens_d, contrast, partial_spearman, spearman
from canvas_core.study.table import Cell, N, Table, estimated, keys, number, table
from canvas_core.tasks.questions.format import BASE
from canvas_core.tasks.questions.report.anchoring import biases
from canvas_core.tasks.questions.report.labelled_runs import FRAMES, LabelledRun, by_language, groups

_RHO_BANDS = 20


def frame_effect(runs: Sequence[LabelledRun]) -> Table:
    def rows(run: LabelledRun) -> Iterator[list[Cell]]:
        records = [r for r in run.placed(run.mixed) if r.condition in FRAMES and r.rho is not None]
        first = [record.condition == FRAMES[0] for record in records]
        if len(set(first)) < 2:
            return
        bias, rho = biases(records), [record.rho or 0 for record in records]
        layers = [100 * record.placements[BASE].source_anchored_share for record in records]
        for name, values in (("anchor bias", bias), ("source layers %", layers), ("ρ", rho)):
            effect, count = contrast(values, first, groups(records), [0] * len(records))
            a, b = ([value for value, side in zip(values, first, strict=True) if side == s] for s in (True, False))
            yield [run.label, name, count, *effect, cohens_d(a, b)]
        strata = [(record.language, int(share * _RHO_BANDS)) for record, share in zip(records, rho, strict=True)]
        effect, count = contrast(bias, first, groups(records), strata)
        yield [run.label, "anchor bias, equal ρ", count, *effect, None]

    return table(
        "The frame's effect, and with ρ held equal",
        "A source frame also has more source tokens. The last line compares only rows of one language whose ρ lies in "
        f"the same band of {1 / _RHO_BANDS:g}; its n counts the rows in bands that have both frames.",
        [*keys("run", "measure"), N, *estimated("effect", "GF-Src − GF-Tgt", "+.3f"), number("d", "Cohen's d", "+.2f")],
        (row for run in runs for row in rows(run)),
    )


def estimate(runs: Sequence[LabelledRun]) -> Table:
    def rows(run: LabelledRun) -> Iterator[list[Cell]]:
        both = [record for record in run.mixed if record.matched and record.matched.estimate is not None]
        for language, records in by_language(both, total=True):
            guess = [record.matched.estimate or 0 for record in records if record.matched]
            matched, rho = biases(records), [record.rho or 0 for record in records]
            yield [
                run.label,
                language,
                len(records),
                spearman(guess, matched).value,
                spearman(rho, matched).value,
                partial_spearman(guess, matched, rho),
                mean(((a > 0) == (b > 0) for a, b in zip(guess, matched, strict=True)), 100),
            ]

    return table(
        "How well the in-context estimate tracks matched anchor bias",
        "Spearman correlations with the matched measure. The estimate says more than a count of tokens only as far as "
        "it still correlates with ρ held equal.",
        [
            *keys("run", "language"),
            N,
            number("estimate", "Estimate", "+.2f"),
            number("rho", "ρ alone", "+.2f"),
            number("estimate_given_rho", "Estimate, equal ρ", "+.2f"),
            number("same_sign", "Same sign %", ".1f"),
        ],
        (row for run in runs for row in rows(run)),
    )
