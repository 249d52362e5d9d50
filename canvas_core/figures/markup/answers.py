"""The answers side by side."""

from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher

import regex

from canvas_core.figures.markup.text import counted, escape, label, language_names, quoted, stretches
from canvas_core.figures.style import colour_of
from canvas_core.measures.scores import Gold
from canvas_core.result import VARIANT_NAMES, Answer, Comparison, Recommended

# Words, or single characters where a script has no spaces.
_UNITS = regex.compile(r"(?=[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}])\X|\w+|\X")
_ABOUT = {"base": "the model as it is", "canvas": "steered toward the source language"}


def introduction(methods: Iterable[str] = ()) -> str:
    canvas = (
        "The same model and the same words, but in its top layers the states of the other language’s tokens are "
        "pulled toward those of the English ones."
    )
    return _row(
        _card("base", _ABOUT["base"], _placeholder("Its ordinary answer will appear here.")),
        _card("canvas", _ABOUT["canvas"], _placeholder(canvas)),
    ) + _method_row(_card(name, "", _placeholder("This method’s answer will appear here.")) for name in methods)


def waiting(message: str) -> str:
    return _row(*(_card(name, about, _placeholder(message)) for name, about in _ABOUT.items()))


def cards(result: Comparison, ended: bool = False, failures: Mapping[str, str] | None = None) -> str:
    """Draws a card for each answer. `failures` are errors by method.

    `ended` marks the last drawing of a run, also of one that was stopped.
    """
    drawn = {name: _card(name, _about(name, result), _body(name, result, ended)) for name in result.variants}
    for name, error in (failures or {}).items():
        drawn[name] = _card(name, "no answer", f'<p class="failure">{escape(error)}</p>')
    papers = _row(*(card for name, card in drawn.items() if name in VARIANT_NAMES))
    methods = _method_row(card for name, card in drawn.items() if name not in VARIANT_NAMES)
    state = "done" if result.done else "stopped" if ended else "running"
    verdict = f'<p class="verdict" role="status">{_verdict(result, ended)}</p>'
    return f'<div data-state="{state}">{papers}{_recommendation(result, ended)}{verdict}{methods}</div>'


def is_decoded(result: Comparison) -> bool:
    """Whether only choices are still to come. A method that chooses has no token until it has chosen."""
    return bool(result.base.finish) and all(each.finish or not each.token_ids for each in result.variants.values())


def stored(result: Comparison) -> str:
    return (
        f'<p class="notice stored" role="status"><b>Stored result</b> from {escape(result.model.name)}, with the '
        f"default settings. Press Run for a fresh one when a model is ready.</p>{cards(result, ended=True)}"
    )


def marked(text: str, other: str) -> str:
    """`text` as HTML, with the words that `other` lacks marked."""
    units = _UNITS.findall(text)
    matcher = SequenceMatcher(None, units, _UNITS.findall(other), autojunk=False)
    # A space that both share is no reason to break a mark in two.
    runs: list[tuple[bool, str]] = []
    for operation, start, end, _, _ in matcher.get_opcodes():
        part = "".join(units[start:end])
        differs = operation != "equal" or (part.isspace() and bool(runs) and runs[-1][0])
        if runs and runs[-1][0] == differs:
            part = runs.pop()[1] + part
        runs += [(differs, part)] if part else []
    return "".join(f"<mark>{escape(part)}</mark>" if differs else escape(part) for differs, part in runs)


def _row(*drawn: str) -> str:
    return f'<div class="answers">{"".join(drawn)}</div>'


def _method_row(cards: Iterable[str]) -> str:
    drawn = "".join(cards)
    return f'<div class="answers added">{drawn}</div>' if drawn else ""


def _card(name: str, about: str, body: str) -> str:
    # A method's name is not used as a CSS class, since that class could mean something else.
    look = f'class="answer {name}"' if name in VARIANT_NAMES else f'class="answer" style="--hue:{colour_of(name)}"'
    return f"<section {look}><header><h2>{label(name)}</h2><span>{about}</span></header>{body}</section>"


