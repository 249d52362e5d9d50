"""Curves over the model's layers."""

from collections.abc import Sequence
from typing import Literal

import plotly.graph_objects as go

from canvas_core.figures.markup.text import language_names
from canvas_core.figures.style import chart, line, name_directions, shade_steered_layers
from canvas_core.result import VARIANT_NAMES, AnchorBias, Comparison


def anchor_bias(result: Comparison) -> go.Figure:
    bias = result.anchor_bias
    assert bias is not None
    figure = chart("Layer", "Raw anchor bias" if bias.kind == "matched" else "In-context estimate")
    raw = {name: _raw(bias, name) for name in _variants(result)}
    for name, values in raw.items():
        hover = "%{y:.3f} (normalised %{customdata:.2f})"
        figure.add_trace(line(name, values, customdata=bias.details[name].normalised, hovertemplate=hover))
    # The same reach on both sides, so that neither language looks like the default.
    reach = 1.25 * max(0.01, *(abs(value) for values in raw.values() for value in values))
    name_directions(figure, *language_names(result))
    return _by_layer(figure, result).update_yaxes(range=[-reach, reach])


def similarity(result: Comparison, side: Literal["source", "target"]) -> go.Figure:
    assert result.anchor_bias is not None
    details = result.anchor_bias.details
    source, target = language_names(result)
    figure = chart("Layer", f"Cosine to {source if side == 'source' else target}", height=250)
    for name in _variants(result):
        figure.add_trace(line(name, details[name].to_source if side == "source" else details[name].to_target))
    lowest = min(value for curves in details.values() for value in (*curves.to_source, *curves.to_target))
    return _by_layer(figure, result).update_yaxes(range=[lowest - 0.12 * (1 - lowest) - 0.005, 1.01])


def routing(result: Comparison, measure: Literal["cosine", "jaccard"]) -> go.Figure:
    title = "Cosine of expert shares" if measure == "cosine" else "Overlap of experts used"
    figure = chart("Routing layer", title, height=250)
    for side, name in zip(("source", "target"), language_names(result), strict=True):
        figure.add_trace(line(side, getattr(result.routing, f"{measure}_to_{side}"), f"With {name}"))
    return figure


def _variants(result: Comparison) -> list[str]:
    """Base last, so that its dashes stay visible where the curves coincide."""
    return [*reversed(result.edits), "base"]


def _raw(bias: AnchorBias, variant: str) -> Sequence[float]:
    """Only the paper's variants have theirs stored."""
    if variant in VARIANT_NAMES:
        return getattr(bias, variant)
    curves = bias.details[variant]
    return [source - target for source, target in zip(curves.to_source, curves.to_target, strict=True)]


def _by_layer(figure: go.Figure, result: Comparison) -> go.Figure:
    shade_steered_layers(figure, result)
    layers = [-0.5, result.model.layers - 0.5]
    return figure.update_layout(showlegend=True, legend_traceorder="reversed", xaxis_range=layers)
