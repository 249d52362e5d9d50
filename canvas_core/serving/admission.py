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
    """The line for the model is full. Nothing is wrong with the request, and it may be sent again."""


@dataclass(eq=False)
class Place:
    alone: bool = False
    gone: Callable[[], bool] = lambda: False
    owner: str | None = None


class Admission:
    """The line for the model: first come, first served. A place belongs to no thread, as a generator resumes on any."""

    def __init__(self, running: int = RUNNING, waiting: int = WAITING) -> None:
        self._running, self._waiting = running, waiting
        self._line: list[Place] = []
        self._moved = threading.Condition()

    @contextmanager
    def turn(self, gone: Callable[[], bool] = lambda: False) -> Iterator[None]:
        """Waits for a turn beside the others, unless the line is full or whoever asked is `gone`."""
        with self._served(Place(gone=gone)):
            yield

    @contextmanager
    def turn_alone(self) -> Iterator[None]:
        """Waits until all who came earlier are done, and keeps all who come later waiting. Never refused."""
        with self._served(Place(alone=True)):
            yield

    @contextmanager
    def place(self, gone: Callable[[], bool], owner: str | None) -> Iterator[Place]:
        """Joins the line without waiting. An `owner` waits in one place only, which passes to their newest request."""
        with self._held(Place(gone=gone, owner=owner)) as place:
            yield place

    def number_in_line(self, place: Place, seconds: float) -> int | None:
        """Waits up to `seconds`, and gives its place in line (0 if its turn has come), or None if it was replaced."""
        with self._moved:
            if self._moved.wait_for(lambda: place not in self._line or self._is_served(place), seconds):
                return 0 if place in self._line else None
            ahead = self._line[: self._line.index(place)]
            return 1 + sum(not (each.alone or self._is_served(each)) for each in ahead)

    def counts(self) -> dict[str, int]:
        with self._moved:
            served = [self._is_served(place) for place in self._line if not place.alone]
        return {"running": served.count(True), "waiting": served.count(False)}

    @contextmanager
    def _served(self, place: Place) -> Iterator[None]:
        with self._held(place):
            while self.number_in_line(place, _SECONDS_BETWEEN_LOOKS):
                if place.gone():
                    raise ModelError("The request was given up while it waited.")
            yield

    @contextmanager
    def _held(self, place: Place) -> Iterator[Place]:
        with self._moved:
            self._join(place)
        try:
            yield place
        finally:
            with self._moved:
                self._line = [each for each in self._line if each is not place]
                self._moved.notify_all()

    def _join(self, place: Place) -> None:
        own = [each for each in self._line if place.owner and each.owner == place.owner]
        if own and place.gone():
            return  # Of two quick presses, the older one may get here last.
        if own and not self._is_served(own[-1]):
            self._line[self._line.index(own[-1])] = place
            self._moved.notify_all()
            return
        # The owner's run that this one replaces leaves at its next step, so it does not count.
        taken = sum(not each.alone for each in self._line) - any(each.gone() for each in own)
        if not place.alone and taken >= self._running + self._waiting:
            raise LineFull(BUSY)
        self._line.append(place)

    def _is_served(self, place: Place) -> bool:
        ahead = self._line[: self._line.index(place)]
        return len(ahead) < (1 if place.alone else self._running) and not any(each.alone for each in ahead)
