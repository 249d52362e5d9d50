"""The dashboards' kinds of chart, from a table's `records()`.

They are plain dicts, since Plotly's checked objects would take most of a redraw. A series that is named after a variant
or a frame has that one's colour, and series also differ in marker or dash.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from random import Random
from typing import Any

import numpy as np

from canvas_core.figures.style import COLOURS, layout, plain

Figure = dict[str, Any]
Rows = Sequence[Mapping[str, Any]]

_OWN_COLOURS = {
    "Base": "base",
    "CANVAS": "canvas",
    "Rand": "rand",
    "Recommended": "recommended",
    "Source": "source",
    "Target": "target",
    "GF-Src": "source",
    "GF-Tgt": "target",
}
_SPARE_COLOURS = ("#1f9fb5", "#a98307", "#b5654a", "#6f8f2f", "#5f7fa8", "#d0566b")
_SYMBOLS = {
    "Base": "circle-open",
    "CANVAS": "circle",
    "Rand": "x",
    "Recommended": "diamond",
    "Source": "triangle-up",
    "Target": "square",
}
_SPARE_SYMBOLS = ("circle", "square", "triangle-up", "diamond", "cross", "star")
_DASHES = ("solid", "dash", "dot", "dashdot", "longdash", "longdashdot")
_ZERO = {"zeroline": True, "zerolinecolor": COLOURS["base"], "zerolinewidth": 1}
# Each further point slows the browser, and adds nothing that can be seen.
MOST_POINTS = 600
_MOST_LABEL_CHARS = 30


def intervals(series: Mapping[str, Rows], label: str, value: str, title: str, digits: int = 1) -> Figure:
    """One line per `label`, with each series' `value`. `VALUE_low` and `VALUE_high` give it an interval."""
    labels = list(dict.fromkeys(row[label] for rows in series.values() for row in rows))
    data = []
    for index, (name, rows, colour, symbol) in enumerate(_styled(series)):
        known = [row for row in rows if row[value] is not None]
        ends = [(row.get(f"{value}_low"), row[value], row.get(f"{value}_high")) for row in known]
        shift = (index - (len(series) - 1) / 2) * 0.72 / max(3, len(series))
        data.append(
            {
                "name": name,
                "mode": "markers",
                "cliponaxis": False,
                "x": [row[value] for row in known],
                "y": [labels.index(row[label]) + shift for row in known],
                "marker": {"color": colour, "symbol": symbol, "size": 8, "line": {"width": 1.5 * ("open" in symbol)}},
                "error_x": {
                    "array": [None if high is None else high - at for _, at, high in ends],
                    "arrayminus": [None if low is None else at - low for low, at, _ in ends],
                    "color": colour,
                    "thickness": 1.5,
                    "width": 0,
                },
                "text": [_described(row, label, value, digits) for row in known],
                "hovertemplate": "%{text}<extra>%{fullData.name}</extra>",
            }
        )
    pitch = max(11 + 15 * max((len(str(each).split("\n")) for each in labels), default=1), 10 * len(series) + 6)
    drawn = _figure(data, title, "", 96 + max(pitch * len(labels), 130))
    drawn["layout"]["xaxis"] |= _ZERO | {"showgrid": True, "rangemode": "tozero"}
    drawn["layout"]["yaxis"] |= _categories(labels)
    band = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "layer": "below", "line": {"width": 0}}
    drawn["layout"]["shapes"] = [
        band | {"y0": line - 0.5, "y1": line + 0.5, "fillcolor": "rgba(128,138,153,0.08)"}
        for line in range(0, len(labels), 2)
    ]
    return drawn


def heat_map(
    rows: Rows,
    down: str,
    across: str,
    value: str,
    title: str,
    *,
    colours: tuple[str, str] = ("#c8553d", COLOURS["canvas"]),
    middle: float = 0,
    specification: str = "+.1f",
) -> Figure:
    """`colours` are for below and above `middle`. A star marks a cell whose interval leaves `middle` out."""
    lines, columns = (list(dict.fromkeys(row[name] for row in rows)) for name in (down, across))
    cells = {(row[down], row[across]): row for row in rows if row[value] is not None}
    grid = [[cells.get((line, column)) for column in columns] for line in lines]

    def text(row: Mapping[str, Any]) -> str:
        low, high = row.get(f"{value}_low"), row.get(f"{value}_high")
        clear = low is not None and high is not None and not low <= middle <= high
        return format(row[value], specification).replace("-", "−") + "*" * clear

    # The scale reaches past the data, so that the darkest cell's text is still legible.
    reach = 1.3 * max([1e-9, *(abs(row[value] - middle) for row in cells.values())])
    trace = {
        "type": "heatmap",
        "z": [[row and row[value] for row in line] for line in grid],
        "text": [[text(row) if row else "" for row in line] for line in grid],
        "hovertext": [[_described(row, down, value, 3) if row else "" for row in line] for line in grid],
        "texttemplate": "%{text}",
        "textfont": {"color": "#172033", "size": 12},
        "hovertemplate": "%{hovertext}<extra></extra>",
        "hoverongaps": False,
        "zmin": middle - reach,
        "zmax": middle + reach,
        "colorscale": [[0, colours[0]], [0.5, "#eceef1"], [1, colours[1]]],
        "colorbar": {"title": {"text": plain(title), "side": "right"}, "thickness": 8, "outlinewidth": 0},
        "xgap": 2,
        "ygap": 2,
    }
    drawn = _figure(
        [trace],
        across.replace("_", " ").capitalize(),
        "",
        80 + (40 if "\n" in str(lines[0]) else 29) * max(3, len(lines)),
    )
    drawn["layout"]["xaxis"] |= _categories(columns) | {"range": [-0.5, len(columns) - 0.5]}
    drawn["layout"]["yaxis"] |= _categories(lines)
    return drawn


