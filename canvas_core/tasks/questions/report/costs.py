"""The tables on how long each method takes, from the rows that were also asked one at a time."""

from collections.abc import Callable, Sequence

import numpy as np

from canvas_core.reports.frame import Lines, Numbers
from canvas_core.reports.scores import mean, mean_of, percent
from canvas_core.reports.spec import Group, N, Spec, Statistic, count, optional, value, words
from canvas_core.tasks.questions.format import BASE
from canvas_core.tasks.questions.report.runs import CANVAS, STEERED, LabelledRun, is_local

_TIME = "alone_ms"


def _timed(run: LabelledRun, method: str) -> Lines:
    return run.timed.of(method).filled(_TIME)


def lender(run: LabelledRun, method: str, others: Sequence[LabelledRun]) -> LabelledRun | None:
    """Finds the run that lends a method's times if this one has none: that of its model with most timed rows."""
    if _timed(run.whole, method):
        return None
    alike = [each for each in others if _identity(each, method) == _identity(run, method)]
    counts = [len(_timed(each, method)) for each in alike]
    return alike[counts.index(max(counts))] if any(counts) else None


def _identity(run: LabelledRun, method: str) -> tuple[object, ...]:
    """Gives what runs must share to lend times: the model, the way of answering, and the method with its settings."""
    manifest, info = run.manifest, run.manifest.methods.get(method)
    return manifest.model.name, manifest.settings.answer_by, manifest.method_behind(method), info and info.settings


def timed_beside_base(run: LabelledRun) -> bool:
    return not run.manifest.times_canvas_alone and bool(_timed(run, CANVAS))


def _lender(lines: Lines) -> LabelledRun | None:
    return lender(lines.run, lines.keys["variant"], lines.runs)


def _own_or_lent(lines: Lines) -> Lines:
    if other := lines.once(_lender):
        return _timed(other, lines.keys["variant"])
    return lines.where((lines[_TIME] > 0) & (lines.before[_TIME] > 0))


def _ratio(own: Numbers, other: Numbers) -> float | None:
    """Gives the ratio of two total times, over the rows that have both."""
    both = other > 0
    return float(own[both].sum() / other[both].sum()) if both.any() else None


def _over(variant: str) -> Callable[[Lines], float | None]:
    def ratio(lines: Lines) -> float | None:
        timed = lines.once(_own_or_lent).against(variant)
        return _ratio(timed[_TIME], timed.before[_TIME])

    return ratio


def _over_comparison(lines: Lines) -> float | None:
    timed = lines.once(_own_or_lent)
    return _ratio(timed[_TIME], timed["comparison_ms"])


# The columns of cost, for a table that is grouped by variant.
COSTS = [
    count("timed", "Timed", lambda lines: len(lines.once(_own_or_lent))),
    value("cost", "Time ÷ base", ".2f", _over(BASE)),
    value("cost_canvas", "Time ÷ CANVAS", ".2f", _over(CANVAS)),
    value("cost_comparison", "Time ÷ comparison", ".2f", _over_comparison),
    optional(words("timed_in", "Timed in", lambda lines: getattr(lines.once(_lender), "name", None))),
]


def _latency(name: str, heading: str, format: str, compute: Callable[[Numbers, Numbers], object]) -> Statistic:
    """Makes a column of latency. `compute` gets base's times and the variant's, on the rows that have both."""

    def cell(lines: Lines) -> object:
        timed = lines.paired(_TIME)
        return compute(timed.before[_TIME], timed[_TIME]) if timed else None

    return value(name, heading, format, cell)


def _latencies(prefix: str, heading: str) -> list[Statistic]:
    """Makes the columns that compare a variant's latency with base's. Its own begin with `prefix` and `heading`."""
    return [
        value("base_tokens", "Base tokens", ".1f", lambda lines: mean(lines.before["tokens"])),
        mean_of("tokens", f"{heading} tokens", ".1f", name=f"{prefix}_tokens"),
        count("timed", "Timed", lambda lines: len(lines.paired(_TIME))),
        _latency("base_ms", "Base ms", ",.0f", lambda base, own: base.mean()),
        _latency(f"{prefix}_ms", f"{heading} ms", ",.0f", lambda base, own: own.mean()),
        _latency("ratio", "Cost ×", ".2f", lambda base, own: own.mean() / base.mean()),
        _latency("faster", "Faster %", ".1f", lambda base, own: percent(own < base)),
        _latency("base_p95", "Base p95", ",.0f", lambda base, own: np.percentile(base, 95)),
        _latency(f"{prefix}_p95", f"{heading} p95", ",.0f", lambda base, own: np.percentile(own, 95)),
    ]


def _how_timed(lines: Lines) -> str | None:
    if not lines.paired(_TIME):
        return None
    return "alone" if lines.run.manifest.times_canvas_alone else "beside base"


cost = Spec(
    "Cost (Table 19)",
    "Seconds per row are for all of a row's variants, in batches. Latency is for the timed rows, asked one at a "
    "time. Where CANVAS was timed beside base, as earlier runs did, its latency includes that second row.",
    rows=lambda run: run.mixed.of(CANVAS),
    only=lambda lines: is_local(lines) and lines.run.mixed,
    statistics=[
        N,
        mean_of("seconds", "s per row", ".3f", name="seconds_per_row"),
        *_latencies(CANVAS, "CANVAS"),
        words("canvas_timed", "CANVAS timed", _how_timed),
    ],
)

cost_by_method = Spec(
    "Cost by method",
    "Latency is for the timed rows, asked one at a time. A method that chooses is also charged for the answers that "
    "it reads.",
    rows=lambda run: run.mixed,
    by=[STEERED, Group([], lambda lines: [lines] if lines.paired(_TIME) else [])],
    statistics=[N, *_latencies("method", "Method")],
)
