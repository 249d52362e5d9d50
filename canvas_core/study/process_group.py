"""The processes that share a run: one, or those that torchrun started."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

from canvas_core.errors import InputError, ModelError

_Item = TypeVar("_Item")


class ProcessGroup:
    """Only the leader touches the run folder, so machines need no shared disk."""

    def __init__(self, state: Any = None) -> None:
        self._state = state  # accelerate's; None for a process on its own
        self.size: int = state.num_processes if state else 1
        self.leads: bool = state.is_main_process if state else True

    def device(self, asked: str) -> str:
        """Gives each process of a machine its own GPU."""
        if self._state and asked in ("auto", "cuda"):
            import torch

            if torch.cuda.is_available():
                return f"cuda:{self._state.local_process_index % torch.cuda.device_count()}"
        return asked

    def share(self, items: list[_Item]) -> list[_Item]:
        """This process's stretch of `items`."""
        if not self._state:
            return items
        with self._state.split_between_processes(items) as mine:
            # With fewer items than processes, accelerate may hand the last item out again.
            return list(mine) if self._state.process_index < len(items) else []

    def from_leader(self, make: Callable[[], _Item]) -> _Item:
        return self.gather([make()] if self.leads else [])[0]

    def gather(self, items: list[_Item]) -> list[_Item]:
        """The items of every process, in the processes' order. Waits for them all."""
        if not self._state:
            return items
        from accelerate.utils import gather_object

        try:
            return gather_object(items)
        except RuntimeError as error:
            raise ModelError("Another process of this run has stopped. The same command resumes it.") from error


@contextmanager
def joined() -> Iterator[ProcessGroup]:
    expected = os.environ.get("WORLD_SIZE", "1")
    if expected == "1" or "MASTER_ADDR" not in os.environ:
        yield ProcessGroup()
        return
    from accelerate import PartialState

    # Only records are exchanged, so the CPU backend serves GPUs too. One may wait long for another's download.
    state = PartialState(cpu=True, timeout=timedelta(hours=6))
    try:
        if str(state.num_processes) != expected:
            raise InputError(f"WORLD_SIZE is {expected}, but {state.num_processes} joined. Start them with torchrun.")
        yield ProcessGroup(state)
    finally:
        state.destroy_process_group()
