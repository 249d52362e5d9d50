"""The tables on the gain in other settings: another source language, the recommended answer, little mixing, sweeps."""

from collections.abc import Iterator

import numpy as np

from canvas_core.reports.frame import Lines
from canvas_core.reports.scores import gain, mean_of, percent, percent_of
from canvas_core.reports.spec import N, Spec, count, interval, parts, value, variants
from canvas_core.reports.statistics import Estimate
from canvas_core.study.settings import SWEEPS
from canvas_core.tasks.questions.format import BASE, RECOMMENDED, SOURCE, TARGET
from canvas_core.tasks.questions.report.gains import CORRECT_GAIN, F1, F1_GAIN, F1_PARTS, GAIN, GAIN_NOTE, f1_of
from canvas_core.tasks.questions.report.runs import CANVAS, CONDITION_AND_ALL, STEERED, is_pivot

_SOURCE_HEAVY = 0.8

pivot_gains = Spec(
    "Steering toward another source language (Table 7)",
    GAIN_NOTE,
    rows=lambda run: run.scored,
    only=is_pivot,
    by=[STEERED],
    statistics=[*GAIN, f1_of(SOURCE, "Source F1", ".2f"), f1_of(TARGET, "Target F1", ".2f")],
)

recommended = Spec(
    "The recommended answer",
    "Δ is the recommended answer minus the one that it is set against. Replaced is how often it is not base's.",
    rows=lambda run: run.scored.of(RECOMMENDED),
    by=[parts("against", lambda lines: ((rival, lines.against(rival)) for rival in (BASE, *lines.run.methods)))],
    statistics=[
        N,
        value("its_correct", "Its correct", ".1f", lambda lines: percent(lines.before["correct"])),
        percent_of("correct", "Recommended"),
        CORRECT_GAIN,
        F1_GAIN,
        value("replaced", "Replaced %", ".1f", lambda lines: percent(~lines.holds("origin", BASE))),
        *F1_PARTS,
    ],
)


def _by_target_tokens(lines: Lines) -> list[tuple[str, Lines]]:
    pure = lines["rho"] == 1
    return [("all", lines), ("steered", lines.where(~pure)), ("identity", lines.where(pure))]


source_heavy = Spec(
    "Mostly source-language questions (Table 16)",
    f"Rows with ρ ≥ {_SOURCE_HEAVY}; identity rows have no target token. Here, as in the paper, fixed means that "
    "F1 rose from 0 and lost that it fell to 0.",
    rows=lambda run: run.scored.where(run.scored["rho"] >= _SOURCE_HEAVY),
    by=[STEERED, parts("subset", _by_target_tokens)],
    statistics=[
        *F1,
        mean_of("rho", "ρ", ".3f"),
        mean_of("alpha", "α", ".3f"),
        value("no_drop", "No drop %", ".1f", lambda lines: percent(lines["f1"] >= lines.before["f1"])),
        count("fixed", "Fixed", lambda lines: ((lines.before["f1"] == 0) & (lines["f1"] > 0)).sum()),
        count("lost", "Lost", lambda lines: ((lines.before["f1"] > 0) & (lines["f1"] == 0)).sum()),
        *F1_PARTS,
    ],
)


def _over_canvas(lines: Lines) -> Estimate:
    """Gives a swept variant's F1 minus CANVAS's. It has no interval where the two have the same settings."""
    swept, settings = lines.keys["swept"], lines.run.manifest.settings
    found = gain(lines.against(CANVAS), "f1")
    same = swept.tagger in (None, settings.tagger) and settings.steering.but(**swept.steering) == settings.steering
    return Estimate(found.value) if same else found


def _sweep(sweep: str, title: str, note: str) -> Spec:
    def settings(lines: Lines) -> Iterator[tuple[str, Lines]]:
        for variant in lines.run.steered(sweep):
            swept = lines.run.manifest.swept[variant]
            yield swept.value, lines.of(variant).noting(swept=swept)

    return Spec(
        title,
        f"{note} {GAIN_NOTE}",
        rows=lambda run: run.scored,
        by=[parts(sweep, settings)],
        statistics=[
            *GAIN,
            interval("over_canvas", "F1 − CANVAS", "+.2f", _over_canvas),
            mean_of("alpha", "α", ".3f"),
            value("not_steered", "Not steered %", ".1f", lambda lines: percent(np.isnan(lines["alpha"]))),
        ],
    )


span_sweep = _sweep("span", "Layer span (Table 17)", "The percent of layers that are steered, from the top.")
schedule_sweep = _sweep(
    "schedule",
    "Schedule (Table 26)",
    "The steering strength for a question that leans to neither language, then the least and the greatest.",
)
tagger_sweep = _sweep("tagger", "Tagger (Table 25)", "source-words and oracle read the counterparts.")

sweeps_by_condition = Spec(
    "Sweeps by condition",
    GAIN_NOTE,
    rows=lambda run: run.scored,
    by=[variants(lambda run: [name for sweep in SWEEPS for name in run.steered(sweep)]), CONDITION_AND_ALL],
    statistics=GAIN,
    detail=True,
)
