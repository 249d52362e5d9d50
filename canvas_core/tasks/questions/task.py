"""The question task. Each row is asked mixed and in each pure language, with any passages that were found for it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from canvas_core.backends.endpoint import Endpoint
from canvas_core.errors import InputError
from canvas_core.measures.choices import listed_options
from canvas_core.measures.scores import RULES
from canvas_core.study.judge import Check
from canvas_core.study.table import Report
from canvas_core.study.task import Answerer, Backend, Task
from canvas_core.tasks.questions.data.sets import QuestionSet, balanced_sample, digest, select
from canvas_core.tasks.questions.format import STUDY, Manifest, Run, StoredAnswer
from canvas_core.tasks.questions.rows import Row
from canvas_core.tasks.questions.rubrics import checks_for
from canvas_core.tasks.questions.running import rescoring
from canvas_core.tasks.questions.running.planning import Planner, Posed
from canvas_core.tasks.questions.running.served import ServedAnswerer
from canvas_core.tasks.questions.settings import TAGGER_READS, Study


def shown_options(row: Row) -> str:
    """They follow the question, outside its span: steering them would blur their letters."""
    if not row.choices:
        return ""
    return row.lettered_options * (listed_options(row.question) != row.choices) + "\nAnswer with the letter only."


class QuestionTask(Task[Row]):
    kind, run = STUDY, Run
    settings: Study

    def __init__(self, questions: QuestionSet, study: Study) -> None:
        self.questions, self.settings, self.data = questions, study, questions.used
        self.rows = select(questions, study)
        for name in TAGGER_READS.get(study.tagger, ()):
            if not any(getattr(row, name) for row in self.rows):
                raise InputError(
                    f"The tagger {study.tagger!r} reads the column {name}, which {questions.name} lacks. "
                    "Add it, or choose another tagger."
                )
        self.groups = [[row] for row in self.rows]
        timed = len(self.rows) // 100 if study.timed is None else study.timed
        self._timed = {row.id for row in balanced_sample(self.rows, timed, study.seed)}
        self.times_rows = bool(self._timed)

    def pose(self, row: Row) -> Posed:
        request = row.request(self.settings)
        before, after = request.around
        return Posed(request, (before, after + shown_options(row)))

    def manifest(self, backend: Backend, shared: dict[str, Any]) -> Manifest:
        study = self.settings
        if isinstance(backend, Endpoint):
            return Manifest(**shared, first_layer=0, last_layer=0, mu=(), mu_language=study.source, scoring=RULES)
        # These import torch, as does the local answerer.
        from canvas_core.tasks.questions.running.experts import experts_of
        from canvas_core.tasks.questions.running.study_mu import study_mu

        control = study.steering.layers(backend.network.depth)
        rows = [self.questions.completed.get(row.id, row) for row in self.questions.rows]
        background = backend.within_memory(lambda: study_mu(backend.network, study.source, rows, backend.batch_size))
        return Manifest(
            **shared,
            first_layer=control[0],
            last_layer=control[-1],
            mu=tuple(round(float(value), 6) for value in background.mu),
            mu_language=background.language,
            mu_questions=background.own_questions,
            scoring=RULES,
            experts=experts_of(backend.network),
            times_canvas_alone=True,
        )

    def answerer(self, backend: Backend, manifest: Manifest) -> Answerer[Row]:
        planner = Planner(self.questions, self.settings, self.pose)
        if isinstance(backend, Endpoint):
            return ServedAnswerer(backend, planner).records
        from canvas_core.tasks.questions.running.local import LocalAnswerer

        return LocalAnswerer(backend, planner, manifest, self.rows, self._timed).records

    def window(self, backend: Backend) -> int:
        # A sweep holds many more variants of each row in memory.
        return backend.batch_size if self.settings.sweeps else super().window(backend)

    def before_resuming(self, folder: Path, done: int) -> None:
        rescoring.before_resuming(folder, self.questions, done)

    def checks(self, sample: Row, answer: StoredAnswer) -> dict[str, Check]:
        return checks_for(sample, answer)

    def stored(self, answer: StoredAnswer) -> StoredAnswer:
        """An answer may quote its passage. A digest still shows which are equal, and an empty one stays empty."""
        if self.questions.stores_answers or not answer.text:
            return answer
        return answer.model_copy(update={"text": f"#{digest([answer.text])[:8]}"})

    @classmethod
    def report(cls, run: Run, keys: Sequence[str], against: str | None, by: str | None) -> Report:
        from canvas_core.tasks.questions.report import build_report  # imports pandas, which answering does not need

        return build_report([run], keys, against=against, by=by)
