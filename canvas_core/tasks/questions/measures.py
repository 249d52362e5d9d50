"""What a run measures on a local model: the engine's outcomes as rounded numbers, and each variant's time alone."""

import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from statistics import fmean

import numpy as np

from canvas_core.answers import Job, choose
from canvas_core.comparison import position
from canvas_core.engine import pipeline
from canvas_core.engine.decoding import Generation
from canvas_core.engine.network import Network
from canvas_core.engine.pipeline import BASE, Outcome, Question, Variant
from canvas_core.measures.anchor_bias import (
    Anchors,
    Array,
    Plane,
    Profile,
    cosine,
    normalised,
    similarities,
    upper_mean,
)
from canvas_core.measures.routing import routing_similarity
from canvas_core.study.format import DIGITS, rounded
from canvas_core.tasks.questions.format import AnchorPosition, Matched, MeanRouting, Point, StoredAnswer

COMPARISON = ""  # the key of base and CANVAS together, which no variant can have


def reply(network: Network, variant: Variant, alone_ms: float | None = None) -> StoredAnswer:
    generation, edit = variant.generation, variant.edit
    assert generation.finish is not None
    return StoredAnswer(
        text=generation.text(network),
        tokens=len(generation.ids),
        finish=generation.finish,
        logprob=round(fmean(generation.logprobs), DIGITS),
        alpha=rounded(edit.alpha) if edit else None,
        gamma=rounded(edit.gamma) if edit else None,
        alone_ms=alone_ms,
    )


def placement(
    variant: Variant, base: Profile, anchors: Anchors, mu: Array, control: range, plane: Plane | None
) -> AnchorPosition:
    found = position(variant, base, anchors, mu)
    etas, shifts = None, None
    if variant.edit and found.eta_by_layer is not None:
        etas = _all_rounded(found.eta_by_layer[layer] for layer in variant.edit.layers)
        shift = found.to_source - similarities(base, anchors)[0]
        shifts = _all_rounded((shift[layer] for layer in control), DIGITS + 1)
    return AnchorPosition(
        # One more digit, because normalising divides these by as little as 0.01.
        raw=_all_rounded(found.raw, DIGITS + 1),
        upper_mean=round(found.upper_mean, DIGITS),
        source_anchored_share=round(found.source_anchored_share, DIGITS),
        to_source=round(fmean(found.to_source[layer] for layer in control), DIGITS),
        to_target=round(fmean(found.to_target[layer] for layer in control), DIGITS),
        eta=rounded(found.eta),
        eta_by_layer=etas,
        source_shift_by_layer=shifts,
        point=_point(variant.profile, control, plane),
    )


def matched(
    mixed: Profile,
    source: Profile,
    target: Profile,
    in_context: Anchors | None,
    mu: Array,
    control: range,
    plane: Plane | None,
) -> Matched:
    by_token = cosine(mixed.unit_span, source.unit_span) - cosine(mixed.unit_span, target.unit_span)
    raw = cosine(mixed.span, source.span) - cosine(mixed.span, target.span)
    estimate = np.subtract(*similarities(mixed, in_context)) if in_context else None
    return Matched(
        token_raw=round(upper_mean(by_token), DIGITS + 1),
        token_normalised=round(upper_mean(normalised(by_token, mu)), DIGITS),
        scaled=round(upper_mean(normalised(raw, cosine(source.span, target.span))), DIGITS),
        estimate=None if estimate is None else rounded(upper_mean(normalised(estimate, mu))),
        source_point=_point(source, control, plane),
        target_point=_point(target, control, plane),
        routing=_routing(mixed, source, target),
    )


def over_control_layers(profile: Profile, control: range) -> Array:
    """The question as one vector [d] (H.11)."""
    return profile.span[control.start : control.stop].mean(axis=0)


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


def _all_rounded(values: Iterable[float], digits: int = DIGITS) -> tuple[float, ...]:
    return tuple(round(float(value), digits) for value in values)


class _Watched(Mapping[str, Generation]):
    """A mapping of answers that notes which of them are read."""

    def __init__(self, answers: Mapping[str, Generation]) -> None:
        self._answers, self.read = answers, set[str]()

    def __getitem__(self, name: str) -> Generation:
        self.read.add(name)
        return self._answers[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._answers)

    def __len__(self) -> int:
        return len(self._answers)


def latencies(job: Job, outcome: Outcome) -> dict[str, float]:
    """Each variant's time in milliseconds. A method that chooses is also charged for the answers that it reads."""
    case = job.case_after(outcome)
    network, question = case.network, job.question
    times = {BASE: _until(network, replace(question, methods={}), BASE)}
    for name, method in question.methods.items():
        times[name] = _until(network, replace(question, methods={name: method}, answer_base=False), name)
    times[COMPARISON] = _until(
        network, replace(question, methods={"canvas": question.methods["canvas"]}), BASE, "canvas"
    )
    for name, chooser in job.choosers.items():
        answers, started = _Watched(case.answers), time.perf_counter()
        deque(choose(network, [(chooser, replace(case, answers=answers))]), maxlen=0)
        own = 1000 * (time.perf_counter() - started)
        together = {BASE, "canvas"} <= answers.read
        needed = answers.read - {BASE, "canvas"} | {COMPARISON} if together else answers.read
        times[name] = own + sum(times[each] for each in needed)
    return {name: round(value, 1) for name, value in times.items()}


def _until(network: Network, question: Question, *answered: str) -> float:
    started = time.perf_counter()
    for (outcome,) in pipeline.stream(network, [question]):
        if all(outcome.variants[name].generation.finish for name in answered):
            break
    return 1000 * (time.perf_counter() - started)
