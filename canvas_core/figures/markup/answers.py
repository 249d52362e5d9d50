"""The answers side by side."""

from difflib import SequenceMatcher

import regex

from canvas_core import Comparison
from canvas_core.figures.markup.text import counted, escape, language_names, quoted
from canvas_core.measures.scores import is_correct
from canvas_core.result import VARIANT_NAMES, Answer

# Words, or single characters where a script has no spaces.
_UNITS = regex.compile(r"(?=[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}])\X|\w+|\X")
_ABOUT = {"base": "the model as it is", "canvas": "steered toward the source language"}


def introduction() -> str:
    return _row(
        _card("base", _ABOUT["base"], '<p class="placeholder">Its ordinary answer will appear here.</p>'),
        _card(
            "canvas",
            _ABOUT["canvas"],
            '<p class="placeholder">The same model and the same words, but in its top layers the states of the other '
            "language’s tokens are pulled toward those of the English ones.</p>",
        ),
    )


def waiting(message: str) -> str:
    return _row(*(_card(name, about, f'<p class="placeholder">{message}</p>') for name, about in _ABOUT.items()))


def cards(result: Comparison, ended: bool = False) -> str:
    """`ended` marks the last drawing of a run, also of one that was stopped."""
    about = {"base": _ABOUT["base"], "canvas": "not steered", "rand": "not steered"}
    if result.steered:
        about["canvas"] = f"steered toward {language_names(result)[0]}, α = {result.alpha:.2f}"
        about["rand"] = "steered as hard, in a random direction"
    drawn = []
    for name, answer in result.answers.items():
        other = result.canvas if name == "base" else result.base
        body = _text(answer, other, ended) + _remarks(answer, ended)
        drawn.append(_card(name, about[name], body))
    state = "done" if result.done else "stopped" if ended else "running"
    verdict = f'<p class="verdict" role="status">{_verdict(result, ended)}</p>'
    return f'<div data-state="{state}">{_row(*drawn)}{_recommendation(result, ended)}{verdict}</div>'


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


def _card(name: str, about: str, body: str) -> str:
    header = f"<header><h2>{VARIANT_NAMES[name]}</h2><span>{about}</span></header>"
    return f'<section class="answer {name}">{header}{body}</section>'


def _text(answer: Answer, other: Answer, ended: bool) -> str:
    if answer.finish and not answer.text:
        return '<p class="placeholder">The model gave no text.</p>'
    writing = "" if answer.finish or ended else " writing"
    return f'<p class="answer-text{writing}" dir="auto">{marked(answer.text, other.text)}</p>'


def _remarks(answer: Answer, ended: bool) -> str:
    remarks = []
    if answer.f1 is not None:
        remarks.append(f'<b class="score">F1 {answer.f1:.2f}</b>')
    if answer.finish == "length":
        remarks.append(f"<span>cut at {counted(len(answer.token_ids), 'token')}</span>")
    if ended and answer.finish is None:
        remarks.append("<span>stopped</span>")
    return f"<footer>{''.join(remarks)}</footer>"


def _recommendation(result: Comparison, ended: bool) -> str:
    if not result.request.recommend:
        return ""
    if (chosen := result.recommended) is None:
        body = f'<span class="why">{"Stopped before one was chosen." if ended else "Checking the answers…"}</span>'
    else:
        restated = f" Restated: {quoted(chosen.restated_question)}" if chosen.restated_question else ""
        score = "" if chosen.f1 is None else f'<b class="score">F1 {chosen.f1:.2f}</b>'
        why = f'<span class="why">{escape(chosen.reason)}{restated}</span>'
        body = f'<bdi class="said">{escape(chosen.text)}</bdi>{score}{why}'
    return f'<section class="recommended"><h2>Recommended</h2>{body}</section>'


def _verdict(result: Comparison, ended: bool) -> str:
    if not all(answer.finish for answer in result.answers.values()):
        return "Stopped before the answers were complete." if ended else ""
    changed = result.base.text != result.canvas.text
    text = result.reason or ("Steering changed the marked words." if changed else "Steering left the answer as it was.")
    if gold := result.request.gold:
        before, after = (is_correct(answer.text, [gold], result.source) for answer in (result.base, result.canvas))
        outcomes = {
            (True, True): "base and CANVAS both contain it",
            (False, False): "neither base nor CANVAS contains it",
            (False, True): "<b>CANVAS fixed this one</b>",
            (True, False): "<b>CANVAS broke this one</b>",
        }
        text += (
            f" The gold answer is {quoted(gold)}: {outcomes[before, after]}. F1 is the word overlap with it, up to 1."
        )
    return text
