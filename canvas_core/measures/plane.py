"""One plane to draw all of a study's questions on (Figure 3)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

_Array = NDArray[np.floating]


@dataclass(frozen=True, eq=False)
class Plane:
    """The mean target question is at (−1, 0) and the mean source question at (1, 0).

    Up is the way in which the mean mixed question lies off that line. Both axes have one scale.
    """

    origin: _Array  # [d]
    axes: _Array  # [2, d]

    @classmethod
    def through(cls, source: _Array, target: _Array, mixed: _Array) -> Self | None:
        """From the vectors [questions, d] of the three forms. None if their means span no plane."""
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
