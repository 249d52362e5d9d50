"""What the live page shows of one result, as markup that the browser can keep and set beside the form."""

import base64
import json
from collections.abc import Mapping, Sequence
from typing import Any

from canvas_core import Comparison
from canvas_core.figures import plots
from canvas_core.figures.markup import answers, captions, curve, tokens
from canvas_core.figures.markup.text import disclosure, escape, heading, quoted
from canvas_core.insight.results import Sweep, SweepPoint
from canvas_core.result import EditInfo
from ui.components import chart
from ui.links import fragment
from ui.markup import glossary, masthead

Entered = Mapping[str, Any]  # the form's values by name

_TERMS = ("canvas", "source-share", "lean", "steering-strength", "anchor-bias", "distance-moved")
_ANSWERS_ONLY = ("gold", "other_frame", "max_new_tokens", "recommend", "recommender", "rand", "seed", "method:")
_PASSAGE_CHARACTERS = 70
_HOW = "How it is measured"


def made_from(entered: Entered, markup: str) -> str:
    """Wraps markup with the values that it was made from. result.js dims it once the form has others."""
    return f'<div data-entered="{escape(json.dumps(entered, ensure_ascii=False))}">{markup}</div>'


def titled(title: str, result: Comparison) -> str:
    """The line above a part of the first screen, which names its question."""
    return (
        f'<p class="subject"><b>{title}</b><em>Out of date</em>'
        f'<span title="{escape(result.question)}">{quoted(result.question)}</span></p>'
    )


def answered(result: Comparison, entered: Entered, cards: str, title: str = "Answers") -> str:
    passage = " ".join((result.request.passage or "").split())
    opening = passage[:_PASSAGE_CHARACTERS] + "…" * (len(passage) > _PASSAGE_CHARACTERS)
    read = f'<p class="hint passage">The model read a passage first: {quoted(opening)}</p>' if passage else ""
    return made_from(entered, titled(title, result) + cards + read)


def figure(result: Comparison, entered: Entered) -> str:
    """The first screen's picture, which needs no answer."""
    if result.anchor_bias is None:
        return no_figure(entered, f"{result.reason} Mix in another language to see which way the model leans.")
    how = captions.bias_basis(result) + captions.anchor_bias(result)
    how += captions.schedule(result) if result.steered else ""
    alpha = f' data-alpha="{result.alpha}"' if result.steered else ""
    return made_from(
        _for_curves(entered),
        f'{titled("Anchor bias", result)}<div id="bias"{alpha}>{curve.picture(result)}</div>'
        + disclosure(_HOW, how + glossary.pointers(*_TERMS), "bias-caption"),
    )


def no_figure(entered: Entered, reason: str) -> str:
    body = f'<p class="subject"><b>Anchor bias</b></p><p class="placeholder no-curve">{escape(reason)}</p>'
    return made_from(_for_curves(entered), body)


def details(result: Comparison, entered: Entered) -> str:
    """The panels under the first screen."""
    read = f'<div id="tokens">{tokens.model_tokens(result)}</div>'
    if (bias := result.anchor_bias) is None:
        return made_from(entered, _card("What the model reads", "These are the model’s own tokens.", read))
    added = [name for name in result.edits if name in result.methods]
    maps = {"base-lean": "base", "canvas-lean": "canvas"} | {f"method-lean-{at}": name for at, name in enumerate(added)}
    drawn = [
        chart(key, plots.lean_map(result, name), "token-map") for key, name in maps.items() if name in bias.details
    ]
    lean = read + _charts(drawn) + disclosure(_HOW, captions.lean(result))
    cards = [_card("Token by token, layer by layer", captions.lean_lead(result), lean)]
    if result.steered:
        schedule = chart("schedule", plots.schedule(result)) + disclosure(
            _HOW, captions.schedule(result), "schedule-caption"
        )
        cards.append(_card("How hard to steer", captions.schedule_lead(result), schedule, "narrow"))
    drawn = [
        chart("to-source", plots.similarity(result, "source")),
        chart("to-target", plots.similarity(result, "target")),
    ]
    similarity = _charts(drawn) + disclosure(_HOW, captions.similarity(result))
    cards.append(_card("Likeness to each language", captions.similarity_lead(result), similarity, "broad"))
    if result.routing:
        drawn = [
            chart("routing-cosine", plots.routing(result, "cosine")),
            chart("routing-overlap", plots.routing(result, "jaccard")),
        ]
        routing = _charts(drawn) + disclosure(_HOW, captions.routing(result))
        cards.append(_card("Expert routing", captions.routing_lead(result), routing))
    return made_from(entered, "".join(cards))


def strengths(result: Comparison, sweep: Sweep) -> str:
    """The answers and the picture at each α of a sweep, for result.js to show as α is dragged."""
    reach = curve.reach_of(*curve.raw_curves(result).values(), *(point.raw for point in sweep.points))
    drawn = []
    for point in sweep.points:
        at = _at_strength(result, sweep.points[0], point)
        cards = titled(f"Answers at α = {point.alpha:g}", at).replace("α", "<i>α</i>", 1) + answers.pair(at, ended=True)
        cards += masthead.byline(result.model.name)
        drawn.append(
            f'<template data-alpha="{point.alpha}"><div>{cards}</div><div>{curve.picture(at, reach)}</div></template>'
        )
    return "".join(drawn)


def _at_strength(result: Comparison, unsteered: SweepPoint, point: SweepPoint) -> Comparison:
    """The result with the point in CANVAS's place, as far as its two cards and its picture read it."""
    bias = result.anchor_bias
    assert bias is not None
    moved = {"canvas": bias.details["canvas"].model_copy(update={"eta": point.eta})}
    answered = {"base": unsteered.answer, "canvas": point.answer}
    changed = {
        "alpha": point.alpha,
        "variants": answered,
        "edits": {"canvas": EditInfo(layers=result.edits["canvas"].layers)},
        "anchor_bias": bias.model_copy(update={"canvas": point.raw, "details": bias.details | moved}),
    }
    return result.model_copy(update=answered | changed)


def duration(result: Comparison, answered_after: float | None) -> str:
    """How long a run took. `answered_after` is when base and CANVAS were complete, in seconds."""
    took = f"{answered_after or result.seconds:.1f} s"
    if answered_after and result.seconds - answered_after >= 0.1:
        chosen = "the recommended answer" if result.recommended else "the methods that choose"
        took += f", then {result.seconds - answered_after:.1f} s for {chosen}"
    return f"<span>{took}</span>"


def share(result: Comparison, methods: Sequence[str] = (), took: str = "") -> str:
    """Gives the line with a result's share link and its download. `methods` are those that the visitor added."""
    saved = base64.b64encode(json.dumps(result.to_dict(), ensure_ascii=False).encode()).decode()
    return (
        f'<p class="share">{took}'
        f'<a class="share-link" href="{escape(fragment(result.request, methods))}">Copy a link to this run</a>'
        f'<a download="canvas-result.json" href="data:application/json;base64,{saved}">Download JSON</a></p>'
    )


def _for_curves(entered: Entered) -> Entered:
    return {name: value for name, value in entered.items() if not name.startswith(_ANSWERS_ONLY)}


def _card(title: str, lead: str, body: str, width: str = "") -> str:
    return f'<section class="panel-card {width}">{heading(title, lead)}{body}</section>'


def _charts(drawn: Sequence[str]) -> str:
    return f'<div class="chart-grid">{"".join(drawn)}</div>'
