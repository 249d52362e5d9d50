"""The small pieces of HTML that every panel uses. Text from a user or a model goes through `escape`."""

import html
from collections.abc import Iterable, Mapping

from canvas_core.figures.style import label_of
from canvas_core.insight.results import Asked
from canvas_core.result import Comparison
from canvas_core.tagging import language_name

# Gradio renders HTML through JavaScript and Handlebars templates.
_TEMPLATE_SYNTAX = str.maketrans({"{": "&#123;", "}": "&#125;", "$": "&#36;", "`": "&#96;", "@": "&#64;"})


def escape(text: str) -> str:
    return html.escape(text).translate(_TEMPLATE_SYNTAX)


def heading(title: str, subtitle: str) -> str:
    return f'<header class="panel-head"><h2>{title}</h2><p>{subtitle}</p></header>'


def caption(markup: str) -> str:
    return f'<p class="caption">{markup}</p>'


def disclosure(summary: str, markup: str, key: str = "") -> str:
    """Puts the formulas and symbols behind a summary that opens on a click."""
    named = f' id="{key}"' if key else ""
    return f'<details class="how"{named}><summary>{summary}</summary>{markup}</details>'


def alert(message: str) -> str:
    return f'<p class="alert" role="alert">{escape(message)}</p>'


def quoted(text: str) -> str:
    return f"“<bdi>{escape(text)}</bdi>”"


def signed(value: float, digits: int = 2) -> str:
    return f"{value:+z.{digits}f}".replace("-", "−")


def percent(probability: float) -> str:
    if probability >= 0.01:
        return f"{probability:.0%}"
    return f"{100 * probability:.1g}%" if probability >= 1e-5 else "&lt;0.001%"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def label(variant: str) -> str:
    return escape(label_of(variant))


def stretches(layers: Iterable[int]) -> list[tuple[int, int]]:
    """The first and the last of each run of neighbouring layers."""
    given = set(layers)
    firsts, lasts = (sorted(layer for layer in given if layer + side not in given) for side in (-1, 1))
    return list(zip(firsts, lasts, strict=True))


def language_names(result: Comparison | Asked) -> tuple[str, str]:
    """Gives the names of the source and the target language. An unmixed question can have a target in its settings."""
    target = result.target or result.request.target
    return language_name(result.request.source), "the other language" if target in (None, "und") else language_name(
        target
    )


def chips(links: Mapping[str, str], lead: str) -> str:
    """Gives a row of links after the words `lead`. `links` are addresses by label."""
    drawn = "".join(f'<a href="{escape(address)}">{escape(label)}</a>' for label, address in links.items())
    return f'<p class="chips"><span>{lead}</span>{drawn}</p>'
