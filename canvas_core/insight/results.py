"""What the α sweep, the logit lens, the matched forms and the trace give."""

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


class Phrase(Frozen):
    """A run of switched words, which is `question[start:end]`."""

    text: str
    source_text: (
        str  # the counterpart's words for it. "…" stands between those that are apart; a particle may have none
    )
    start: int
    end: int


class Trace(Plotted, Frozen):
    """What `Lab.trace` gives. Its answers are greedy, and a cell that is not computed yet is None."""

    phrases: tuple[Phrase, ...]
    # [phrase][layer]: the share of the gap that comes back. It can be below 0 or above 1. Empty if there is a `reason`.
    restored: tuple[tuple[float | None, ...], ...]
    mended: tuple[tuple[bool | None, ...], ...]  # [phrase][layer]: whether the model then gives `source_answer` itself
    reason: str | None  # why there is no gap to explain
    source_question: str
    drafted: bool  # whether the model wrote `source_question`
    answer: Answer
    source_answer: Answer
    # The log-probability of `source_answer`, with its stop token, after the mixed question and after its counterpart.
    logprob: float
    source_logprob: float
    asked: Asked

    @property
    def gap(self) -> float:
        return self.source_logprob - self.logprob

    @property
    def done(self) -> bool:
        return all(None not in row for row in self.restored)
