"""One press of Run or Reply: its place in the line, its Stop, and its end when a newer press replaces it."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeVar

import gradio as gr

from canvas_core import Comparison
from canvas_core.progress import Abandoned, until
from canvas_core.serving.admission import Place
from ui.hosting.gradio_internals import visitor, visitor_left
from ui.hosting.host import ModelHost

_Item = TypeVar("_Item")
_SECONDS_BETWEEN_LOOKS = 0.1
_LOADING = "Waiting for the model. This runs as soon as it is ready."


@dataclass
class Visit:
    latest_run: int = 0
    stopped_run: int = 0
    result: Comparison | None = None  # the one that the panels show

    def start_run(self) -> int:
        """Starts a new run, which replaces any that is still going, and gives its number."""
        self.latest_run += 1
        self.result = None
        return self.latest_run

    def stop(self) -> None:
        self.stopped_run = self.latest_run


class NeverRan(Exception):
    """The run ended while it waited. The message is for its cards."""


class PageRun:
    def __init__(self, visit: Visit, outdated: Callable[[], bool] = lambda: False) -> None:
        self.visit, self._number, self._outdated = visit, visit.start_run(), outdated

    @property
    def replaced(self) -> bool:
        return self.visit.latest_run != self._number

    def is_over(self) -> bool:
        return self.replaced or self.visit.stopped_run == self._number or self._outdated() or visitor_left()

    def until_replaced(self, updates: Generator[Any, None, None]) -> Iterator[Any]:
        with closing(updates):
            for update in updates:
                if self.replaced:
                    # When an event ends, Gradio sends its last update again, which would cover the newer run's.
                    yield dict.fromkeys(update, gr.skip())
                    return
                yield update

    @contextmanager
    def in_line(self, models: ModelHost, reading: str, *args: Any) -> Iterator[Iterator[str]]:
        """Holds the visitor's place in line, and gives the notes to show them as it changes.

        `args` are those of the work that will follow. The last note is `reading`.
        """
        with models.admission.place(self.is_over, visitor()) as place:
            before = self.setting_up(models, *args) if models.borrows_gpu else ()
            try:
                yield chain(before, self._notes(models, place, reading))
            except Abandoned:
                raise NeverRan("Stopped.") from None

    def first(self, models: ModelHost, items: Iterator[_Item]) -> _Item:
        """Gives the first item of work for the model, for which the prompt is read. Stop ends that too."""
        # A ZeroGPU worker would inherit the test, and keep it for later requests.
        with nullcontext() if models.borrows_gpu else until(self.is_over):
            return next(items)

    def setting_up(self, models: ModelHost, *args: Any) -> Iterator[str]:
        """Waits for what work with these arguments needs beside the model, or for Stop, and gives notes to show."""
        return models.set_up.dictionary(args, self.is_over)

    def _notes(self, models: ModelHost, place: Place, reading: str) -> Iterator[str]:
        said, seconds, was_replaced = None, 0.0, False
        while said != reading:
            number = models.admission.number_in_line(place, seconds)
            ready = models.settled.wait(0 if number else seconds)
            if number is None:
                raise NeverRan("Not run: your newer request took its place in line.")
            # A replaced run keeps its place for one more check, so that the newer run can take it over.
            if self.replaced and number and not was_replaced:
                was_replaced, seconds = True, _SECONDS_BETWEEN_LOOKS
                continue
            if self.is_over():
                raise NeverRan("Stopped.")
            note = f"Waiting for the model: you are number {number} in line." if number else reading
            if not (number or ready):
                note = _LOADING
            if note != said:
                yield note
            said, seconds = note, _SECONDS_BETWEEN_LOOKS
