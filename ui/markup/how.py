"""The page "How it works": the five stages, each with a drawing of one question's tokens."""

from collections.abc import Sequence

from canvas_core import Steering
from ui.markup.glossary import link, pointers

_Point = tuple[float, float]
# These points are a sketch, not a measurement.
_SOURCE: Sequence[_Point] = ((122, 26), (160, 34), (138, 54))
_TARGET: Sequence[_Point] = ((20, 78), (46, 102), (58, 70))
_CANVAS, _ANCHOR, _MIXED = (140, 38), (41, 83), (84, 64)
_SKETCHED_ALPHA = 0.6
_FURTHER_TERMS = ("anchor-bias", "source-share", "distance-moved", "rand", "recommended-answer")


def explainer() -> str:
    steering = Steering()
    stages = (
        (
            "Tag the tokens",
            _tagged(),
            f"Each {link('token-tags', 'token')} is in the {link('source-and-target-language', 'source language')} "
            "(English, by default), in the target language (the other one), or in neither.",
        ),
        (
            "Build the canvas",
            _states() + _mean(_CANVAS, "source", "canvas", 30) + _mean(_ANCHOR, "target", "anchor", -24),
            "The model reads the question once. In each upper layer, the mean of the source tokens’ "
            f"{link('state', 'states')} is the {link('canvas', 'canvas')}, and that of the target tokens is the "
            f"{link('anchor', 'anchor')}.",
        ),
        (
            "Score the lean",
            _arrow(_ANCHOR, _CANVAS, "other")
            + _mean(_CANVAS, "source", "canvas", -14)
            + _mean(_ANCHOR, "target", "anchor", 22)
            + _mean(_MIXED, "other", "question", -14),
            f"The {link('lean', 'lean (γ)')} is the cosine between the whole question and the direction from anchor "
            "to canvas. Below 0, the question leans to the target language.",
        ),
        (
            "Choose the strength",
            _schedule(steering),
            f"The {link('steering-strength', 'strength (α)')} is {steering.alpha_base} − {steering.slope} γ, kept "
            f"between {steering.alpha_min} and {steering.alpha_max}. The more a question leans away, the harder it is "
            "steered.",
        ),
        (
            "Steer and answer",
            _steered(),
            f"On a second reading, each target token moves α of the way to the canvas, in the top {steering.span}% of "
            "the layers. The answer follows from there.",
        ),
    )
    drawn = "".join(
        f'<li><h3>{title}</h3><svg viewBox="0 0 180 120" aria-hidden="true">{picture}</svg><p>{text}</p></li>'
        for title, picture, text in stages
    )
    return (
        '<div class="explainer"><header class="section"><h2>How CANVAS works</h2><p>A model often answers worse when '
        f"a question {link('code-switching', 'mixes two languages')}. CANVAS changes neither the words nor the "
        "weights. It nudges the model’s inner states for the foreign words toward those for the English ones. "
        "The drawings are sketches; "
        '<a href="#page=ask" data-example="0">a real question</a> shows the real figures.</p></header>'
        f'<ol class="stages">{drawn}</ol>{pointers(*_FURTHER_TERMS)}</div>'
    )


def _tagged() -> str:
    words = (
        ("Who", "source", 28, 26, 50),
        ("wrote", "source", 86, 26, 62),
        ("오만과", "target", 14, 66, 66),
        ("편견", "target", 86, 66, 50),
        ("?", "other", 142, 66, 24),
    )
    return "".join(
        f'<g class="{tag}"><rect x="{x}" y="{y}" width="{width}" height="28" rx="{14 if tag == "source" else 2}"/>'
        f'<text class="word" x="{x + width / 2}" y="{y + 19}">{word}</text></g>'
        for word, tag, x, y, width in words
    )


def _states(targets: Sequence[_Point] = _TARGET) -> str:
    """Draws source tokens round and target tokens square, so that colour is not the only cue."""
    return "".join(f'<circle class="source" cx="{x}" cy="{y}" r="4.5"/>' for x, y in _SOURCE) + "".join(
        f'<path class="target solid" d="M{x - 4:g} {y - 4:g}h8v8h-8z"/>' for x, y in targets
    )


def _mean(point: _Point, tag: str, label: str, below: int) -> str:
    x, y = point
    return f'<circle class="{tag} ring" cx="{x}" cy="{y}" r="7"/><text x="{x}" y="{y + below}">{label}</text>'


def _arrow(start: _Point, end: _Point, role: str) -> str:
    (x, y), along = start, complex(end[0] - start[0], end[1] - start[1])
    tip = complex(*end) - 8 * along / abs(along)
    barbs = " ".join(
        f"M{tip.real:.1f} {tip.imag:.1f}l{barb.real:.1f} {barb.imag:.1f}"
        for barb in (along / abs(along) * turn for turn in (-6 + 3.5j, -6 - 3.5j))
    )
    return f'<path class="{role} stroke" d="M{x} {y}L{tip.real:.1f} {tip.imag:.1f} {barbs}"/>'


def _schedule(steering: Steering) -> str:
    curve = " L".join(f"{95 + 3 * step} {96 - 100 * steering.strength(step / 50):.1f}" for step in range(-24, 25))
    return (
        f'<path class="other stroke" d="M22 10V96H170"/><path class="steered stroke" d="M{curve}"/>'
        '<text x="11" y="22">α</text><text x="95" y="112">← target&emsp;γ&emsp;source →</text>'
    )


def _steered() -> str:
    moved = [(x + _SKETCHED_ALPHA * (_CANVAS[0] - x), y + _SKETCHED_ALPHA * (_CANVAS[1] - y)) for x, y in _TARGET]
    arrows = "".join(_arrow(start, end, "steered") for start, end in zip(_TARGET, moved, strict=True))
    return arrows + _states(moved) + _mean(_CANVAS, "source", "canvas", 32)
