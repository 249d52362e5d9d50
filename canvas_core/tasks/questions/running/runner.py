"""A whole study: from a question set to a finished run folder, from wherever it was left."""

from collections.abc import Generator
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import numpy as np

from canvas_core.backends.provenance import Machine
from canvas_core.engine.pipeline import BATCH_SIZE
from canvas_core.errors import InputError
from canvas_core.lab import Lab
from canvas_core.measures.scores import RULES
from canvas_core.study import provenance, write_folder
from canvas_core.study.process_group import ProcessGroup
from canvas_core.tasks.questions.data.sets import QuestionSet, select
from canvas_core.tasks.questions.format import Manifest, read_manifest
from canvas_core.tasks.questions.running import rescoring
from canvas_core.tasks.questions.running.worker import Worker
from canvas_core.tasks.questions.settings import Study

# Batches between two writes. More would sort better by length, and lose more to a kill.
_WINDOW_BATCHES = 4


class Step(NamedTuple):
    done: int
    total: int


def run_study(
    lab: Lab,
    questions: QuestionSet,
    study: Study,
    folder: Path,
    batch_size: int = BATCH_SIZE,
    team: ProcessGroup | None = None,
) -> Generator[Step, None, None]:
    """Yields once at the start and after each write. Closing it stops the run, and calling it again resumes."""
    if batch_size < 1:
        raise InputError(f"The batch size must be at least 1, not {batch_size}.")
    team = team or ProcessGroup()
    rows = select(questions, study)
    worker = Worker(lab.network, questions, rows, study, batch_size)
    manifest = Manifest(
        model=provenance.model_used(lab.info),
        data=questions.used,
        settings=study,
        rows=len(rows),
        first_layer=worker.control[0],
        last_layer=worker.control[-1],
        mu=tuple(round(float(value), 6) for value in worker.background.mu),
        mu_language=worker.background.language,
        mu_questions=worker.background.own_questions,
        scoring=RULES,
        machines=(provenance.machine(lab.info, team.size, batch_size),),
    )
    with write_folder.claimed(folder) if team.leads else nullcontext():
        manifest = _agreed(team.gather([manifest]))
        done = set(team.gather(list(write_folder.begin(folder, manifest)) if team.leads else []))
        if team.leads:
            rescoring.before_resuming(folder, questions, len(done))
        # A resumed run keeps its μ, wherever that came from.
        mu = np.array(team.gather(list(read_manifest(folder).mu) if team.leads else []))
        left = [row for row in rows if row.id not in done]
        yield Step(len(rows) - len(left), len(rows))
        while left:
            # A sweep holds many more variants of each row in memory.
            window = min(team.gather([worker.batch_size])) * (1 if study.sweeps else _WINDOW_BATCHES) * team.size
            records = team.gather(worker.records(team.share(left[:window]), mu))
            if team.leads:
                write_folder.append(folder, records)
            del left[:window]
            yield Step(len(rows) - len(left), len(rows))


def _agreed(manifests: list[Manifest]) -> Manifest:
    """The leader's manifest with every process's machine."""
    first = manifests[0]
    machines: list[Machine] = []
    for each in manifests:
        if (each.model, each.data.sha256, each.settings) != (first.model, first.data.sha256, first.settings):
            raise InputError("The processes differ in model, precision, data or settings. Give each the same command.")
        machines += [machine for machine in each.machines if machine not in machines]
    return first.model_copy(update={"machines": tuple(machines)})
