"""The views that are computed only on a click: the trace, the α sweep, the logit lens and the matched forms."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import gradio as gr

from canvas_core import Comparison
from canvas_core.figures import plots, trace
from canvas_core.figures.markup import insights
from canvas_core.figures.markup.text import alert, heading
from canvas_core.insight.results import Forms, Lens, Sweep, Trace
from ui.components import chart, html
from ui.examples import opening_result, opening_sweep
from ui.hosting.host import ModelHost
from ui.hosting.runs import Visit
from ui.live import panels
from ui.live.errand import Errand, check_same_model
from ui.live.form import Values

if TYPE_CHECKING:
    from canvas_core import Lab

# A function that takes the result on the page and what the model gave for it, and gives the view's markup.
Draw = Callable[[Comparison, Any], str]


class Insight:
    def __init__(self, name: str, title: str, about: str, action: str, draw: Draw) -> None:
        """Lays out one view's card. `name` is also the method of `Lab` that computes the view."""
        self._name, self._draw = name, draw
        with gr.Column(elem_id=f"{name}-card", elem_classes="panel-card"):
            with gr.Row(elem_classes="insight-head"):
                html(heading(title, about))
                button = gr.Button(action, size="md", scale=0, min_width=190, elem_id=f"{name}-button")
                self._errand = Errand(name, button)
            self.body = html(elem_id=name, js_on_load='watch("value", window.canvasResult.refresh);')

    def wire(self, visit_state: gr.State, models: ModelHost) -> None:
        def show(values: Values) -> Iterator[Values]:
            visit: Visit = values[visit_state]
            if (result := visit.result) is None:
                yield {self.body: alert("There is no result to look into. Run the question first.")}
                return
            if self._name == "sweep" and result == opening_result():
                yield {self.body: self._draw(result, opening_sweep())}
                return

            def outdated() -> bool:
                return visit.result is not result

            def say(markup: str) -> Values:
                return {self.body: "" if outdated() else markup}

            doing = partial(self._errand.doing, values, models, "The model is working…", say, outdated=outdated)
            # The trace's map fills in while the model works.
            work = (
                doing(_steps, result, draw=trace.view) if self._name == "trace" else doing(_whole, self._name, result)
            )
            if last := (yield from work):
                yield say(self._draw(result, last))

        self._errand.wire(show, {visit_state}, {self.body}, self.body)


def trace_card() -> Insight:
    about = "Find which switched phrase costs the answer, and how deep in the model it can still be mended."
    return Insight("trace", "Where the question gets lost", about, "Trace it", _trace)


def closer_looks() -> list[Insight]:
    """Lays out the cards of the sweep, the lens and the forms."""
    lens = "See what the model would say if it stopped at each layer."
    return [
        Insight("sweep", "What if it steered more, or less?", "See the answer at every strength.", "Sweep α", _sweep),
        Insight("lens", "Logit lens", lens, "Look through the lens", _lens),
        Insight("forms", "The matched forms", "See one question answered pure and mixed.", "Compare the forms", _forms),
    ]


def _steps(lab: "Lab", result: Comparison) -> Iterator[Trace | None]:
    from canvas_core.comparison import prepare
    from canvas_core.insight.trace import stream_trace

    check_same_model(lab, result)
    return stream_trace(lab.network, prepare(lab.network, result.request))


def _whole(lab: "Lab", method: str, result: Comparison) -> Sweep | Lens | Forms:
    check_same_model(lab, result)
    return getattr(lab, method)(result.request)


def _trace(_: Comparison, last: Trace) -> str:
    return trace.view(last, stopped=not last.done)


def _sweep(result: Comparison, swept: Sweep) -> str:
    charts = chart("sweep-chart-0", plots.sweep_probability(swept)) + chart("sweep-chart-1", plots.sweep_bias(swept))
    return f'{insights.sweep_answers(swept)}<div class="chart-grid">{charts}</div>{panels.strengths(result, swept)}'


def _lens(_: Comparison, seen: Lens) -> str:
    return insights.lens_view(seen)


def _forms(_: Comparison, matched: Forms) -> str:
    paths = chart("forms-chart-0", plots.paths(matched))
    return insights.form_cards(matched, hints=True) + insights.paths_caption(matched) + paths
