"""The tables on how steering moved the questions between their anchors."""

from collections.abc import Iterator
from statistics import median

import numpy as np

from canvas_core.measures.anchor_bias import first_crossing, recovery
from canvas_core.reports.frame import Lines, Numbers
from canvas_core.reports.scores import differences, mean, mean_of, percent
from canvas_core.reports.spec import Group, N, Spec, Statistic, count, noted, parts, value
from canvas_core.reports.table import keys
from canvas_core.tasks.questions.format import BASE, SOURCE, TARGET, Point
from canvas_core.tasks.questions.report.runs import CONDITION, CONDITION_AND_ALL

_ETAS, _SHIFTS = "placement.eta_by_layer", "placement.source_shift_by_layer"
# Each variant, with the rows that it steered.
_MOVED = parts("variant", lambda lines: ((name, lines.of(name).filled(_ETAS)) for name in lines.run.steered()))


def _toward(lines: Lines, side: str) -> float:
    return mean(differences(lines, f"placement.to_{side}", scale=1)) or 0


def _eta(lines: Lines) -> Numbers:
    return np.nan_to_num(lines["placement.eta"])


movement = Spec(
    "Movement (Table 18)",
    "Over the steered rows and layers; Δ bias is raw. η is the share of the way from the target to the source "
    "question that steering covered.",
    rows=lambda run: run.placed,
    by=[_MOVED, CONDITION_AND_ALL],
    statistics=[
        N,
        value("bias_change", "Δ bias", "+.3f", lambda lines: _toward(lines, SOURCE) - _toward(lines, TARGET)),
        value("source_change", "Δ cos source", "+.3f", lambda lines: _toward(lines, SOURCE)),
        value("eta", "η", "+.3f", lambda lines: mean(_eta(lines))),
        value("toward_source", "η > 0 %", ".1f", lambda lines: percent(_eta(lines) > 0)),
        mean_of("alpha", "α", ".3f"),
    ],
)


def _steered_layers(lines: Lines) -> Iterator[Lines]:
    layers = range(lines.run.manifest.first_layer, lines.run.manifest.last_layer + 1)
    bias = (lines.curves("placement.raw") - lines.before.curves("placement.raw")).mean(axis=0).tolist()
    # A run may store only the difference of the two cosines, for some of its rows or for all.
    shifts = lines.curves(_SHIFTS) if len(lines.filled(_SHIFTS)) == len(lines) else None
    for place, layer in enumerate(layers):
        source = None if shifts is None else mean(shifts[:, place])
        target = None if source is None else source - bias[layer]
        position = place / max(1, len(layers) - 1)
        yield lines.noting(layer=layer, position=position, source=source, target=target, bias=bias[layer])


shift_by_layer = Spec(
    "The shift by layer (Figure 7)",
    "How steering changed the cosine to the source and to the target question in each steered layer. Δ bias is "
    "the first minus the second. Position runs from 0 at the first steered layer to 1 at the last.",
    rows=lambda run: run.placed,
    by=[_MOVED, Group(keys("layer"), _steered_layers)],
    statistics=[
        value("position", "Position", ".2f", noted("position")),
        N,
        value("source_change", "Δ cos source", "+.4f", noted("source")),
        value("target_change", "Δ cos target", "+.4f", noted("target")),
        value("bias_change", "Δ bias", "+.4f", noted("bias")),
    ],
    detail=True,
)


def _mean_path(lines: Lines) -> list[float]:
    return np.mean([recovery(etas) for etas in lines.values(_ETAS)], axis=0).tolist()


def _recovery_at(tenth: int, name: str = "") -> Statistic:
    name = name or f"s_{tenth / 10:.1f}"
    return value(name, f"S({tenth / 10:g})", ".2f", lambda lines: lines.once(_mean_path)[tenth])


recovery_path = Spec(
    "Cumulative recovery (Table 21)",
    "S(r) sums η over the steered layers up to the relative position r. A layer inherits the shift of those "
    "below it, so S = 1 does not mean that the question has reached its source.",
    rows=lambda run: run.placed,
    by=[_MOVED],
    statistics=[N, *map(_recovery_at, range(11))],
)


def _crossings(lines: Lines) -> list[float]:
    return [place for etas in lines.values(_ETAS) if (place := first_crossing(etas)) is not None]


def _crossed_by(lines: Lines, end: float) -> float:
    return 100 * sum(place <= end for place in lines.once(_crossings)) / len(lines)


recovery_crossing = Spec(
    "Where recovery reaches 1 (Tables 22 and 23)",
    "r* is the median position of the first crossing, among the rows that cross.",
    rows=lambda run: run.placed,
    by=[_MOVED, CONDITION_AND_ALL],
    statistics=[
        N,
        _recovery_at(5, "s_half"),
        _recovery_at(10, "s_end"),
        value("cross_by_half", "By 0.5 %", ".1f", lambda lines: _crossed_by(lines, 0.5)),
        value("cross_ever", "Ever %", ".1f", lambda lines: _crossed_by(lines, 1)),
        value("first_crossing", "r*", ".2f", lambda ls: median(found) if (found := ls.once(_crossings)) else None),
    ],
)


def points_of(lines: Lines, variant: str) -> list[Point]:
    """Gives a variant's points in the source-target plane, for the rows that have one."""
    if variant in (SOURCE, TARGET):
        return [point for point in lines.values(f"matched.{variant}_point") if point]
    return [point for point in lines.of(variant).values("placement.point") if point]


def _centres(lines: Lines) -> Iterator[Lines]:
    for variant in (SOURCE, TARGET, BASE, *lines.run.steered()):
        if points := points_of(lines, variant):
            x, y = np.mean(points, axis=0).tolist()
            yield lines.noting(variant=variant, n=len(points), x=x, y=y)


projection = Spec(
    "Centres in the source-target plane (Figure 3)",
    "A sample of the run's rows fixes the plane: its mean target question is at x = −1, its mean source question "
    "at x = +1, and its mean mixed question above them. Each row's own points are in the run.",
    rows=lambda run: run.matched,
    by=[CONDITION, Group(keys("variant"), _centres)],
    statistics=[count("n", "n", noted("n")), value("x", "x", "+.3f", noted("x")), value("y", "y", "+.3f", noted("y"))],
)
