"""Anchor bias and movement: where a question sits between its two languages, and how far steering moved it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating]

_Array = NDArray[np.floating]


@dataclass(frozen=True, eq=False)
class Profile:
    span: Array  # [L, d], the mean over the question's tokens (Eq. 1)
    unit_span: Array  # [L, d], the same with each token scaled to length 1 first (Table 20)
    mixed: Array  # [L, d], the mean over its source and target tokens (Eq. 6)
    experts: Array | None = None  # [routing layers, experts] (Eq. 10), from the clean pass of an MoE model


@dataclass(frozen=True, eq=False)
class Anchors:
    """The two ends that a question is placed between, each [L, d]."""

    source: Array
    target: Array
    matched: bool  # from the question in both pure languages; otherwise from its own tokens
    experts: tuple[Array, Array] | None = None  # the counterparts' `Profile.experts`


def cosine(a: Array, b: Array) -> Array:
    """Gives the cosine over the last axis, and 0 for a zero vector."""
    lengths = np.linalg.norm(a, axis=-1) * np.linalg.norm(b, axis=-1)
    return (a * b).sum(axis=-1) / np.maximum(lengths, 1e-12)


def same_counterparts(source: str | None, target: str | None) -> bool:
    """Whether the counterparts are the same text, which gives a bias of 0 whatever the question."""
    return bool(source and target and source.split() == target.split())


def position(question: Profile, anchors: Anchors) -> Array:
    """The question's own vector [L, d], pooled like the anchors that it is compared with."""
    return question.span if anchors.matched else question.mixed


def similarities(question: Profile, anchors: Anchors) -> tuple[Array, Array]:
    """Cosine to the source and to the target anchor, each [L]. Raw anchor bias is their difference."""
    pooled = position(question, anchors)
    return cosine(pooled, anchors.source), cosine(pooled, anchors.target)


def background_similarity(spans: Array) -> Array:
    """μ (Eq. 2): the mean cosine between different questions. [questions, L, d] to [L]."""
    first, second = np.triu_indices(len(spans), k=1)
    units = spans / np.linalg.norm(spans, axis=-1, keepdims=True)
    return np.einsum("ald,bld->abl", units, units)[first, second].mean(axis=0)


def normalised(raw: Array, background: Array) -> Array:
    """Divides raw anchor bias by 1 − μ (Eq. 2), which puts layers and models on a more equal scale."""
    return raw / np.maximum(1 - background, 1e-6)


def upper_mean(per_layer: Array) -> float:
    """Eq. 3: the mean over the upper half of the layers."""
    return float(per_layer[len(per_layer) // 2 :].mean())


def source_anchored_share(per_layer: Array) -> float:
    return float((per_layer > 0).mean())


def projection_ratio(before: Array, after: Array, source: Array, target: Array) -> Array:
    """η (H.11) over the last axis: the share of the target-to-source distance that the question moved."""
    axis = source - target
    return ((after - before) * axis).sum(axis=-1) / np.maximum((axis * axis).sum(axis=-1), 1e-12)


def movement(before: Profile, after: Profile, anchors: Anchors, control: Sequence[int]) -> tuple[Array, float]:
    """η for each layer [L], and η of the vectors averaged over the control layers, as the paper reports it."""
    vectors = (position(before, anchors), position(after, anchors), anchors.source, anchors.target)
    averaged = (vector[list(control)].mean(axis=0) for vector in vectors)
    return projection_ratio(*vectors), float(projection_ratio(*averaged))


def recovery(etas: Sequence[float]) -> list[float]:
    """Gives S(r), the sum of η over the steered layers up to the relative position r, at r = 0, 0.1, ... 1."""
    sums = list(accumulate(etas))
    return [sums[tenth * (len(sums) - 1) // 10] for tenth in range(11)]


def first_crossing(etas: Sequence[float]) -> float | None:
    """The relative position at which S first reaches 1, if it does."""
    crossed = (index for index, total in enumerate(accumulate(etas)) if total >= 1)
    return next((index / max(1, len(etas) - 1) for index in crossed), None)


@dataclass(frozen=True, eq=False)
class Plane:
    """The plane that questions are drawn on, with the mean target question at (−1, 0) and the mean source at (1, 0).

    Up is the way in which the mean mixed question lies off that line. Both axes have one scale. The paper does not
    say what its second axis is.
    """

    origin: _Array  # [d]
    axes: _Array  # [2, d]

    @classmethod
    def through(cls, source: _Array, target: _Array, mixed: _Array) -> Self | None:
        """Fits the plane to the vectors [questions, d] of the three forms. Gives None if their means span no plane."""
        start, end, middle = (vectors.mean(axis=0, dtype=np.float64) for vectors in (target, source, mixed))
        origin, across = (start + end) / 2, (end - start) / 2
        unit = np.linalg.norm(across)
        if unit <= 1e-6 * np.linalg.norm(origin):
            return None
        up = middle - origin - (middle - origin) @ across / unit**2 * across
        if np.linalg.norm(up) <= 1e-6 * unit:
            return None
        return cls(origin, np.stack([across / unit, up / np.linalg.norm(up)]) / unit)

    def place(self, vector: _Array) -> tuple[float, float]:
        x, y = self.axes @ (vector - self.origin)
        return float(x), float(y)
