"""The token-by-layer map of the lean toward either language."""

import numpy as np
import plotly.graph_objects as go

from canvas_core.figures.markup.text import language_names, stretches
from canvas_core.figures.style import COLOURS, chart, colour_of, label_of, plain
from canvas_core.result import Comparison

_MOST_LABELS = 40
_ROW_PIXELS = 20


def figure(result: Comparison, variant: str) -> go.Figure:
    """One row per piece of the question: the tokens of a split character are averaged."""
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
        # Numbers and not labels, because Plotly merges rows that have the same label.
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
