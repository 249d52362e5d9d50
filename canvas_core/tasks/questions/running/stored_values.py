"""From the engine's outcomes to the rounded numbers that a run stores."""

from collections.abc import Iterable
from statistics import fmean

import numpy as np

from canvas_core.engine.network import Network
from canvas_core.engine.pipeline import Variant
from canvas_core.measures.anchor_bias import cosine, normalised, upper_mean
from canvas_core.measures.plane import Plane
from canvas_core.measures.profile import Array, Profile
from canvas_core.measures.routing import routing_similarity
from canvas_core.result import Curves
from canvas_core.tasks.questions.format import AnchorPosition, Matched, MeanRouting, Point, StoredAnswer

_DIGITS = 4


def reply(network: Network, variant: Variant, alone_ms: float | None = None) -> StoredAnswer:
    generation, edit = variant.generation, variant.edit
    assert generation.finish is not None
    return StoredAnswer(
        text=generation.text(network),
        tokens=len(generation.ids),
        finish=generation.finish,
        logprob=round(fmean(generation.logprobs), _DIGITS),
        alpha=rounded(edit.alpha) if edit else None,
        gamma=rounded(edit.gamma) if edit else None,
        alone_ms=alone_ms,
    )


def placement(variant: Variant, curves: Curves, mu: Array, control: range, plane: Plane | None) -> AnchorPosition:
    """`mu` is the run's, which need not be the one that `curves` were normalised with."""
    raw = np.subtract(curves.to_source, curves.to_target)
    etas = None
    if variant.edit and curves.eta_by_layer:
        etas = _all_rounded(curves.eta_by_layer[layer] for layer in variant.edit.layers)
    return AnchorPosition(
        # One more digit, because normalising divides these by as little as 0.01.
        raw=_all_rounded(raw, _DIGITS + 1),
        upper_mean=round(upper_mean(normalised(raw, mu)), _DIGITS),
        source_anchored_share=round(curves.source_anchored_share, _DIGITS),
        to_source=round(fmean(curves.to_source[layer] for layer in control), _DIGITS),
        to_target=round(fmean(curves.to_target[layer] for layer in control), _DIGITS),
        eta=rounded(curves.eta),
        eta_by_layer=etas,
        point=_point(variant.profile, control, plane),
    )


def matched(
    mixed: Profile,
    source: Profile,
    target: Profile,
    estimate: Array | None,
    mu: Array,
    control: range,
    plane: Plane | None,
) -> Matched:
    by_token = cosine(mixed.unit_span, source.unit_span) - cosine(mixed.unit_span, target.unit_span)
    raw = cosine(mixed.span, source.span) - cosine(mixed.span, target.span)
    return Matched(
        token_raw=round(upper_mean(by_token), _DIGITS + 1),
        token_normalised=round(upper_mean(normalised(by_token, mu)), _DIGITS),
        scaled=round(upper_mean(normalised(raw, cosine(source.span, target.span))), _DIGITS),
        estimate=None if estimate is None else rounded(upper_mean(normalised(estimate, mu))),
        source_point=_point(source, control, plane),
        target_point=_point(target, control, plane),
        routing=_routing(mixed, source, target),
    )


def over_control_layers(profile: Profile, control: range) -> Array:
    """The question as one vector [d] (H.11)."""
    return profile.span[control.start : control.stop].mean(axis=0)


def rounded(value: float | None) -> float | None:
    return None if value is None else round(value, _DIGITS)


def _routing(mixed: Profile, source: Profile, target: Profile) -> MeanRouting | None:
    if mixed.experts is None or source.experts is None or target.experts is None:
        return None
    found = {}
    for name, experts in (("source", source.experts), ("target", target.experts)):
        means = _all_rounded(per_layer.mean() for per_layer in routing_similarity(mixed.experts, experts))
        found[f"cosine_{name}"], found[f"jaccard_{name}"] = means
    return MeanRouting(**found)


def _point(profile: Profile, control: range, plane: Plane | None) -> Point | None:
    if plane is None:
        return None
    x, y = plane.place(over_control_layers(profile, control))
    return round(x, 3), round(y, 3)


def _all_rounded(values: Iterable[float], digits: int = _DIGITS) -> tuple[float, ...]:
    return tuple(round(float(value), digits) for value in values)
