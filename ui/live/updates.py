"""One run, from the click to the last token and the links that share it, as updates to the page."""

import time
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Any

import gradio as gr

from canvas_core import Comparison, InputError, ModelError, Request
from canvas_core.figures.markup import answers
from canvas_core.figures.markup.text import alert
from ui.hosting.host import ModelHost
from ui.hosting.methods import MethodList, comparing
from ui.hosting.runs import NeverRan, PageRun, Visit
from ui.live import panels
from ui.live.form import Values
from ui.live.layout import Layout
from ui.markup import masthead

# A GPU makes tokens faster than a browser can draw them.
_SECONDS_PER_FRAME = 0.08
_READING = "Reading the question…"


def run(view: Layout, models: ModelHost, values: Values) -> Iterator[Values]:
    this = PageRun(values[view.visit])
    yield from this.until_replaced(_updates(view, models, values, this))


def stored(view: Layout, visit: Visit, result: Comparison) -> Values:
    visit.start_run()
    visit.result = result
    return view.stored(result) | view.without_views() | _idle(view)


def failed(view: Layout, error: Exception) -> Values:
    return without_result(view) | {view.answers: alert(str(error))}


def without_result(view: Layout) -> Values:
    return {view.share: "", **_idle(view)}


def _updates(view: Layout, models: ModelHost, values: Values, this: PageRun) -> Generator[Values, None, None]:
    try:
        request, methods = view.form.request(values), models.methods.adding(view.form.chosen_methods(values))
        with this.in_line(models, _READING, request, methods) as notes:
            for note in notes:
                yield {view.answers: answers.waiting(note), view.stop: gr.update(interactive=True), view.share: ""}
            ended = yield from _answering(view, models, request, methods, view.form.named(values), this)
        yield ended
    except NeverRan as reason:
        yield failed(view, reason) | {view.answers: answers.waiting(str(reason))}
    except (InputError, ModelError) as error:
        yield failed(view, error)


def _answering(
    view: Layout, models: ModelHost, request: Request, methods: MethodList, entered: panels.Entered, this: PageRun
) -> Generator[Values, None, Values]:
    """Yields updates as the answers are written, and returns the last, which can be sent after the model is freed."""

    def cards(**options: Any) -> Values:
        drawn = answers.cards(result, failures=failures, **options) + masthead.byline(result.model.name)
        return {view.answers: panels.answered(result, entered, drawn)}

    with closing(models.stream_in_turn(comparing, request, methods)) as results:
        result, failures = this.first(models, results)
        if not this.replaced:
            this.visit.result = result
        yield cards() | {view.curve: panels.figure(result, entered)} | view.without_views()
        yield {view.panels: panels.details(result, entered)}
        drawn, answered_after = 0.0, None
        while not (result.done or this.is_over()):
            result, failures = next(results)
            # The answers' last frame is never left out: the recommended answer may be seconds away.
            complete = answers.is_decoded(result)
            if answered_after is None and (complete or time.monotonic() - drawn > _SECONDS_PER_FRAME):
                answered_after = result.seconds if complete else None
                if not result.done:
                    yield cards()
                drawn = time.monotonic()
                if complete and not result.done:
                    for note in this.setting_up(models, request, methods):
                        yield cards(wait=note)
    shared = panels.share(result, methods.added, panels.duration(result, answered_after))
    return cards(ended=True) | {view.share: shared} | _idle(view)


def _idle(view: Layout) -> Values:
    return {view.stop: gr.update(interactive=False)}
