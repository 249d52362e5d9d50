"""The questions that run on one click."""

import tomllib
from dataclasses import dataclass
from functools import cache

from canvas_core.data_files import ASSETS


@dataclass(frozen=True)
class Example:
    language: str
    frame: str  # "source" or "target": whose grammar the question has
    question: str
    source_question: str
    target_question: str
    other_frame: str
    gold: str
    effect: str | None = None  # "fix" or "break", as seen on `seen_on`
    seen_on: str | None = None


@cache
def examples() -> tuple[Example, ...]:
    entries = tomllib.loads((ASSETS / "examples.toml").read_text("utf-8"))["example"]
    return tuple(Example(**entry) for entry in entries)
