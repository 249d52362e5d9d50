"""The conversation tab: its layout, and what each click does."""

import json
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from functools import cache
from typing import TYPE_CHECKING, Any

import gradio as gr

from canvas_core import InputError, ModelError, Steering
from canvas_core.conversation.chat import MAX_CHARACTERS, MAX_TURNS, Chat, Replies, turn_language
from canvas_core.conversation.turns import SYSTEM_PROMPT, Role, Turn, check_turn_count
from canvas_core.figures import plots
from canvas_core.figures.markup import replies as markup
from canvas_core.figures.markup.text import alert, escape, heading
from canvas_core.request import MAX_NEW_TOKENS
from canvas_core.tagging import language_name, languages
from canvas_core.tasks.crossturn.conversations import EXAMPLES, load_conversations
from ui.components import chart, html, keep
from ui.hosting.events import INSTANT, ON_MODEL, on_failure
from ui.hosting.host import ModelHost
from ui.hosting.runs import NeverRan, PageRun, Visit
from ui.markup import masthead

if TYPE_CHECKING:
    from canvas_core import Lab

_TITLES = {"lisbon": "A rainy weekend", "sky": "One sentence", "dinner": "A nut allergy", "running": "A sore knee"}
_ROLES: tuple[Role, Role] = ("user", "assistant")

Values = dict[Any, Any]

_SECONDS_PER_FRAME = 0.08
# The first input is only a place for the turns, which the browser fills in.
_WITH_TURNS = "(_, ...others) => [window.canvasConversation.send(), ...others]"


def add() -> gr.HTML:
    spoken = {code: language_name(code) for code in next(iter(_prepared().values()))}
    setup = {"prepared": _prepared(), "languages": languages(), "turns": MAX_TURNS, "characters": MAX_CHARACTERS}
    return html(
        _markup(_TITLES, spoken),
        js_on_load=f"window.canvasConversation.start(element, server, {json.dumps(setup)});",
        server_functions=[detect],
        elem_id="turns",
    )


def detect(asked: Any) -> dict[str, str | None]:
    """Detects the language of one turn while it is typed."""
    text = asked.get("text") if isinstance(asked, dict) else None
    return {"language": turn_language(text) if isinstance(text, str) and len(text) <= MAX_CHARACTERS else None}


def turns_of(sent: str | None) -> list[Turn]:
    """Reads the turns that conversation.js sends: `[content, language or null]` for each, the user's first."""
    try:
        pairs = json.loads(sent or "[]")
        check_turn_count(pairs, MAX_TURNS)
        return [Turn(_ROLES[index % 2], *pair) for index, pair in enumerate(pairs)]
    except InputError:
        raise
    except (ValueError, TypeError, RecursionError):
        raise InputError("The page sent a conversation that cannot be read. Copy your text, and reload.") from None


def _markup(prepared: Mapping[str, str], languages: Mapping[str, str]) -> str:
    """Gives the markup around the turns. The turns themselves are drawn by conversation.js."""

    def select(name: str, label: str, chosen: str) -> str:
        options = "".join(
            f'<option value="{code}"{" selected" if code == chosen else ""}>{escape(language)}</option>'
            for code, language in languages.items()
        )
        return f'<label>{label} <select data-side="{name}">{options}</select></label>'

    buttons = "".join(
        f'<button type="button" data-prepared="{escape(key)}">{escape(title)}</button>'
        for key, title in prepared.items()
    )
    sides = select("context", "Context in", "es") + select("query", "query in", "en")
    return (
        f'<div class="prepared"><div class="examples"><span>Load</span>{buttons}</div>'
        f'<div class="sides">{sides}</div></div>'
        '<ol class="turns"></ol>'
        '<div class="turn-tools"><div class="examples">'
        '<button type="button" data-do="add">Write the reply myself</button>'
        '<button type="button" data-do="clear">Start over</button>'
        '<button type="button" data-do="undo" disabled>Undo</button>'
        '<button type="button" data-do="redo" disabled>Redo</button>'
        '</div><p class="hint" data-size></p></div>'
    )


@cache
def _prepared() -> dict[str, dict[str, list[str]]]:
    return {
        key: {condition.query: [turn.content for turn in turns] for condition, turns in item.versions.items()}
        for key, item in load_conversations(EXAMPLES).items.items()
    }


