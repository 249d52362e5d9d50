"""What each chart means for this question: one plain sentence that leads it, and the figures behind that."""

from statistics import fmean

import numpy as np

from canvas_core.figures.markup.text import caption, label, language_names, quoted, signed
from canvas_core.measures.anchor_bias import same_counterparts, upper_mean
from canvas_core.result import AnchorBias, Comparison, Curves, PerLayer

_MATCHED = "Matched: measured against both counterparts"
_NO_SIDES = "The two counterparts are the same text, so there are no two sides to compare. Give one in each language."


def schedule_lead(result: Comparison) -> str:
    source, target = language_names(result)
    return f"Each token in {target} is moved <b>{result.alpha:.0%}</b> of the way to the {source} ones."


def schedule(result: Comparison) -> str:
    assert result.gamma is not None and result.alpha is not None
    source, target = language_names(result)
    steering, gamma = result.request.steering, signed(result.gamma, 3)
    if steering.alpha is None:
        formula = (
            f"α = clip({steering.alpha_base:g} − {steering.slope:g} × ({gamma}), "
            f"{steering.alpha_min:g}, {steering.alpha_max:g}) = <b>{result.alpha:.3f}</b>"
        )
    else:
        formula = f"α = <b>{result.alpha:.3f}</b>, fixed in the settings"
    disagrees = not _same_anchors(result) and result.gamma * _charted_mean(_bias(result).details["base"]) < 0
    aside = " Unlike anchor bias, γ depends on how long the vectors are, so the two can disagree." if disagrees else ""
    return f'<p class="formula">{formula}</p>' + caption(
        f"<b>ρ = {result.rho:.2f}</b>: {result.rho:.0%} of the tokens that have a language are {source}. "
        f"<b>γ = {gamma}</b>: along the line from its {target} tokens to its {source} ones, the question points toward "
        f"{source if result.gamma > 0 else target}. In layers {result.first_layer} to {result.last_layer}, each token "
        f"in {target} is moved {result.alpha:.0%} of the way to the canvas.{aside}"
    )


def bias_lead(result: Comparison) -> str:
    if _same_anchors(result):
        return _NO_SIDES
    source, target = language_names(result)
    curves = _bias(result).details
    mean, eta = _charted_mean(curves["base"]), curves["canvas"].eta or 0
    side = f'<b class="source">{source}</b>' if mean > 0 else f'<b class="target">{target}</b>'
    text = f"The model’s upper layers lean toward {side if mean else 'neither language'}"
    if not round(eta, 2):
        return f"{text}, and {'CANVAS leaves that as it is' if result.steered else 'nothing is steered'}."
    if mean * eta > 0:
        return f"{text} already, and CANVAS moves the question <b>{abs(eta):.0%}</b> further that way."
    toward = f'<b class="source">{source}</b>' if eta > 0 else f'<b class="target">{target}</b>'
    return f"{text}, and CANVAS moves the question <b>{abs(eta):.0%}</b> of the way to {toward}."


def bias_basis(result: Comparison) -> str:
    if _bias(result).kind == "matched":
        about = "Not measured: the two counterparts are the same" if _same_anchors(result) else _MATCHED
    elif result.request.source_question or result.request.target_question:
        about = "In-context estimate: only one of the two counterparts was given"
    else:
        about = "In-context estimate: no counterparts were given"
    return caption(f"<b>{about}.</b>")


def anchor_bias(result: Comparison) -> str:
    if _same_anchors(result):
        return caption(_NO_SIDES) + caption(f"Both are {quoted(result.request.source_question or '')}.")
    source, target = language_names(result)
    bias = _bias(result)
    base, canvas = bias.details["base"], bias.details["canvas"]
    mean = _charted_mean(base)
    side = source if mean > 0 else target if mean < 0 else "neither language"
    text = (
        f"Unsteered, the upper half of the model leans toward {side} (the curve’s mean there is "
        f"<b>{signed(mean, 3)}</b>), and {base.source_anchored_share:.0%} of all layers lean toward {source}."
    )
    normalised = [f"{signed(base.upper_mean)} unsteered"]
    if canvas.eta is not None:
        text += (
            f" With CANVAS that is <b>{signed(_charted_mean(canvas), 3)}</b> and {canvas.source_anchored_share:.0%}. "
            f"<b>η = {signed(canvas.eta)}</b>: it moved the question {abs(canvas.eta):.0%} of the distance between "
            f"the two anchors, toward {source if canvas.eta >= 0 else target}."
        )
        normalised.append(f"{signed(canvas.upper_mean)} with CANVAS")
    for name in result.methods:
        if (curves := bias.details.get(name)) and curves.eta is not None:
            text += (
                f" With <bdi>{label(name)}</bdi> the mean is <b>{signed(_charted_mean(curves), 3)}</b>, and "
                f"η = {signed(curves.eta)} over its layers."
            )
    texts = (result.request.source_question, result.request.target_question)
    if bias.kind == "matched":
        anchors = f"The anchors are {' and '.join(quoted(text or '') for text in texts)}."
    else:
        missing = f"the counterpart in {target if texts[0] else source}" if any(texts) else "counterparts"
        anchors = f"The anchors are the question’s own {source} and {target} tokens. Add {missing} to match the paper."
    scale = f"The chart shows raw values. On the studies’ normalised scale, the mean is {' and '.join(normalised)}."
    return caption(text) + caption(f"{anchors} {scale}")


