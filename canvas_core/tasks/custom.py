"""A task of the user's own: how each sample is asked, and how an answer to it is scored (docs/extending.md)."""

import hashlib
import json
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from pydantic import Field, ValidationError

from canvas_core import migrations
from canvas_core.errors import InputError, MethodError
from canvas_core.request import Checked, Request, explain
from canvas_core.result import Finish
from canvas_core.study.endpoint import Completion, Endpoint, system_and_user
from canvas_core.study.format import BaseManifest, BaseRecord, DataUsed, Stored
from canvas_core.study.judge import Check, rubric_check
from canvas_core.study.run_folder import FROM_PYTHON, Kind
from canvas_core.study.task import Answerer, Backend, Task

if TYPE_CHECKING:
    from canvas_core.study.local_backend import LocalBackend

_Said = Mapping[str, Any] | str  # a request's answers by variant, or why the model cannot take it


class CustomTask(ABC):
    """A task of your own. Subclass it, and give an instance to `run_study`.

    Example:
        class Authors(CustomTask):
            def samples(self):
                return [{"question": "Who wrote 햄릿?", "author": "Shakespeare"}]

            def request(self, sample):
                return Request(question=sample["question"])

            def score(self, sample, answer):
                return {"named": sample["author"] in answer}

        run_study(Authors(), lab, "runs/authors")
    """

    @abstractmethod
    def samples(self) -> Iterable[Mapping[str, Any]]:
        """Gives the samples, each a dict that JSON can hold. No two may have the same "id"."""

    @abstractmethod
    def request(self, sample: Mapping[str, Any]) -> Request:
        """Gives the request that the model is asked for a sample."""

    @abstractmethod
    def score(self, sample: Mapping[str, Any], answer: str) -> Mapping[str, float]:
        """Gives the scores of one answer to a sample, as numbers or truth values by name."""

    def rubric(self, sample: Mapping[str, Any]) -> str | None:
        """Gives a yes-or-no question for a judge to answer about each answer to a sample, or None for no judging."""
        return None


class Settings(Checked):
    task: str


class CustomManifest(BaseManifest):
    kind: Literal["python"] = FROM_PYTHON
    settings: Settings


class ScoredAnswer(Stored):
    text: str
    finish: Finish | None = None
    scores: dict[str, float] = Field(default_factory=dict)
    judged: bool | None = None


class CustomRecord(BaseRecord):
    sample: dict[str, Any]
    answers: dict[str, ScoredAnswer] = Field(default_factory=dict)


CUSTOM = Kind(FROM_PYTHON, CustomManifest, CustomRecord, fits=lambda record, _: bool(record.skipped or record.answers))


class _Sample(NamedTuple):
    id: str
    fields: dict[str, Any]
    request: Request


class CustomTaskRunner(Task[_Sample]):
    """A `CustomTask` as the runner takes it."""

    kind = CUSTOM

    def __init__(self, task: CustomTask) -> None:
        self._task, name = task, type(task).__name__
        samples = [
            _Sample(str(fields.get("id", f"row-{number}")), dict(fields), task.request(fields))
            for number, fields in enumerate(task.samples(), start=1)
        ]
        if not samples or len({sample.id for sample in samples}) < len(samples):
            raise InputError(f"{name} needs at least one sample, and an id of its own for each.")
        if not all(isinstance(sample.request, Request) for sample in samples):
            raise InputError(f"{name}.request must return a Request.")
        try:
            # The hash covers the requests, so that a changed prompt or setting is not resumed as the same run.
            asked = [[each.fields, migrations.hashed_request(each.request)] for each in samples]
            digest = hashlib.sha256(json.dumps(asked, sort_keys=True, ensure_ascii=False).encode()).hexdigest()
        except (TypeError, ValueError) as error:
            raise InputError(f"A sample of {name} cannot be stored as JSON: {error}.") from None
        self.settings, self.groups = Settings(task=name), [[sample] for sample in samples]
        self.data = DataUsed(name=name, sha256=digest, rows=len(samples), stores_text=True)

    def answerer(self, backend: Backend, manifest: CustomManifest) -> Answerer[_Sample]:
        return partial(self._records, backend)

    def checks(self, sample: _Sample, answer: ScoredAnswer) -> dict[str, Check]:
        rubric = self._task.rubric(sample.fields)
        return {"judged": rubric_check(answer.text, rubric)} if rubric else {}

    def _records(self, backend: Backend, samples: Sequence[_Sample]) -> list[CustomRecord]:
        started = time.perf_counter()
        asked = [sample.request for sample in samples]
        said = _served_answers(backend, asked) if isinstance(backend, Endpoint) else _local_answers(backend, asked)
        seconds = round((time.perf_counter() - started) / len(samples), 4)
        return [self._record(sample, answers, seconds) for sample, answers in zip(samples, said, strict=True)]

    def _record(self, sample: _Sample, said: _Said, seconds: float) -> CustomRecord:
        if isinstance(said, str):
            return CustomRecord(id=sample.id, sample=sample.fields, faults=("refused",), skipped=said)
        answers = {}
        for name, answer in said.items():
            scores: Any = self._task.score(sample.fields, answer.text)
            try:
                answers[name] = ScoredAnswer(text=answer.text, finish=answer.finish, scores=scores)
            except ValidationError as error:
                raise InputError(f"{self.data.name}.score must return numbers by name. {explain(error)}") from None
        return CustomRecord(id=sample.id, sample=sample.fields, answers=answers, seconds=seconds)


def _local_answers(backend: "LocalBackend", requests: list[Request]) -> list[_Said]:
    try:
        results = backend.lab.compare_many(requests, backend.batch_size, methods=backend.methods)
    except MethodError:
        raise
    except InputError as error:
        # One request that is too long for the model must not stop the others.
        if len(requests) == 1:
            return [str(error)]
        return [said for request in requests for said in _local_answers(backend, [request])]
    return [each.answers | ({"recommended": each.recommended} if each.recommended else {}) for each in results]


def _served_answers(backend: Endpoint, requests: list[Request]) -> list[_Said]:
    found: dict[int, dict[str, Completion]] = {}
    for limit in {request.max_new_tokens for request in requests}:
        alike = {index: request for index, request in enumerate(requests) if request.max_new_tokens == limit}
        chats = [system_and_user(each.instruction, each.question.join(each.around)) for each in alike.values()]
        for index, reply in zip(alike, backend.replies(chats, limit), strict=True):
            found[index] = {"base": reply}
    if backend.methods:
        from canvas_core.study.served_methods import ServedCase, served_choices  # imports torch, as any method does

        cases = [ServedCase(each, each.around, found[index]["base"]) for index, each in enumerate(requests)]
        for index, chosen in enumerate(served_choices(backend, cases)):
            found[index] |= {name: reply for name, (reply, _) in chosen.items()}
    rows = (found[index] for index in range(len(requests)))
    return [next((reply.refusal for reply in said.values() if reply.refusal), said) for said in rows]
