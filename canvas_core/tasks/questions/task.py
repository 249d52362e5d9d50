"""The question task. Each row is asked mixed and in each pure language, with any passages that were found for it."""

import time
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from canvas_core.data.rows import Row
from canvas_core.data.sets import QuestionSet, balanced_sample, select
from canvas_core.errors import InputError, MethodError
from canvas_core.measures.choices import LETTERS, listed_options
from canvas_core.measures.scores import RULES
from canvas_core.measures.words import occurrences, words
from canvas_core.methods.catalogue import BUILT_IN
from canvas_core.reports.table import Report
from canvas_core.study.endpoint import Completion, Endpoint
from canvas_core.study.judge import Check
from canvas_core.study.settings import TAGGER_READS, LongPassageRequest, Study
from canvas_core.study.task import Answerer, Backend, Chat, Task, chat_of, messages_of
from canvas_core.tagging import tag
from canvas_core.tasks.questions import rescore
from canvas_core.tasks.questions.examples import ExamplePool, example_rows
from canvas_core.tasks.questions.format import BASE, SOURCE_PROMPTED, STUDY, Manifest, Record, Run, StoredAnswer
from canvas_core.tasks.questions.planner import Planner, Posed
from canvas_core.tasks.questions.records import checks_for, marked, masked, record_of, without_quotation

if TYPE_CHECKING:
    from canvas_core.methods.method import Method

_Chosen = Mapping[str, tuple[Completion, str]]  # each method's reply and its origin

_CLASSIFIER = (
    "You are a text classifier. Return only the label that best fits the user's message. "
    "Do not reply to the message. No explanation."
)


class ServedAnswerer:
    def __init__(self, endpoint: Endpoint, planner: Planner) -> None:
        self._endpoint, self._planner = endpoint, planner
        self._questions, self._study = planner.questions, planner.study
        self._known: dict[Chat, Completion] = {}

    def records(self, rows: Sequence[Row]) -> list[Record]:
        started = time.perf_counter()
        planned = [self._planner.plan(row, lambda _, posed: posed) for row in rows]
        posed = [each for each in planned if isinstance(each, Posed)]
        answered = zip(replies := self._replies(posed), self._chosen(posed, replies), strict=True)
        seconds = round((time.perf_counter() - started) / len(rows), 4)
        return [
            self._record(row, *next(answered), seconds) if isinstance(plan, Posed) else plan
            for row, plan in zip(rows, planned, strict=True)
        ]

    def _chats(self, posed: Posed) -> dict[str, Chat]:
        system, counterparts = posed.request.instruction, self._study.counterpart_answers
        wordings = (posed.counterparts if counterparts else {}) | {BASE: posed.request.question}
        chats = {name: chat_of(system, text.join(posed.around)) for name, text in wordings.items()}
        if counterparts and posed.prompted_source:
            chats[SOURCE_PROMPTED] = chat_of(system, posed.prompted_source.join(posed.around), posed.examples or ())
        return chats

    def _replies(self, posed: Sequence[Posed]) -> list[dict[str, Completion]]:
        """Asks each chat once. Rows that share one stand together, so only the last window's replies are kept."""
        by_row = list(map(self._chats, posed))
        chats = dict.fromkeys(chat for own in by_row for chat in own.values())
        self._known = {chat: self._known[chat] for chat in chats if chat in self._known}
        new = [chat for chat in chats if chat not in self._known]
        replies = self._endpoint.replies(list(map(messages_of, new)), self._study.max_new_tokens)
        self._known.update(zip(new, replies, strict=True))
        return [{name: self._known[chat] for name, chat in own.items()} for own in by_row]

    def _chosen(self, posed: Sequence[Posed], replies: Sequence[Mapping[str, Completion]]) -> Sequence[_Chosen]:
        if not self._endpoint.methods:
            return [{}] * len(posed)
        from canvas_core.study.served_methods import ServedCase, served_choices  # imports torch, as any method does

        pairs = zip(posed, replies, strict=True)
        cases = [ServedCase(each.request, each.around, said[BASE], each.examples) for each, said in pairs]
        return served_choices(self._endpoint, cases)

    def _record(self, row: Row, replies: Mapping[str, Completion], chosen: _Chosen, seconds: float) -> Record:
        every = {name: (reply, None) for name, reply in replies.items()} | dict(chosen)
        if refusal := next((reply.refusal for reply, _ in every.values() if reply.refusal), None):
            # A server's reason may quote the question.
            return self._planner.refused(row, refusal if self._questions.stores_text else "The endpoint refused it.")
        source = self._study.source
        target = row.language or tag(row.question, source).target
        answers = {}
        for name, (reply, origin) in every.items():
            stored = StoredAnswer(text=reply.text, tokens=reply.tokens, finish=reply.finish, origin=origin)
            answers[name] = marked(stored, row, source, target)
        return record_of(self._questions, row, answers=answers, seconds=seconds)


