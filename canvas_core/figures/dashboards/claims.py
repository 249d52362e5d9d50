"""The CANVAS paper's claims, each with the figure that it reports and the measurements that bear on it.

Those about CANVAS can be put to any other method.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from statistics import fmean
from typing import Any, NamedTuple

from canvas_core.figures.dashboards import names, paper
from canvas_core.figures.dashboards.runs import QuestionRun
from canvas_core.figures.dashboards.selection import FEWEST_QUESTIONS, Direction, direction
from canvas_core.figures.markup.text import signed
from canvas_core.reports.papers import reported
from canvas_core.reports.spec import Builder
from canvas_core.tasks.questions.report import anchoring, chart_tables, controls, costs, significance
from canvas_core.tasks.questions.report.runs import CANVAS


class Evidence(NamedTuple):
    on: str
    n: int
    value: float
    low: float | None
    high: float | None
    side: Direction  # "above" is as claimed
    units: int  # source questions, cells or timed rows
    contrast: bool = False  # on a model that is meant for English alone

    @property
    def decides(self) -> bool:
        return self.units >= FEWEST_QUESTIONS and not self.contrast


Finder = Callable[[Sequence[QuestionRun]], Iterator[Evidence]]


@dataclass(frozen=True)
class Claim:
    key: str
    statement: str
    measure: str
    printed: str  # the paper's figure for that measure, and where it is
    find: Finder
    digits: int = 1


class Finding(NamedTuple):
    claim: Claim
    evidence: tuple[Evidence, ...]

    @property
    def verdict(self) -> str:
        sides = Counter(each.side for each in self.evidence if each.decides)
        if not sides:
            return "too few rows" if any(not each.contrast for each in self.evidence) else "not tested here"
        if sides["below"]:
            return "mixed" if sides["above"] else "contradicted"
        if sides["above"]:
            return "partly borne out" if sides["unclear"] else "borne out"
        return "no clear effect"


@lru_cache(maxsize=4)
def findings(runs: tuple[QuestionRun, ...], method: str = CANVAS) -> list[Finding]:
    # Only CANVAS has sweeps.
    claims = (claim for claim in _claims(method) if method == CANVAS or claim.key != "span")
    return [Finding(claim, tuple(claim.find(runs))) for claim in claims]


def _claims(method: str) -> list[Claim]:
    its, whose = names.variant(method), "" if method == CANVAS else " for CANVAS"

    def mean(number: int, **wanted: str) -> float:
        return reported("canvas", number).value(kind="mean", **wanted)

    def over_models(number: int, **wanted: str) -> float:
        return fmean(row["value"] for row in reported("canvas", number).select(kind="cell", **wanted))

    def at(value: float, number: int, digits: int = 1) -> str:
        return f"{signed(value, digits)}, Table {number}"

    def steering_at(value: float, number: int, digits: int = 1) -> str:
        return f"{signed(value, digits)}{whose}, Table {number}"

    def effect(name: str) -> Finder:
        return partial(_in_rows, chart_tables.effects(method), "value", effect=name)

    losses = [-mean(1, measure="f1_change", condition=frame) for frame in ("gf-src", "gf-tgt")]
    gain, rand = (fmean(row["value"] for row in paper.gains() if row["variant"] == v) for v in ("canvas", "rand"))
    by_frame = [over_models(2, measure="f1_gain", condition=frame) for frame in ("gf-src", "gf-tgt")]
    routed = [
        over_models(4, measure="cosine", reference="source", condition=frame)
        - over_models(4, measure="cosine", reference="target", condition=frame)
        for frame in ("gf-src", "gf-tgt")
    ]
    slowest = max(row["value"] for row in reported("canvas", 19).select(measure="latency_ratio"))
    return [
        Claim(
            "frame",
            "English grammar anchors a mixed question nearer to English",
            "Anchor bias, GF-Src − GF-Tgt",
            at(mean(1, measure="anchor_bias_gap"), 1, 2),
            partial(_in_rows, anchoring.frame_effect, "effect", measure="anchor bias", only=_matched),
            2,
        ),
        Claim(
            "source-side",
            "With English grammar, it stays on the English side",
            "Anchor bias, GF-Src",
            at(mean(1, measure="anchor_bias", condition="gf-src"), 1, 2),
            partial(_in_rows, chart_tables.bias_by_condition, "anchor_bias", condition="gf-src", only=_matched),
            2,
        ),
        Claim("loss", "Mixing languages costs accuracy", "F1, English − mixed", at(fmean(losses), 1), effect("loss")),
        Claim(
            "loss-by-frame",
            "Mixing costs more in the other language’s grammar",
            "Loss in F1, GF-Tgt − GF-Src",
            at(losses[1] - losses[0], 1),
            effect("loss-by-frame"),
        ),
        Claim(
            "bias-and-loss",
            "The further from English the anchor, the larger the loss",
            "Spearman, over model-by-condition cells",
            "+0.485, Section 3.2",
            _bias_and_loss,
            2,
        ),
        Claim(
            "gain",
            f"{its} raises F1",
            f"F1, {its} − base",
            steering_at(gain, 2),
            partial(_in_rows, chart_tables.total_gains, "f1_gain", variant=method),
        ),
        Claim(
            "over-rand",
            f"{its} beats a random direction",
            f"F1, {its} − Rand",
            steering_at(gain - rand, 2),
            effect("over-rand"),
        ),
        Claim(
            "gain-by-frame",
            f"{its} gains most in the other language’s grammar",
            "Gain in F1, GF-Tgt − GF-Src",
            steering_at(by_frame[1] - by_frame[0], 2),
            effect("gain-by-frame"),
        ),
        Claim(
            "eta",
            f"{its} moves the question toward the English one",
            "The share of the way covered, η",
            steering_at(over_models(18, measure="eta"), 18, 2),
            partial(_in_rows, chart_tables.effects(method), "value", effect="eta", only=_matched),
            2,
        ),
        Claim(
            "alpha",
            f"{its} steers harder in the other language’s grammar",
            "Steering strength α, GF-Tgt − GF-Src",
            f"+0.155{whose}, Section 4.2",
            effect("alpha-by-frame"),
            2,
        ),
        Claim(
            "span",
            "Steering the top 30% of the layers beats steering 90%",
            "F1, 30% − 90%",
            at(mean(17, variant="span:30") - mean(17, variant="span:90"), 17),
            partial(_in_rows, controls.span_sweep, "over_canvas", span="90", only=_top_30, taken_from=0),
        ),
        Claim(
            "pivot",
            f"{its} also helps with another source language",
            f"F1, {its} − base",
            steering_at(mean(7, measure="f1_gain"), 7),
            partial(_in_rows, controls.pivot_gains, "f1_gain", variant=method, only=lambda run: True),
        ),
        Claim(
            "word-order",
            "Word order alone weakens the anchor",
            "Scaled anchor bias, English − English in Korean order",
            at(1 - mean(14, condition="src-tgt-order"), 14, 2),
            partial(
                _in_rows, anchoring.word_order, "scaled", condition="src-tgt-order", only=lambda run: True, taken_from=1
            ),
            2,
        ),
        Claim(
            "routing",
            "A mixture of experts routes a question by its grammar",
            "Routing bias, GF-Src − GF-Tgt",
            at(routed[0] - routed[1], 4, 2),
            effect("routing-by-frame"),
            2,
        ),
        Claim(
            "cost",
            f"{its} adds little time",
            f"Time added, as a share of base’s. Borne out up to the paper’s highest, {signed(slowest - 1)}",
            steering_at(mean(19, measure="latency_ratio") - 1, 19, 2),
            partial(_cost, slowest, method),
            2,
        ),
    ]


def _matched(run: QuestionRun) -> bool:
    return run.plain and run.anchors == "matched"


def _top_30(run: QuestionRun) -> bool:
    return run.manifest.first_layer == 70 * run.manifest.model.layers // 100


def _in_rows(
    builder: Builder,
    value: str,
    runs: Sequence[QuestionRun],
    *,
    only: Callable[[QuestionRun], bool] = lambda run: run.plain,
    taken_from: float | None = None,
    **wanted: str,
) -> Iterator[Evidence]:
    """Yields a claim's evidence from each run's table. With `taken_from`, it is that number minus the table's value."""
    for run in (run for run in runs if only(run) and not run.only_tuning):
        for row in run.rows(builder, **wanted):
            ends: list[Any] = [row[value], row[f"{value}_low"], row[f"{value}_high"]]
            if taken_from is not None:
                ends = [None if end is None else taken_from - end for end in (ends[0], ends[2], ends[1])]
            if ends[0] is not None:
                side = direction({"_low": ends[1], "_high": ends[2]}, "", run.questions)
                yield Evidence(run.label, row["n"], ends[0], ends[1], ends[2], side, run.questions, run.english_only)


def _bias_and_loss(runs: Sequence[QuestionRun]) -> Iterator[Evidence]:
    # A cell counts the same whatever its size, so those of a tiny run would sway the rest.
    large = [run for run in runs if _matched(run) and run.questions >= FEWEST_QUESTIONS]
    for row in significance.bias_and_loss([run for run in large if not run.english_only]).records():
        if row["spearman"] is not None:
            ends = (row["spearman"], row["spearman_low"], row["spearman_high"])
            # Here it is the cells that count.
            side = direction(row, "spearman", row["cells"])
            yield Evidence(f"Cells of {row['data']}", row["cells"], *ends, side, row["cells"])


def _cost(slowest: float, method: str, runs: Sequence[QuestionRun]) -> Iterator[Evidence]:
    for run in (run for run in runs if run.plain or run.only_tuning):
        for row in run.rows(costs.cost_by_method, variant=method):
            side: Direction = "above" if row["ratio"] <= slowest else "below"
            side = side if row["timed"] >= FEWEST_QUESTIONS else "unclear"
            yield Evidence(run.label, row["timed"], row["ratio"] - 1, None, None, side, row["timed"], run.english_only)
