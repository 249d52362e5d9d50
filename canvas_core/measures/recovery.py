"""Cumulative recovery (H.12): η summed along the control layers."""

from collections.abc import Sequence
from itertools import accumulate


def recovery(etas: Sequence[float]) -> list[float]:
    """S(r) at r = 0, 0.1, ... 1, from η at each control layer."""
    sums = list(accumulate(etas))
    return [sums[tenth * (len(sums) - 1) // 10] for tenth in range(11)]


def first_crossing(etas: Sequence[float]) -> float | None:
    """The relative position at which S first reaches 1, if it does."""
    crossed = (index for index, total in enumerate(accumulate(etas)) if total >= 1)
    return next((index / max(1, len(etas) - 1) for index in crossed), None)