def _placeholder(text: str) -> str:
    return f'<p class="placeholder">{text}</p>'


def _about(name: str, result: Comparison) -> str:
    answer, edit = result.variants[name], result.edits.get(name)
    if name == "base":
        return _ABOUT["base"]
    if isinstance(answer, Recommended):
        return f"chose: {label(answer.origin)}"
    if edit is None:
        return "not steered" if name in VARIANT_NAMES or answer.token_ids else ""
    if name == "canvas":
        return f"steered toward {language_names(result)[0]}, α = {result.alpha:.2f}"
    if name == "rand":
        return "steered as hard, in a random direction"
    layers = ", ".join(f"{first} to {last}" if last > first else str(first) for first, last in stretches(edit.layers))
    strength = "" if edit.alpha is None else f", α = {edit.alpha:.2f}"
    return f"edits {'layer' if len(edit.layers) == 1 else 'layers'} {layers}{strength}"


def _body(name: str, result: Comparison, ended: bool) -> str:
    answer, other = result.variants[name], result.canvas if name == "base" else result.base
    if result.base.token_ids and not (answer.token_ids or answer.finish):
        return _placeholder(_not_chosen(ended))
    writing = "" if answer.finish or ended else " writing"
    text = f'<p class="answer-text{writing}" dir="auto">{marked(answer.text, other.text)}</p>'
    if answer.finish and not answer.text:
        text = _placeholder("The model gave no text.")
    return text + (_why(answer) if isinstance(answer, Recommended) else "") + _remarks(answer, ended)


def _why(chosen: Recommended) -> str:
    restated = f" Restated: {quoted(chosen.restated_question)}" if chosen.restated_question else ""
    return f'<span class="why">{escape(chosen.reason)}{restated}</span>'


def _not_chosen(ended: bool) -> str:
    return "Stopped before one was chosen." if ended else "Checking the answers…"


def _remarks(answer: Answer, ended: bool) -> str:
    remarks = [_score(answer)]
    if answer.finish == "length":
        remarks.append(f"<span>cut at {counted(len(answer.token_ids), 'token')}</span>")
    if ended and answer.finish is None:
        remarks.append("<span>stopped</span>")
    return f"<footer>{''.join(remarks)}</footer>"


def _score(answer: Answer) -> str:
    """F1 out of 100, as in the papers and every table."""
    return "" if answer.f1 is None else f'<b class="score">F1 {100 * answer.f1:.0f}</b>'


def _recommendation(result: Comparison, ended: bool) -> str:
    if not result.request.recommend:
        return ""
    if (chosen := result.recommended) is None:
        body = f'<span class="why">{_not_chosen(ended)}</span>'
    else:
        body = f'<bdi class="said">{escape(chosen.text)}</bdi>{_score(chosen)}{_why(chosen)}'
    return f'<section class="recommended"><h2>Recommended</h2>{body}</section>'


def _verdict(result: Comparison, ended: bool) -> str:
    if not (result.base.finish and result.canvas.finish):
        return "Stopped before the answers were complete." if ended else ""
    changed = result.base.text != result.canvas.text
    text = result.reason or ("CANVAS changed the marked words." if changed else "CANVAS left the answer as it was.")
    if gold := result.request.gold:
        accepts = Gold.of(result.request, gold, result.target).accepts
        before, after = (accepts(each.text, cut_off=each.finish == "length") for each in (result.base, result.canvas))
        outcomes = {
            (True, True): "base and CANVAS both give it",
            (False, False): "neither base nor CANVAS gives it",
            (False, True): "<b>CANVAS fixed this one</b>",
            (True, False): "<b>CANVAS broke this one</b>",
        }
        text += (
            f" The gold answer is {quoted(gold)}: {outcomes[before, after]}. F1 is the overlap in words, out of 100."
        )
    return text
