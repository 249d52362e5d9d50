"""Where a question sits between its two languages, and how far steering moved it."""

from collections.abc import Sequence

import numpy as np

from canvas_core.measures.profile import Anchors, Array, Profile


def cosine(a: Array, b: Array) -> Array:
    """Over the last axis; 0 for a zero vector."""
    lengths = np.linalg.norm(a, axis=-1) * np.linalg.norm(b, axis=-1)
    return (a * b).sum(axis=-1) / np.maximum(lengths, 1e-12)


def same_counterparts(source: str | None, target: str | None) -> bool:
    """One text gives one anchor twice, and so a bias of 0 whatever the question."""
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
    """Eq. 2: μ cancels in the difference of two similarities and leaves only the scale."""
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
