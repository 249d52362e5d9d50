"""A dashboard chart in matplotlib, at the width of a paper's column, with fonts for labels in any script."""

import html
import logging
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import regex
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.patheffects import Normal
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator, MultipleLocator

from canvas_core.exports.latex import code_points

COLUMN_INCHES = 7.7 / 2.54  # the ACL template's
_MOST_INCHES = 8
_POINTS_PER_PIXEL = 0.56
_LEGEND_CHARS = 56
_GREY = "#7b8594"
_MAY_BE_SHAPED = regex.compile(r"[^\n -\u024f\u0391-\u03c9\u2010-\u2026←→−]")
STYLE = {
    "font.size": 7,
    "axes.labelsize": 7.5,
    "axes.linewidth": 0.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e3e5e9",
    "grid.linewidth": 0.4,
    **{f"{axis}tick.major.{name}": value for axis in "xy" for name, value in (("width", 0.5), ("size", 2))},
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.5,
    "legend.borderaxespad": 0.1,
    "text.parse_math": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.hashsalt": "canvas",  # so that the same chart gives the same file
}
_MARKERS = {
    **{"circle": "o", "square": "s", "diamond": "D", "triangle-up": "^", "triangle-down": "v", "x": "X"},
    **{"cross": "P", "star": "*", "pentagon": "p", "hourglass": "h", "bowtie": "<"},
}
_DASHES: dict[str, Any] = {
    **{"solid": "-", "dash": "--", "dot": ":", "dashdot": "-."},
    **{"longdash": (0, (7, 2)), "longdashdot": (0, (7, 2, 1, 2))},
}
Part = Mapping[str, Any]
log = logging.getLogger(__name__)
_DEFAULT_FONT = "DejaVu Sans"