def _prompted(methods: Mapping[str, "Method"]) -> tuple[str, ...]:
    return tuple(name for name, method in methods.items() if method.reference == "prompt")


class QuestionTask(Task[Row]):
    kind, run = STUDY, Run
    settings: Study

    def __init__(self, questions: QuestionSet, study: Study, examples: QuestionSet | None = None) -> None:
        """Sets up a study. `examples` are for the method `prompt`, in place of the set's dev rows."""
        self.questions, self.settings, self.data, self._examples = questions, study, questions.used, examples
        self.rows = select(questions, study)
        if study.by_likelihood and not any(row.candidates for row in self.rows):
            raise InputError(
                f"Answering by likelihood needs options or labels, and {questions.name} has none. "
                "Add the column options, or give --answer-type label."
            )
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
        if row.labels:
            request = LongPassageRequest(**dict(request)).but(system_prompt=self._label_prompt(row.labels))
        before, after = request.around
        return Posed(request, (before, after + self.shown_options(row)))

    def shown_options(self, row: Row) -> str:
        """The text of a row's options. It follows the question unsteered, since steering would blur their letters."""
        if not row.choices or self.settings.by_likelihood:
            return ""
        return row.lettered_options * (listed_options(row.question) != row.choices) + "\nAnswer with the letter only."

    def _label_prompt(self, labels: Sequence[str]) -> str:
        """The system prompt of a classification. Labels that are to be written follow it, unless it has them all."""
        own = self.settings.system_prompt
        if self.settings.by_likelihood or (own and all(occurrences(words(own), words(each)) for each in labels)):
            return own or _CLASSIFIER
        return f"{own or _CLASSIFIER}\nThe labels are: {'; '.join(labels)}"

    def _as_example(self, row: Row) -> tuple[str, str]:
        posed, answer = self.pose(row), (row.right_candidates or row.answers)[0]
        if self.shown_options(row):
            answer = LETTERS[row.choices.index(answer)]
        return posed.request.question.join(posed.around), answer

    def _asked(self, pool: ExamplePool | None, row: Row) -> Posed:
        """Poses a row with all that the study adds to it."""
        options = row.candidates if self.settings.by_likelihood else ()
        if self.settings.by_likelihood and not options:
            raise InputError("It has no options to choose from by likelihood.")
        return self.pose(row)._replace(options=options, examples=pool.turns_for(row) if pool else None)

    def check_methods(self, methods: Mapping[str, "Method"]) -> None:
        if prompted := _prompted(methods):
            try:
                example_rows(self.questions, self._examples, self.settings)
            except InputError as error:
                raise MethodError(f"The method {prompted[0]!r} cannot run. {error}", prompted[0]) from None
        elif self._examples:
            raise InputError("The examples are for the method prompt. Add --method prompt, or leave out --examples.")

    def manifest(self, backend: Backend, shared: dict[str, Any]) -> Manifest:
        study = self.settings
        labels = self.questions.labels if self.questions.stores_answers else ()
        shared = shared | {"scoring": RULES, "labels": labels, "prompted": _prompted(backend.methods)}
        if study.recommend:
            shared["recommender_version"] = BUILT_IN[study.recommender].version
        if isinstance(backend, Endpoint):
            if study.by_likelihood:
                raise InputError("Answering by likelihood needs a local model: an endpoint only writes.")
            return Manifest(**shared, first_layer=0, last_layer=0, mu=(), mu_language=study.source)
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
            experts=experts_of(backend.network),
        )

    def answerer(self, backend: Backend, manifest: Manifest) -> Answerer[Row]:
        pool = None
        if manifest.prompted:
            rows = example_rows(self.questions, self._examples, self.settings)
            pool = ExamplePool(rows, self.settings, self._as_example)
        planner = Planner(self.questions, self.settings, partial(self._asked, pool))
        if isinstance(backend, Endpoint):
            return ServedAnswerer(backend, planner).records
        from canvas_core.tasks.questions.local import LocalAnswerer

        return LocalAnswerer(backend, planner, manifest, self.rows, self._timed).records

    def window(self, backend: Backend) -> int:
        # A sweep holds many more variants of each row in memory.
        return max(1, super().window(backend) // (4 if self.settings.sweeps else 1))

    def before_resuming(self, folder: Path, done: int) -> None:
        rescore.before_resuming(folder, self.questions, done)

    def checks(self, sample: Row, answer: StoredAnswer) -> dict[str, Check]:
        return checks_for(sample, answer)

    def stored(self, sample: Row, answer: StoredAnswer) -> StoredAnswer:
        if self.questions.stores_answers:
            return answer if self.questions.stores_text else without_quotation(answer, sample)
        return answer.model_copy(update={"text": masked(answer.text), "label": masked(answer.label)})

    @classmethod
    def report(cls, run: Run, keys: Sequence[str], against: str | None, by: str | None) -> Report:
        from canvas_core.tasks.questions.report import build_report  # imports pandas, which answering does not need

        return build_report([run], keys, against=against, by=by)
