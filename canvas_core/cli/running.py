"""What every command that runs a task does, in one process or in each that torchrun started."""

from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from canvas_core.backends.endpoint import Endpoint
from canvas_core.cli.options import ModelFlags
from canvas_core.cli.terminal import load_lab, show_progress
from canvas_core.study.process_group import joined
from canvas_core.study.runner import check_folder, run_task
from canvas_core.study.task import Backend, Task

if TYPE_CHECKING:
    from canvas_core.methods.method import Method


def run_to_end(
    make_task: Callable[[], Task[Any]],
    folder: Path,
    model: ModelFlags | Endpoint,
    batch_size: int,
    methods: Mapping[str, "Method"],
    judge: Endpoint | None,
) -> bool:
    """Returns whether this process leads, and so has the folder. Only the leader reads the data."""

    def checked_task() -> Task[Any]:
        task = make_task()
        check_folder(task, folder, methods, judge)
        return task

    with joined() as processes:
        task = processes.from_leader(checked_task)
        if isinstance(model, Endpoint):
            backend: Backend = model
        else:
            from canvas_core.backends.local import LocalBackend

            lab = load_lab(replace(model, device=processes.device(model.device)), methods.values())
            backend = LocalBackend(lab, batch_size, methods)
        with closing(run_task(task, backend, folder, judge, processes)) as steps:
            show_progress(steps, quiet=not processes.leads)
        return processes.leads
