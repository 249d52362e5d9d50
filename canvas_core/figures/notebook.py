"""Results in a notebook: the page's own markup and charts, with no script and nothing to fetch."""

from collections.abc import Callable
from functools import cache, partial

import plotly.graph_objects as go

from canvas_core.conversation.chat import Replies
from canvas_core.data_files import ASSETS
from canvas_core.errors import InputError
from canvas_core.figures import plots, trace
from canvas_core.figures.markup import answers, captions, curve, insights, replies, tokens
from canvas_core.figures.style import notebook_variables
from canvas_core.figures.summaries import Result
from canvas_core.insight.results import Forms, Lens, Sweep, Trace
from canvas_core.result import Comparison
from canvas_core.tagging import Tagging


def html(result: Result) -> str:
    return f'<style>{_css()}</style><div class="canvas-lab">{_markup(result)}</div>'


def plot(result: Result, chart: str | None = None) -> go.Figure:
    charts = _charts(result)
    if isinstance(result, Trace) and result.reason:
        raise InputError(result.reason)
    if not charts:
        raise InputError("There is nothing to plot: it takes text in two languages, or a question's two counterparts.")
    if chart and chart not in charts:
        raise InputError(f"This result has no chart {chart!r}. It has: {', '.join(charts)}.")
    return charts[chart or next(iter(charts))]()


def _markup(result: Result) -> str:
    match result:
        case Comparison():
            bias = curve.picture(result) + captions.anchor_bias(result) if result.anchor_bias else ""
            return tokens.model_tokens(result) + answers.cards(result, ended=result.done) + bias
        case Sweep():
            return insights.sweep_answers(result)
        case Lens():
            return insights.lens_view(result)
        case Forms():
            return insights.form_cards(result)
        case Trace():
            return trace.view(result)
        case Replies():
            return replies.cards(result, ended=result.done)
        case Tagging():
            return tokens.words(result)


def _charts(result: Result) -> dict[str, Callable[[], go.Figure]]:
    """Gives a function for each of a result's charts, by name. The first is the default."""
    charts: dict[str, Callable[[], go.Figure]] = {}
    match result:
        case Comparison() if result.anchor_bias:
            charts["anchor_bias"] = partial(plots.anchor_bias, result)
            charts["to_source"] = partial(plots.similarity, result, "source")
            charts["to_target"] = partial(plots.similarity, result, "target")
            charts |= {f"{name}_lean": partial(plots.lean_map, result, name) for name in result.anchor_bias.details}
            if result.steered:
                charts["schedule"] = partial(plots.schedule, result)
            if result.routing:
                charts["routing_cosine"] = partial(plots.routing, result, "cosine")
                charts["routing_overlap"] = partial(plots.routing, result, "jaccard")
        case Sweep():
            charts["probability"] = partial(plots.sweep_probability, result)
            charts["anchor_bias"] = partial(plots.sweep_bias, result)
        case Forms():
            charts["paths"] = partial(plots.paths, result)
        case Trace():
            charts["restored"] = partial(trace.heat_map, result)
        case Replies() if result.alpha is not None:
            charts["lean"] = partial(plots.reply_lean, result)
    return charts


@cache
def _css() -> str:
    """Gives the styles nested under one class, so that none of them reaches the rest of the notebook."""
    rules = "".join(
        (ASSETS / name).read_text("utf-8") for name in ("notebook.css", "page/markup.css", "page/trace.css")
    )
    return f".canvas-lab {{{notebook_variables()}{rules}}}"
