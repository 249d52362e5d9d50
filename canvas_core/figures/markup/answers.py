"""The answers side by side."""

from collections.abc import Mapping
from difflib import SequenceMatcher

import regex

from canvas_core.figures.markup.text import counted, escape, label, language_names, quoted, stretches
from canvas_core.figures.style import colour_of
from canvas_core.measures.scores import Gold
from canvas_core.result import VARIANT_NAMES, Answer, Comparison, Recommended

# Words, or single characters where a script has no spaces.
_UNITS = regex.compile(r"(?=[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}])\X|\w+|\X")
_ABOUT = {"base": "the model as it is", "canvas": "steered"}
_CHOOSING, _NOT_CHOSEN = "Checking the answers…", "Stopped before one was chosen."


def waiting(message: str) -> str:
    return '<p class="verdict"></p>' + _row(
        *(_card(name, about, _placeholder(message)) for name, about in _ABOUT.items())
    )


def cards(
    result: Comparison, ended: bool = False, failures: Mapping[str, str] | None = None, wait: str = _CHOOSING
) -> str:
    """Draws a card for each answer. `failures` are errors by method, and `wait` is what a choice is waiting for.

    `ended` marks the last drawing of a run, also of one that was stopped.
    """
    pending = _NOT_CHOSEN if ended else escape(wait)
    added = [name for name in result.variants if name not in VARIANT_NAMES]
    drawn = {name: _card(name, _about(name, result), _body(name, result, ended, pending)) for name in added}
    for name, error in (failures or {}).items():
        drawn[name] = _card(name, "no answer", f'<p class="failure">{escape(error)}</p>')
    methods = f'<div class="answers added">{"".join(drawn.values())}</div>' if drawn else ""
    state = "done" if result.done else "stopped" if ended else "running"
    return f'<div data-state="{state}">{pair(result, ended)}{_recommendation(result, pending)}{methods}</div>'


def pair(result: Comparison, ended: bool) -> str:
    """Base beside CANVAS, and Rand if it was asked for, under the sentence that compares them."""
    names = [name for name in result.variants if name in VARIANT_NAMES]
    drawn = (_card(name, _about(name, result), _body(name, result, ended, "")) for name in names)
    return f'<p class="verdict" role="status">{_verdict(result, ended)}</p>{_row(*drawn)}'


def is_decoded(result: Comparison) -> bool:
    """Whether only choices are still to come. A method that chooses has no token until it has chosen."""
    return bool(result.base.finish) and all(each.finish or not each.token_ids for each in result.variants.values())


def stored(result: Comparison) -> str:
    drawn = cards(result, ended=True).replace('data-state="done"', 'data-state="stored"', 1)
    return (
        f'{drawn}<p class="notice stored" role="status"><b>Stored result</b> from {escape(result.model.name)}. '
        "Press Run for a fresh one.</p>"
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
        return f"toward {language_names(result)[0]}, α\u00a0=\u00a0{result.alpha:.2f}"
    if name == "rand":
        return "steered as hard, in a random direction"
    layers = ", ".join(f"{first} to {last}" if last > first else str(first) for first, last in stretches(edit.layers))
    strength = "" if edit.alpha is None else f", α = {edit.alpha:.2f}"
    return f"edits {'layer' if len(edit.layers) == 1 else 'layers'} {layers}{strength}"


def _body(name: str, result: Comparison, ended: bool, pending: str) -> str:
    answer, other = result.variants[name], result.canvas if name == "base" else result.base
    if result.base.token_ids and not (answer.token_ids or answer.finish):
        return _placeholder(pending)
    writing = "" if answer.finish or ended else " writing"
    text = f'<p class="answer-text{writing}" dir="auto">{marked(answer.text, other.text)}</p>'
    if answer.finish and not answer.text:
        text = _placeholder("The model gave no text.")
    return text + (_why(answer) if isinstance(answer, Recommended) else "") + _remarks(answer, ended)


def _why(chosen: Recommended) -> str:
    restated = f" Restated: {quoted(chosen.restated_question)}" if chosen.restated_question else ""
    return f'<span class="why">{escape(chosen.reason)}{restated}</span>'


def _remarks(answer: Answer, ended: bool) -> str:
    remarks = [_score(answer)]
    if answer.finish == "length":
        remarks.append(f"<span>cut at {counted(len(answer.token_ids), 'token')}</span>")
    if ended and answer.finish is None:
        remarks.append("<span>stopped</span>")
    return f"<footer>{''.join(remarks)}</footer>"


def _score(answer: Answer) -> str:
    """F1 out of 100, as in the papers and every table."""
    if answer.f1 is None:
        return ""
    about = "F1 is the overlap in words with the gold answer"
    return f'<span class="score" title="{about}">F1: <b>{100 * answer.f1:.0f}</b> of 100</span>'


def _recommendation(result: Comparison, pending: str) -> str:
    if not result.request.recommend:
        return ""
    if (chosen := result.recommended) is None:
        body = f'<span class="why">{pending}</span>'
    else:
        body = f'<bdi class="said">{escape(chosen.text)}</bdi>{_score(chosen)}{_why(chosen)}'
    return f'<section class="recommended"><h2>Recommended</h2>{body}</section>'


def _verdict(result: Comparison, ended: bool) -> str:
    if not (result.base.finish and result.canvas.finish):
        return "Stopped before the answers were complete." if ended else ""
    changed = result.base.text != result.canvas.text
    text = result.reason or ("CANVAS changed the marked words." if changed else "CANVAS left the answer as it was.")
    if not (gold := result.request.gold):
        return text
    accepts = Gold.of(result.request, gold, result.target).accepts
    before, after = (accepts(each.text, cut_off=each.finish == "length") for each in (result.base, result.canvas))
    outcomes = {
        (True, True): "Base and CANVAS both give the gold answer,",
        (False, False): "Neither base nor CANVAS gives the gold answer,",
        (False, True): '<b class="fixed">CANVAS fixed this one</b>: the gold answer is',
        (True, False): '<b class="broke">CANVAS broke this one</b>: the gold answer is',
    }
    return f"{result.reason or ''} {outcomes[before, after]} {quoted(gold)}.".lstrip()
