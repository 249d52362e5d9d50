"""A conversation's next replies, side by side."""

from collections.abc import Mapping

from canvas_core.conversation.chat import ChatReply, Replies
from canvas_core.conversation.turns import PLAIN, STEERED, SYSTEM
from canvas_core.figures.markup.text import caption, counted, escape, signed
from canvas_core.tagging import language_name

NAMES = {PLAIN: "Plain", SYSTEM: "System prompt", STEERED: "Steered"}
_ABOUT = {PLAIN: "the model as it is", SYSTEM: "told to use the query’s language", STEERED: "our extension of CANVAS"}
_INTRODUCTIONS = {
    PLAIN: "Does the reply follow your latest message’s language, or stay with the conversation’s?",
    SYSTEM: "The same, with the cross-turn paper’s explicit instruction.",
    STEERED: "Earlier turns are pulled toward the latest message’s language, which can cost the facts in them.",
}


def introduction() -> str:
    return _row({name: f'<p class="placeholder">{text}</p>' for name, text in _INTRODUCTIONS.items()}, _ABOUT)


def waiting(message: str) -> str:
    return _row(dict.fromkeys(NAMES, f'<p class="placeholder">{message}</p>'), _ABOUT)


def cards(result: Replies, ended: bool = False, buttons: bool = False) -> str:
    """Draws a card for each reply. `buttons` need the page's script.

    `ended` marks the last drawing of a run, also of one that was stopped.
    """
    steered = "not steered" if result.alpha is None else f"our extension of CANVAS, α = {result.alpha:.2f}"
    bodies = {
        name: _text(reply, ended) + _footer(name, reply, result, ended, buttons)
        for name, reply in result.replies.items()
    }
    state = "done" if result.done else "stopped" if ended else "running"
    return (
        f'<div data-replies="{state}">{_row(bodies, _ABOUT | {STEERED: steered})}'
        f'<p class="verdict" role="status">{_situation(result)}</p></div>'
    )


def lean_caption(result: Replies) -> str:
    query, context = names_of(result)
    lean = {name: reply.lean or () for name, reply in result.replies.items()}
    toward = sum(value > 0 for value in lean[PLAIN])
    top = {name: signed(values[-1], 3) for name, values in lean.items()}
    return caption(
        f"In the plain pass, the position that starts the reply leans to <b>{query}</b> in {toward} of "
        f"{counted(len(lean[PLAIN]), 'layer')}, and to <b>{context}</b> in the others. At the top it stands at "
        f"{top[PLAIN]}; with the system prompt at {top[SYSTEM]}, and steered at {top[STEERED]}. The lean is its cosine "
        f"to the mean of the {query} tokens minus that to the mean of the other language’s. It is an estimate: the two "
        "means also differ in topic and in place."
    )


def names_of(result: Replies) -> tuple[str, str]:
    """The query's language and the context's, where there is a switch."""
    return language_name(result.query or "und"), language_name(result.context or "und")


def _row(bodies: Mapping[str, str], about: Mapping[str, str]) -> str:
    drawn = "".join(
        f'<section class="answer reply-{name}"><header><h2>{NAMES[name]}</h2><span>{about[name]}</span></header>'
        f"{body}</section>"
        for name, body in bodies.items()
    )
    return f'<div class="answers">{drawn}</div>'


def _text(reply: ChatReply, ended: bool) -> str:
    if reply.finish and not reply.text:
        return '<p class="placeholder">The model gave no text.</p>'
    writing = "" if reply.finish or ended else " writing"
    return f'<p class="answer-text{writing}" dir="auto">{escape(reply.text)}</p>'


def _footer(name: str, reply: ChatReply, result: Replies, ended: bool, buttons: bool) -> str:
    parts = []
    if reply.outcome and reply.text:
        parts.append(f'<b class="outcome {reply.outcome}">{_outcome(reply, result)}</b>')
    if reply.finish == "length":
        parts.append(f"<span>cut at {counted(reply.tokens, 'token')}</span>")
    if ended and not reply.finish:
        parts.append("<span>stopped</span>")
    if buttons and reply.text:
        label = f"Go on with this: {NAMES[name].lower()}"
        parts.append(f'<button type="button" class="go-on" aria-label="{label}">Go on with this</button>')
    return f"<footer>{''.join(parts)}</footer>"


def _outcome(reply: ChatReply, result: Replies) -> str:
    if reply.language is None:
        return "Language unclear"
    said = {"followed": "Followed the query", "stayed": "Stayed with the context"}
    other = "Neither query nor context" if result.query else "In"
    return f"{said.get(reply.outcome or '', other)}: {language_name(reply.language)}"


def _situation(result: Replies) -> str:
    query, context = names_of(result)
    if result.query is None:
        return "The wanted language cannot be told yet, so nothing was steered. Set the last message’s language."
    if result.context is None:
        return f"No earlier turn is in another language than {query}, so there is no switch and nothing was steered."
    switch = f"The conversation switches from <b>{context}</b> to <b>{query}</b>"
    if result.alpha is None:
        return f"{switch}, but no token was found in one of the two, so nothing was steered."
    layers = f"layers {result.first_layer} to {result.last_layer}"
    return f"{switch}. Steering pulled {counted(result.steered_tokens, 'earlier token')} toward {query} in {layers}."
