"""The model or endpoint behind a command: running a task on it, also under torchrun, and translating with it."""

from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from canvas_core.cli.options import ModelFlags
from canvas_core.cli.terminal import load_lab, show_progress
from canvas_core.errors import InputError
from canvas_core.study.endpoint import Endpoint
from canvas_core.study.runner import check_folder, joined, run_task
from canvas_core.study.task import Backend, Task

if TYPE_CHECKING:
    from canvas_core.methods.method import Method
    from canvas_core.mixing.translator import Translator


def run_to_end(
    make_task: Callable[[], Task[Any]],
    folder: Path,
    model: ModelFlags | Endpoint,
    batch_size: int,
    methods: Mapping[str, "Method"],
    judge: Endpoint | None,
) -> bool:
    """Runs a task to its end, and says if this process is the leader, which alone reads data and has the folder."""

    def checked_task() -> Task[Any]:
        task = make_task()
        check_folder(task, folder, methods, judge)
        return task

    with joined() as processes:
        task = processes.from_leader(checked_task)
        if isinstance(model, Endpoint):
            backend: Backend = model
        else:
            from canvas_core.study.local_backend import LocalBackend

            lab = load_lab(replace(model, device=processes.device(model.device)), methods.values())
            backend = LocalBackend(lab, batch_size, methods)
        with closing(run_task(task, backend, folder, judge, processes)) as steps:
            show_progress(steps, quiet=not processes.leads)
        return processes.leads


def check_one_model(context: typer.Context, served: Endpoint | None) -> None:
    given = context.get_parameter_source("model")
    if served and given and given.name == "COMMANDLINE":
        raise InputError("--model and --endpoint both name the model that translates. Leave out one of the two.")


def load_translator(model: ModelFlags | Endpoint, batch_size: int) -> "Translator":
    from canvas_core.mixing.translator import Translator

    if isinstance(model, Endpoint):
        return Translator.on(model)
    from canvas_core.study.local_backend import LocalBackend

    return Translator.on(LocalBackend(load_lab(model), batch_size))
