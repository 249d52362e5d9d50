"""The turns, which live in the browser, so that no error on the server can lose what was typed."""

import json
from functools import cache
from typing import Any

import gradio as gr

from canvas_core import InputError
from canvas_core.conversation.chat import MAX_CHARACTERS, MAX_TURNS
from canvas_core.conversation.turns import Role, Turn
from canvas_core.measures.reply_language import reply_language
from canvas_core.tagging import language_name, languages
from canvas_core.tasks.crossturn.data import EXAMPLES, load_conversations
from ui.conversation import markup
from ui.markup.text import html

_TITLES = {"lisbon": "A rainy weekend", "sky": "One sentence", "dinner": "A nut allergy", "running": "A sore knee"}
_ROLES: tuple[Role, Role] = ("user", "assistant")


def add() -> gr.HTML:
    spoken = {code: language_name(code) for code in next(iter(_prepared().values()))}
    setup = {"prepared": _prepared(), "languages": languages(), "turns": MAX_TURNS, "characters": MAX_CHARACTERS}
    return html(
        markup.editor(_TITLES, spoken),
        js_on_load=f"window.canvasConversation.start(element, server, {json.dumps(setup)});",
        server_functions=[detect],
        elem_id="turns",
    )


def detect(asked: Any) -> dict[str, str | None]:
    """The language of one turn, as it is typed."""
    text = asked.get("text") if isinstance(asked, dict) else None
    return {"language": reply_language(text) if isinstance(text, str) and len(text) <= MAX_CHARACTERS else None}


def turns_of(sent: str | None) -> list[Turn]:
    """From what conversation.js sends: `[content, language or null]` for each turn, the user's first."""
    try:
        return [Turn(_ROLES[index % 2], *pair) for index, pair in enumerate(json.loads(sent or "[]"))]
    except (ValueError, TypeError, RecursionError):
        raise InputError("The page sent a conversation that cannot be read. Copy your text, and reload.") from None


@cache
def _prepared() -> dict[str, dict[str, list[str]]]:
    return {
        key: {condition.query: [turn.content for turn in turns] for condition, turns in item.versions.items()}
        for key, item in load_conversations(EXAMPLES).items.items()
    }
