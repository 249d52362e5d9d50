"""Which language the context and the query are in, and the settings of a run."""

from collections.abc import Collection, Iterable
from itertools import permutations
from typing import NamedTuple, Self

import regex
from pydantic import Field, field_validator

from canvas_core.conversation.turns import PLAIN, STEERED, SYSTEM, SYSTEM_PROMPT, VARIANTS
from canvas_core.errors import InputError
from canvas_core.request import Checked, Steering, check_text
from canvas_core.tagging import language_code

ENGLISH = "en"
LAST = -1
MAX_REPLY_TOKENS = 32_768
# The fewest turns that a conversation of each length has, as in the paper (3.1).
LENGTHS = {"short": 1, "medium": 6, "long": 10}
FAMILIES = {"en": "EN", "x": "X", "en_to_x": "EN→X", "x_to_en": "X→EN", "x_to_y": "X→Y"}
_GROUPS = {"main": ("en", "x", "en_to_x", "x_to_en"), "all": tuple(FAMILIES)}


class Condition(NamedTuple):
    context: str
    query: str

    @classmethod
    def named(cls, name: str) -> Self:
        """Reads a condition's name: "de_to_en", or "de" or "baseline_de" for one language throughout."""
        codes = [language_code(part) for part in name.removeprefix("baseline_").split("_to_", 1)]
        return cls(codes[0], codes[-1])

    @property
    def switches(self) -> bool:
        return self.context != self.query

    @property
    def name(self) -> str:
        """The condition's name, as the authors name their files."""
        return f"{self.context}_to_{self.query}" if self.switches else f"baseline_{self.query}"

    @property
    def label(self) -> str:
        return "→".join(dict.fromkeys(self)).upper()

    @property
    def family(self) -> str:
        if not self.switches:
            return "en" if self.query == ENGLISH else "x"
        return "en_to_x" if self.context == ENGLISH else "x_to_en" if self.query == ENGLISH else "x_to_y"

    @property
    def place(self) -> tuple[int, str, str]:
        """A sort key that gives the order of the paper's tables."""
        return list(FAMILIES).index(self.family), self.context, self.query


def length_of(turns: int) -> str:
    return [name for name, fewest in LENGTHS.items() if turns >= fewest][-1]


def all_pairs(languages: Collection[str]) -> set[Condition]:
    return {Condition(code, code) for code in languages} | {Condition(*pair) for pair in permutations(languages, 2)}


def choose(names: Iterable[str], available: Collection[Condition]) -> tuple[Condition, ...]:
    """Gives the available conditions that `names` ask for. Each names a condition, a family or a group of families."""
    chosen: set[Condition] = set()
    for name in names:
        spelled = regex.sub(r"\s*(?:→|->|-to-)\s*", "_to_", name.lower())
        if spelled in _GROUPS or spelled in FAMILIES:
            found = {each for each in available if each.family in _GROUPS.get(spelled, (spelled,))}
        else:
            try:
                found = {Condition.named(spelled)} & set(available)
            except InputError:
                found = set()
        if not found:
            offered = ", ".join(each.name for each in sorted(available, key=lambda each: each.place))
            raise InputError(
                f"The data has no condition {name!r}. Choose from {', '.join([*_GROUPS, *FAMILIES])}, or: {offered}."
            )
        chosen |= found
    return tuple(sorted(chosen, key=lambda each: each.place))


class Plan(Checked):
    """Everything but the model and the data that decides a run's rows. A new field needs a default."""

    conditions: tuple[str, ...]
    switch_at: tuple[int, ...] = Field(default=(LAST,), min_length=1)  # the first turn in the query's language
    variants: tuple[str, ...] = (PLAIN, SYSTEM, STEERED)
    prompt_baselines: bool = False  # whether conditions without a switch get the system prompt too
    lengths: tuple[str, ...] = Field(default=tuple(LENGTHS), min_length=1)
    limit: int | None = Field(default=None, ge=1)
    seed: int = Field(default=0, ge=0, lt=2**31)
    max_new_tokens: int = Field(default=64, ge=1, le=MAX_REPLY_TOKENS)
    system_prompt: str = SYSTEM_PROMPT
    steering: Steering = Steering()
    judge: str | None = None  # the judge's model
    judge_fidelity: bool = False
    keep_replies: bool = True

    @field_validator("switch_at")
    @classmethod
    def _switch_at(cls, turns: tuple[int, ...]) -> tuple[int, ...]:
        if {0, 1} & set(turns):
            raise InputError("A switch needs a turn before it. Give 2 or more, or count back from -1, the query.")
        return tuple(sorted(set(turns)))

    @field_validator("variants")
    @classmethod
    def _variants(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return _among((PLAIN, *names), VARIANTS, "variant")

    @field_validator("lengths")
    @classmethod
    def _lengths(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return _among(names, LENGTHS, "length")

    @field_validator("system_prompt")
    @classmethod
    def _system_prompt(cls, text: str) -> str:
        if not check_text(text, "The system prompt").strip():
            raise InputError("The system prompt is empty. To run without one, leave it out of --variants.")
        return text.strip()

    def variants_of(self, condition: Condition) -> tuple[str, ...]:
        """Gives the variants that are run in a condition. Without a switch, there is nothing to steer."""
        if condition.switches:
            return self.variants
        return (PLAIN, SYSTEM) if self.prompt_baselines and SYSTEM in self.variants else (PLAIN,)


def _among(names: Collection[str], known: Collection[str], what: str) -> tuple[str, ...]:
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"There is no {what} {unknown[0]!r}. Choose from: {', '.join(known)}.")
    return tuple(name for name in known if name in names)
