"""What a cross-turn run folder stores (docs/reference.md). Fields may be added; none is renamed or removed."""

import os
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from canvas_core.conversation.turns import PLAIN, VARIANTS
from canvas_core.result import Finish, PerLayer
from canvas_core.study.format import BaseManifest, BaseRecord, Stored
from canvas_core.study.run_folder import BaseRun, Kind
from canvas_core.tasks.crossturn.conditions import Condition, Plan


class ConversationManifest(BaseManifest):
    kind: Literal["crossturn"] = "crossturn"
    settings: Plan
    conversations: int


class ConversationAnswer(Stored):
    """One variant's reply, and what was measured on it."""

    text: str | None = None
    empty: bool = False
    language: str | None = None
    followed: bool | None = None  # in the query's language, even as a copy. None if empty, or without a judge's verdict
    recalled: bool | None = None  # whether it holds an accepted answer; None if there is none to look for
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
    origin: str | None = None  # where the reply of a method that chooses came from


class ConversationRecord(BaseRecord):
    """One conversation in one condition: a line of results*.jsonl."""

    conversation: str
    context: str
    query: str
    turns: int = Field(ge=1)
    switch_at: int | None = None
    answers: dict[str, ConversationAnswer] = Field(default_factory=dict)

    @property
    def condition(self) -> Condition:
        return Condition(self.context, self.query)


@dataclass(frozen=True)
class ConversationRun(BaseRun[ConversationManifest, ConversationRecord]):
    pass


def read_run(folder: str | os.PathLike[str]) -> ConversationRun:
    return ConversationRun(*CROSSTURN.read(folder))


def _fits(record: ConversationRecord, manifest: ConversationManifest) -> bool:
    layers = getattr(manifest.model, "layers", 0)
    curves = all(len(answer.lean) == layers for answer in record.answers.values() if answer.lean is not None)
    known = set(record.answers) <= {*VARIANTS, *manifest.methods}
    return bool(record.skipped) or (PLAIN in record.answers and known and curves)


CROSSTURN = Kind("crossturn", ConversationManifest, ConversationRecord, _fits)
