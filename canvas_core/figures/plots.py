"""The charts of one result, for the live page and for notebooks."""

from typing import Any, Literal

import numpy as np
import plotly.graph_objects as go

from canvas_core.conversation.chat import Replies
from canvas_core.conversation.turns import PLAIN, STEERED, SYSTEM
from canvas_core.figures.markup.curve import raw_curves, reach_of
from canvas_core.figures.markup.replies import NAMES, names_of
from canvas_core.figures.markup.text import language_names, stretches
from canvas_core.figures.style import COLOURS, colour_of, curve, label_of, layout, look_of, plain, steered_band
from canvas_core.insight.results import Asked, Forms, Sweep
from canvas_core.result import Comparison, variant_label

_MOST_LABELS = 40
_ROW_PIXELS = 20
_HOVER_CHARACTERS = 50
# Plain last, so that its dashes stay visible where the curves coincide.
_REPLY_LOOKS = {STEERED: "canvas", SYSTEM: "recommended", PLAIN: "base"}


def anchor_bias(result: Comparison) -> go.Figure:
    bias = result.anchor_bias
    assert bias is not None
    figure = chart("Layer", "Raw anchor bias" if bias.kind == "matched" else "In-context estimate")
    raw = raw_curves(result)
    for name, values in raw.items():
        hover = "%{y:.3f} (normalised %{customdata:.2f})"
        figure.add_trace(line(name, values, customdata=bias.details[name].normalised, hovertemplate=hover))
    reach = reach_of(*raw.values())
    name_directions(figure, *language_names(result))
    return _by_layer(figure, result).update_yaxes(range=[-reach, reach])


def similarity(result: Comparison, side: Literal["source", "target"]) -> go.Figure:
    assert result.anchor_bias is not None
    details = result.anchor_bias.details
    source, target = language_names(result)
    figure = chart("Layer", f"Cosine to {source if side == 'source' else target}", height=250)
    for name in raw_curves(result):
        figure.add_trace(line(name, details[name].to_source if side == "source" else details[name].to_target))
    lowest = min(value for curves in details.values() for value in (*curves.to_source, *curves.to_target))
    return _by_layer(figure, result).update_yaxes(range=[lowest - 0.12 * (1 - lowest) - 0.005, 1.01])


def routing(result: Comparison, measure: Literal["cosine", "jaccard"]) -> go.Figure:
    title = "Cosine of expert shares" if measure == "cosine" else "Overlap of experts used"
    figure = chart("Routing layer", title, height=250)
    for side, name in zip(("source", "target"), language_names(result), strict=True):
        figure.add_trace(line(side, getattr(result.routing, f"{measure}_to_{side}"), f"With {name}"))
    return figure


def _by_layer(figure: go.Figure, result: Comparison) -> go.Figure:
    shade_steered_layers(figure, result)
    layers = [-0.5, result.model.layers - 0.5]
    return figure.update_layout(showlegend=True, legend_traceorder="reversed", xaxis_range=layers)


