"""Threads that wait keep no OpenMP workers, which would slow the thread that runs the model."""

import ctypes
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

from canvas_core import Lab
from tests.hosting.processes import eventually
from ui.hosting.host import ModelHost


@pytest.fixture(scope="module")
def lab(tiny_folder):
    maps = Path("/proc/self/maps")
    if not maps.exists() or "/libgomp.so.1" not in maps.read_text():
        pytest.skip("torch does not use GNU OpenMP here")
    return Lab.load(tiny_folder(), device="cpu")


def threads():
    return set(Path("/proc/self/task").iterdir())


def new_workers():
    before = threads()
    # For this thread alone, and however few cores there are.
    ctypes.CDLL("libgomp.so.1").omp_set_num_threads(max(2, torch.get_num_threads()))
    torch.ones(10**6).sum()
    workers = threads() - before
    assert workers
    return workers


def test_a_server_thread_keeps_no_workers_between_two_items(lab):
    stream = ModelHost(lab).stream(lambda _: (new_workers() for _ in range(2)))
    with ThreadPoolExecutor(1) as pool:
        workers = pool.submit(next, stream).result()
        eventually(lambda: not workers & threads())


def test_a_thread_that_waits_for_the_model_keeps_no_workers(lab):
    workers, entered = set(), threading.Event()

    def ask():
        workers.update(new_workers())
        with lab.network.lock:
            entered.set()

    with ThreadPoolExecutor(1) as pool:
        with lab.network.lock:
            pool.submit(ask)
            eventually(lambda: workers and not workers & threads())
            assert not entered.is_set()
        eventually(entered.is_set)
