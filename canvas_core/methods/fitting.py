"""Fits a method's weights on questions that have counterparts, with a checkpoint so that a fit can be resumed."""

import hashlib
import json
import pickle
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from canvas_core.engine import pipeline
from canvas_core.engine.activations import Activations
from canvas_core.engine.edit import EditMethod, blaming
from canvas_core.engine.network import Network
from canvas_core.engine.pipeline import BASE, Question
from canvas_core.errors import InputError
from canvas_core.measures.scores import Gold
from canvas_core.methods.method import Method, model_name
from canvas_core.methods.user_code import text_sha256
from canvas_core.progress import OnProgress, Progress
from canvas_core.request import Request
from canvas_core.result import FitInfo, ModelInfo
from canvas_core.tagging import Tag, project, tag

FORMAT_VERSION = 1  # of a checkpoint
# Every layer's states of three wordings of this many questions are held at once.
_ROWS_AT_ONCE = 24
_HASHED = {"question", "source_question", "target_question", "source", "target", "gold", "passage", "system_prompt"}
# Enough to reach a short answer, and few enough to be quick.
_ANSWER_TOKENS = 8
_TRIED_AT_ONCE = 64


@dataclass(frozen=True)
class Checkpoint:
    """Where a long fit keeps its state. Without a path it keeps nothing."""

    path: Path | None = None
    fit_sha256: str = ""  # of the method, its settings, the model and the rows

    def load(self) -> Any:
        """What was last saved, or None."""
        if self.path is None or not self.path.exists():
            return None
        advice = "Remove it to start again, or choose another name for the new file."
        try:
            saved = torch.load(self.path, map_location="cpu", weights_only=True)
            same = (saved["format_version"], saved["fit_sha256"]) == (FORMAT_VERSION, self.fit_sha256)
        except (OSError, RuntimeError, EOFError, pickle.UnpicklingError, LookupError, TypeError, ValueError):
            raise InputError(f"{self.path} is damaged, or is not from a fit. {advice}") from None
        if not same:
            raise InputError(f"{self.path} is from a fit with another method, model, data or setting. {advice}")
        return saved["state"]

    def save(self, state: Any) -> None:
        """Saves `state`: tensors, numbers and text, in lists and dicts. A kill leaves the last saved state whole."""
        if self.path is None:
            return
        partial = self.path.with_name(f"{self.path.name}.part")
        try:
            torch.save({"format_version": FORMAT_VERSION, "fit_sha256": self.fit_sha256, "state": state}, partial)
            partial.replace(self.path)
        except (OSError, RuntimeError) as error:
            raise InputError(f"Cannot write {self.path}: {error}. The same command goes on from there.") from None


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
        """Yields the states of only the source and the target wording of each question, which is quicker."""
        return self._read(slice(1, 3))

    def _read(self, wanted: slice) -> Iterator[list[Activations]]:
        for start in range(0, len(self), _ROWS_AT_ONCE):
            self.on_progress(Progress(f"Reading question {start + 1:,} of {len(self):,}", start / len(self)))
            wordings = [self.wordings(request)[wanted] for request in self.requests[start : start + _ROWS_AT_ONCE]]
            # One wording at a time, since the three differ much in length.
            columns = [pipeline.activations(self.network, column) for column in zip(*wordings, strict=True)]
            for row in zip(*columns, strict=True):
                yield [each.copy_on_read() for each in row]

    def mixed(self, request: Request) -> Question:
        tagging = tag(request.question, **request.tag_options)
        prompt = self.network.prompt(request.instruction, request.question, 0, around=request.around)
        tagging = replace(tagging, target=request.target or tagging.target)
        return Question(prompt, 0, tuple(project(tagging, prompt.offsets)), tagging=tagging)

    def wordings(self, request: Request) -> tuple[Question, Question, Question]:
        """The mixed question, then its source and its target counterpart."""
        mixed = self.mixed(request)

        def whole(text: str | None, language: Tag) -> Question:
            assert mixed.tagging
            if not text:
                raise InputError(f"It reads the {language}-language counterparts, and a question has none.")
            prompt = self.network.prompt(request.instruction, text, 0, around=request.around)
            tagging = replace(mixed.tagging, text=text, words=())
            return Question(prompt, 0, (language,) * len(prompt.span), tagging=tagging)

        return mixed, whole(request.source_question, "source"), whole(request.target_question, "target")


def check_fittable(method: Method, requests: Sequence[Request]) -> None:
    if not method.fit_step:
        raise InputError(f"The method {method.name!r} has no fit step, so it can be used as it is.")
    if method.fit:
        raise InputError(f"The method {method.name!r} is fitted already. To fit it anew, name {method.reference}.")
    needed = "both counterparts" if method.counterparts[1:] else "a source-language counterpart"
    if not requests:
        raise InputError(f"Fitting needs questions with {needed}, and there is none.")
    for number, request in enumerate(requests, 1):
        if not (isinstance(request, Request) and all(getattr(request, name) for name in method.counterparts)):
            raise InputError(f"Fitting needs Requests with {needed}, and number {number} is not one.")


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
    kept.load()  # A checkpoint from another fit is refused here, before any work.
    with blaming(method.name):
        weights = method.fit_step(replace(data, checkpoint=kept), **method.settings_for(method.fit_step))
        named = isinstance(weights, dict) and all(isinstance(name, str) for name in weights)
        if not (named and all(isinstance(each, Tensor) and each.isfinite().all() for each in weights.values())):
            raise InputError("Its fit step must return a dict of tensors by name, with no NaN or infinite value.")
    stored = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in weights.items()}
    return method.with_weights(stored, fitted)


class Tried(NamedTuple):
    base: Tensor  # [rows]: 1 for a right answer
    edited: Tensor  # [rows, candidates]


def try_edits(data: TrainingSet, candidates: Mapping[str, EditMethod]) -> Tried:
    """Tries edits on a fit's questions, to choose among them.

    Without a gold answer, an answer is right if it holds the model's answer to the source question.
    """
    network, right = data.network, data.checkpoint.load() or []
    for start in range(len(right), len(data), _TRIED_AT_ONCE):
        data.on_progress(Progress(f"Trying question {start + 1:,} of {len(data):,}", start / len(data)))
        requests = data.requests[start : start + _TRIED_AT_ONCE]
        mixed, source, _ = zip(*map(data.wordings, requests), strict=True)
        asked = [replace(each, methods=candidates) for each in mixed]
        asked += [each for each, request in zip(source, requests, strict=True) if not request.gold]
        outcomes = pipeline.run(network, [replace(each, max_new_tokens=_ANSWER_TOKENS) for each in asked])
        texts = [{name: each.generation.text(network) for name, each in one.variants.items()} for one in outcomes]
        to_source = iter(texts[len(requests) :])
        for request, answers in zip(requests, texts, strict=False):
            gold = Gold.of(request, request.gold or next(to_source)[BASE])
            right.append([gold.accepts(answers[name]) for name in (BASE, *candidates)])
        data.checkpoint.save(right)
    table = torch.tensor(right, dtype=torch.float32)
    return Tried(table[:, 0], table[:, 1:])
