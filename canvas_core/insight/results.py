"""What the α sweep, the logit lens and the matched forms give."""

from collections.abc import Generator
from typing import Any, Literal

from canvas_core.notebook import Displayed, Plotted
from canvas_core.request import Request
from canvas_core.result import Answer, Frozen, PerLayer, Token
from canvas_core.tagging import Tag


class Asked(Frozen):
    """The question that a view is of, so that the view can be drawn alone. The fields are as in `Comparison`."""

    request: Request
    target: str | None
    tokens: tuple[Token, ...]
    steered: bool
    first_layer: int
    last_layer: int


class SweepPoint(Frozen):
    alpha: float
    answer: Answer
    probability: float  # of the whole answer under this α, with its stop token
    anchor_bias: float  # the normalised mean over the upper half
    eta: float
    curve: PerLayer = ()  # the normalised anchor bias
    raw: PerLayer = ()  # the same before it is normalised


class Sweep(Plotted, Frozen):
    kind: Literal["matched", "in_context"]
    canvas_alpha: float  # what the request's own settings choose
    points: tuple[SweepPoint, ...]
    asked: Asked


class ScoredToken(Frozen):
    """A token of an answer. A character that is split over several is the text of the last of them."""

    id: int
    text: str
    probability: float
    stops: bool


class Guess(Frozen):
    """The likeliest next token, were a layer's state the model's last."""

    id: int
    text: str
    probability: float
    tag: Tag


class Lens(Displayed, Frozen):
    """What `Lab.lens` gives. Each of its mappings has the keys "base" and "canvas"."""

    guesses: dict[str, tuple[tuple[Guess, ...], ...]]  # [layer][question token, then the answer position]
    answers: dict[str, tuple[ScoredToken, ...]]
    parts_at: int | None  # the first token at which the answers differ
    asked: Asked


class Form(Frozen):
    """One wording of the question. The pure forms are not steered."""

    question: str
    answers: dict[str, Answer]
    paths: dict[str, PerLayer]  # on the axis from the target form (0) to the source form (1)


class Forms(Plotted, Frozen):
    source: Form
    mixed: Form
    other_frame: Form | None
    target: Form
    asked: Asked

    def __iter__(self) -> Generator[tuple[str, Any], None, None]:
        """The four forms, each with its name."""
        return ((name, form) for name, form in super().__iter__() if name != "asked")
