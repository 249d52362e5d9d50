"""The one runner: it has a backend answer a task into a run folder, in one process or several, and can resume."""

import os
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from canvas_core.errors import InputError, MethodError, ModelError
from canvas_core.study import run_folder
from canvas_core.study.endpoint import Endpoint
from canvas_core.study.format import BaseManifest, BaseRecord, JudgeUsed
from canvas_core.study.judge import Check, verdicts
from canvas_core.study.task import Answerer, Backend, Task

if TYPE_CHECKING:
    from canvas_core.methods.method import Method

_Item = TypeVar("_Item")
# A local model's first window is small, so that rows and progress come at once. Each is this many times the last.
_FIRST_WINDOW, _WINDOW_GROWTH = 2, 4


class ProcessGroup:
    """The processes that share a run. Only the leader touches the run folder, so machines need no shared disk."""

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


class Step(NamedTuple):
    done: int
    total: int


def run_task(
    task: Task[Any],
    backend: Backend,
    folder: Path,
    judge: Endpoint | None = None,
    processes: ProcessGroup | None = None,
) -> Generator[Step, None, None]:
    """Runs a task into a folder, and yields at the start and after each write.

    Closing the generator stops the run, and calling it again resumes.
    """
    processes = processes or ProcessGroup()
    task.check_methods(backend.methods)
    total = sum(map(len, task.groups))
    shared = _asked_for(task, backend.methods, judge)
    shared |= {"model": backend.used, "rows": total, "machines": (backend.machine(processes.size),)}
    manifest = task.manifest(backend, shared)
    with run_folder.claimed_for_run(folder) if processes.leads else nullcontext():
        manifest = _agreed(processes.gather([manifest]))
        manifest, done = processes.from_leader(lambda: _begin(task, folder, manifest))
        left = [rest for group in task.groups if (rest := [sample for sample in group if sample.id not in done])]
        finished = total - sum(map(len, left))
        yield Step(finished, total)
        backend.warm_up(total - finished, timed=task.times_rows)
        answer = task.answerer(backend, manifest)
        most = len(left) if isinstance(backend, Endpoint) else _FIRST_WINDOW
        while left:
            window = min(most, *processes.gather([task.window(backend)])) * processes.size
            most = min(most * _WINDOW_GROWTH, len(left))
            mine, errors = _answered(answer, backend, processes.share(left[:window]))
            judged = zip(mine, with_verdicts(mine, task.checks, judge), strict=True)
            records = processes.gather([_stored(task, sample, record) for (sample, _), record in judged])
            if processes.leads:
                run_folder.append(folder, records)
            if errors := processes.gather(errors):
                raise errors[0]
            del left[:window]
            finished += len(records)
            yield Step(finished, total)


def check_folder(task: Task[Any], folder: Path, methods: Mapping[str, "Method"], judge: Endpoint | None) -> None:
    """Refuses a folder that holds another run, without waiting for a model to load."""
    task.check_methods(methods)
    asked = _asked_for(task, methods, judge)
    if any(method.awaits_weights for method in methods.values()):
        del asked["methods"]  # The model decides which weights they get.
    with run_folder.claimed(folder):
        run_folder.check_resumable(folder, task.kind, asked)


def _asked_for(task: Task[Any], methods: Mapping[str, "Method"], judge: Endpoint | None) -> dict[str, Any]:
    return {
        "settings": task.settings,
        "data": task.data,
        "methods": {name: method.info for name, method in methods.items()},
        "judge": judge_used(judge),
    }


def judge_used(judge: Endpoint | None) -> JudgeUsed | None:
    return JudgeUsed(model=judge.model, extra_fields=judge.extra_fields or None) if judge else None


def _agreed(manifests: list[BaseManifest]) -> BaseManifest:
    """Checks that all processes have the same run, and gives the leader's manifest with all their machines."""
    first, *others = (run_folder.deciding(dict(each)) for each in manifests)
    if any(other != first for other in others):
        raise InputError("The processes differ in model, data, methods or settings. Give each the same command.")
    every = [machine for each in manifests for machine in each.machines]
    machines = tuple(machine for place, machine in enumerate(every) if machine not in every[:place])
    return manifests[0].model_copy(update={"machines": machines})


def _begin(task: Task[Any], folder: Path, manifest: BaseManifest) -> tuple[BaseManifest, set[str]]:
    done = run_folder.begin(folder, task.kind, manifest)
    task.before_resuming(folder, len(done))
    return task.kind.read_manifest(folder), done


def _answered(
    answer: Answerer[Any], backend: Backend, groups: Sequence[Sequence[Any]]
) -> tuple[list[tuple[Any, BaseRecord]], list[MethodError]]:
    """Gives the samples with their records.

    If a method fails, it gives those before the failing group, and the error.
    """
    samples = [sample for group in groups for sample in group]
    try:
        return list(zip(samples, backend.within_memory(lambda: answer(samples)) if samples else [], strict=True)), []
    except MethodError as error:
        if len(groups) == 1:
            return [], [error]
    half = len(groups) // 2
    first, errors = _answered(answer, backend, groups[:half])
    second, errors = ([], errors) if errors else _answered(answer, backend, groups[half:])
    return first + second, errors


def with_verdicts(
    answered: Sequence[tuple[Any, BaseRecord]],
    checks_for: Callable[[Any, Any], dict[str, Check]],
    judge: Endpoint | None,
) -> list[BaseRecord]:
    """Adds the judge's verdicts to records.

    `answered` has samples with records, and `checks_for` is as `Task.checks`.
    """
    checks = [
        {name: checks_for(sample, answer) if judge else {} for name, answer in record.answers.items()}
        for sample, record in answered
    ]
    asked = (check for row in checks for fields in row.values() for check in fields.values())
    passed = verdicts(judge, asked) if judge else {}
    records = []
    for (_, record), row in zip(answered, checks, strict=True):
        answers = {
            name: answer.model_copy(update={field: passed[check] for field, check in row[name].items()})
            for name, answer in record.answers.items()
        }
        records.append(record.model_copy(update={"answers": answers}))
    return records


def _stored(task: Task[Any], sample: Any, record: BaseRecord) -> BaseRecord:
    answers = {name: task.stored(sample, each) for name, each in record.answers.items()}
    return record.model_copy(update={"answers": answers})
