"""Fitting a method's weights on questions that have both counterparts."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from torch import Tensor

from canvas_core.engine import pipeline
from canvas_core.engine.activations import Activations
from canvas_core.engine.method_errors import blaming
from canvas_core.engine.network import Network
from canvas_core.engine.pipeline import Question
from canvas_core.errors import InputError
from canvas_core.methods.checkpoints import Checkpoint
from canvas_core.methods.method import Method, model_name
from canvas_core.methods.user_code import text_sha256
from canvas_core.progress import OnProgress, Progress
from canvas_core.request import Request
from canvas_core.result import FitInfo, ModelInfo
from canvas_core.tagging import Tag, project, tag

# Every layer's states of three wordings of this many questions are held at once.
_ROWS_AT_ONCE = 24
_HASHED = {"question", "source_question", "target_question", "source", "target", "gold", "passage", "system_prompt"}


class Example(NamedTuple):
    """One question in its three wordings. Every token of a counterpart has that language's tag."""

    mixed: Activations
    source: Activations
    target: Activations


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """What a fit step is given. Going through it runs the model, and gives an `Example` for each request in turn."""

    network: Network  # for a step that runs the model in its own way
    requests: Sequence[Request]
    on_progress: OnProgress = lambda _: None
    checkpoint: Checkpoint = field(default_factory=Checkpoint)

    def __len__(self) -> int:
        return len(self.requests)

    def __iter__(self) -> Iterator[Example]:
        return (Example(*row) for row in self._read(slice(3)))

    def counterparts(self) -> Iterator[list[Activations]]:
        """Only the source and the target wording of each question, which is quicker."""
        return self._read(slice(1, 3))

    def _read(self, wanted: slice) -> Iterator[list[Activations]]:
        for start in range(0, len(self), _ROWS_AT_ONCE):
            self.on_progress(Progress(f"Reading question {start + 1:,} of {len(self):,}", start / len(self)))
            wordings = [self.wordings(request)[wanted] for request in self.requests[start : start + _ROWS_AT_ONCE]]
            # One wording at a time, since the three differ much in length.
            columns = [pipeline.activations(self.network, column) for column in zip(*wordings, strict=True)]
            for row in zip(*columns, strict=True):
                yield [each.copy_on_read() for each in row]

    def wordings(self, request: Request) -> tuple[Question, Question, Question]:
        """The mixed question, then its source and its target counterpart."""
        tagging = tag(request.question, **request.tag_options)
        tagging = replace(tagging, target=request.target or tagging.target)

        def question(text: str, whole: Tag | None = None) -> Question:
            prompt = self.network.prompt(request.instruction, text, 0, around=request.around)
            tags = (whole,) * len(prompt.span) if whole else tuple(project(tagging, prompt.offsets))
            return Question(prompt, 0, tags, tagging=replace(tagging, text=text, words=()) if whole else tagging)

        source, target = str(request.source_question), str(request.target_question)
        return question(request.question), question(source, "source"), question(target, "target")


def check_fittable(method: Method, requests: Sequence[Request]) -> None:
    if not method.fit_step:
        raise InputError(f"The method {method.name!r} has no fit step, so it can be used as it is.")
    if method.fit:
        raise InputError(f"The method {method.name!r} is fitted already. To fit it anew, name {method.reference}.")
    if not requests:
        raise InputError("Fitting needs questions with both counterparts, and there is none.")
    for number, request in enumerate(requests, 1):
        if not (isinstance(request, Request) and request.source_question and request.target_question):
            raise InputError(f"Fitting needs Requests with both counterparts, and number {number} is not one.")


def fit(method: Method, data: TrainingSet, model: ModelInfo, data_name: str | None, checkpoint: Path | None) -> Method:
    assert method.fit_step is not None
    rows = json.dumps([request.model_dump(include=_HASHED) for request in data.requests], sort_keys=True)
    fitted = FitInfo(
        model=model_name(model),
        revision=model.revision,
        data=data_name,
        data_sha256=hashlib.sha256(rows.encode()).hexdigest(),
        rows=len(data),
        adapter=model.adapter,
        template=model.template,
        languages=tuple(sorted({str(request.target) for request in data.requests if request.target})),
    )
    # The method's hash covers its version.
    kept = Checkpoint(
        checkpoint, text_sha256(method.info.model_dump_json(exclude={"version"}) + fitted.model_dump_json())
    )
    kept.load()  # Another fit's is refused before any work.
    with blaming(method.name):
        weights = method.fit_step(replace(data, checkpoint=kept), **method.settings_for(method.fit_step))
        named = isinstance(weights, dict) and all(isinstance(name, str) for name in weights)
        if not (named and all(isinstance(each, Tensor) and each.isfinite().all() for each in weights.values())):
            raise InputError("Its fit step must return a dict of tensors by name, with no NaN or infinite value.")
    stored = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in weights.items()}
    return method.with_weights(stored, fitted)
