"""The few vectors per layer that stand for a question, and for the two ends that it is placed between."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating]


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