def build(page: gr.Blocks, models: ModelHost) -> None:
    view = _Layout()

    def reply(sent: str | None, visit: Visit, tokens: Any, alpha: Any, span: Any, system: Any) -> Iterator[Values]:
        def chat() -> Chat:
            steering = Steering().but(span=span, alpha=str(alpha or "").strip() or None)
            turns = tuple(turns_of(sent))
            return Chat(turns=turns, max_new_tokens=tokens, system_prompt=system, steering=steering)

        this = PageRun(visit)
        yield from this.until_replaced(_updates(view, models, chat, this))

    inputs = [view.sent, view.visit, view.tokens, view.alpha, view.span, view.system_prompt]
    outputs = [view.replies, view.stop, view.lean]
    # The browser does this alone, so that old replies also go when the server is never reached.
    sending = view.without_replies(markup.waiting("Sending…"))
    view.send.click(None, None, list(sending), js=f"() => {json.dumps(list(sending.values()))}", **INSTANT)
    replying = view.send.click(reply, inputs, outputs, js=_WITH_TURNS, trigger_mode="multiple", **ON_MODEL)
    on_failure(replying, view.without_replies(""), view.replies, "There is no reply.")
    shown = [view.replies, view.lean]
    replying.success(None, shown, js="(...shown) => { window.canvasConversation.keepReplies(shown); }", **INSTANT)
    page.load(None, None, shown, js=f"() => window.canvasConversation.keptReplies({len(shown)})", **INSTANT)
    view.stop.click(Visit.stop, view.visit, **INSTANT)
    settings = {"tokens": view.tokens, "alpha": view.alpha, "span": view.span, "system_prompt": view.system_prompt}
    keep(page, "reply-settings", settings)


class _Layout:
    def __init__(self) -> None:
        self.visit = gr.State(Visit())
        self.sent = gr.Textbox(visible="hidden")
        with gr.Column(elem_id="conversation", elem_classes="panel-card"):
            add()
            with gr.Row(elem_id="reply-row"):
                self.send = gr.Button("Reply", variant="primary", scale=0, min_width=92, elem_id="reply")
                self.stop = gr.Button("Stop", interactive=False, scale=0, min_width=76, elem_id="reply-stop")
        self.replies = html(markup.introduction(), elem_id="replies")
        self.lean = html(js_on_load='watch("value", window.canvasCharts.follow);', elem_id="reply-lean-card")
        with gr.Accordion("Reply and steering settings", open=False, elem_id="reply-settings"):
            with gr.Row():
                self.tokens = gr.Slider(1, MAX_NEW_TOKENS, 64, step=1, label="Reply length", info="In tokens")
                self.alpha = gr.Textbox(label="Steering strength (α)", placeholder="Adaptive", info="0 to 1")
                self.span = gr.Slider(
                    1, 100, Steering().span, step=1, label="Steered layers", info="Percent, from the top"
                )
            self.system_prompt = gr.Textbox(SYSTEM_PROMPT, label="The explicit instruction", elem_id="reply-system")

    def without_replies(self, shown: str, *, running: bool = False) -> Values:
        return {self.replies: shown, self.lean: "", self.stop: gr.update(interactive=running)}

    def explaining(self, result: Replies) -> Values:
        if result.alpha is None:
            return {}
        title = heading("Where the reply’s language is decided", "The position that starts the reply, layer by layer")
        drawn = chart("reply-lean", plots.reply_lean(result))
        return {self.lean: f'<div class="panel-card">{title}{drawn}{markup.lean_caption(result)}</div>'}


def _updates(
    view: _Layout, models: ModelHost, read: Callable[[], Chat], this: PageRun
) -> Generator[Values, None, None]:
    try:
        chat = read()
        with this.in_line(models, "Reading the conversation…") as notes:
            for note in notes:
                yield view.without_replies(markup.waiting(note), running=True)
            ended = yield from _replying(view, models, chat, this)
        yield ended
    except NeverRan as reason:
        yield view.without_replies(markup.waiting(str(reason)))
    except (InputError, ModelError) as error:
        yield view.without_replies(alert(str(error)))


def _replying(view: _Layout, models: ModelHost, chat: Chat, this: PageRun) -> Generator[Values, None, Values]:
    """Yields updates as the replies are written, and returns the last, which can be sent after the model is freed."""
    byline = masthead.byline(models.wait().info.name)
    with closing(models.stream_in_turn(_replies, chat)) as results:
        result = this.first(models, results)
        yield {view.replies: markup.cards(result), **view.explaining(result)}
        drawn = 0.0
        while not (result.done or this.is_over()):
            result = next(results)
            if time.monotonic() - drawn > _SECONDS_PER_FRAME:
                yield {view.replies: markup.cards(result)}
                drawn = time.monotonic()
    return {
        view.replies: markup.cards(result, ended=True, buttons=True) + byline,
        view.stop: gr.update(interactive=False),
    }


def _replies(lab: "Lab", chat: Chat) -> Iterator[Replies]:
    return lab.stream_chat(chat)
