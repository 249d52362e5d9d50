"""The inputs of the live page, and how they become a request and come back from one."""

import re
from collections.abc import Collection, Iterable
from typing import Any

import gradio as gr
from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from canvas_core import InputError, Request, Steering
from canvas_core.figures.markup.text import caption
from canvas_core.methods.catalogue import BUILT_IN, RECOMMENDERS
from canvas_core.request import DEFAULT_RECOMMENDER, MAX_NEW_TOKENS, Checked, default_system_prompt
from canvas_core.tagging import languages
from ui.components import html
from ui.live.corrections import Corrections
from ui.live.errand import Errand

DETECT = "detect"
Values = dict[Any, Any]  # by component, as Gradio passes and takes them

_PAPER = Steering()
_PLAIN_REQUEST_FIELDS = (
    "question",
    "source",
    "source_question",
    "target_question",
    "other_frame",
    "gold",
    "passage",
    "max_new_tokens",
    "system_prompt",
    "rand",
    "seed",
    "recommend",
    "recommender",
)
_PLAIN_STEERING_FIELDS = ("alpha_base", "slope", "alpha_min", "alpha_max", "span")
# A number with a decimal comma, but not "1,000", which may as well be a thousand.
_DECIMAL_COMMA = re.compile(r"[+-]?(0?,\d+|\d+,(\d{1,2}|\d{4,}))")


