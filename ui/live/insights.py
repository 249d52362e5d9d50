"""The views that are computed only on a click: the α sweep, the logit lens and the matched forms."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import gradio as gr

from canvas_core import Comparison, Request
from canvas_core.figures import plots
from canvas_core.figures.markup import insights
from canvas_core.figures.markup.text import alert, heading
from canvas_core.insight.results import Forms, Lens, Sweep
from ui.components import html, optional, plot, shown_if
from ui.hosting.host import ModelHost
from ui.hosting.runs import Visit
from ui.live.errand import Errand
from ui.live.form import Values

if TYPE_CHECKING:
    from canvas_core import Lab

# A function that takes what the model gave for the question on the page, and gives the view's HTML and charts.
Draw = Callable[[Any], tuple[Any, ...]]


class Insight:
    def __init__(self, name: str, title: str, about: str, action: str, charts: int, draw: Draw) -> None:
        """Lays out one view's card. `name` is also the method of `Lab` that computes the view."""
        self._name, self._draw = name, draw
        with optional(gr.Column, "panel-card") as self.card:
            with gr.Row(elem_classes="insight-head"):
                html(heading(title, about))
                button = gr.Button(action, size="md", scale=0, min_width=190, elem_id=f"{name}-button")
                self._errand = Errand(name, button)
            self.body = html(elem_id=name)
            with optional(gr.Row, "chart-row") as self.chart_row:
                self.charts = [plot(f"{name}-chart-{number}") for number in range(charts)]
        self.outputs = {self.body, self.chart_row, *self.charts}

    def showing(self, markup: str, *charts: Any) -> Values:
        drawn = dict(zip(self.charts, charts, strict=False))
        return {self.body: markup, self.chart_row: shown_if(charts), **drawn}

    def wire(self, visit_state: gr.State, models: ModelHost) -> None:
        def show(values: Values) -> Iterator[Values]:
            visit: Visit = values[visit_state]
            if (result := visit.result) is None:
                yield self.showing(alert("This view needs the model. Run the question first."))
                return

            def say(markup: str, *charts: Any) -> Values:
                # Another question may have been run in the meantime.
                return self.showing(markup, *charts) if visit.result is result else self.showing("")

            call = (_computed, self._name, result.request)
            if computed := (yield from self._errand.doing(values, models, "The model is working…", say, *call)):
                yield say(*self._draw(computed))

        self._errand.wire(show, {visit_state}, self.outputs, self.body)


class Insights:
    def __init__(self) -> None:
        self.sweep = Insight(
            "sweep", "What if it steered more, or less?", "The answer at every α from 0 to 1", "Sweep α", 2, _sweep
        )
        lens_about = "What each position would say if the model stopped at each layer"
        self._all = (
            self.sweep,
            Insight("lens", "Logit lens", lens_about, "Look through the lens", 0, _lens),
            Insight("forms", "The matched forms", "One question, pure and mixed", "Compare the forms", 1, _forms),
        )
        self.components = {part for each in self._all for part in (each.card, *each.outputs)}

    def cleared(self, result: Comparison) -> Values:
        emptied = {part: value for each in self._all for part, value in each.showing("").items()}
        return emptied | {each.card: shown_if(result.steered or each is not self.sweep) for each in self._all}

    def wire(self, visit: gr.State, models: ModelHost) -> None:
        for each in self._all:
            each.wire(visit, models)


def _computed(lab: "Lab", method: str, request: Request) -> Sweep | Lens | Forms:
    return getattr(lab, method)(request)


def _sweep(swept: Sweep) -> tuple[Any, ...]:
    return insights.sweep_answers(swept), plots.sweep_probability(swept), plots.sweep_bias(swept)


def _lens(seen: Lens) -> tuple[Any, ...]:
    return (insights.lens_view(seen),)


def _forms(matched: Forms) -> tuple[Any, ...]:
    return insights.form_cards(matched, hints=True) + insights.paths_caption(matched), plots.paths(matched)
