"""What decides the rows that are made of a pair."""

from pydantic import Field, field_validator

from canvas_core.errors import InputError
from canvas_core.request import Checked, Seed
from canvas_core.tagging import language_code

GF_SRC, GF_TGT, RANDOM, SELECTIVE = CONDITIONS = ("gf-src", "gf-tgt", "random", "selective")
FRAMES = (GF_SRC, GF_TGT)
SHARE = 0.5


class Mixing(Checked):
    source: str = "en"
    conditions: tuple[str, ...] = FRAMES
    shares: tuple[float, ...] = Field(default=(SHARE,), max_length=20)  # of the source question's words
    seed: Seed = 0
    keep_doubtful: bool = False

    @field_validator("source")
    @classmethod
    def _source(cls, code: str) -> str:
        return named_language(code)

    @field_validator("conditions")
    @classmethod
    def _conditions(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        spelled = [name.lower().replace("_", "-") for name in names] or [""]
        if unknown := [name for name in spelled if name not in CONDITIONS]:
            raise InputError(f"There is no condition {unknown[0]!r}. Choose from: {', '.join(CONDITIONS)}.")
        return tuple(name for name in CONDITIONS if name in spelled)

    @field_validator("shares")
    @classmethod
    def _shares(cls, shares: tuple[float, ...]) -> tuple[float, ...]:
        if not shares or not all(0 < share <= 1 for share in shares):
            raise InputError("--share must be above 0 and at most 1, such as 0.5 for half of the words.")
        return tuple(sorted(set(shares)))


def named_language(code: str) -> str:
    if (known := language_code(code)) == "und":
        raise InputError('The language cannot be "und". Name a language.')
    return known
