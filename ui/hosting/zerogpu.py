"""ZeroGPU, where the server has no GPU: each request borrows one, in a worker that is forked for it."""

import math
import os
import threading
from collections.abc import Callable, Generator, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gradio as gr

from canvas_core import Comparison, InputError, ModelError, Request
from canvas_core.conversation.chat import Chat
from canvas_core.data.sets import QuestionSet
from canvas_core.mixing.translator import Ask
from canvas_core.serving.work import Work, run_here
from canvas_core.study.format import RESULTS
from canvas_core.study.settings import Study
from canvas_core.tagging.lexicon import _LOADING
from ui.hosting.methods import MethodList

if TYPE_CHECKING:
    from canvas_core.lab import Lab


# Estimates with room to spare, never measured on a Space. A new worker first runs the trial and works out μ.
_SECONDS_TO_START = 6
_SECONDS_PER_LAYER_AND_TOKEN = 0.0015
# A method that chooses writes about two answers' worth, in up to four short decodes. An edit only adds a row.
_DECODES_TO_CHOOSE = 2
# An upload's study runs in pieces of about this long, and in batches of this size on a GPU.
PIECE_SECONDS, GPU_BATCH = 8, 8


def seconds_for(args: tuple[Any, ...], layers: int) -> float:
    """How long work with these arguments may take.

    A visitor needs up to 1.5 times that much quota left, whatever the work then uses. An anonymous one has 120 s a day.
    """
    choosers = sum(len(given.choosers) for given in args if isinstance(given, MethodList))
    for given in args:
        if isinstance(given, Request | Chat | Study):
            choosers += not isinstance(given, Chat) and given.recommend
            seconds = _decoding((1 + choosers * _DECODES_TO_CHOOSE) * given.max_new_tokens, layers)
            if isinstance(given, Study):
                # A piece ends with the first batch that is written after its time is up.
                seconds = min(seconds * _batches_left(args), PIECE_SECONDS + seconds)
            return _SECONDS_TO_START + seconds
        if isinstance(given, Comparison):  # A view of a result, such as a trace: at most a draft, and then its answers.
            return _SECONDS_TO_START + _decoding(_DECODES_TO_CHOOSE * given.request.max_new_tokens, layers)
        if isinstance(given, list) and given and all(isinstance(each, Ask) for each in given):
            return _SECONDS_TO_START + _decoding(max(ask.tokens for ask in given), layers)
    return math.inf


def _decoding(tokens: int, layers: int) -> float:
    return tokens * layers * _SECONDS_PER_LAYER_AND_TOKEN


def _batches_left(args: tuple[Any, ...]) -> int:
    """How many batches an upload's study has still to run. Its first row is a batch of its own."""
    rows = next(len(given.rows) for given in args if isinstance(given, QuestionSet))
    folder = next(given for given in args if isinstance(given, Path))
    done = sum(path.read_bytes().count(b"\n") for path in folder.glob(RESULTS))
    return math.ceil((rows - max(done, 1)) / GPU_BATCH) + (not done)


def is_present() -> bool:
    """Whether this is a ZeroGPU Space, by the variable that `spaces` reads."""
    return os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")


def _fork_alone(fork: Callable[[], int]) -> int:
    """Forks one worker at a time, since on Python 3.12 filelock refuses a fork while another is under way.

    The lock is the word lists', because a worker forked while a keystroke loads one would wait for it for ever.
    """
    with _LOADING:
        return fork()


class ZeroGpu:
    """Runs each request on a borrowed GPU. Make it in the main thread before the page is built, and load before launch.

    `spaces` imitates CUDA in that thread alone, and at the launch it puts away what was placed there for its workers.
    """

    def __init__(self, most_seconds: int) -> None:
        import spaces

        # It could otherwise lend a GPU to every handler, and typing would spend the visitor's quota.
        spaces.disable_gradio_auto_wrap()
        # transformers reads weights in threads of its own.
        os.environ["HF_DEACTIVATE_ASYNC_LOAD"] = "1"
        os.fork = partial(_fork_alone, os.fork)
        self._lab: Lab | None = None
        self._tried = False
        self._most_seconds = most_seconds
        # One function for all work, so that a worker that is still warm can take any request.
        self._borrow = spaces.GPU(duration=self._duration)(self._in_worker)

    def load(self, model: str | None, **options: Any) -> "Lab":
        from canvas_core.engine import loader
        from canvas_core.lab import Lab

        self._lab = Lab(*loader.load(model, **options, trial=False))
        return self._lab

    def run(self, _lab: "Lab", work: Work, args: tuple[Any, ...]) -> Generator[Any, None, None]:
        """Runs `work` in a GPU worker and yields its items.

        The worker has its own copy of the lab, through the fork.
        """
        items = self._borrow(work, args)
        try:
            for item in items:
                if isinstance(item, InputError | ModelError):
                    raise item
                yield item
        except gr.Error as refusal:
            raise ModelError(f"ZeroGPU: {refusal.message!s}") from None
        finally:
            # Closing waits for the worker's step to end, and a closed tab gets here on the server's own thread.
            threading.Thread(target=items.close, name="release-gpu", daemon=True).start()

    def _duration(self, _work: Work, args: tuple[Any, ...]) -> int:
        assert self._lab is not None
        return math.ceil(min(seconds_for(args, self._lab.info.layers), self._most_seconds))

    def _in_worker(self, work: Work, args: tuple[Any, ...]) -> Iterator[Any]:
        assert self._lab is not None
        try:
            yield from run_here(self._lab, self._after_trial, (work, *args))
        except (InputError, ModelError) as error:
            # Of an error that is raised, `spaces` passes on only the name of the class.
            yield (InputError if isinstance(error, InputError) else ModelError)(str(error))

    def _after_trial(self, lab: "Lab", work: Work, *args: Any) -> Iterator[Any]:
        from canvas_core.engine.accel.trial_run import speed_up

        if not self._tried:
            speed_up(lab.network)
            self._tried = True
        yield from work(lab, *args)
