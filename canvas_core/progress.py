"""How far a model's download and loading have come."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    message: str
    fraction: float | None = None  # None when the length of the step is unknown


OnProgress = Callable[[Progress], None]
