"""Where everything stands on the live page, and what fills the panels that explain a result."""

from collections.abc import Sequence
from typing import Any

import gradio as gr

from canvas_core import Comparison
from canvas_core.figures import plots
from canvas_core.figures.markup import answers, captions, tokens
from canvas_core.figures.markup.text import heading
from ui.components import HIDDEN, SHOWN, html, optional, plot, shown_if
from ui.examples import examples
from ui.hosting.methods import MethodList
from ui.hosting.runs import Visit
from ui.live.form import Form, Values
from ui.live.insights import Insights
from ui.live.typed import NOTICE_CLICKS, WORD_CLICKS
from ui.markup import glossary, masthead

# Passes the number on a clicked button to the server. The buttons are drawn anew each time, so the listener is outside.
_BUTTON_CLICKS = """
element.addEventListener("click", (event) => {
    const button = event.target.closest("[data-number]");
    if (button) trigger("select", {number: Number(button.dataset.number)});
});
"""
_ADDRESS = """
window.canvasLab.onLink((fragment) => trigger("submit", {fragment}));
watch("value", () => window.canvasLab.showing(element.querySelector(".share-link")?.hash));
"""
_TERMS = ("canvas", "source-share", "lean", "steering-strength", "anchor-bias", "distance-moved")


class Panels:
    def __init__(self, methods: Sequence[str]) -> None:
        """Lays out the panels. `methods` are those that edit and may be added: each gets a map of its tokens' lean."""
        with gr.Column(elem_classes="panel-card"):
            html(heading("What the model reads", "Its own tokens, each with the language of its letters"))
            self.tokens = html(elem_id="tokens")
        with optional(gr.Row, "panel-row", equal_height=False) as self.charts:
            with optional(gr.Column, "panel-card", scale=2, min_width=300) as self.schedule_card:
                html(heading("How hard to steer", "The adaptive α"))
                self.schedule = plot("schedule")
                self.schedule_caption = html(elem_id="schedule-caption")
            with gr.Column(scale=3, min_width=300, elem_classes="panel-card"):
                self.bias_heading = html(elem_id="bias-heading")
                self.bias = plot("bias")
                self.bias_caption = html(elem_id="bias-caption")
        with optional(gr.Column, "panel-card") as self.similarity_card:
            html(heading("Similarity to each anchor", "Anchor bias is the first curve minus the second"))
            with gr.Row(elem_classes="chart-row"):
                self.to_source, self.to_target = plot("to-source"), plot("to-target")
            self.similarity_caption = html(elem_id="similarity-caption")
        with optional(gr.Column, "panel-card") as self.lean_card:
            html(heading("Token by token, layer by layer", "Which language each token's state leans toward"))
            with gr.Row(elem_classes="chart-grid"):
                self.base_lean, self.canvas_lean = plot("base-lean"), plot("canvas-lean")
                self.method_cards, self.method_leans = {}, {}
                for number, name in enumerate(methods):
                    with optional(gr.Column, min_width=0) as self.method_cards[name]:
                        self.method_leans[name] = plot(f"method-lean-{number}")
            self.lean_caption = html(elem_id="lean-caption")
        with optional(gr.Column, "panel-card") as self.routing_card:
            html(heading("Expert routing", "Whose experts the mixed question is sent to"))
            with gr.Row(elem_classes="chart-row"):
                self.routing_cosine, self.routing_overlap = plot("routing-cosine"), plot("routing-overlap")
            self.routing_caption = html(elem_id="routing-caption")

    @property
    def components(self) -> set[Any]:
        return {
            *(self.tokens, self.charts, self.schedule_card, self.schedule, self.schedule_caption),
            *(self.bias_heading, self.bias, self.bias_caption),
            *(self.similarity_card, self.to_source, self.to_target, self.similarity_caption),
            *(self.lean_card, self.base_lean, self.canvas_lean, self.lean_caption),
            *(self.routing_card, self.routing_cosine, self.routing_overlap, self.routing_caption),
            *self.method_cards.values(),
            *self.method_leans.values(),
        }

    def leading(self, result: Comparison) -> dict[Any, Any]:
        """Fills in the tokens, α and anchor bias.

        It hides every other panel, so none keeps the last question's chart.
        """
        measured = result.anchor_bias is not None
        updates: dict[Any, Any] = dict.fromkeys((self.similarity_card, self.lean_card, self.routing_card), HIDDEN)
        updates |= {self.charts: shown_if(measured), self.schedule_card: shown_if(result.steered)}
        updates[self.tokens] = tokens.model_tokens(result)
        if result.steered:
            updates |= {self.schedule: plots.schedule(result), self.schedule_caption: captions.schedule(result)}
        if measured:
            updates |= {
                self.bias_heading: captions.bias_heading(result),
                self.bias: plots.anchor_bias(result),
                self.bias_caption: captions.anchor_bias(result),
            }
        return updates

    def details(self, result: Comparison) -> dict[Any, Any]:
        """Fills in the panels further down the page."""
        updates: dict[Any, Any] = {card: shown_if(name in result.edits) for name, card in self.method_cards.items()}
        if result.anchor_bias is not None:
            updates |= {
                self.similarity_card: SHOWN,
                self.to_source: plots.similarity(result, "source"),
                self.to_target: plots.similarity(result, "target"),
                self.similarity_caption: captions.similarity(result),
                self.lean_card: SHOWN,
                self.base_lean: plots.lean_map(result, "base"),
                self.canvas_lean: plots.lean_map(result, "canvas"),
                self.lean_caption: captions.lean(result),
            }
            for name in self.method_leans.keys() & result.edits.keys():
                updates[self.method_leans[name]] = plots.lean_map(result, name)
        if result.routing:
            updates |= {
                self.routing_card: SHOWN,
                self.routing_cosine: plots.routing(result, "cosine"),
                self.routing_overlap: plots.routing(result, "jaccard"),
                self.routing_caption: captions.routing(result),
            }
        return updates


class Layout:
    def __init__(self, methods: MethodList) -> None:
        self.visit = gr.State(Visit())
        self.drafts = gr.State()  # the question, and the model's counterparts for it
        self.link = gr.Textbox(visible="hidden")
        self.form = Form()

        with gr.Column(elem_id="ask"):
            with gr.Row(elem_id="ask-row"):
                self.form.add_question()
                self.run = gr.Button("Run", variant="primary", scale=0, min_width=92, elem_id="run")
                self.stop = gr.Button("Stop", interactive=False, scale=0, min_width=76, elem_id="stop")
            self.words = html(tokens.no_words(), elem_id="words", js_on_load=WORD_CLICKS)
        self.examples = html(masthead.example_buttons(examples()), elem_id="examples", js_on_load=_BUTTON_CLICKS)
        self.answers = html(answers.introduction(methods.names), elem_id="answers")
        self.share = html(elem_id="share", js_on_load=_ADDRESS)
        self.notices = html(elem_id="notices", js_on_load=NOTICE_CLICKS)
        with gr.Column(elem_id="folds"):
            self.form.add_methods(methods.offered)
            self.form.add_counterparts()
            self.form.add_settings()
        with optional(gr.Column, elem_id="results") as self.results:
            html(glossary.pointers(*_TERMS))
            every = methods.adding(self.form.methods)
            self.panels = Panels([name for name in every.names if name not in every.choosers])
            self.insights = Insights()

    @property
    def run_outputs(self) -> set[Any]:
        return {self.answers, self.share, self.stop, self.results} | self.panels.components | self.insights.components

    def explaining(self, result: Comparison) -> Values:
        return self.panels.leading(result) | self.insights.cleared(result)
