"""Packing takes about ten seconds a gigabyte, so a large model answers unpacked while it goes on."""

import threading
import time
import weakref
from collections.abc import Iterator

from torch import nn

from canvas_core.engine.accel.openmp import ModelLock
from canvas_core.engine.accel.packing import pack, unpacked_weights

# Weights that take a second or two.
_MOST_PACKED_AT_ONCE = 150e6
# Longer than any pause within one question.
_IDLE_SECONDS = 1.0
# A model that is never left idle gives up a turn now and then, once its first answers are out.
_FIRST_ANSWERS_SECONDS = 60.0
_POLL_SECONDS = 0.1


class BackgroundPacking:
    def __init__(self, steps: Iterator[None], lock: ModelLock) -> None:
        self._steps, self._lock = steps, lock
        self.done = False

    def start(self) -> None:
        # Not a daemon: Python aborts if it ends one that is inside torch. It ends by itself after the main thread.
        threading.Thread(target=_run, args=(weakref.ref(self), self._lock), name="packing", daemon=False).start()

    def finish(self) -> None:
        """Does the rest now: for a long run, or before anything is timed."""
        while not self.done:
            self.step()

    def step(self) -> None:
        # Under the lock, since a pass that shared its cores with packing would be slowed severalfold.
        with self._lock:
            try:
                next(self._steps)
            except StopIteration:
                self.done = True


def start_packing(model: nn.Module, lock: ModelLock) -> BackgroundPacking:
    packing = BackgroundPacking(pack(model), lock)
    if unpacked_weights(model) > _MOST_PACKED_AT_ONCE:
        packing.start()
    else:
        packing.finish()
    return packing


def _run(reference: "weakref.ref[BackgroundPacking]", lock: ModelLock) -> None:
    """It holds the model only during a step, so a model that is dropped is freed."""
    due = time.monotonic() + _FIRST_ANSWERS_SECONDS
    own_release = None
    while threading.main_thread().is_alive() and (packing := reference()) and not packing.done:
        now = time.monotonic()
        idle = lock.released_at == own_release or now - lock.released_at > _IDLE_SECONDS
        turn = (idle and not lock.wanted) or now > due
        if turn:
            packing.step()
            own_release, due = lock.released_at, max(due, time.monotonic() + _IDLE_SECONDS)
        del packing
        if not turn:
            lock.release_threads()
            time.sleep(_POLL_SECONDS)
