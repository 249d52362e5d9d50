"""Charts of the α sweep and of the matched forms."""

from typing import Any

import plotly.graph_objects as go

from canvas_core.figures.markup.text import language_names
from canvas_core.figures.style import COLOURS, chart, line, name_directions, plain, shade_steered_layers
from canvas_core.insight.results import Forms, Sweep
from canvas_core.result import variant_label

_HOVER_CHARACTERS = 50


def sweep_probability(sweep: Sweep) -> go.Figure:
    figure = _over_alpha(sweep, "Probability (log scale)", [point.probability for point in sweep.points])
    return figure.update_yaxes(type="log", exponentformat="power", nticks=6)


def sweep_bias(sweep: Sweep) -> go.Figure:
    values = [point.anchor_bias for point in sweep.points]
    title = "Anchor bias" if sweep.kind == "matched" else "In-context estimate"
    figure = _over_alpha(sweep, f"{title}, upper half", values)
    name_directions(figure, *language_names(sweep.asked))
    reach = 1.35 * max(0.01, *map(abs, values))
    return figure.update_yaxes(range=[-reach, reach])


def paths(forms: Forms) -> go.Figure:
    figure = chart("Layer", "Place between the pure forms", height=340)
    for side, level, name in zip(("source", "target"), (1, 0), language_names(forms.asked), strict=True):
        colour = {"color": COLOURS[side]}
        figure.add_shape(type="line", xref="paper", x0=0, x1=1, y0=level, y1=level, line=colour)
        place = {"xref": "paper", "x": 0.01, "xanchor": "left", "y": level, "yanchor": "bottom" if level else "top"}
        figure.add_annotation(text=f"<b>All {name}</b>", font=colour, showarrow=False, **place)
    drawn = [0.0, 1.0]
    for label, form, mode in (
        ("your question", forms.mixed, "lines"),
        ("other frame", forms.other_frame, "lines+markers"),
    ):
        for variant, path in form.paths.items() if form else ():
            figure.add_trace(line(variant, path, f"{plain(variant_label(variant))}, {label}", mode=mode))
            drawn += path
    shade_steered_layers(figure, forms.asked)
    margin = 0.12 * (max(drawn) - min(drawn))
    return figure.update_layout(showlegend=True, yaxis_range=[min(drawn) - margin, max(drawn) + margin])


def _over_alpha(sweep: Sweep, title: str, values: list[float]) -> go.Figure:
    figure = chart("α", title, height=260)
    texts = [plain(point.answer.text[:_HOVER_CHARACTERS]) for point in sweep.points]
    hover: dict[str, Any] = {"text": texts, "hovertemplate": "%{y:.3g}: %{text}<extra></extra>"}
    figure.add_trace(line("canvas", values, x=[point.alpha for point in sweep.points], mode="lines+markers", **hover))
    at = sweep.canvas_alpha
    dotted = {"color": COLOURS["base"], "dash": "dot", "width": 1.5}
    figure.add_shape(type="line", x0=at, x1=at, yref="paper", y0=0, y1=1, line=dotted)
    figure.add_annotation(x=at, y=1, yref="paper", yanchor="bottom", text=f"this run: {at:.2f}", showarrow=False)
    return figure.update_layout(showlegend=False)
