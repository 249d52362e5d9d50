"""The anchor-bias curve as SVG. It is the page's first picture, so it needs no script and fits any width."""

from collections.abc import Mapping, Sequence

from canvas_core.figures.markup import captions
from canvas_core.figures.markup.text import escape, label, language_names, signed
from canvas_core.figures.style import COLOURS, GRID, colour_of, dash_of, label_of
from canvas_core.result import VARIANT_NAMES, Comparison

Curves = Mapping[str, Sequence[float]]

_DASHES = {
    "solid": "none",
    "dash": "7 5",
    "dot": "2 4",
    "dashdot": "8 4 2 4",
    "longdash": "14 6",
    "longdashdot": "14 4 2 4",
}
_LABEL_CHARACTERS = 14
_LABEL_PERCENT = 7.5  # of the chart's height, for one line of text


def raw_curves(result: Comparison) -> dict[str, Sequence[float]]:
    """Each variant's raw anchor bias, with base last so that its dashes stay visible where the curves coincide."""
    bias = result.anchor_bias
    assert bias is not None

    def raw(name: str) -> Sequence[float]:
        if name in VARIANT_NAMES:
            return getattr(bias, name)
        curves = bias.details[name]
        return [source - target for source, target in zip(curves.to_source, curves.to_target, strict=True)]

    return {name: raw(name) for name in (*reversed(result.edits), "base")}


def reach_of(*curves: Sequence[float]) -> float:
    """How far the axis goes. It is the same on both sides, so that neither language looks like the default."""
    return 1.2 * max(0.01, *(abs(value) for values in curves for value in values))


def picture(result: Comparison, reach: float | None = None) -> str:
    """Draws the curves under the sentence that says what they show. A given `reach` holds the axis still."""
    curves, layers = raw_curves(result), result.model.layers
    reach = reach or reach_of(*curves.values())
    source, target = language_names(result)
    drawn = [
        f'<rect width="100%" height="50%" fill="{COLOURS["source"]}" opacity=".05"/>',
        f'<rect y="50%" width="100%" height="50%" fill="{COLOURS["target"]}" opacity=".06"/>',
        _steered_band(result) if result.steered else "",
        _axes(layers, reach),
        _lines(curves, layers, reach),
        _text(f"↑ toward {source}", 0, 0, COLOURS["source"], 'dx="8" dy="17" font-weight="700"'),
        _text(f"↓ toward {target}", 0, 100, COLOURS["target"], 'dx="8" dy="-8" font-weight="700"'),
        _names(curves, reach),
        _readouts(curves, layers),
    ]
    wide = "" if curves.keys() <= VARIANT_NAMES.keys() else " wide"
    return (
        f'<p class="lead">{captions.bias_lead(result)}</p><div class="chart curve{wide}">'
        '<svg role="img" aria-label="Anchor bias by layer" font-size="12" font-family="system-ui, sans-serif" '
        f'overflow="visible">{"".join(drawn)}</svg></div>'
    )


def _steered_band(result: Comparison) -> str:
    left, right = (100 * layer / result.model.layers for layer in (result.first_layer, result.last_layer + 1))
    band = f'<rect x="{left:.2f}%" width="{right - left:.2f}%" height="100%" fill="{COLOURS["canvas"]}" opacity=".11"/>'
    return band + _text("steered", (left + right) / 2, 0, COLOURS["canvas"], 'dy="17" text-anchor="middle"')


def _axes(layers: int, reach: float) -> str:
    tick = float(f"{0.6 * reach:.1g}")
    drawn = []
    for value in (-tick, 0, tick):
        y, stroke = _height(value, reach), GRID if value else COLOURS["base"]
        drawn.append(f'<line x2="100%" y1="{y:.2f}%" y2="{y:.2f}%" stroke="{stroke}"/>')
        number = f"{value:+g}".replace("-", "−") if value else "0"
        drawn.append(_text(number, 0, y, COLOURS["base"], 'dx="-6" dy="4" text-anchor="end"'))
    for layer in range(0, layers, 1 if layers <= 8 else 5 if layers <= 40 else 10):
        x = 100 * (layer + 0.5) / layers
        drawn.append(_text(str(layer), x, 100, COLOURS["base"], 'dy="16" text-anchor="middle"'))
    return "".join(drawn) + _text("Layer", 100, 100, COLOURS["base"], 'dx="8" dy="16"')


def _lines(curves: Curves, layers: int, reach: float) -> str:
    """The curves in their own units, which the inner picture stretches to its size."""
    points = {name: [f"{layer},{value:.4f}" for layer, value in enumerate(values)] for name, values in curves.items()}
    moved = " ".join([*points.get("canvas", points["base"]), *reversed(points["base"])])
    lines = "".join(
        f'<polyline data-name="{label(name)}" points="{" ".join(each)}" stroke="{colour_of(name)}" '
        f'stroke-dasharray="{_DASHES[dash_of(name)]}" vector-effect="non-scaling-stroke" fill="none" '
        'stroke-width="2.5" stroke-linejoin="round"/>'
        for name, each in points.items()
    )
    return (
        f'<svg viewBox="-0.5 {-reach:.4f} {layers} {2 * reach:.4f}" preserveAspectRatio="none">'
        f'<g transform="scale(1 -1)"><polygon points="{moved}" fill="{COLOURS["canvas"]}" opacity=".16"/>'
        f"{lines}</g></svg>"
    )


def _names(curves: Curves, reach: float) -> str:
    """Each curve's name at its end, moved just enough to clear the others."""
    drawn, y = [], -_LABEL_PERCENT
    ends = sorted((_height(values[-1], reach), name) for name, values in curves.items())
    for place, (end, name) in enumerate(ends):
        y = min(max(end, y + _LABEL_PERCENT), 96 - _LABEL_PERCENT * (len(ends) - 1 - place))
        shown = label_of(name)
        shown = shown if len(shown) <= _LABEL_CHARACTERS else f"{shown[: _LABEL_CHARACTERS - 1]}…"
        drawn.append(_text(shown, 100, y, colour_of(name), 'class="name" dx="6" dy="4" font-weight="700"'))
    return "".join(drawn)


def _readouts(curves: Curves, layers: int) -> str:
    """A strip for each layer, whose values show while it is pointed at."""
    return "".join(
        f'<g class="readout"><rect x="{100 * layer / layers:.2f}%" width="{100 / layers:.2f}%" height="100%"/>'
        f'<text y="-5">Layer {layer}: '
        f"{', '.join(f'{label(name)} {signed(curves[name][layer], 3)}' for name in reversed(list(curves)))}</text></g>"
        for layer in range(layers)
    )


def _height(value: float, reach: float) -> float:
    return 50 - 50 * value / reach


def _text(text: str, x: float, y: float, colour: str, more: str) -> str:
    return f'<text x="{x:.2f}%" y="{y:.2f}%" style="color:{colour}" fill="currentColor" {more}>{escape(text)}</text>'
