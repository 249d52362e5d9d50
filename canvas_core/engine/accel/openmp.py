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
    """A re-entrant lock for which a thread waits only after it has ended its workers."""

    def __init__(self, device: torch.device) -> None:
        self._device, self._lock = device, threading.RLock()
        self._users: list[int] = []  # the threads that hold it or wait for it
        self.released_at = time.monotonic()
        self.steering_thread: int | None = None  # it holds the lock for a user's own passes

    def __enter__(self) -> None:
        self._users.append(threading.get_ident())
        try:
            if not self._lock.acquire(blocking=False):
                self.release_threads()
                self._lock.acquire()
        except BaseException:
            self._users.remove(threading.get_ident())
            raise

    def __exit__(self, *_error: object) -> None:
        self.released_at = time.monotonic()
        self._users.remove(threading.get_ident())
        self._lock.release()

    @property
    def wanted(self) -> bool:
        return bool(self._users)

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
