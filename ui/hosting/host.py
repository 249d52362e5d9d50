"""The page's model, and the one way to reach it. It loads in the background while the page is already up."""

import logging
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar, cast

from canvas_core import InputError, ModelError, tag
from canvas_core.progress import Abandoned, Progress, until
from canvas_core.serving.admission import Admission
from canvas_core.serving.work import Runner, once, run_here
from ui.hosting.gradio_internals import visitor_left
from ui.hosting.methods import MethodList
from ui.hosting.model_list import ModelList
from ui.hosting.set_up import SetUp, load_word_lists
from ui.hosting.zerogpu import ZeroGpu

if TYPE_CHECKING:
    from canvas_core.lab import Lab

log = logging.getLogger(__name__)

_Item = TypeVar("_Item")
State = Literal["loading", "ready", "failed", "no-model"]

NO_MODEL = "This server was started without one. Tags and saved results still work."
_UNEXPLAINED = "The model could not be loaded. The server's log has the details."


class ModelHost:
    def __init__(
        self,
        lab: "Lab | None" = None,
        admission: Admission | None = None,
        model_list: ModelList | None = None,
        methods: MethodList | None = None,
    ) -> None:
        self.lab = lab
        self.admission = admission or Admission()
        self.model_list = model_list or ModelList()
        self.methods = methods or MethodList()
        self.set_up = SetUp()
        self.failure: str | None = None  # why there is no lab
        self.switch_failure: str | None = None  # why the lab is still the one from before
        self.progress = Progress("Starting")
        self.settled = threading.Event()  # no load is under way
        self._options: dict[str, Any] = {"dtype": "auto", "device": "auto", "quantize": "auto"}
        self._run: Runner = run_here
        self._switching, self._idle_work = threading.Lock(), threading.Lock()
        if lab is not None:
            self.settled.set()

    @classmethod
    def without_model(cls) -> Self:
        models = cls()
        models.failure = NO_MODEL
        models.settled.set()
        return models

    @property
    def state(self) -> State:
        if self._switching.locked() or not self.settled.is_set():
            return "loading"
        if self.lab is not None:
            return "ready"
        return "no-model" if self.failure == NO_MODEL else "failed"

    @property
    def is_live(self) -> bool:
        """Whether the model may work while a visitor types. On ZeroGPU that would spend their quota."""
        return not self.borrows_gpu and self.failure != NO_MODEL

    @property
    def borrows_gpu(self) -> bool:
        return self._run is not run_here

    def start(self, model: str | None, **options: Any) -> None:
        """Starts loading the model in the background. `options` are those of `Lab.load`."""
        self._options |= options
        threading.Thread(target=self._start, args=(model,), name="load-model", daemon=True).start()

    def start_on(self, gpu: ZeroGpu, model: str | None, **options: Any) -> None:
        """Loads the model for ZeroGPU, and returns only when it is placed, as ZeroGPU needs."""
        self._run = gpu.run
        self._settle(partial(gpu.load, model, **options, on_progress=self._note))
        if self.lab is not None:
            from canvas_core.insight.phrases import load_aligner
            from canvas_core.methods.dictionary import dictionary

            # Here, so that no GPU call has to. What fails to load is named by the answers that lack it.
            for load in (partial(dictionary, "en"), load_aligner):
                with suppress(ModelError):
                    load()

    def switch(self, model: str) -> None:
        """Starts the change to a listed model. Requests that came before it end on the model that they came for."""
        if model not in self.model_list.models:
            raise InputError("That model is not on this server's list.")
        if not self.settled.is_set() or not self._switching.acquire(blocking=False):
            raise ModelError("A model is being loaded. Wait for it, then switch.")
        self.progress, self.switch_failure = Progress(f"Looking for {model}"), None
        threading.Thread(target=self._switch, args=(model,), name="switch-model", daemon=True).start()

    def wait(self) -> "Lab":
        while not self.settled.wait(0.25):
            if visitor_left():
                raise ModelError("The request was given up while the model loaded.")
        if self.lab is None:
            raise ModelError(f"There is no model. {self.failure}")
        return self.lab

    def stream(self, work: Callable[..., Iterator[_Item]], *args: Any) -> Generator[_Item, None, None]:
        """Waits in line, then yields from `work(lab, *args)`.

        That may run in another process, so all of it must pickle.
        """
        with self.admission.turn(visitor_left):
            yield from self.stream_in_turn(work, *args)

    def stream_in_turn(self, work: Callable[..., Iterator[_Item]], *args: Any) -> Generator[_Item, None, None]:
        """Like `stream`, for a caller who holds a place in `admission` whose turn has come."""
        lab = self.wait()
        if self.borrows_gpu:
            # A borrowed GPU's time is short and costs the visitor, and what a worker loads is lost with it.
            load_word_lists(args)
            list(self.set_up.dictionary(args, visitor_left))
            if visitor_left():
                raise ModelError("The request was given up while it waited.")
        yield from self._run(lab, work, args)

    def call(self, work: Callable[..., _Item], *args: Any) -> _Item:
        """Like `stream`, for work that gives one result."""
        (result,) = self.stream(once, work, *args)
        return result

    def call_in_turn(self, work: Callable[..., _Item], *args: Any) -> _Item:
        (result,) = self.stream_in_turn(once, work, *args)
        return result

    def call_if_idle(self, work: Callable[..., _Item], *args: Any) -> _Item | None:
        """Gives `work(lab, *args)`, or None if anybody else wants the model.

        It takes no place in line, and is given up at the model's next layer after somebody has taken one.
        """
        if not (self.is_live and self._idle_work.acquire(blocking=False)):
            return None
        try:
            if (lab := self.lab) and self._is_idle():
                with suppress(Abandoned), until(lambda: not self._is_idle()):
                    (result,) = run_here(lab, once, (work, *args))
                    return cast(_Item, result)
            return None
        finally:
            self._idle_work.release()

    def _is_idle(self) -> bool:
        return self.state == "ready" and not any(self.admission.counts().values())

    def _settle(self, load: Callable[[], "Lab"]) -> None:
        self.failure = _UNEXPLAINED
        try:
            # The word lists are loaded first, since typing needs them before any model.
            tag("Hola, friend")
            self.lab, self.failure = load(), None
        except (InputError, ModelError) as error:
            self.failure = str(error)
            log.error("%s", error)
        except Exception:
            log.exception("The model could not be loaded.")
        finally:
            self.settled.set()

    def _warm_lab(self, model: str | None) -> "Lab":
        from canvas_core.lab import Lab

        lab = Lab.load(model, **self._options, on_progress=self._note)
        # Fills the caches that every question needs. What is optional waits for the first visitor who wants it.
        lab.compare("Is 준비?", max_new_tokens=1)
        return lab

    def _start(self, model: str | None) -> None:
        self._settle(partial(self._warm_lab, model))
        if self.lab is not None:
            self.set_up.start_dictionary("en")

    def _switch(self, model: str) -> None:
        from canvas_core.engine import loader

        try:
            # An unknown, gated or unsupported model is found out while the old one still serves.
            loader.check(model)
            self.progress = Progress(f"Finishing earlier requests before {model}")
            with self.admission.turn_alone():
                previous = self.lab.info.name if self.lab else None
                self._replace(model)
                if self.lab is None and previous:
                    self.switch_failure = self.failure
                    self._replace(previous)
        except ModelError as error:
            self._not_switched(f"Cannot load {model}: {error}")
            log.error("%s", self.switch_failure)
        except Exception:
            self._not_switched(_UNEXPLAINED)
            log.exception("The model could not be loaded.")
        finally:
            self._switching.release()

    def _not_switched(self, reason: str) -> None:
        self.switch_failure, self.failure = reason, None if self.lab else reason

    def _replace(self, model: str) -> None:
        from canvas_core.engine.hardware import release_memory

        self.settled.clear()
        with self._idle_work:
            self.lab = None
        release_memory()
        self._settle(partial(self._warm_lab, model))

    def _note(self, progress: Progress) -> None:
        self.progress = progress
