"""What a user asks for, checked once for the page, the CLI and the API alike."""

import unicodedata
from collections.abc import Sized
from itertools import islice
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator, model_validator

from canvas_core.errors import InputError, check_whole_characters
from canvas_core.tagging import Tag, language_code, language_name

DEFAULT_RECOMMENDER = "combined"
MAX_TEXT_CHARS = 2_000
MAX_PASSAGE_CHARS = 8_000
MAX_NEW_TOKENS = 512
_LONGEST_NAME = 60

_Share = Annotated[float, Field(ge=0, le=1)]
Temperature = Annotated[float, Field(ge=0, le=100)]  # 0 is greedy
TopP = Annotated[float, Field(gt=0, le=1)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]
_TEXT_NAMES = {
    "question": "The question",
    "source_question": "The source-language counterpart",
    "target_question": "The target-language counterpart",
    "other_frame": "The question in the other frame",
    "system_prompt": "The system prompt",
    "gold": "The gold answer",
    "passage": "The passage",
}


def default_system_prompt(source: str) -> str:
    """The paper's prompt (Appendix F.4), naming the source language."""
    return (
        "You are a short-answer QA system. Return only the final answer as a short phrase. "
        f"Answer must be in {language_name(source)}. No explanation."
    )


def check_text(text: str, name: str, limit: int = MAX_TEXT_CHARS) -> str:
    if len(text) > limit:
        raise InputError(f"{name} has {len(text):,} characters; the limit is {limit:,}. Shorten it.")
    return check_whole_characters(text, name)


def composed(text: str) -> str:
    """Gives the text in Unicode's NFC, so that texts which look the same are spelled the same."""
    return unicodedata.normalize("NFC", text)


def shortened(name: str) -> str:
    """Shortens a name that a caller sent, so that an error can repeat it."""
    return name[:_LONGEST_NAME].encode(errors="replace").decode() + "…" * (len(name) > _LONGEST_NAME)


def explain(error: ValidationError) -> str:
    """Pydantic's first complaint as one sentence."""
    first = error.errors(include_url=False)[0]
    if first["type"] == "value_error":
        return str(first["ctx"]["error"])
    setting = ".".join(shortened(str(part)) for part in first["loc"])
    return f"Cannot use this {setting or 'input'}: {first['msg'][0].lower()}{first['msg'][1:]}."