def drawn(chart: Part) -> Figure:
    """Redraws a Plotly chart in matplotlib. Call it, and save the figure, under STYLE."""
    layout = chart["layout"]
    figure = Figure(layout="constrained")
    axes = figure.add_subplot()
    series = []
    for trace in chart["data"]:
        if trace.get("type") == "heatmap":
            _heat_map(figure, axes, trace)
        else:
            series.append((_series(axes, trace), _text(trace["name"])))
    for shape in layout.get("shapes", ()):
        _shape(axes, shape)
    for annotation in layout.get("annotations", ()):
        _annotation(axes, annotation)
    _axis(axes, axes.xaxis, layout["xaxis"])
    _axis(axes, axes.yaxis, layout["yaxis"])
    points = layout["height"] * _POINTS_PER_PIXEL
    if _crowded(layout["xaxis"]):
        points += 3 * max(len(_text(each)) for each in layout["xaxis"]["ticktext"])
    if series and layout["showlegend"]:
        handles, labels = zip(*series, strict=True)
        columns = max(1, _LEGEND_CHARS // (max(map(len, labels)) + 7))
        rows = -(-len(labels) // columns)
        legend = figure.legend(handles, labels, loc="outside upper center", ncols=-(-len(labels) // rows))
        for handle in legend.get_lines():
            handle.set_alpha(1)
        points += 11 * (rows - 1)
    figure.set_size_inches(COLUMN_INCHES, min(_MOST_INCHES, points / 72))
    # matplotlib's PDF fails on a letter that is made of several glyphs, so such text is drawn as outlines.
    for text in figure.findobj(Text):
        if _MAY_BE_SHAPED.search(text.get_text()):
            text.set_path_effects([Normal()])
    return figure


def _series(axes: Axes, trace: Part) -> Artist:
    x, y = (np.array(trace[name], dtype=float) for name in "xy")
    line, marker = trace.get("line", {}), trace["marker"]
    colour = line.get("color") or marker["color"]
    for name in "xy":
        if bars := trace.get(f"error_{name}"):
            reach: dict[str, Any] = {f"{name}err": np.array([bars["arrayminus"], bars["array"]], dtype=float)}
            axes.errorbar(x, y, **reach, fmt="none", ecolor=colour, elinewidth=0.8)
    if "fill" in trace:
        axes.fill_between(x, y, step="post", color=trace["fillcolor"], linewidth=0)
    (handle,) = axes.plot(
        x,
        y,
        color=colour,
        alpha=marker.get("opacity"),
        linestyle=_DASHES[line["dash"]] if line else "none",
        linewidth=1.1,
        drawstyle="steps-post" if line.get("shape") == "hv" else "default",
        marker=_MARKERS[marker["symbol"].removesuffix("-open")] if "markers" in trace["mode"] else "none",
        markersize=marker["size"] * _POINTS_PER_PIXEL,
        markerfacecolor="white" if "open" in marker["symbol"] else colour,
        markeredgewidth=0.7 if "open" in marker["symbol"] else 0,
        clip_on=trace.get("cliponaxis", True),
        zorder=3,
    )
    handle.set_in_layout(False)
    return handle


def _heat_map(figure: Figure, axes: Axes, trace: Part) -> None:
    values = np.array(trace["z"], dtype=float)
    colours = LinearSegmentedColormap.from_list("", [tuple(stop) for stop in trace["colorscale"]])
    down, across = (np.arange(size + 1) - 0.5 for size in values.shape)
    limits = {"vmin": trace["zmin"], "vmax": trace["zmax"]}
    cells = axes.pcolormesh(across, down, values, cmap=colours, edgecolors="white", linewidth=0.6, **limits)
    for (line, column), text in np.ndenumerate(trace["text"]):
        axes.text(column, line, str(text), ha="center", va="center", size=min(6.5, 26 / values.shape[1]))
    axes.spines[:].set_visible(False)
    if not trace.get("showscale", True):
        return
    bar = figure.colorbar(cells, aspect=30, pad=0.02)
    bar.set_label(_text(trace["colorbar"]["title"]["text"]), wrap=True)
    bar.outline.set_visible(False)
    if bar.solids:
        bar.solids.set(rasterized=False, edgecolor="face")


def _shape(axes: Axes, shape: Part) -> None:
    if shape["type"] == "line":
        axes.axvline(shape["x0"], color=_GREY, linewidth=0.6, linestyle=_DASHES[shape["line"]["dash"]])
    elif shape.get("xref") == "paper":
        axes.axhspan(shape["y0"], shape["y1"], color="#f4f5f7", linewidth=0, zorder=0)
    else:
        axes.axvspan(shape["x0"], shape["x1"], color=shape["fillcolor"], alpha=shape["opacity"], linewidth=0)


def _annotation(axes: Axes, mark: Part) -> None:
    at = (mark["x"], mark["y"])
    if mark["showarrow"]:
        arrow = {"arrowstyle": "-|>", "color": mark["arrowcolor"], "linewidth": 1.2, "shrinkA": 0, "shrinkB": 0}
        axes.annotate("", at, (mark["ax"], mark["ay"]), arrowprops=arrow, zorder=4)
    elif mark.get("yref") == "paper":
        place = axes.get_xaxis_transform()
        axes.text(at[0], 0.01, _text(mark["text"]), transform=place, ha="center", va="bottom", color=_GREY)
    else:
        label = axes.text(*at, _text(mark["text"]), ha="center", va="center", weight="bold", zorder=5)
        label.set(color=mark["font"]["color"], bbox={"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1})
        # Text does not count for the axes' limits.
        axes.update_datalim([at])
        axes.margins(0.1)


def _axis(axes: Axes, axis: Axis, look: Part) -> None:
    across = axis is axes.xaxis
    limit = axes.set_xlim if across else axes.set_ylim
    axis.set_label_text(_text(look["title"]["text"]), wrap=True)
    if "tickvals" in look:
        slant: dict[str, Any] = {"rotation": 50, "ha": "right", "va": "center", "rotation_mode": "anchor"}
        axis.set_ticks(
            look["tickvals"], [_text(each) for each in look["ticktext"]], **slant if across and _crowded(look) else {}
        )
        axis.set_tick_params(length=0)
    else:
        steps = MaxNLocator(5, steps=[1, 2, 5, 10])
        axis.set_major_locator(MultipleLocator(look["dtick"]) if "dtick" in look else steps)
    axis.grid(look.get("showgrid", True))
    if look.get("rangemode") == "tozero":
        axes.update_datalim([(0, 0)], updatex=across, updatey=not across)
    axes.autoscale_view()
    low, high = look.get("range") or axis.get_view_interval()
    limit(low, high)
    if look["zeroline"] and low < 0 < high:
        (axes.axvline if across else axes.axhline)(0, color=_GREY, linewidth=0.6, zorder=1)


def _crowded(look: Part) -> bool:
    """Whether an axis's labels are too long to stand side by side."""
    return sum(map(len, look.get("ticktext", ()))) > 24


def _text(markup: str) -> str:
    """Undoes `style.plain`."""
    return drawable(html.unescape(regex.sub(r"</?b>", "", markup).replace("<br>", "\n")))


def families_for(text: str) -> list[str]:
    return list(dict.fromkeys([_DEFAULT_FONT, *filter(None, map(_family_with, sorted(set(text))))]))


def drawable(text: str) -> str:
    """Spells out by number any character that no font has, since an empty box would hide which it was."""
    return "".join(each if each == "\n" or _family_with(each) else f"[{code_points(each)}]" for each in text)


@cache
def _family_with(character: str) -> str | None:
    if character < " " or "\x7f" <= character < "\xa0":
        return None
    for family in _families():
        if font_manager.get_font(_families()[family]).get_char_index(ord(character)):
            return family
    log.warning("No font here has %s, so figures show its number. Noto's fonts have most.", code_points(character))
    return None


@cache
def _families() -> dict[str, str]:
    """Gives each upright font's file, sans-serif first. Last Resort is left out: it has a box for every character."""
    fonts = font_manager.fontManager.ttflist
    files = {font.name: font.fname for font in fonts if (font.weight, font.style) == (400, "normal")}
    usable = (name for name in files if "lastresort" not in name.lower().replace(" ", ""))
    ranked = sorted(usable, key=lambda name: (name != _DEFAULT_FONT, "Sans" not in name, "Noto" not in name, name))
    return {name: files[name] for name in ranked}
