"""The panel that shows where the question gets lost. Its map fills in while the model works."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import gradio as gr

from canvas_core import Comparison
from canvas_core.figures import trace
from canvas_core.figures.markup.text import alert, heading
from canvas_core.insight.results import Trace
from ui.components import html
from ui.hosting.host import ModelHost
from ui.hosting.runs import Visit
from ui.live.errand import Errand, Values, check_same_model

if TYPE_CHECKING:
    from canvas_core import Lab

_ABOUT = "Find which switched phrase costs the answer, and how deep in the model it can still be mended."
_WORKING = "The model is working…"


class TracePanel:
    def __init__(self) -> None:
        with gr.Column(elem_id="trace-card", elem_classes="panel-card"):
            with gr.Row(elem_classes="insight-head"):
                html(heading("Where the question gets lost", _ABOUT))
                button = gr.Button("Trace it", size="md", scale=0, min_width=190, elem_id="trace-button")
                self._errand = Errand("trace", button)
            self.body = html(elem_id="trace")

    def wire(self, visit_state: gr.State, models: ModelHost) -> None:
        def show(values: Values) -> Iterator[Values]:
            visit: Visit = values[visit_state]
            if (result := visit.result) is None:
                yield {self.body: alert("There is no result to look into. Run the question first.")}
                return

            def say(markup: str) -> Values:
                if visit.result is result:
                    return {self.body: markup}
                values[self._errand.visit].stop()  # Another question has been run, and should not wait for this one.
                return {self.body: ""}

            call = (_steps, result)
            last = yield from self._errand.doing(values, models, _WORKING, say, *call, draw=trace.view)
            if last and not last.done:
                yield say(trace.view(last, stopped=True))

        self._errand.wire(show, {visit_state}, {self.body}, self.body)


def _steps(lab: "Lab", result: Comparison) -> Iterator[Trace | None]:
    from canvas_core.comparison import prepare
    from canvas_core.insight.trace import stream_trace

    check_same_model(lab, result)
    return stream_trace(lab.network, prepare(lab.network, result.request))
