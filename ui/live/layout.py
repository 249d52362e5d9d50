"""Where everything stands on the live page."""

from typing import Any

import gradio as gr

from canvas_core import Comparison
from canvas_core.figures.markup import answers, tokens
from ui.components import html
from ui.examples import examples, opening_result
from ui.hosting.host import ModelHost
from ui.hosting.runs import Visit
from ui.live import panels
from ui.live.form import AskForm, Values
from ui.live.insights import closer_looks, trace_card
from ui.live.preview import previewer
from ui.live.typed import NOTICE_CLICKS, WORD_CLICKS
from ui.markup import masthead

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
# result.js draws the curve here: the run's, which is this component's value, or one for what has been typed since.
_CURVE = """
<div class="figure"></div>
<div class="strength">
  <label for="alpha">Steering strength</label>
  <input id="alpha" type="range" min="0" max="1" step="0.01" disabled>
  <output for="alpha"></output>
  <p class="hint" role="status"></p><button type="button" hidden></button>
</div>
"""


class Layout:
    def __init__(self, models: ModelHost) -> None:
        self.visit = gr.State(Visit(result=opening_result()))
        self.drafts = gr.State()  # the question, and the model's counterparts for it
        self.link = gr.Textbox(visible="hidden")
        self.kept = gr.Textbox(visible="hidden")  # the result that the browser has brought through a reload
        self.form = AskForm()

        with gr.Column(elem_id="ask"):
            with gr.Row(elem_id="ask-row"):
                self.form.add_question()
                self.run = gr.Button("Run", variant="primary", scale=0, min_width=92, elem_id="run")
                self.stop = gr.Button("Stop", interactive=False, scale=0, min_width=76, elem_id="stop")
            self.words = html(tokens.no_words(), elem_id="words", js_on_load=WORD_CLICKS)
        self.examples = html(masthead.example_buttons(examples()), elem_id="examples", js_on_load=_BUTTON_CLICKS)
        self.notices = html(elem_id="notices", js_on_load=NOTICE_CLICKS)
        with gr.Column(elem_id="first-screen"):
            self.answers = _part("answers")
            self.curve = _part(
                "curve",
                "window.canvasResult.start(element, server);",
                html_template=_CURVE,
                server_functions=[previewer(self.form, models)],
            )
            self.share = _part("share", _ADDRESS)
        self.form.add_options(models.methods.offered)
        with gr.Column(elem_id="results"):
            trace = trace_card()
            self.panels = _part("panels")
            self.views = [trace, *closer_looks()]  # each is computed on a click

    @property
    def parts(self) -> dict[str, gr.HTML]:
        """What shows a result, by the name that the browser keeps it under."""
        return {"answers": self.answers, "curve": self.curve, "share": self.share, "panels": self.panels}

    @property
    def run_outputs(self) -> set[Any]:
        return {self.stop, *self.parts.values(), *self.without_views()}

    def without_views(self) -> Values:
        return {view.body: "" for view in self.views}

    def stored(self, result: Comparison) -> Values:
        """Shows an example's stored result, which is for the default settings whatever the form holds."""
        entered = self.form.named(self.form.filled_with(result.request))
        return {
            self.answers: panels.answered(result, entered, answers.stored(result), "Stored example"),
            self.curve: panels.figure(result, entered),
            self.share: panels.share(result),
            self.panels: panels.details(result, entered),
        }


def _part(name: str, script: str = "", **options: Any) -> gr.HTML:
    follow = f'watch("value", () => window.canvasResult.received("{name}", props.value));'
    return html(elem_id=name, js_on_load=script + follow, **options)
