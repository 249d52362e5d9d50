"""The dashboards' kinds of chart, from a table's `records()`.

They are plain dicts, since Plotly's checked objects would take most of a redraw. A series is keyed by its `Look`, or by
a plain name if any colour will do. Series also differ in marker or dash.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from random import Random
from typing import Any, TypeVar

import numpy as np

from canvas_core.figures.style import COLOURS, Look, curve, figure_of, plain, steered_band

Figure = dict[str, Any]
Rows = Sequence[Mapping[str, Any]]
_Name = TypeVar("_Name", bound=Look | str)

_ZERO = {"zeroline": True, "zerolinecolor": COLOURS["base"], "zerolinewidth": 1}
# Each further point slows the browser, and adds nothing that can be seen.
MOST_POINTS = 600
_MOST_LABEL_CHARS, _MOST_LEGEND_CHARS = 30, 44


def intervals(series: Mapping[_Name, Rows], label: str, value: str, title: str, digits: int = 1) -> Figure:
    """Draws a line for each `label`, with each series' `value`. `VALUE_low` and `VALUE_high` give it an interval."""
    labels = list(dict.fromkeys(row[label] for rows in series.values() for row in rows))
    data = []
    for index, (look, rows) in enumerate(_styled(series)):
        known = [row for row in rows if row.get(value) is not None]
        above, below = ([_reach(row, value, end) for row in known] for end in ("high", "low"))
        shift = (index - (len(series) - 1) / 2) * 0.72 / max(3, len(series))
        data.append(
            {
                "name": look.label,
                "mode": "markers",
                "cliponaxis": False,
                "x": [row[value] for row in known],
                "y": [labels.index(row[label]) + shift for row in known],
                "marker": {
                    "color": look.colour,
                    "symbol": look.symbol,
                    "size": 8,
                    "line": {"width": 1.5 if "open" in look.symbol else 0},
                },
                "error_x": _error_bars(above, below, look),
                "text": [_described(row, label, value, digits) for row in known],
                "hovertemplate": "%{text}<extra>%{fullData.name}</extra>",
            }
        )
    pitch = max(11 + 15 * max((len(str(each).split("\n")) for each in labels), default=1), 10 * len(series) + 6)
    drawn = figure_of(data, title, "", 96 + max(pitch * len(labels), 130))
    drawn["layout"]["xaxis"] |= _ZERO | {"showgrid": True, "rangemode": "tozero"}
    drawn["layout"]["yaxis"] |= _categories(labels)
    band = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "layer": "below", "line": {"width": 0}}
    drawn["layout"]["shapes"] = [
        band | {"y0": line - 0.5, "y1": line + 0.5, "fillcolor": "rgba(128,138,153,0.08)"}
        for line in range(0, len(labels), 2)
    ]
    return drawn


def ranking(rows: Mapping[Look, Mapping[str, Any]], label: str, value: str, title: str, written: str) -> Figure:
    """Like `intervals`, with one series on each line. The text in the column `written` stands above its marker."""
    drawn = intervals({look: [row] for look, row in rows.items()}, label, value, title)
    marks = []
    for line, (trace, row) in enumerate(zip(drawn["data"], rows.values(), strict=True)):
        trace["y"] = [line + 0.16]
        trace["marker"] |= {"symbol": "circle", "size": 9}
        text = {"text": f"<b>{plain(row[written])}</b>", "font": {"color": trace["marker"]["color"]}}
        marks.append({"x": row[value], "y": line - 0.2, "showarrow": False} | text)
    drawn["layout"] |= {"showlegend": False, "annotations": marks, "height": 60 + 46 * max(2, len(rows))}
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
    columns: Iterable[str] = (),
) -> Figure:
    """Draws a grid of values, with `colours` for below and above `middle`.

    A star marks a cell whose interval leaves `middle` out.
    `columns` gives an order for `across`, if not that of the rows.
    """
    lines = list(dict.fromkeys(row[down] for row in rows))
    columns = list(dict.fromkeys([*columns, *(row[across] for row in rows)]))
    cells = {(row[down], row[across]): row for row in rows if row.get(value) is not None}
    grid = [[cells.get((line, column)) for column in columns] for line in lines]

    def text(row: Mapping[str, Any]) -> str:
        low, high = row.get(f"{value}_low"), row.get(f"{value}_high")
        clear = low is not None and high is not None and not low <= middle <= high
        return format(row[value], specification).replace("-", "−") + ("*" if clear else "")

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
    drawn = figure_of(
        [trace],
        across.replace("_", " ").capitalize(),
        "",
        80 + (40 if "\n" in str(lines[0]) else 29) * max(3, len(lines)),
    )
    drawn["layout"]["xaxis"] |= _categories(columns) | {"range": [-0.5, len(columns) - 0.5]}
    # Names that do not fit slant to the left, where there is room. Plotly would hide one that passed the right edge.
    drawn["layout"]["xaxis"] |= {"autotickangles": [0, -45, -90], "ticklabeloverflow": "allow"}
    drawn["layout"]["yaxis"] |= _categories(lines)
    return drawn


