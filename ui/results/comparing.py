"""Charts that set variants side by side, down a list of runs or of languages."""

from collections.abc import Sequence

from canvas_core.bench.report import gains, levels
from canvas_core.bench.report.table import Table
from ui.results import charts
from ui.results.blocks import Chart, missing
from ui.results.library import Measured
from ui.results.selection import (
    NO_GOLD,
    Score,
    bias_name,
    grouped,
    named,
    placed_source,
    scored_source,
    stacked,
)

ANSWERS = ("base", "canvas", "recommended")
GAINS = ("canvas", "rand", "recommended")
INTERVALS = "Lines are 95% intervals."
NO_ANCHORS = "These rows have no anchor bias: none of them mixes two languages."
STARS = "A star marks a 95% interval that leaves out 0. One in twenty does so by chance, and more on few questions."


def scores(table: Table, down: str, runs: Sequence[Measured], score: Score, title: str, about: str = "") -> Chart | str:
    if not table.rows:
        return missing(NO_GOLD)
    figure = charts.intervals(grouped(named(table, runs), "variant"), down, score.name, score.axis)
    return Chart(f"scores-by-{down}", title, scored_source(runs), table, figure, f"{INTERVALS} {about or table.note}")


def changes(table: Table, down: str, runs: Sequence[Measured], score: Score, title: str, key: str = "") -> Chart | str:
    if not table.rows:
        return missing(NO_GOLD)
    figure = charts.intervals(grouped(named(table, runs), "variant"), down, score.gain, score.gain_axis)
    about = f"{INTERVALS} One that crosses 0 shows no clear effect. Rand steers as hard, in a random direction."
    return Chart(key or f"gain-by-{down}", title, scored_source(runs), table, figure, about)


def gain_by_run(runs: Sequence[Measured], score: Score, title: str, key: str = "") -> Chart | str:
    return changes(stacked(runs, gains.gains, condition="all", variant=GAINS), "run", runs, score, title, key)


def gain_map(table: Table, down: str, runs: Sequence[Measured], score: Score, title: str) -> Chart | str:
    if not table.rows:
        return missing(NO_GOLD)
    figure = charts.heat_map(named(table, runs), down, "condition", score.gain, score.gain_axis)
    return Chart("gain-map", title, scored_source(runs), table, figure, STARS)


def comparable(runs: Sequence[Measured]) -> list[Measured]:
    """Matched anchor bias and the in-context estimate are never drawn together."""
    return [run for run in runs if run.subject.anchors == "matched"] or list(runs)


def bias_by_run(runs: Sequence[Measured], title: str, key: str = "bias-by-run") -> Chart | str:
    runs = comparable(runs)
    table = stacked(runs, levels.bias_by_condition)
    if not table.rows:
        return missing(NO_ANCHORS)
    figure = charts.intervals(grouped(named(table, runs), "condition"), "run", "anchor_bias", bias_name(runs), digits=3)
    return Chart(key, title, placed_source(runs), table, figure, f"{INTERVALS} Above 0 leans to the source language.")
