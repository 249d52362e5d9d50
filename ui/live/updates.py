"""One run, from the click to the last token and the links that share it, as updates to the page."""

import base64
import json
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing

import gradio as gr

from canvas_core import Comparison, InputError, ModelError, Request
from canvas_core.figures.markup import answers
from canvas_core.figures.markup.text import alert, escape
from ui.components import HIDDEN, SHOWN
from ui.hosting.host import ModelHost
from ui.hosting.methods import MethodList, comparing
from ui.hosting.runs import NeverRan, Run, Visit
from ui.links import fragment
from ui.live.form import Values
from ui.live.layout import Layout
from ui.markup import masthead

# A GPU makes tokens faster than a browser can draw them.
_SECONDS_PER_FRAME = 0.08
_READING = "Reading the question…"


def run(view: Layout, models: ModelHost, values: Values) -> Iterator[Values]:
    this = Run(values[view.visit])
    yield from this.until_replaced(_updates(view, models, values, this))


def stored(view: Layout, visit: Visit, result: Comparison) -> Values:
    """Shows an example's stored result.

    The visit does not keep it, or the views behind a click would ask another model.
    """
    visit.start_run()
    shown = {view.answers: answers.stored(result), view.results: SHOWN, view.share: ""}
    return shown | view.explaining(result) | view.panels.details(result) | _idle(view)


def failed(view: Layout, error: Exception) -> Values:
    return without_result(view) | {view.answers: alert(str(error))}


def without_result(view: Layout) -> Values:
    return {view.results: HIDDEN, view.share: "", **_idle(view)}


def _updates(view: Layout, models: ModelHost, values: Values, this: Run) -> Generator[Values, None, None]:
    try:
        request, methods = view.form.request(values), models.methods.adding(view.form.chosen_methods(values))
        with this.in_line(models, _READING) as notes:
            for note in notes:
                # The last question's charts may stay for a moment, but not through a wait.
                charts = {} if note == _READING else {view.results: HIDDEN}
                yield {
                    view.answers: answers.waiting(note),
                    view.stop: gr.update(interactive=True),
                    view.share: "",
                } | charts
            ended = yield from _answering(view, models, request, methods, this)
        yield ended
    except NeverRan as reason:
        yield failed(view, reason) | {view.answers: answers.waiting(str(reason))}
    except (InputError, ModelError) as error:
        yield failed(view, error)


def _answering(
    view: Layout, models: ModelHost, request: Request, methods: MethodList, this: Run
) -> Generator[Values, None, Values]:
    """Yields updates as the answers are written, and returns the last, which can be sent after the model is freed."""
    with closing(models.stream_in_turn(comparing, request, methods)) as results:
        result, failures = next(results)
        if not this.replaced:
            this.visit.result = result
        yield {view.results: SHOWN, view.answers: answers.cards(result, failures=failures), **view.explaining(result)}
        # A browser on the model's machine draws charts with the model's cores, so the rest wait for the answers.
        details = view.panels.details(result)
        drawn, answered_after = 0.0, None
        while not (result.done or this.is_over()):
            result, failures = next(results)
            # The answers' last frame is never left out: the recommended answer may be seconds away.
            complete = answers.is_decoded(result)
            if answered_after is None and (complete or time.monotonic() - drawn > _SECONDS_PER_FRAME):
                answered_after = result.seconds if complete else None
                if not result.done:
                    yield {view.answers: answers.cards(result, failures=failures)}
                drawn = time.monotonic()
            if complete and details and not result.done:
                yield details
                details = {}
    shared = share(result, answered_after, methods.added)
    cards = answers.cards(result, ended=True, failures=failures) + masthead.byline(result.model.name)
    return {view.answers: cards, view.share: shared} | details | _idle(view)


def _idle(view: Layout) -> Values:
    return {view.stop: gr.update(interactive=False)}


def share(result: Comparison, answered_after: float | None = None, methods: Sequence[str] = ()) -> str:
    """Gives the line with a result's time, its share link and its download.

    `answered_after` is when base and CANVAS were complete, in seconds. `methods` are those that the visitor added.
    """
    took = f"{answered_after or result.seconds:.1f} s"
    if answered_after and result.seconds - answered_after >= 0.1:
        chosen = "the recommended answer" if result.recommended else "the methods that choose"
        took += f", then {result.seconds - answered_after:.1f} s for {chosen}"
    saved = base64.b64encode(json.dumps(result.to_dict(), ensure_ascii=False).encode()).decode()
    return (
        f'<p class="share"><span>{took}</span>'
        f'<a class="share-link" href="{escape(fragment(result.request, methods))}">Copy a link to this run</a>'
        f'<a download="canvas-result.json" href="data:application/json;base64,{saved}">Download JSON</a></p>'
    )
