"""The settings of a study: everything but the model and the data that decides its rows."""

from typing import Any, ClassVar

from pydantic import Field, field_validator

from canvas_core.errors import InputError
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
MAX_TOP_K = 10
PASSAGE_BREAK = "\n\n"


class LongPassageRequest(Request):
    """A request with a higher limit on its passage, since a search gives several passages."""

    longer_texts: ClassVar[dict[str, int]] = {"passage": MAX_TOP_K * (MAX_PASSAGE_CHARS + len(PASSAGE_BREAK))}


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

    @property
    def request_settings(self) -> dict[str, Any]:
        """The settings that `Request` has too, by name."""
        return {name: value for name, value in self if name in Request.model_fields}
