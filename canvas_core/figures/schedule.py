"""The α(γ) schedule, with this question's point on it."""

import numpy as np
import plotly.graph_objects as go

from canvas_core.figures.markup.text import language_names
from canvas_core.figures.style import COLOURS, chart
from canvas_core.result import Comparison


def figure(result: Comparison) -> go.Figure:
    assert result.gamma is not None
    source, target = language_names(result)
    reach = max(0.5, abs(result.gamma) * 1.25)
    gammas = np.linspace(-reach, reach, 201).round(4).tolist()
    drawn = chart(f"← {target}      γ      {source} →", "α")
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
