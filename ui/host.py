"""The page's model, which loads in the background while the page is already up."""

import logging
import threading
from collections.abc import Callable, Generator, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from canvas_core import InputError, ModelError, tag
from canvas_core.progress import Progress

if TYPE_CHECKING:
    from canvas_core.lab import Lab

log = logging.getLogger(__name__)

_Item = TypeVar("_Item")


class ModelHost:
    def __init__(self, lab: "Lab | None" = None) -> None:
        self.lab = lab
        self.failure: str | None = None
        self.progress = Progress("Starting")
        self.settled = threading.Event()  # loaded, or failed for good
        if lab is not None:
            self.settled.set()

    def start(self, model: str | None, dtype: str, device: str) -> None:
        threading.Thread(target=self._load, args=(model, dtype, device), name="load-model", daemon=True).start()

    def wait(self) -> "Lab":
        self.settled.wait()
        if self.lab is None:
            raise ModelError(self.failure)
        return self.lab

    def stream(self, work: Callable[..., Iterator[_Item]], *args: Any) -> Generator[_Item, None, None]:
        """`work(lab, *args)` on the model. It may run in another process: all that goes in and out must pickle."""
        yield from work(self.wait(), *args)

    def call(self, work: Callable[..., _Item], *args: Any) -> _Item:
        """Like `stream`, for work that gives one result."""
        return work(self.wait(), *args)

    def _load(self, model: str | None, dtype: str, device: str) -> None:
        self.failure = "The model could not be loaded. The server's log has the details."
        try:
            # The word lists first, since typing needs them before any model.
            tag("Hola, friend")
            from canvas_core.lab import Lab

            lab = Lab.load(model, dtype, device=device, on_progress=self._note)
            # Fills the caches that the first visitor would otherwise wait for.
            lab.compare("Is this 준비?", max_new_tokens=2, recommend=True, recommender="thorough")
            self.lab, self.failure = lab, None
        except (InputError, ModelError) as error:
            self.failure = str(error)
            log.error("%s", error)
        finally:
            self.settled.set()

    def _note(self, progress: Progress) -> None:
        self.progress = progress