class AskForm:
    """The live page's inputs. The `add_` methods create the components where the layout calls them."""

    def __init__(self) -> None:
        self.corrections = gr.Textbox(label="Word tags", visible="hidden")
        self.left_out = gr.Textbox(visible="hidden")  # the names of the references that are for another question
        self.filling = gr.Textbox(visible="hidden")  # what the server writes into the form goes through here

    def add_question(self) -> None:
        self.question = gr.Textbox(
            label="Your question",
            show_label=False,
            placeholder="Ask in two languages at once, such as: Germany의 수도는 어디인가요?",
            lines=1,
            max_lines=5,
            container=False,
            scale=1,
            min_width=260,
            elem_id="question",
            html_attributes=gr.InputHTMLAttributes(spellcheck=False, autocomplete="off"),
        )

    def add_options(self, offered: Iterable[str]) -> None:
        """Adds the one fold with all else that can be set. `offered` are the methods that a visitor can add."""
        title = "More options: counterparts, a passage, other methods and settings"
        with gr.Accordion(title, open=False, elem_id="options"):
            self._add_texts()
            self._add_methods(offered)
            self._add_settings()

    def _add_texts(self) -> None:
        _section(
            "Counterparts and gold answer",
            "The paper measures anchor bias against the same question in each pure language. "
            "Type both, or let the model draft them and correct its mistakes.",
        )
        with gr.Row():
            self.source_question = gr.Textbox(label="In the source language", elem_id="source-question")
            self.target_question = gr.Textbox(label="In the target language", elem_id="target-question")
            self.other_frame = gr.Textbox(label="Mixed the other way round (optional)", elem_id="other-frame")
            self.gold = gr.Textbox(label="Gold answer, for F1", elem_id="gold")
        with gr.Row(elem_id="draft-row"):
            self.draft = Errand("draft", gr.Button("Draft both with the model", size="md", elem_id="draft"))
        self.draft_note = html(elem_id="draft-note")
        _section(
            "A passage to answer from", "The model reads it before the question. It is neither tagged nor steered."
        )
        self.passage = gr.Textbox(label="Passage (optional)", lines=2, max_lines=10, elem_id="passage")

    def _add_methods(self, offered: Iterable[str]) -> None:
        _section("Other methods", "Each one that you tick answers the same question, after base and CANVAS.")
        with gr.Column(elem_id="methods"):
            self.methods = {
                name: gr.Checkbox(label=BUILT_IN[name].label, info=BUILT_IN[name].summary) for name in offered
            }
        self.run_methods = gr.Button("Run with these", size="md", elem_id="run-methods")
        self.rand = self.methods.pop("rand")  # The request itself has a field for it.

    def _add_settings(self) -> None:
        choices = [(name, code) for code, name in languages().items()]
        _section("Settings", "The defaults are the paper’s, with our recommended answer added.")
        with gr.Column(elem_id="settings"):
            with gr.Row():
                self.source = gr.Dropdown(choices, value="en", label="Source language", info="Steered toward")
                self.target = gr.Dropdown(
                    [("Detect it", DETECT), *choices], value=DETECT, label="Target language", info="Steered away from"
                )
                self.max_new_tokens = gr.Slider(1, MAX_NEW_TOKENS, 64, step=1, label="Answer length", info="In tokens")
            with gr.Row():
                self.alpha_base = _strength(_PAPER.alpha_base, "Starting strength (α)", "If the question has no lean")
                self.slope = gr.Number(
                    _PAPER.slope,
                    step=0.1,
                    label="Response to the lean (λ)",
                    info="How much a lean changes the strength",
                )
                self.alpha_min = _strength(_PAPER.alpha_min, "Least strength (min\u00a0α)", "0 changes nothing")
                self.alpha_max = _strength(_PAPER.alpha_max, "Most strength (max\u00a0α)", "1 replaces a token’s state")
            with gr.Row():
                self.alpha = gr.Textbox(
                    label="Fixed strength (α)", placeholder="Adaptive", info="0 to 1, in place of the four above"
                )
                self.span = gr.Slider(
                    1, 100, _PAPER.span, step=1, label="Layers to steer", info="Percent, from the top"
                )
                self.first_layer = gr.Textbox(label="First layer", placeholder="By percent", info="Counted from 0")
                self.last_layer = gr.Textbox(label="Last layer", placeholder="The top", info="Counted from 0")
            with gr.Row():
                self.seed = gr.Number(
                    0, precision=0, label="Seed of the random direction", info="Any whole number from 0"
                )
                self.recommend = gr.Checkbox(True, label="Recommended answer", info="Our addition, not the paper’s")
                self.recommender = gr.Dropdown(
                    [(BUILT_IN[name].label, name) for name in RECOMMENDERS],
                    value=DEFAULT_RECOMMENDER,
                    label="How to recommend",
                    info="“Other methods” describes each",
                )
            self.system_prompt = gr.Textbox(
                label="System prompt",
                info="Empty means the paper’s, naming the source language",
                placeholder=default_system_prompt("en"),
                lines=2,
                elem_id="system-prompt",
            )
            self.reset = gr.Button("Back to the default settings", size="md", elem_id="reset")

    @property
    def fields(self) -> dict[str, Any]:
        """All that a visitor can set, by the name that the browser keeps it under."""
        names = (*_PLAIN_REQUEST_FIELDS, *Steering.model_fields, "target", "corrections")
        methods = {f"method:{name}": box for name, box in self.methods.items()}
        return {name: getattr(self, name) for name in names} | methods

    @property
    def components(self) -> set[Any]:
        return {*self.fields.values(), self.left_out}

    @property
    def references(self) -> set[Any]:
        return {self.source_question, self.target_question, self.other_frame, self.gold}

    @property
    def texts(self) -> tuple[Any, ...]:
        """The boxes that hold free text, from the top of the page."""
        references = (self.source_question, self.target_question, self.other_frame, self.gold)
        return (self.question, *references, self.passage, self.system_prompt)

    @property
    def tagging_components(self) -> set[Any]:
        return {self.question, self.source, self.target, self.corrections}

    def tagging_request(self, values: Values) -> Request:
        return Request(**self._for_tagging(values))

    def request(self, values: Values) -> Request:
        given = self._numbers(values, Steering, Steering.model_fields)
        fields = {name: values[getattr(self, name)] for name in _PLAIN_REQUEST_FIELDS}
        fields = {name: value for name, value in fields.items() if value is not None}
        fields |= self._numbers(values, Request, ("max_new_tokens", "seed"))
        return Request(**fields | self._for_tagging(values), steering=Steering(**given))

    def for_run(self, values: Values) -> Values:
        """The form's values, without any counterpart or gold answer that was given for another question."""
        return values | {self.fields[name]: "" for name in (values[self.left_out] or "").split() if name in self.fields}

    def named(self, values: Values) -> dict[str, Any]:
        """The values of the fields among `values`, by the names that the browser knows."""
        return {name: values[box] for name, box in self.fields.items() if box in values}

    def accepts(self, entered: Any) -> bool:
        """Whether the browser has sent a value of the right kind for each field, by name."""
        kinds = {
            name: str if isinstance(box, gr.Textbox | gr.Dropdown) else int | float for name, box in self.fields.items()
        }
        return (
            isinstance(entered, dict)
            and entered.keys() == kinds.keys()
            and all(isinstance(entered[name], kind) for name, kind in kinds.items())
        )

    def chosen_methods(self, values: Values) -> tuple[str, ...]:
        return tuple(name for name, box in self.methods.items() if values[box])

    def filled_with(self, request: Request, methods: Collection[str] = ()) -> Values:
        values = {name: getattr(request, name) for name in _PLAIN_REQUEST_FIELDS}
        for name, value in request.steering:
            values[name] = value if name in _PLAIN_STEERING_FIELDS or value is None else str(value)
        values["target"] = request.target if request.target in languages() else DETECT
        values["corrections"] = Corrections.of(request).written()
        ticked = {box: name in methods for name, box in self.methods.items()}
        return {getattr(self, name): "" if value is None else value for name, value in values.items()} | ticked

    def default_settings(self) -> Values:
        kept = {self.question, self.corrections, self.passage, self.rand, *self.methods.values()} | self.references
        defaults = self.filled_with(Request(question="?", recommend=True))
        return {part: value for part, value in defaults.items() if part not in kept}

    def _numbers(self, values: Values, record: type[Checked], names: Iterable[str]) -> dict[str, Any]:
        """Reads the numbers in the named boxes. An empty box is left out, so that its setting keeps the default."""
        boxes = {name: getattr(self, name) for name in names}
        return {
            name: read_number(values[box], box.label, record.model_fields[name])
            for name, box in boxes.items()
            if values[box] is not None and str(values[box]).strip()
        }

    def _for_tagging(self, values: Values) -> dict[str, Any]:
        question, target = values[self.question], values[self.target]
        return {
            "question": question,
            "source": values[self.source] or "en",
            "target": None if target == DETECT else target,
            "overrides": Corrections.read(values[self.corrections]).on(question or ""),
        }


def _section(title: str, about: str) -> None:
    html(f'<h3 class="subhead">{title}</h3>{caption(about)}')


def _strength(value: float, label: str, info: str) -> gr.Slider:
    return gr.Slider(0, 1, value, step=0.01, label=label, info=info)


def read_number(value: Any, label: str, field: FieldInfo) -> Any:
    """Reads a typed number and checks it by the request's own `field`. An error names the box by its label."""
    text = str(value).strip()
    if _DECIMAL_COMMA.fullmatch(text):
        text = text.replace(",", ".")
    kind: Any = field.rebuild_annotation()
    try:
        return TypeAdapter(kind, config=ConfigDict(allow_inf_nan=False)).validate_python(text)
    except ValidationError as error:
        rule = error.errors()[0]["msg"].removeprefix("Input should be ").partition(",")[0]
        rule = rule.replace("valid integer", "whole number").replace("valid number", "number")
        raise InputError(f"“{label}” must be {rule}. Change it under “More options”.") from None
