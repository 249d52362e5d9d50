"""Who may use the model now: a few at once, a bounded number in line behind them, and nobody else."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from canvas_core.errors import ModelError

RUNNING, MOST_RUNNING = 8, 64
WAITING, MOST_WAITING = 24, 128
BUSY = "The server is busy: its line for the model is full. Try again in a moment."
_SECONDS_BETWEEN_LOOKS = 0.25


class LineFull(ModelError):
    """Nothing is wrong with the request: it may be sent again."""


@dataclass(eq=False)
class _Place:
    alone: bool


class Admission:
    """First come, first served. A place belongs to no thread, since a generator resumes on any."""

    def __init__(self, running: int = RUNNING, waiting: int = WAITING) -> None:
        self._running, self._waiting = running, waiting
        self._line: list[_Place] = []
        self._moved = threading.Condition()

    @contextmanager
    def turn(self, gone: Callable[[], bool] = lambda: False) -> Iterator[None]:
        """Waits for a turn beside the others, unless the line is full or whoever asked is `gone`."""
        with self._served(_Place(alone=False), gone):
            yield

    @contextmanager
    def turn_alone(self) -> Iterator[None]:
        """Waits until all who came earlier are done, and keeps all who come later waiting. Never refused."""
        with self._served(_Place(alone=True), lambda: False):
            yield

    def counts(self) -> dict[str, int]:
        with self._moved:
            served = [self._is_served(place) for place in self._line if not place.alone]
        return {"running": served.count(True), "waiting": served.count(False)}

    @contextmanager
    def _served(self, place: _Place, gone: Callable[[], bool]) -> Iterator[None]:
        with self._moved:
            if not place.alone and sum(not each.alone for each in self._line) >= self._running + self._waiting:
                raise LineFull(BUSY)
            self._line.append(place)
        try:
            with self._moved:
                while not self._moved.wait_for(lambda: self._is_served(place), _SECONDS_BETWEEN_LOOKS):
                    if gone():
                        raise ModelError("The request was given up while it waited.")
            yield
        finally:
            with self._moved:
                self._line.remove(place)
                self._moved.notify_all()

    def _is_served(self, place: _Place) -> bool:
        ahead = self._line[: self._line.index(place)]
        return len(ahead) < (1 if place.alone else self._running) and not any(each.alone for each in ahead)
