"""The significance tests, within each run and across models. Every run that is given counts, whatever its result."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
import pandas as pd

from canvas_core.reports import statistics
from canvas_core.reports.frame import Frame, Lines
from canvas_core.reports.scores import BROKEN, FIXED, QUESTIONS, differences, mean
from canvas_core.reports.spec import Correction, N, Spec, count, interval, parts, value
from canvas_core.reports.table import grouped, number
from canvas_core.tasks.questions.report.anchoring import beside_source
from canvas_core.tasks.questions.report.gains import F1_GAIN
from canvas_core.tasks.questions.report.runs import ALL, BIAS, CONDITION_AND_ALL, STEERED, LabelledRun, by_condition

_EVERY_CELL = "every cell"


def _f1_changes(lines: Lines) -> list[float]:
    return differences(lines, "f1").tolist()


def _family(lines: Lines) -> tuple[str, bool]:
    return lines.keys["variant"], lines.keys["condition"] == ALL


significance = Spec(
    "Significance (Table 24)",
    "The paper's p is a one-sided Wilcoxon test on each source question's mean ΔF1: it looks for a gain only, and is "
    "near 1 for a clear loss. The two-sided p is under 0.05 where the interval leaves out 0. q corrects p "
    "(Benjamini-Hochberg) over a variant's run-by-condition cells in this report, and separately over its totals.",
    rows=lambda run: run.scored,
    by=[STEERED, CONDITION_AND_ALL],
    statistics=[
        N,
        QUESTIONS,
        F1_GAIN,
        FIXED,
        BROKEN,
        value("dz", "dz", "+.2f", lambda lines: statistics.hedges_dz(_f1_changes(lines))),
        value("p", "p, gain", ".2g", lambda lines: statistics.wilcoxon_p(_f1_changes(lines), lines.groups)),
        Correction(number("q", "q, gain", ".2g"), "p", _family),
        value(
            "p_two_sided",
            "p, two-sided",
            ".2g",
            lambda lines: statistics.change_p(_f1_changes(lines), lines.groups, two_sided=True),
        ),
        Correction(number("q_two_sided", "q, two-sided", ".2g"), "p_two_sided", _family),
    ],
)


class _Cohort(NamedTuple):
    """The runs that asked the same data in the same way, under the data's name."""

    name: str
    runs: Sequence[LabelledRun]


def _cohorts(runs: Sequence[LabelledRun]) -> list[_Cohort]:
    def asked(run: LabelledRun) -> tuple[object, ...]:
        settings = run.manifest.settings
        how = settings.steering, settings.max_new_tokens, settings.posing, settings.tagger
        return run.manifest.data.sha256, settings.source, *how

    named: dict[str, list[LabelledRun]] = {}
    for cohort in grouped(runs, asked).values():
        name = cohort[0].manifest.data.name
        named[f"{name} (as in {cohort[0].name})" if name in named else name] = cohort
    return [_Cohort(*each) for each in named.items()]


def _pooled_changes(cohort: _Cohort) -> Lines:
    """Each row's changes under each variant: once in its condition, and once in the total."""
    several = len({run.manifest.model.name for run in cohort.runs}) > 1
    cells = [
        pd.DataFrame({score: differences(lines, score) for score in ("f1", "correct")}).assign(
            id=lines.values("id"), variant=variant, condition=condition, model=run.manifest.model.name
        )
        for run in (cohort.runs if several else ())
        for variant in run.steered()
        if _is_one_method(variant, cohort.runs)
        for condition, lines in by_condition(run.scored.of(variant), total=True)
    ]
    # A model that was run twice is still one model, and its rows count once.
    identity = ["variant", "condition", "model", "id"]
    pooled = pd.concat(cells).drop_duplicates(identity) if cells else pd.DataFrame(columns=identity)
    return Frame(pooled.reset_index(drop=True)).lines


def _is_one_method(variant: str, runs: Sequence[LabelledRun]) -> bool:
    """Whether a name stands for the same code and settings in all runs. A fitted method's hash may differ by model."""
    manifests = [run.manifest for run in runs if variant in run.variants]
    infos = [each.methods[variant] for each in manifests if variant in each.methods]
    versions = [(info.settings, None if info.fit else info.sha256) for info in infos]
    return len({each.method_behind(variant) for each in manifests}) < 2 and all(x == versions[0] for x in versions)


def _shared_conditions(lines: Lines) -> Iterator[tuple[str, Lines]]:
    shared = {name: part for name, part in lines.by("condition").items() if len(part.distinct("model")) > 1}
    yield from shared.items()
    yield _EVERY_CELL, lines.among("condition", *shared.keys() - {ALL})


def _unit_means(lines: Lines) -> list[float]:
    units = (unit for part in lines.by("condition").values() for unit in part.by("model").values())
    return [round(fmean(unit["f1"]), 9) for unit in units]


def _over_models(lines: Lines) -> statistics.Estimate:
    """Gives the mean gain over models. Cells of one model are not independent, so "every cell" gets none."""
    means = [] if lines.keys["condition"] == _EVERY_CELL else lines.once(_unit_means)
    # On two or three models, a t interval can run past what a change in F1 can be.
    ends = statistics.mean_interval(means, range(len(means)))
    return statistics.Estimate(*(None if end is None else min(max(end, -100.0), 100.0) for end in ends))


across_models = Spec(
    "The gain across models",
    "Runs with the same data and steering are pooled, each model as one unit, also in the interval. "
    'p is a sign test, for a gain or two-sided. In "every cell" the units are the model-by-condition cells.',
    pool=_cohorts,
    key="data",
    rows=_pooled_changes,
    by=[parts("variant", lambda lines: lines.by("variant").items()), parts("condition", _shared_conditions)],
    statistics=[
        N,
        count("units", "Units", lambda lines: len(lines.once(_unit_means))),
        count("positive", "Above 0", lambda lines: np.greater(lines.once(_unit_means), 0).sum()),
        value("p", "p, gain", ".2g", lambda lines: statistics.sign_test_p(lines.once(_unit_means))),
        interval("f1_gain", "ΔF1", "+.2f", _over_models),
        count("fixed", "Fixed", lambda lines: (lines["correct"] > 0).sum()),
        count("broken", "Broken", lambda lines: (lines["correct"] < 0).sum()),
        value(
            "p_two_sided",
            "p, two-sided",
            ".2g",
            lambda lines: statistics.sign_test_p(lines.once(_unit_means), two_sided=True),
        ),
    ],
)


def _cells(cohort: _Cohort) -> Lines:
    """A line for each model and condition."""
    cells = {
        (run.manifest.model.name, condition): (mean(lines[BIAS]), mean(differences(lines, "f1")))
        for run in cohort.runs
        for condition, lines in by_condition(beside_source(run.placed))
    }
    return Frame(pd.DataFrame(list(cells.values()), columns=["bias", "change"])).lines


def _bias_and_change(lines: Lines) -> tuple[list[float], list[float]]:
    return lines["bias"].tolist(), lines["change"].tolist()


bias_and_loss = Spec(
    "Anchor bias against the loss from mixing",
    "Over model-by-condition cells: mean anchor bias against mixed F1 minus source F1.",
    pool=_cohorts,
    key="data",
    rows=_cells,
    # Three cells are the fewest that have a correlation, and theirs says nothing.
    only=lambda lines: len(lines) > 3,
    statistics=[
        count("cells", "Cells", len),
        interval("spearman", "Spearman", "+.3f", lambda lines: statistics.spearman_interval(*_bias_and_change(lines))),
        value("p", "p", ".2g", lambda lines: statistics.spearman(*_bias_and_change(lines)).p),
    ],
)
