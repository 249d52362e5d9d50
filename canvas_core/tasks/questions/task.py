"""The question task. Each row is asked mixed and in each pure language, with any passages that were found for it."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from canvas_core.data.rows import Row
from canvas_core.data.sets import QuestionSet, balanced_sample, digest, select
from canvas_core.errors import InputError
from canvas_core.measures.choices import listed_options
from canvas_core.measures.scores import RULES
from canvas_core.reports.table import Report
from canvas_core.study.endpoint import Completion, Endpoint, system_and_user
from canvas_core.study.judge import Check
from canvas_core.study.settings import TAGGER_READS, Study
from canvas_core.study.task import Answerer, Backend, Task
from canvas_core.tagging import tag
from canvas_core.tasks.questions import rescore
from canvas_core.tasks.questions.format import BASE, STUDY, Manifest, Record, Run, StoredAnswer
from canvas_core.tasks.questions.planner import Planner, Posed
from canvas_core.tasks.questions.records import checks_for, marked, record_of

_Chat = tuple[str, str]  # the system and the user message


class ServedAnswerer:
    def __init__(self, endpoint: Endpoint, planner: Planner) -> None:
        self._endpoint, self._planner = endpoint, planner
        self._questions, self._study = planner.questions, planner.study
        self._known: dict[_Chat, Completion] = {}

    def records(self, rows: Sequence[Row]) -> list[Record]:
        started = time.perf_counter()
        planned = [self._planner.plan(row, self._chats) for row in rows]
        self._ask([chat for plan in planned if isinstance(plan, dict) for chat in plan.values()])
        seconds = round((time.perf_counter() - started) / len(rows), 4)
        return [
            self._record(row, plan, seconds) if isinstance(plan, dict) else plan
            for row, plan in zip(rows, planned, strict=True)
        ]

    def _chats(self, row: Row, posed: Posed) -> dict[str, _Chat]:
        wordings = (posed.counterparts if self._study.counterpart_answers else {}) | {BASE: posed.request.question}
        lead, trail = posed.around
        return {name: (posed.request.instruction, lead + text + trail) for name, text in wordings.items()}

    def _ask(self, chats: list[_Chat]) -> None:
        """Asks each chat once. Rows that share one stand together, so only the last window's replies are kept."""
        self._known = {chat: self._known[chat] for chat in chats if chat in self._known}
        new = [chat for chat in dict.fromkeys(chats) if chat not in self._known]
        messages = [system_and_user(*chat) for chat in new]
        self._known.update(zip(new, self._endpoint.replies(messages, self._study.max_new_tokens), strict=True))

    def _record(self, row: Row, chats: dict[str, _Chat], seconds: float) -> Record:
        replies = {name: self._known[chat] for name, chat in chats.items()}
        if refusal := next((reply.refusal for reply in replies.values() if reply.refusal), None):
            # A server's reason may quote the question.
            return self._planner.refused(row, refusal if self._questions.stores_text else "The endpoint refused it.")
        source = self._study.source
        target = row.language or tag(row.question, source).target
        answers = {
            name: marked(StoredAnswer(text=reply.text, tokens=reply.tokens, finish=reply.finish), row, source, target)
            for name, reply in replies.items()
        }
        return record_of(self._questions, row, answers=answers, seconds=seconds)


def shown_options(row: Row) -> str:
    """Gives the text of a row's options. It follows the question unsteered, since steering would blur their letters."""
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
        from canvas_core.tasks.questions.local import experts_of, study_mu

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
        from canvas_core.tasks.questions.local import LocalAnswerer

        return LocalAnswerer(backend, planner, manifest, self.rows, self._timed).records

    def window(self, backend: Backend) -> int:
        # A sweep holds many more variants of each row in memory.
        return backend.batch_size if self.settings.sweeps else super().window(backend)

    def before_resuming(self, folder: Path, done: int) -> None:
        rescore.before_resuming(folder, self.questions, done)

    def checks(self, sample: Row, answer: StoredAnswer) -> dict[str, Check]:
        return checks_for(sample, answer)

    def stored(self, answer: StoredAnswer) -> StoredAnswer:
        """Replaces an answer's text with a hash if the run may not hold it.

        That still shows which answers are equal.
        """
        if self.questions.stores_answers or not answer.text:
            return answer
        return answer.model_copy(update={"text": f"#{digest([answer.text])[:8]}"})

    @classmethod
    def report(cls, run: Run, keys: Sequence[str], against: str | None, by: str | None) -> Report:
        from canvas_core.tasks.questions.report import build_report  # imports pandas, which answering does not need

        return build_report([run], keys, against=against, by=by)
