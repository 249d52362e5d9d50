"""Keeps threads that share a model on the CPU from slowing each other.

GNU OpenMP gives every thread that calls torch a pool of workers, and keeps it. Once all workers together outnumber the
cores, they sleep between operations and must be woken for each. So a thread ends its workers before it waits.
"""

import ctypes
import os
import platform
import threading
import time
from collections.abc import Callable
from functools import cache

import torch

_OMP_PAUSE_SOFT = 1


def release_threads(device: torch.device) -> None:
    """Ends this thread's workers. Its next operation starts new ones, in about 0.1 ms each."""
    if device.type == "cpu" and (pause := _pause_function()):
        pause(_OMP_PAUSE_SOFT)


class ModelLock:
    """A re-entrant lock that threads get in the order in which they asked. Each ends its workers before it waits."""

    def __init__(self, device: torch.device) -> None:
        self._device, self._changed = device, threading.Condition()
        self._line: dict[int, int] = {}  # how often each thread has entered; the first one holds the lock
        self.released_at = time.monotonic()
        self.steering_thread: int | None = None  # it holds the lock for a user's own passes

    def __enter__(self) -> None:
        with self._changed:
            thread = threading.get_ident()
            self._line[thread] = self._line.get(thread, 0) + 1
            try:
                self._wait()
            except BaseException:
                self.__exit__()
                raise

    def __exit__(self, *_error: object) -> None:
        with self._changed:
            thread = threading.get_ident()
            self._line[thread] -= 1
            if not self._line[thread]:
                del self._line[thread]
                self.released_at = time.monotonic()
                self._changed.notify_all()

    def give_way(self) -> None:
        """Lets each thread that waits have a turn. The holder must have no hook attached."""
        with self._changed:
            self._line[threading.get_ident()] = self._line.pop(threading.get_ident())
            self._changed.notify_all()
            self._wait()

    @property
    def held(self) -> bool:
        """Whether this thread holds it."""
        with self._changed:
            return next(iter(self._line), None) == threading.get_ident()

    @property
    def wanted(self) -> bool:
        return bool(self._line)

    def _wait(self) -> None:
        if not self.held:
            self.release_threads()
            self._changed.wait_for(lambda: self.held)

    def release_threads(self) -> None:
        release_threads(self._device)


@cache
def _pause_function() -> Callable[[int], int] | None:
    if platform.system() != "Linux":
        return None
    try:
        return ctypes.CDLL("libgomp.so.1", os.RTLD_NOLOAD).omp_pause_resource_all
    except (OSError, AttributeError):
        return None
