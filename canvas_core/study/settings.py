"""The settings of a study: everything but the model and the data that decides its rows."""

from typing import Any, ClassVar

from pydantic import Field, ValidationInfo, field_validator

from canvas_core.errors import InputError
from canvas_core.measures.scores import ANSWER_TYPES, LABEL
from canvas_core.request import (
    DEFAULT_RECOMMENDER,
    MAX_NEW_TOKENS,
    MAX_PASSAGE_CHARS,
    Checked,
    Request,
    Steering,
    check_text,
    composed,
)
from canvas_core.tagging import TAGGERS, language_code

# The counterparts that a tagger reads.
TAGGER_READS = {"source-words": ("source_question",), "oracle": ("source_question", "target_question")}
SWEEPS = ("span", "schedule", "tagger")
UNSTEERED_SETTINGS: dict[str, Any] = {"rand": False, "timed": 0}  # those of a run on an endpoint
WRITING, LIKELIHOOD = ANSWER_BY = ("writing", "likelihood")
MAX_TOP_K = 10
PASSAGE_BREAK = "\n\n"


class LongPassageRequest(Request):
    """A request with higher limits, since a search gives several passages and a system prompt may list labels."""

    longer_texts: ClassVar[dict[str, int]] = {
        "passage": MAX_TOP_K * (MAX_PASSAGE_CHARS + len(PASSAGE_BREAK)),
        "system_prompt": 20_000,
    }


class Study(Checked):
    """A study's settings. Manifests store them, so a new field needs a default that leaves older runs unchanged."""

    source: str = "en"
    languages: tuple[str, ...] = ()  # none for all
    split: str | None = None
    limit: int | None = Field(default=None, ge=1)
    seed: int = Field(default=0, ge=0, lt=2**31)
    max_new_tokens: int = Field(default=64, ge=1, le=MAX_NEW_TOKENS)
    steering: Steering = Steering()
    rand: bool = True
    recommend: bool = False
    recommender: str = DEFAULT_RECOMMENDER
    counterpart_answers: bool = True
    timed: int | None = Field(default=None, ge=0)  # rows that are also timed alone; None for one in a hundred
    sweeps: tuple[str, ...] = ()
    system_prompt: str | None = None  # None for the task's own
    tagger: str = "default"
    answer_type: str | None = None  # of every row, in place of its own
    labels: tuple[str, ...] = ()  # they make every answer a label; none to take them from the gold answers
    answer_by: str = WRITING
    shots: int = Field(default=6, ge=1, le=64)  # how many examples `prompt` shows
    examples_sha256: str | None = None  # of the rows that they come from, if those are not the set's own

    @field_validator("source")
    @classmethod
    def _source(cls, code: str) -> str:
        if (known := language_code(code)) == "und":
            raise InputError('The source language cannot be "und". Name a language.')
        return known

    @field_validator("languages")
    @classmethod
    def _languages(cls, codes: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(sorted(set(map(language_code, codes))))

    @field_validator("split")
    @classmethod
    def _split(cls, name: str | None) -> str | None:
        return name.lower() if name else None

    @field_validator("sweeps")
    @classmethod
    def _sweeps(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if unknown := [name for name in names if name not in SWEEPS]:
            raise InputError(f"There is no sweep over {unknown[0]!r}. Choose from: {', '.join(SWEEPS)}.")
        return tuple(name for name in SWEEPS if name in names)

    @field_validator("system_prompt")
    @classmethod
    def _system_prompt(cls, text: str | None) -> str | None:
        return composed(check_text(text or "", "The system prompt")).strip() or None

    @field_validator("tagger")
    @classmethod
    def _tagger(cls, name: str) -> str:
        if name not in TAGGERS:
            raise InputError(f"There is no tagger {name!r}. Choose from: {', '.join(TAGGERS)}.")
        return name

    @field_validator("answer_type")
    @classmethod
    def _answer_type(cls, name: str | None) -> str | None:
        if name not in (None, *ANSWER_TYPES):
            raise InputError(f"There is no answer type {name!r}. Choose from: {', '.join(ANSWER_TYPES)}.")
        return name

    @field_validator("labels")
    @classmethod
    def _labels(cls, names: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        names = tuple(sorted({composed(check_text(name, "A label")).strip() for name in names} - {""}))
        if names and (answer_type := info.data.get("answer_type")) not in (None, LABEL):
            raise InputError(f"Labels are for the answer type {LABEL}, not {answer_type}. Leave out one of the two.")
        return names

    @field_validator("answer_by")
    @classmethod
    def _answer_by(cls, name: str) -> str:
        if name not in ANSWER_BY:
            raise InputError(f"There is no answering by {name!r}. Choose {' or '.join(ANSWER_BY)}.")
        return name

    @property
    def by_likelihood(self) -> bool:
        return self.answer_by == LIKELIHOOD

    @property
    def posing(self) -> tuple[object, ...]:
        """The settings that make a row another task. Runs that differ in them are not pooled."""
        return self.system_prompt, self.answer_type, self.labels, self.answer_by, self.shots, self.examples_sha256

    @property
    def request_settings(self) -> dict[str, Any]:
        """The settings that `Request` has too, by name."""
        return {name: value for name, value in self if name in Request.model_fields}