def lines(series: Mapping[_Name, Rows], x: str, y: str, x_title: str, y_title: str, *, markers: bool = False) -> Figure:
    """Draws a curve for each series. Where rows have `Y_low` and `Y_high`, each point gets its interval."""
    data = []
    for look, rows in _styled(series):
        across = [plain(row[x]) if isinstance(row[x], str) else row[x] for row in rows]
        trace = curve(look, across, (row[y] for row in rows)) | {"mode": "lines+markers" if markers else "lines"}
        if rows and all(row.get(f"{y}_low") is not None for row in rows):
            above, below = ([_reach(row, y, end) for row in rows] for end in ("high", "low"))
            trace["error_y"] = _error_bars(above, below, look)
        data.append(trace)
    drawn = figure_of(data, x_title, y_title)
    drawn["layout"]["hovermode"] = "x unified"
    drawn["layout"]["yaxis"] |= _ZERO
    return drawn


def scatter(series: Mapping[_Name, Sequence[tuple[float, float]]], x_title: str, y_title: str) -> Figure:
    """Draws each series' points, or a seeded sample of them if there are more than MOST_POINTS."""
    share = min(1, MOST_POINTS / max(1, sum(map(len, series.values()))))
    sampled = {name: Random(0).sample(points, int(share * len(points))) for name, points in series.items()}
    data = [
        {
            "name": look.label,
            "mode": "markers",
            "x": [x for x, _ in points],
            "y": [y for _, y in points],
            "marker": {"color": look.colour, "symbol": look.symbol, "size": 5, "opacity": 0.5},
            "hoverinfo": "x+y+name",
        }
        for look, points in _styled(sampled)
    ]
    return figure_of(data, x_title, y_title, 320)


def histogram(series: Mapping[_Name, Sequence[float]], x_title: str, bins: int = 24) -> Figure:
    """Draws each series as an outline on shared bins, in percent of that series."""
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


def mark_value(figure: Figure, x: float) -> Figure:
    """Adds a dotted line down an `intervals` chart."""
    line = {"color": COLOURS["base"], "width": 1, "dash": "dot"}
    figure["layout"]["shapes"].append(
        {"type": "line", "x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1, "line": line}
    )
    return figure


def mark_steered_layers(figure: Figure, first: float, last: float, height: int) -> Figure:
    band, label = steered_band(first, last)
    figure["layout"] |= {"shapes": [band], "annotations": [label], "height": height}
    return figure


def _reach(row: Mapping[str, Any], value: str, end: str) -> float | None:
    """Gives the distance from a value to the low or the high end of its interval."""
    return None if (at := row.get(f"{value}_{end}")) is None else abs(at - row[value])


def _error_bars(above: list[Any], below: list[Any], look: Look) -> dict[str, Any]:
    return {"array": above, "arrayminus": below, "color": look.colour, "thickness": 1.5, "width": 0}


def _styled(series: Mapping[_Name, Any]) -> Iterator[tuple[Look, Any]]:
    for place, (name, rows) in enumerate(series.items()):
        look = name if isinstance(name, Look) else Look(str(name))
        yield look._replace(label=plain(_shortened(look.label, _MOST_LEGEND_CHARS))).completed(place), rows


def _categories(labels: Iterable[Any]) -> dict[str, Any]:
    """Makes an axis of labels, placed by number because Plotly merges equal labels and reads some as dates."""
    texts = ["<br>".join(plain(_shortened(line)) for line in str(label).split("\n")) for label in labels]
    places = list(range(len(texts)))
    look = {"showgrid": False, "ticks": "", "ticklabelstandoff": 6}
    return {"tickvals": places, "ticktext": texts, "range": [len(texts) - 0.5, -0.5]} | look


def _shortened(text: str, most: int = _MOST_LABEL_CHARS) -> str:
    """Shortens a label in the middle, since it is often the end that tells two labels apart."""
    return text if len(text) <= most else f"{text[: most - 11]}…{text[-10:]}"


def _described(row: Mapping[str, Any], label: str, value: str, digits: int) -> str:
    text = f"{plain(' '.join(str(row[label]).split()))}: {row[value]:.{digits}f}"
    if row.get(f"{value}_low") is not None:
        text += f" ({row[f'{value}_low']:.{digits}f} to {row[f'{value}_high']:.{digits}f})"
    return text + (f", n = {row['n']:,}" if isinstance(row.get("n"), int) else "")
