"""What an upload asks of the model, in short pieces between which others take their turn: mixing, then its study."""

import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from canvas_core import InputError, MethodError
from canvas_core.alignment.encoder import Encoder
from canvas_core.data.mixed import MixJob, MixOutcome
from canvas_core.data.rows import Row
from canvas_core.data.sets import QuestionSet
from canvas_core.mixing.journal import Journal
from canvas_core.mixing.mixer import Mixer
from canvas_core.mixing.settings import Mixing
from canvas_core.mixing.translator import Ask, Translator, local_replies
from canvas_core.study.endpoint import Completion
from canvas_core.study.format import MANIFEST, RESULTS
from canvas_core.study.runner import check_folder, run_task
from canvas_core.study.settings import Study
from canvas_core.study.task import Backend
from canvas_core.tasks.questions.format import read_manifest
from canvas_core.tasks.questions.task import QuestionTask
from ui.hosting.host import ModelHost
from ui.hosting.methods import Failures, MethodList, culprit
from ui.hosting.zerogpu import GPU_BATCH, PIECE_SECONDS

if TYPE_CHECKING:
    from canvas_core import Lab
# Batches are small, since Stop and the progress bar wait for each.
_TRANSLATIONS_AT_ONCE = 4
_CHANGED = "The server’s {} changed since these rows were run. Upload the file again to start over."


class UploadMixer:
    def __init__(self, pairs: Sequence[Row], source: str, folder: Path, *, translates: bool) -> None:
        self.pairs, self._translates = pairs, translates
        self._settings, self._journal = Mixing(source=source), Journal(folder / "mixing.work")
        self.stage, self.done, self.total = "mixed", 0, len(pairs)
        self.outcome: MixOutcome | None = None

    def steps(self, models: ModelHost, call: Callable[..., Any]) -> Generator[None, None, None]:
        """Translates and mixes the pairs step by step, and then sets `outcome`. Called again, it resumes.

        `call` stands for `models.call`.
        """
        import torch

        from canvas_core.engine.accel.openmp import release_threads

        job = MixJob(self.pairs, Mixer(self._settings, _encoder(), self._journal))
        if self._translates and job.untranslated:
            for done, total in job.translating(_translator(models, call)):
                self.stage, self.done, self.total = "translated", done, total
                yield
        for done, total in job.aligning():
            self.stage, self.done, self.total = "mixed", done, total
            # The next step may come on another thread.
            release_threads(torch.device("cpu"))
            yield
        outcome = job.outcome()
        outcome.check_any()
        self.outcome = outcome


@cache
def _encoder() -> Encoder:
    """Loads the encoder on the CPU, where it takes no GPU memory from the page's model."""
    return Encoder(device="cpu")


def _translator(models: ModelHost, call: Callable[..., Any]) -> Translator:
    from canvas_core.study.local_backend import LocalBackend

    named = Translator.on(LocalBackend(models.wait(), _TRANSLATIONS_AT_ONCE))
    return replace(named, replies=partial(call, _replies))


def _replies(lab: "Lab", asks: Sequence[Ask]) -> list[Completion]:
    from canvas_core.study.local_backend import LocalBackend

    return local_replies(LocalBackend(lab, _TRANSLATIONS_AT_ONCE, interactive=True), asks)


class _WatchedTask(QuestionTask):
    """Writes its first row alone and then each batch, since the progress bar and Stop wait for a write."""

    begun = False

    def window(self, backend: Backend) -> int:
        return backend.batch_size if self.begun else 1


def piece(
    lab: "Lab", questions: QuestionSet, study: Study, folder: Path, methods: MethodList, failed: Failures
) -> Iterator[Failures]:
    """Runs an upload's study for about PIECE_SECONDS. After each write, it yields the methods that are left out."""
    from canvas_core.study.local_backend import LocalBackend

    fitting, unfit = methods.for_model(lab)
    failed = unfit | failed
    usable = {name: method for name, method in fitting.items() if name not in failed}
    backend = LocalBackend(lab, 2 if lab.info.device == "cpu" else GPU_BATCH, usable, interactive=True)
    task = _WatchedTask(questions, study)
    if (folder / MANIFEST).exists():
        if read_manifest(folder).model != backend.used:
            raise InputError(_CHANGED.format("model has"))
        try:
            check_folder(task, folder, usable, None)
        except InputError:
            raise InputError(_CHANGED.format("methods or settings have")) from None
    deadline = time.monotonic() + PIECE_SECONDS
    try:
        with closing(run_task(task, backend, folder)) as steps:
            task.begun = next(steps).done > 0
            for _ in steps:
                task.begun = True
                yield failed
                if time.monotonic() > deadline:
                    return
    except MethodError as error:
        failed = failed | {culprit(error, usable): str(error)}
        # A run has the same methods in every row, and a visitor cannot mend this one: start again without it.
        for path in (*folder.glob(MANIFEST), *folder.glob(RESULTS)):
            path.unlink()
        yield failed
