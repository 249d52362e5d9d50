"""What a method is given and what it gives back.

A method is a generator about one question. It yields any further `Question` that it wants run, is sent that
question's `Outcome`, and returns its `Choice`. The questions of all cases in a batch are run together.
"""

from collections.abc import Generator, Mapping
from dataclasses import dataclass

from canvas_core.engine import Outcome, Question
from canvas_core.model.decoding import Generation
from canvas_core.model.network import Network
from canvas_core.settings import Request
from canvas_core.tagging import Tagging


@dataclass(frozen=True, eq=False)
class Case:
    network: Network
    request: Request
    tagging: Tagging
    answers: Mapping[str, Generation]  # "base" and "canvas"


@dataclass(frozen=True, eq=False)
class Choice:
    answer: Generation
    origin: str  # "base", "canvas", or the method's own word for where the answer came from
    reason: str  # a sentence for the user
    restated_question: str | None = None


Plan = Generator[Question, Outcome, Choice]
