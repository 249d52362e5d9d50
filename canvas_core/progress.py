"""How far a long piece of work has come, such as loading a model, a fit or a study."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    message: str
    fraction: float | None = None  # None when the length of the step is unknown


OnProgress = Callable[[Progress], None]