def lines(series: Mapping[str, Rows], x: str, y: str, x_title: str, y_title: str, *, markers: bool = False) -> Figure:
    """Where rows have `Y_low` and `Y_high`, each point gets its interval."""
    data = []
    for index, (name, rows, colour, symbol) in enumerate(_styled(series)):
        trace = {
            "name": name,
            "mode": "lines+markers" if markers else "lines",
            "x": [plain(row[x]) if isinstance(row[x], str) else row[x] for row in rows],
            "y": [row[y] for row in rows],
            "line": {"color": colour, "width": 2.5, "dash": _DASHES[index % len(_DASHES)]},
            "marker": {"symbol": symbol, "size": 7},
            "yhoverformat": ".3f",
        }
        if rows and all(row.get(f"{y}_low") is not None for row in rows):
            above, below = ([abs(row[f"{y}_{end}"] - row[y]) for row in rows] for end in ("high", "low"))
            trace["error_y"] = {"array": above, "arrayminus": below, "color": colour, "thickness": 1.5, "width": 0}
        data.append(trace)
    drawn = _figure(data, x_title, y_title)
    drawn["layout"]["hovermode"] = "x unified"
    drawn["layout"]["yaxis"] |= _ZERO
    return drawn


def scatter(series: Mapping[str, Sequence[tuple[float, float]]], x_title: str, y_title: str) -> Figure:
    """Of more than MOST_POINTS points, a seeded sample is drawn."""
    share = min(1, MOST_POINTS / max(1, sum(map(len, series.values()))))
    sampled = {name: Random(0).sample(points, int(share * len(points))) for name, points in series.items()}
    data = [
        {
            "name": name,
            "mode": "markers",
            "x": [x for x, _ in points],
            "y": [y for _, y in points],
            "marker": {"color": colour, "symbol": symbol, "size": 5, "opacity": 0.5},
            "hoverinfo": "x+y+name",
        }
        for name, points, colour, symbol in _styled(sampled)
    ]
    return _figure(data, x_title, y_title, 320)


def histogram(series: Mapping[str, Sequence[float]], x_title: str, bins: int = 24) -> Figure:
    """Outlines on shared bins, each as a share of its own series."""
    edges = np.histogram_bin_edges([value for values in series.values() for value in values], bins)
    shares = {name: 100 * np.histogram(values, edges)[0] / max(1, len(values)) for name, values in series.items()}
    outlines = {
        name: [
            {"x": x, "y": y} for x, y in zip([edges[0].item(), *edges.tolist()], [0, *each.tolist(), 0], strict=True)
        ]
        for name, each in shares.items()
    }
    drawn = lines(outlines, "x", "y", x_title, "Share of rows, %")
    for trace in drawn["data"]:
        trace["line"] |= {"shape": "hv", "width": 2}
        trace |= {"fill": "tozeroy", "fillcolor": trace["line"]["color"] + "1f", "yhoverformat": ".1f"}
    drawn["layout"]["xaxis"]["hoverformat"] = ".3f"
    return drawn


def _figure(data: list[dict[str, Any]], x_title: str, y_title: str, height: int = 300) -> Figure:
    more = {"hovermode": "closest", "showlegend": data[:1] != [] and "name" in data[0], "template": {}}
    drawn: dict[str, Any] = layout(plain(x_title), plain(y_title), height) | more
    # From the chart's edge and not the plot's, since long labels can leave the plot too narrow for a legend.
    drawn["legend"] |= {"xref": "container", "yref": "container", "x": 0, "yanchor": "top"}
    drawn["margin"] |= {"t": 8}
    return {"data": data, "layout": drawn}


def _styled(series: Mapping[str, Any]) -> Iterator[tuple[str, Any, str, str]]:
    """Names such as "GF-Src, Base" and "GF-Src, CANVAS" share the colour of their first part."""
    families = list(dict.fromkeys(name.partition(",")[0] for name in series))
    for index, (name, rows) in enumerate(series.items()):
        family = name.partition(",")[0]
        spare = _SPARE_COLOURS[families.index(family) % len(_SPARE_COLOURS)]
        colour = COLOURS[_OWN_COLOURS[family]] if family in _OWN_COLOURS else spare
        yield plain(name), rows, colour, _SYMBOLS.get(name, _SPARE_SYMBOLS[index % len(_SPARE_SYMBOLS)])


def _categories(labels: Iterable[Any]) -> dict[str, Any]:
    """By number, because Plotly merges equal labels and reads some as dates. A line break in a label is kept."""
    texts = ["<br>".join(plain(_shortened(line)) for line in str(label).split("\n")) for label in labels]
    places = list(range(len(texts)))
    look = {"showgrid": False, "ticks": "", "ticklabelstandoff": 6}
    return {"tickvals": places, "ticktext": texts, "range": [len(texts) - 0.5, -0.5]} | look


def _shortened(text: str) -> str:
    return text if len(text) <= _MOST_LABEL_CHARS else text[: _MOST_LABEL_CHARS - 1] + "…"


def _described(row: Mapping[str, Any], label: str, value: str, digits: int) -> str:
    text = f"{plain(' '.join(str(row[label]).split()))}: {row[value]:.{digits}f}"
    if row.get(f"{value}_low") is not None:
        text += f" ({row[f'{value}_low']:.{digits}f} to {row[f'{value}_high']:.{digits}f})"
    return text + (f", n = {row['n']:,}" if isinstance(row.get("n"), int) else "")
