"""How alike two questions are in the experts that they are routed to (Appendix D)."""

import numpy as np
from numpy.typing import NDArray

_Array = NDArray[np.floating]


def routing_similarity(a: _Array, b: _Array) -> tuple[_Array, _Array]:
    """Cosine (Eq. 11) and Jaccard overlap (Eq. 13) of two `Profile.experts`, each [routing layers].

    Every token chooses at least one expert, so no layer's shares are all zero.
    """
    cosine = (a * b).sum(axis=-1) / (np.linalg.norm(a, axis=-1) * np.linalg.norm(b, axis=-1))
    in_a, in_b = a > 0, b > 0
    return cosine, (in_a & in_b).sum(axis=-1) / (in_a | in_b).sum(axis=-1)
