"""Which language the position that starts the reply leans to, layer by layer."""

import plotly.graph_objects as go

from canvas_core.conversation.chat import Replies
from canvas_core.conversation.turns import PLAIN, STEERED, SYSTEM
from canvas_core.figures.markup.replies import NAMES, names_of
from canvas_core.figures.style import chart, line, name_directions, steered_band

# Plain last, so that its dashes stay visible where the curves coincide.
_LOOKS = {STEERED: "canvas", SYSTEM: "recommended", PLAIN: "base"}


def lean(result: Replies) -> go.Figure:
    figure = chart("Layer", "Lean of the reply’s start")
    curves = {name: result.replies[name].lean or () for name in _LOOKS}
    for name, values in curves.items():
        figure.add_trace(line(_LOOKS[name], values, NAMES[name]))
    figure.update_traces(line_dash="dashdot", selector={"name": NAMES[SYSTEM]})
    query, context = names_of(result)
    name_directions(figure, f"the query’s {query}", f"the context’s {context}")
    band, label = steered_band(result.first_layer, result.last_layer)
    figure.add_shape(**band).add_annotation(**label)
    # The same reach on both sides, so that neither language looks like the default.
    reach = 1.25 * max(0.01, *(abs(value) for values in curves.values() for value in values))
    layers = [-0.5, len(curves[PLAIN]) - 0.5]
    return figure.update_layout(legend_traceorder="reversed", xaxis_range=layers, yaxis_range=[-reach, reach])
