"""One look for every chart, and the colours that the rest of the page shares."""

import html
import zlib
from typing import Any, NamedTuple

from canvas_core.methods.catalogue import BUILT_IN
from canvas_core.result import VARIANT_NAMES

# After Okabe and Ito's palette for colour-blind readers, and readable on light and dark. Lines also differ in dash.
COLOURS = {
    "source": "#2b83d6",
    "target": "#dd7a00",
    "base": "#7b8594",
    "canvas": "#00996f",
    "rand": "#c46aa0",
    "recommended": "#7a63d2",
}
_THEME = {  # light, dark
    "ink": ("#172033", "#e8ecf3"),
    "soft": ("#566175", "#a3aec0"),
    "line": ("#dfe3ea", "#2b3648"),
    "card": ("#ffffff", "#151d2c"),
    "paper": ("#f7f7f4", "#0c121d"),
    "bad": ("#b42318", "#ff9c92"),
}
_SERIF = '"Iowan Old Style", "Palatino Linotype", Palatino, Georgia, "Noto Serif", serif'
GRID = "rgba(128,138,153,0.18)"
_DASHES = {"base": "dash", "rand": "dot", "target": "dash"}
# These are for any other method. Its line is never solid or evenly dashed, so it is not taken for CANVAS's or base's.
_SPARE_COLOURS = ("#c8553d", "#9a7560", "#a98307", "#9b4fd0", "#6f8f2f", "#1f9fb5", "#d6457f")
_SPARE_DASHES = ("dashdot", "longdash", "longdashdot")
# For series that are no variant, by their place in the chart.
_SERIES_COLOURS = ("#1f9fb5", "#a98307", "#b5654a", "#6f8f2f", "#5f7fa8", "#d0566b")
_SERIES_SYMBOLS = ("circle", "square", "triangle-up", "diamond", "cross", "star")
_SERIES_DASHES = ("solid", "dash", "dot", "dashdot", "longdash", "longdashdot")
_SYMBOLS = {
    "base": "circle-open",
    "canvas": "circle",
    "rand": "x",
    "recommended": "diamond",
    "source": "triangle-up",
    "target": "square",
}
# For added methods. No built-in variant has one of these.
_METHOD_SYMBOLS = ("star", "triangle-down", "cross", "pentagon", "hourglass", "bowtie")


class Look(NamedTuple):
    label: str
    colour: str = ""
    symbol: str = ""
    dash: str = ""

    def completed(self, place: int) -> "Look":
        """Fills in any missing colour, symbol or dash by the series' `place` in its chart."""
        colour, symbol, dash = (each[place % len(each)] for each in (_SERIES_COLOURS, _SERIES_SYMBOLS, _SERIES_DASHES))
        return Look(self.label, self.colour or colour, self.symbol or symbol, self.dash or dash)


def label_of(name: str) -> str:
    """Gives the name that a variant is shown under. A method of the user's keeps its own name."""
    return VARIANT_NAMES.get(name) or (BUILT_IN[name].label if name in BUILT_IN else name)


def colour_of(name: str) -> str:
    """A variant's colour depends on its name alone, so it is the same in every chart and on every day."""
    return COLOURS.get(name) or _spare(name, _SPARE_COLOURS)


def dash_of(name: str) -> str:
    return _DASHES.get(name, "solid") if name in COLOURS else _spare(name, _SPARE_DASHES)


def look_of(name: str) -> Look:
    return Look(label_of(name), colour_of(name), _SYMBOLS.get(name) or _spare(name, _METHOD_SYMBOLS), dash_of(name))


def _spare(name: str, choices: tuple[str, ...]) -> str:
    return choices[zlib.crc32(name.encode()) % len(choices)]


def page_variables() -> str:
    light, dark = (_declared({name: pair[side] for name, pair in _THEME.items()}) for side in (0, 1))
    return (
        f":root {{{_declared(COLOURS)}}} body {{--serif: {_SERIF};{light}}} body.dark {{{dark}}} {_readable_labels()}"
    )


def _readable_labels() -> str:
    """Gives CSS that blends coloured chart labels with the theme's ink, since the palette is too pale for text."""
    return "".join(
        f'.chart text[style*="fill: rgb{tuple(bytes.fromhex(colour[1:]))}"] '
        f"{{fill: color-mix(in srgb, {colour} 60%, var(--ink)) !important}}"
        for colour in COLOURS.values()
    )


def notebook_variables() -> str:
    """Declarations that follow the element's `color-scheme`."""
    themed = {name: f"light-dark({light}, {dark})" for name, (light, dark) in _THEME.items()}
    return _declared(COLOURS | themed | {"serif": _SERIF})


def _declared(values: dict[str, str]) -> str:
    return "".join(f"--{name}: {value};" for name, value in values.items())


def plain(text: str) -> str:
    """Escapes a label, since Plotly would draw its tags and links, and typeset what stands between dollar signs."""
    return html.escape(text, quote=False).replace("$", "&#36;")


def figure_of(data: list[dict[str, Any]], x_title: str, y_title: str, height: int = 300) -> dict[str, Any]:
    """A chart as plain data, which Plotly does not check and so is quick to make."""
    more = {"hovermode": "closest", "showlegend": data[:1] != [] and "name" in data[0], "template": {}}
    drawn: dict[str, Any] = layout(plain(x_title), plain(y_title), height) | more
    # The legend is placed from the chart's edge, since long labels can leave the plot too narrow for it.
    drawn["legend"] |= {"xref": "container", "yref": "container", "x": 0, "yanchor": "top"}
    drawn["margin"] |= {"t": 8}
    if y_title:
        drawn["yaxis"] |= {"ticklabelstandoff": 4, "title": {"text": plain(y_title), "standoff": 14}}
    return {"data": data, "layout": drawn}


def layout(x_title: str, y_title: str, height: int) -> dict[str, Any]:
    axis = {"gridcolor": GRID, "zeroline": False, "fixedrange": True, "automargin": True}
    return {
        "template": "none",
        "height": height,
        "margin": {"l": 48, "r": 12, "t": 30, "b": 42},
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "font": {"family": "ui-sans-serif, system-ui, sans-serif", "size": 12, "color": COLOURS["base"]},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "hovermode": "x unified",
        "hoverlabel": {"bgcolor": "#1e293b", "bordercolor": "#1e293b", "font": {"color": "#f8fafc"}},
        "xaxis": axis | {"title": {"text": x_title, "standoff": 6}, "showgrid": False},
        "yaxis": axis | {"title": {"text": y_title, "standoff": 6}},
    }


def curve(look: Look, x: Any, y: Any) -> dict[str, Any]:
    """A line's trace, for the live page and the dashboards alike. The look's label must be `plain` already."""
    return {
        "name": look.label,
        "mode": "lines",
        "x": x,
        "y": list(y),
        "line": {"color": look.colour, "width": 2.5, "dash": look.dash},
        "marker": {"symbol": look.symbol, "size": 7},
        "yhoverformat": ".3f",
    }


def steered_band(first_layer: float, last_layer: float) -> tuple[dict[str, Any], dict[str, Any]]:
    """Gives the band that shades the steered layers, and its label."""
    band = {"type": "rect", "x0": first_layer - 0.5, "x1": last_layer + 0.5, "yref": "paper", "y0": 0, "y1": 1}
    look = {"layer": "below", "line": {"width": 0}, "fillcolor": COLOURS["canvas"], "opacity": 0.1}
    place = {"x": (first_layer + last_layer) / 2, "y": 0, "yref": "paper", "yanchor": "bottom"}
    return band | look, place | {"text": "steered", "showarrow": False}
