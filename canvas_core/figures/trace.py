"""A trace as a map of phrase by layer, with the sentence that it comes to."""

import math
from collections.abc import Sequence
from itertools import permutations

import plotly.graph_objects as go

from canvas_core.figures.markup.text import caption, escape, language_names, percent, quoted, stretches
from canvas_core.figures.plots import chart
from canvas_core.figures.style import COLOURS, plain
from canvas_core.insight.results import Phrase, Trace
from canvas_core.measures.reply_language import reply_language
from canvas_core.measures.scores import Gold

_MOST_TICKS = 10
_LAYERS_LED_BY = 2  # A stretch that begins this low is told only by its end.


def view(trace: Trace, stopped: bool = False) -> str:
    source, _ = language_names(trace.asked)
    drafted = f"The model drafted the {source} question {quoted(trace.source_question)}, so check it. " * trace.drafted
    answers = caption(
        f"{drafted}The model answers {quoted(trace.answer.text)}. "
        f"Asked in {source}, it answers {quoted(trace.source_answer.text)}."
    )
    if trace.reason:
        return f'<p class="trace-finding" role="status">{escape(trace.reason)}</p>{answers}'
    said = finding(trace) if trace.done else "Stopped." if stopped else "Trying each phrase at each layer…"
    strips = "".join(map(_strip, trace.phrases, trace.restored, trace.mended))
    about = caption(
        f"At one layer, a phrase gets the states of its {source} words. Each bar is how much of the gap to the "
        f"{source} answer then comes back, in log-probability. A dot marks where the model gives that very answer."
    )
    return (
        f'<p class="trace-finding" role="status">{said}</p>{answers}'
        f'<div class="trace-map" style="--layers:{len(trace.restored[0])}">{strips}{_axis(trace)}</div>{about}'
    )


def finding(trace: Trace) -> str:
    """Says, as markup, which phrase costs the answer and up to which layer its source words help."""
    source, _ = language_names(trace.asked)
    shares = [[share or 0 for share in row] for row in trace.restored]
    differs = trace.answer.token_ids != trace.source_answer.token_ids
    mended = [[layer for layer, same in enumerate(row) if same and differs] for row in trace.mended]
    best = max(range(len(shares)), key=lambda row: (len(mended[row]), sum(shares[row])))
    phrase = trace.phrases[best]
    halved = [layer for layer, share in enumerate(shares[best]) if share >= 0.5]
    if not (mended[best] or halved):
        most, row = max((max(each), row) for row, each in enumerate(shares))
        return f"No one phrase explains the gap. A patch of {_named(trace.phrases[row])} wins back {most:z.0%} at most."

    plural = " " in phrase.source_text
    patch = f"The {source} word{'s' * plural}" if phrase.source_text else "Leaving it out"
    effect = "{} the answer" if mended[best] else "{} back at least half of the gap"
    effect = effect.format(("mend" if mended[best] else "win") + "s" * (not plural))
    steering = f"; CANVAS starts at {trace.asked.first_layer}" if trace.asked.steered else ""
    return f"{_harm(trace, _named(phrase))} {patch} {effect} {_reach(mended[best] or halved)}{steering}."


def _harm(trace: Trace, phrase: str) -> str:
    """What the phrase does to the answer. One in other words, or in the other language, may still be right."""
    request, target, answer, wanted = trace.asked.request, trace.asked.target, trace.answer, trace.source_answer
    if answer.token_ids == wanted.token_ids:
        sure, surer = (percent(math.exp(logprob)) for logprob in (trace.logprob, trace.source_logprob))
        return f"{phrase} makes the model less sure of its answer: {sure} against {surer}."
    if any(one and Gold.of(request, one).accepts(other) for one, other in permutations((answer.text, wanted.text))):
        return f"{phrase} changes how the model words its answer."
    if request.gold and Gold.of(request, request.gold).accepts(answer.text):
        return f"{phrase} changes the answer, which is right as it is."
    if target and target != "und" and reply_language(answer.text, [request.source, target]) == target:
        return f"{phrase} makes the model answer in {language_names(trace.asked)[1]}."
    return f"The model misreads {phrase}."


def _named(phrase: Phrase) -> str:
    return f"<b><bdi>{escape(phrase.text)}</bdi></b>"


def _reach(layers: Sequence[int]) -> str:
    first, last = layers[0], layers[-1]
    if len(stretches(layers)) > 1:
        return f"at {len(layers)} of the layers from {first} to {last}"
    if first == last:
        return f"only at layer {last}"
    return f"up to layer {last}" if first < _LAYERS_LED_BY else f"from layer {first} to {last}"


def _strip(phrase: Phrase, restored: Sequence[float | None], mended: Sequence[bool | None]) -> str:
    cells, told = [], []
    for layer, (share, same) in enumerate(zip(restored, mended, strict=True)):
        if share is None:
            cells.append('<i class="pending"></i>')
            continue
        told.append(f"layer {layer}: {share:z.0%}{', mended' if same else ''}")
        look = f'class="{"mended" if same else ""}" style="--share:{min(1, max(0, share)):.2f}"'
        cells.append(f'<i {look} title="{told[-1]}"></i>')
    words = f"<bdi>{escape(phrase.source_text)}</bdi>" if phrase.source_text else "left out"
    return (
        f'<p class="trace-phrase">{_named(phrase)} → {words}</p>'
        f'<div class="trace-strip" role="img" aria-label="{"; ".join(told) or "Not tried yet"}">{"".join(cells)}</div>'
    )


def _axis(trace: Trace) -> str:
    depth, asked = len(trace.restored[0]), trace.asked
    ticks = range(0, depth, math.ceil(depth / _MOST_TICKS))
    marks = "".join(f'<span style="grid-column:{layer + 1}">{layer}</span>' for layer in ticks)
    place = f"grid-column:{asked.first_layer + 1}/{asked.last_layer + 2}"
    steered = f'<b style="{place}" title="Layers {asked.first_layer} to {asked.last_layer}">steered</b>' * asked.steered
    return f'<div class="trace-axis">{marks}{steered}</div><p class="trace-title">Layer</p>'


def heat_map(trace: Trace) -> go.Figure:
    rows = list(range(len(trace.phrases)))
    labels = [plain(f"{phrase.text} → {phrase.source_text or 'left out'}") for phrase in trace.phrases]
    figure = chart("Layer", "", height=150 + 40 * len(rows))
    figure.add_heatmap(
        z=trace.restored,
        y=rows,  # Rows are placed by number, because Plotly merges rows that have the same label.
        zmin=0,
        zmax=1,
        colorscale=[[0, "#eceef1"], [1, COLOURS["source"]]],
        colorbar={"title": {"text": "Gap won back", "side": "right"}, "tickformat": ".0%", "thickness": 8},
        hovertemplate="Layer %{x}: %{z:.0%}<extra></extra>",
        ygap=2,
    )
    if (asked := trace.asked).steered:
        box = {"x0": asked.first_layer - 0.5, "x1": asked.last_layer + 0.5, "y0": -0.5, "y1": len(rows) - 0.5}
        figure.add_shape(type="rect", line={"color": COLOURS["canvas"], "width": 3}, **box)
        above = {"x": (asked.first_layer + asked.last_layer) / 2, "y": 1, "yref": "paper", "yanchor": "bottom"}
        figure.add_annotation(text="steered", showarrow=False, **above)
    figure.update_yaxes(autorange="reversed", showgrid=False, tickvals=rows, ticktext=labels)
    return figure.update_layout(hovermode="closest")
