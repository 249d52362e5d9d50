"""How far a long piece of work has come, such as loading a model or a study, and whether it is still wanted."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

_UNWANTED: ContextVar[Callable[[], bool]] = ContextVar("unwanted", default=lambda: False)


@dataclass(frozen=True)
class Progress:
    message: str
    fraction: float | None = None  # None when the length of the step is unknown


OnProgress = Callable[[Progress], None]


class Abandoned(Exception):
    """Nobody waits for the result any more. Not an `InputError`, which would be taken for a fault of the input."""


@contextmanager
def until(unwanted: Callable[[], bool]) -> Iterator[None]:
    """Inside it, a file's next row or a prompt's next layer raises `Abandoned` once `unwanted` is true."""
    token = _UNWANTED.set(unwanted)
    try:
        yield
    finally:
        _UNWANTED.reset(token)


def check_wanted() -> None:
    if _UNWANTED.get()():
        raise Abandoned