class Checked(BaseModel):
    """A frozen record whose bad values raise InputError."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __init__(self, /, **values: Any) -> None:
        # Only the first complaint is shown, so drop most unknown names: pydantic would write a complaint for each.
        known = type(self).model_fields
        if len(values) > len(known) + 1:
            values = dict(islice(values.items(), len(known) + 1)) | {key: values[key] for key in known if key in values}
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise InputError(explain(error)) from None

    def but(self, **changes: Any) -> Self:
        """A copy with some fields changed, checked like a new one."""
        return type(self)(**dict(self) | changes)


class Steering(Checked):
    """How strongly and where CANVAS steers. The defaults are the paper's.

    The strength α is `alpha_base` − `slope`·γ, kept from `alpha_min` to `alpha_max`, unless `alpha` fixes it. The top
    `span` percent of the layers are steered, unless `first_layer` and `last_layer` say which.

        lab.compare("Who wrote 햄릿?", steering=Steering(alpha=0.5, span=50))
    """

    alpha: _Share | None = None  # a fixed strength, in place of the schedule
    alpha_base: _Share = 0.45
    slope: float = Field(default=1.5, ge=-100, le=100)
    alpha_min: _Share = 0.05
    alpha_max: _Share = 0.75
    span: int = Field(default=30, ge=1, le=100)  # percent of the layers, counted from the top
    first_layer: int | None = Field(default=None, ge=0)  # in place of `span`
    last_layer: int | None = Field(default=None, ge=0)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.alpha_min > self.alpha_max:
            raise InputError(
                f"The schedule's min α ({self.alpha_min:g}) is above its max α ({self.alpha_max:g}). "
                "Lower the min or raise the max."
            )
        return self

    def strength(self, gamma: float) -> float:
        """α (Eq. 8): the further the question leans to the target language, the harder it is steered."""
        if self.alpha is not None:
            return self.alpha
        return min(self.alpha_max, max(self.alpha_min, self.alpha_base - self.slope * gamma))

    def layers(self, depth: int) -> range:
        """Gives the layers that are steered (the control layers) in a model with `depth` layers."""
        # Integers, because 0.7 * 90 is 62.99... in floating point.
        first = (100 - self.span) * depth // 100 if self.first_layer is None else self.first_layer
        last = depth - 1 if self.last_layer is None else self.last_layer
        if max(first, last) >= depth:
            raise InputError(f"There is no layer {max(first, last)}: this model has layers 0 to {depth - 1}.")
        if first > last:
            raise InputError(f"The first steered layer ({first}) is above the last ({last}). Change one of them.")
        return range(first, last + 1)


class Request(Checked):
    """One question, with everything that decides its result. A bad value raises an InputError.

    Only `question` is needed. `Lab.compare` explains the languages and the counterparts. `rand` adds the random
    control, `recommend` adds the recommended answer, and `gold` is a right answer to score against. `tagger` and
    `overrides` are as for `tag`.

        request = Request(question="Who wrote 햄릿?", gold="Shakespeare", max_new_tokens=16)
        lab.compare(request.but(rand=True))
    """

    longer_texts: ClassVar[dict[str, int]] = {"passage": MAX_PASSAGE_CHARS}

    question: str
    source: str = "en"
    target: str | None = None
    source_question: str | None = None
    target_question: str | None = None
    other_frame: str | None = None  # the same question mixed the other way round, for `Lab.forms`
    max_new_tokens: int = Field(default=64, ge=1, le=MAX_NEW_TOKENS)
    steering: Steering = Steering()
    rand: bool = False
    recommend: bool = False
    recommender: str = DEFAULT_RECOMMENDER
    seed: Seed = 0  # for Rand's direction, and for sampling
    system_prompt: str | None = None
    gold: str | None = None
    tagger: str = "default"
    overrides: tuple[tuple[int, int, Tag], ...] = Field(default=(), max_length=MAX_TEXT_CHARS)
    passage: str | None = None  # read before the question, and neither tagged nor steered
    temperature: Temperature = 0.0
    top_p: TopP = 1.0

    @field_validator(*_TEXT_NAMES, mode="before")
    @classmethod
    def _text(cls, text: Any, info: ValidationInfo) -> str | None:
        name = _TEXT_NAMES[str(info.field_name)]
        if text is not None and not isinstance(text, str):
            raise InputError(f"{name} must be text, not {type(text).__name__}.")
        if text and check_text(text, name, cls.longer_texts.get(str(info.field_name), MAX_TEXT_CHARS)).strip():
            return text
        if info.field_name == "question":
            raise InputError("The question is empty. Type one first.")
        return None

    @field_validator("overrides", mode="before")
    @classmethod
    def _few_overrides(cls, overrides: Any) -> Any:
        """Counts the overrides before they are checked, since pydantic counts only those that are valid."""
        if isinstance(overrides, Sized) and len(overrides) > MAX_TEXT_CHARS:
            raise InputError(f"There are {len(overrides):,} overrides; the limit is {MAX_TEXT_CHARS:,}. Remove some.")
        return overrides

    @field_validator("source", "target")
    @classmethod
    def _language(cls, code: str | None) -> str | None:
        return None if code is None else language_code(code)

    def composed(self) -> Self:
        """The request with every text in NFC, and its overrides moved to where their words then are."""
        texts = {name: composed(text) for name in _TEXT_NAMES if (text := getattr(self, name))}
        if all(text == getattr(self, name) for name, text in texts.items()):
            return self

        def moved(offset: int) -> int:
            # An offset outside the question stays outside, for the tagger to refuse.
            inside = min(max(offset, 0), len(self.question))
            return len(composed(self.question[:inside])) + offset - inside

        return self.but(**texts, overrides=[(moved(start), moved(end), tag) for start, end, tag in self.overrides])

    @property
    def tag_options(self) -> dict[str, Any]:
        """The keyword arguments of `tag`."""
        names = ("source", "target", "overrides", "tagger", "source_question", "target_question")
        return {name: getattr(self, name) for name in names}

    @property
    def instruction(self) -> str:
        """The system prompt that the model gets."""
        return (self.system_prompt or default_system_prompt(self.source)).strip()

    @property
    def around(self) -> tuple[str, str]:
        """The text that the user's message has before and after the question, or around another wording of it."""
        return f"Passage: {self.passage.strip()}\n\nQuestion: " if self.passage else "", ""
