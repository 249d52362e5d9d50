"""What a cross-turn run folder stores (docs/conversations.md). Fields may be added; none is renamed or removed."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import Field

from canvas_core.conversation.turns import PLAIN, VARIANTS
from canvas_core.result import Finish, PerLayer
from canvas_core.study.read_folder import Kind
from canvas_core.tasks.crossturn.conditions import Condition, Plan
from canvas_core.tasks.questions.format import DataUsed, Machine, ModelUsed, Stored

FORMAT_VERSION = 1


class ModelServed(Stored):
    """A model behind an endpoint. Neither the address nor the key is kept."""

    name: str
    endpoint: Literal[True]
    extra_fields: str | None = None  # the names and a digest of what was added to each request


class Manifest(Stored):
    format_version: int = FORMAT_VERSION
    kind: Literal["crossturn"] = "crossturn"
    model: ModelUsed | ModelServed
    data: DataUsed
    settings: Plan
    conversations: int
    rows: int  # how many the finished run has
    machines: tuple[Machine, ...] = ()


class Answer(Stored):
    """One variant's reply, and what was measured on it."""

    text: str | None = None
    empty: bool = False
    language: str | None = None
    followed: bool | None = None  # None if it is empty, or if the judge of fidelity gave no verdict
    passed: bool | None = None  # None if it was not judged
    characters: int | None = None
    tokens: int | None = None
    prompt_tokens: int | None = None
    finish: Finish | None = None
    repetition: float | None = None
    garbled: bool = False
    from_query: float | None = None  # the share of its opening that is one stretch of the query
    from_context: float | None = None
    as_plain: bool | None = None  # whether it is the plain reply, letter for letter
    logprob: float | None = None  # the mean over its tokens, under the variant itself
    alpha: float | None = None
    gamma: float | None = None
    lean: PerLayer | None = None


class Record(Stored):
    """One conversation in one condition: a line of results*.jsonl."""

    id: str
    conversation: str
    context: str
    query: str
    turns: int = Field(ge=1)
    switch_at: int | None = None
    faults: tuple[str, ...] = ()
    skipped: str | None = None
    answers: dict[str, Answer] = Field(default_factory=dict)
    seconds: float = 0

    @property
    def condition(self) -> Condition:
        return Condition(self.context, self.query)


@dataclass(frozen=True)
class Run:
    folder: Path
    manifest: Manifest
    records: tuple[Record, ...]

    @property
    def finished(self) -> bool:
        return len(self.records) >= self.manifest.rows


def read_run(folder: str | os.PathLike[str]) -> Run:
    path = Path(folder).expanduser()
    manifest = CROSSTURN.read_manifest(path)
    return Run(path, manifest, tuple(CROSSTURN.read_records(path, manifest)))


def _fits(record: Record, manifest: Manifest) -> bool:
    layers = getattr(manifest.model, "layers", 0)
    curves = all(len(answer.lean) == layers for answer in record.answers.values() if answer.lean is not None)
    return bool(record.skipped) or (PLAIN in record.answers and set(record.answers) <= set(VARIANTS) and curves)


CROSSTURN = Kind("crossturn", FORMAT_VERSION, Manifest, Record, _fits)
