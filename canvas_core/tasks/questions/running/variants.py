"""The steered variants of one question: a sweep's methods, and the work that they share."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch

from canvas_core.comparison import Prepared
from canvas_core.engine.activations import Activations, hidden_states
from canvas_core.engine.edit import Edit, EditMethod
from canvas_core.engine.pipeline import Outcome
from canvas_core.engine.profiling import in_context_anchors
from canvas_core.measures.anchor_bias import cosine
from canvas_core.measures.profile import Array
from canvas_core.methods.builtin.canvas import Canvas
from canvas_core.tagging import TAGGERS, Tag, project, tag
from canvas_core.tasks.questions.sweeps import SCHEDULES, SPANS

_REFERENCES = {"source-words": ("source_question",), "oracle": ("source_question", "target_question")}


@dataclass(frozen=True)
class Retagged:
    """A method that sees another tagger's tags."""

    method: EditMethod
    tags: tuple[Tag, ...]

    def __call__(self, reading: Activations) -> Edit | None:
        return self.method(reading if self.tags == reading.tags else Activations(reading.states, self.tags))


def methods_of(prepared: Prepared, sweeps: tuple[str, ...]) -> dict[str, EditMethod]:
    """The request's own methods, then those of the sweeps."""
    return {**prepared.question.methods, **dict(_sweep_methods(prepared, sweeps))}


def _sweep_methods(prepared: Prepared, sweeps: tuple[str, ...]) -> Iterator[tuple[str, EditMethod]]:
    request = prepared.request

    def changed(**settings: Any) -> Canvas:
        return Canvas(request.steering.but(**settings))

    if "span" in sweeps:
        for span in SPANS:
            yield f"span:{span}", changed(span=span, first_layer=None, last_layer=None)
    if "schedule" in sweeps:
        for base, least, most in SCHEDULES:
            method = changed(alpha=None, alpha_base=base, alpha_min=least, alpha_max=most)
            yield f"schedule:{base:.2f}/{least:.2f}/{most:.2f}", method
    if "tagger" in sweeps:
        for tagger in TAGGERS:
            references = {name: getattr(request, name) for name in _REFERENCES.get(tagger, ())}
            if all(references.values()):
                tagging = tag(request.question, request.source, request.target, tagger=tagger, **references)
                yield f"tagger:{tagger}", Retagged(changed(), tuple(project(tagging, prepared.question.prompt.offsets)))


class Panel:
    """One question's methods, for one pass through the engine. Equal edits are decoded once.

    It also keeps the in-context estimate, which an outcome with matched anchors does not hold.
    """

    def __init__(self, methods: Mapping[str, EditMethod]) -> None:
        self._methods = methods
        self._edits: dict[str, Edit] = {}
        self._twins: dict[str, str] = {}
        self.estimate: Array | None = None  # raw, [L]

    def methods(self) -> dict[str, EditMethod]:
        return {name: partial(self._plan, name) for name in self._methods}

    def completed(self, outcome: Outcome) -> Outcome:
        """The engine's outcome, with each variant that was left out filled in from its twin."""
        twins = {name: replace(outcome.variants[twin], edit=self._edits[name]) for name, twin in self._twins.items()}
        return Outcome(outcome.anchors, outcome.variants | twins)

    def _plan(self, name: str, reading: Activations) -> Edit | None:
        if self.estimate is None and (anchors := in_context_anchors(reading)):
            mixed = hidden_states(reading.means["mixed"]).cpu().numpy()
            self.estimate = cosine(mixed, anchors.source) - cosine(mixed, anchors.target)
        if (edit := self._methods[name](reading)) is None:
            return None
        self._edits[name] = edit
        first = next(other for other, earlier in self._edits.items() if other == name or _same(earlier, edit))
        if first == name:
            return edit
        self._twins[name] = first
        return None


def _same(a: Edit, b: Edit) -> bool:
    """Equal in all that acts on the model. α and γ only say how an edit was reached."""
    pairs = ((value, vars(b)[name]) for name, value in vars(a).items() if name not in ("alpha", "gamma"))
    return all(type(x) is type(y) and (torch.equal(x, y) if torch.is_tensor(x) else x == y) for x, y in pairs)