def similarity_lead(result: Comparison) -> str:
    source, target = language_names(result)
    base, canvas = (_bias(result).details[name] for name in ("base", "canvas"))
    window = slice(result.first_layer, result.last_layer + 1)
    if not result.steered:
        nearer = fmean(base.to_source[window]) > fmean(base.to_target[window])
        return f"In the top layers the question is more like {source if nearer else target}."

    def change(before: PerLayer, after: PerLayer) -> str:
        by = round(fmean(after[window]) - fmean(before[window]), 2)
        return "more" if by > 0 else "less" if by < 0 else "no more"

    return (
        f"CANVAS makes the question {change(base.to_source, canvas.to_source)} like {source}, "
        f"and {change(base.to_target, canvas.to_target)} like {target}."
    )


def similarity(result: Comparison) -> str:
    source, target = language_names(result)
    base, canvas = (_bias(result).details[name] for name in ("base", "canvas"))
    window = slice(result.first_layer, result.last_layer + 1)
    layers = f"Over layers {result.first_layer} to {result.last_layer}"
    to_source, to_target = fmean(base.to_source[window]), fmean(base.to_target[window])
    if not result.steered:
        return caption(f"{layers}, the cosine is {to_source:.2f} to {source} and {to_target:.2f} to {target}.")
    return caption(
        f"{layers}, CANVAS takes the cosine to {source} from <b>{to_source:.2f}</b> to "
        f"<b>{fmean(canvas.to_source[window]):.2f}</b>, and to {target} from <b>{to_target:.2f}</b> to "
        f"<b>{fmean(canvas.to_target[window]):.2f}</b>. The top layer is measured after the model’s final norm, "
        "which is why the curves can jump there. Anchor bias is the first curve minus the second."
    )


def lean_lead(result: Comparison) -> str:
    if _same_anchors(result):
        return _NO_SIDES
    source, target = language_names(result)
    if not result.steered:
        return f"The map shows whether each token leans toward {source} or {target}, layer by layer."
    targets = [index for index, token in enumerate(result.tokens) if token.tag == "target"]
    window = slice(result.first_layer, result.last_layer + 1)
    before, after = (
        int((np.mean(_bias(result).details[name].token_lean[window], axis=0)[targets] > 0).sum())
        for name in ("base", "canvas")
    )
    return (
        f"In the steered layers, <b>{after} of {len(targets)}</b> tokens in {target} lean toward {source} with CANVAS, "
        f"and {before} without it."
    )


def lean(result: Comparison) -> str:
    if _same_anchors(result):
        return caption(_NO_SIDES)
    source, target = language_names(result)
    text = f"Blue cells (above 0) are nearer the {source} anchor, and orange cells nearer {target}."
    if result.steered:
        text += " An outline holds the steered layers, and a token is counted by its mean over them."
    return caption(text)


def routing_lead(result: Comparison) -> str:
    assert result.routing is not None
    if _same_anchors(result):
        return _NO_SIDES
    source, target = language_names(result)
    nearer = fmean(result.routing.cosine_to_source) > fmean(result.routing.cosine_to_target)
    return f"The question goes to the model’s experts more as its counterpart in {source if nearer else target} does."


def routing(result: Comparison) -> str:
    assert result.routing is not None
    if _same_anchors(result):
        return caption(_NO_SIDES)
    source, target = language_names(result)
    to_source, to_target = fmean(result.routing.cosine_to_source), fmean(result.routing.cosine_to_target)
    return caption(
        "Unsteered, the mean cosine between the question’s shares of the experts and a counterpart’s is "
        f"<b>{to_source:.3f}</b> for {source} and <b>{to_target:.3f}</b> for {target}."
    )


def _charted_mean(curves: Curves) -> float:
    """The raw bias over the upper half of the layers, to the digits that are shown."""
    return round(upper_mean(np.subtract(curves.to_source, curves.to_target)), 3)


def _same_anchors(result: Comparison) -> bool:
    return same_counterparts(result.request.source_question, result.request.target_question)


def _bias(result: Comparison) -> AnchorBias:
    assert result.anchor_bias is not None
    return result.anchor_bias