def lean_map(result: Comparison, variant: str) -> go.Figure:
    """The lean toward either language by layer, with a row for each piece of the question.

    The tokens of a split character are averaged.
    """
    assert result.anchor_bias is not None
    pieces = result.pieces()
    leans = {name: np.array(result.anchor_bias.details[name].token_lean) for name in ("base", "canvas", variant)}
    rows = [leans[variant][:, piece.tokens].mean(axis=1).round(3).tolist() for piece in pieces]
    # One scale for all maps, which neither a few extreme cells nor a wild method must wash out.
    reach = max(0.01, float(np.quantile(np.abs([leans["base"], leans["canvas"]]), 0.97)))
    labels = [plain(piece.text.strip() or "␣") for piece in pieces]
    source, target = language_names(result)

    drawn = chart("Layer", "", height=120 + _ROW_PIXELS * min(max(len(pieces), 5), _MOST_LABELS))
    drawn.add_heatmap(
        z=rows,
        # Rows are placed by number, because Plotly merges rows that have the same label.
        y=list(range(len(pieces))),
        text=[[label] * len(rows[0]) for label in labels],
        zmin=-reach,
        zmax=reach,
        colorscale=[[0, COLOURS["target"]], [0.5, "#eceef1"], [1, COLOURS["source"]]],
        ygap=1 if len(pieces) <= _MOST_LABELS else 0,
        hovertemplate="%{text}, layer %{x}: %{z:.3f}<extra></extra>",
        colorbar={
            "orientation": "h",
            "thickness": 8,
            "len": 0.6,
            "x": 0.96,
            "xanchor": "right",
            "y": 1,
            "outlinewidth": 0,
            "tickangle": 0,
            "tickvals": [-reach * 0.7, reach * 0.7],
            "ticktext": [target, source],
        },
    )
    for first, last in stretches(result.edits[variant].layers if variant in result.edits else ()):
        box = {"x0": first - 0.5, "x1": last + 0.5, "y0": -0.5, "y1": len(pieces) - 0.5}
        drawn.add_shape(type="rect", line={"color": colour_of(variant), "width": 3}, **box)
    ticks = list(range(0, len(pieces), -(-len(pieces) // _MOST_LABELS)))
    drawn.update_yaxes(autorange="reversed", showgrid=False, tickvals=ticks, ticktext=[labels[tick] for tick in ticks])
    title = {"text": f"<b>{plain(label_of(variant))}</b>", "font": {"color": colour_of(variant), "size": 14}}
    place = {"xref": "paper", "yref": "paper", "x": 0, "y": 1, "yanchor": "bottom", "yshift": 6, "showarrow": False}
    drawn.add_annotation(**title, **place)
    return drawn.update_layout(
        hovermode="closest", margin={"t": 56, "b": 48}, xaxis_title_standoff=26, xaxis_automargin=False
    )


def schedule(result: Comparison) -> go.Figure:
    """The α(γ) schedule, with this question's point on it."""
    assert result.gamma is not None
    source, target = language_names(result)
    reach = max(0.5, abs(result.gamma) * 1.25)
    gammas = np.linspace(-reach, reach, 201).round(4).tolist()
    drawn = chart(f"← {target}      Lean (γ)      {source} →", "Strength (α)", height=250)
    drawn.add_scatter(
        x=gammas,
        y=[result.request.steering.strength(gamma) for gamma in gammas],
        name="Schedule",
        mode="lines",
        line={"color": COLOURS["base"], "width": 2},
    )
    drawn.add_scatter(
        x=[result.gamma],
        y=[result.alpha],
        name="This question",
        mode="markers",
        marker={"color": COLOURS["canvas"], "size": 15},
    )
    guide = {"type": "line", "line": {"color": COLOURS["canvas"], "width": 1, "dash": "dot"}}
    drawn.add_shape(x0=result.gamma, x1=result.gamma, y0=0, y1=result.alpha, **guide)
    drawn.add_shape(x0=-reach, x1=result.gamma, y0=result.alpha, y1=result.alpha, **guide)
    drawn.update_traces(hovertemplate="γ = %{x:.3f}, α = %{y:.3f}<extra></extra>")
    return drawn.update_layout(hovermode="closest", xaxis_range=[-reach, reach], yaxis_range=[0, 1.04])


def sweep_probability(sweep: Sweep) -> go.Figure:
    figure = _over_alpha(sweep, "Probability (log scale)", [point.probability for point in sweep.points])
    return figure.update_yaxes(type="log", exponentformat="power", nticks=6)


def sweep_bias(sweep: Sweep) -> go.Figure:
    values = [point.anchor_bias for point in sweep.points]
    title = "anchor bias" if sweep.kind == "matched" else "in-context estimate"
    figure = _over_alpha(sweep, f"Normalised {title},<br>mean of the upper half", values)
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


def reply_lean(result: Replies) -> go.Figure:
    """Which language the position that starts the reply leans to, layer by layer."""
    figure = chart("Layer", "Lean of the reply’s start")
    curves = {name: result.replies[name].lean or () for name in _REPLY_LOOKS}
    for name, values in curves.items():
        figure.add_trace(line(_REPLY_LOOKS[name], values, NAMES[name]))
    figure.update_traces(line_dash="dashdot", selector={"name": NAMES[SYSTEM]})
    query, context = names_of(result)
    name_directions(figure, f"the query’s {query}", f"the context’s {context}")
    band, label = steered_band(result.first_layer, result.last_layer)
    figure.add_shape(**band).add_annotation(**label)
    reach = reach_of(*curves.values())
    layers = [-0.5, len(curves[PLAIN]) - 0.5]
    return figure.update_layout(legend_traceorder="reversed", xaxis_range=layers, yaxis_range=[-reach, reach])


def chart(x_title: str, y_title: str, height: int = 300) -> go.Figure:
    return go.Figure(layout=layout(x_title, y_title, height))


def line(role: str, y: Any, name: str | None = None, x: Any = None, **more: Any) -> go.Scatter:
    """A curve in the look of a variant or a language."""
    look = look_of(role)
    return go.Scatter(curve(look._replace(label=name or plain(look.label)), x, y) | more)


def shade_steered_layers(figure: go.Figure, result: Comparison | Asked) -> None:
    if result.steered:
        band, label = steered_band(result.first_layer, result.last_layer)
        figure.add_shape(**band)
        figure.add_annotation(**label)


def name_directions(figure: go.Figure, source: str, target: str) -> None:
    """Says at the top and the bottom of the chart what its sign means."""
    figure.add_shape(type="line", xref="paper", x0=0, x1=1, y0=0, y1=0, line={"color": COLOURS["base"], "width": 1})
    for role, text, y, anchor in (
        ("source", f"↑ toward {source}", 1, "top"),
        ("target", f"↓ toward {target}", 0, "bottom"),
    ):
        place = {"xref": "paper", "yref": "paper", "x": 0.01, "y": y, "xanchor": "left", "yanchor": anchor}
        figure.add_annotation(text=f"<b>{text}</b>", font={"color": COLOURS[role]}, showarrow=False, **place)
