"""Laying turns out as text: by a tokenizer's chat template, or by a plain template for a base model."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from jinja2 import TemplateError

from canvas_core.errors import InputError, ModelError
from canvas_core.measures.reasoning import without_reasoning
from canvas_core.request import MAX_PASSAGE_CHARS, check_text

# For a template that asks for today's date, which would make the same run differ from day to day.
TEMPLATE_DATE = datetime(2026, 1, 1)
# transformers passes a template only plain data, so its clock is replaced in the template's own language.
_FIXED_CLOCK = (
    "{% macro strftime_now(format) %}{{ format"
    + "".join(f".replace('%{code}', '{TEMPLATE_DATE.strftime('%' + code)}')" for code in "aAbBdHIjmMpSwyY")
    + ".replace('%-d', '1').replace('%-m', '1').replace('%e', ' 1').replace('%F', '2026-01-01') }}{% endmacro %}\n"
)
# Stand-ins that show where a template puts each text.
SYSTEM, QUESTION = "\ue000system\ue000", "\ue000question\ue000"

Turns = Sequence[tuple[str, str]]  # (role, content)


def check_template(template: str | None) -> None:
    if template is None:
        return
    if not isinstance(template, str) or template.count("{question}") != 1:
        raise InputError('A template is text with {question} in it once, such as "Q: {question}\\nA:".')
    check_text(template, "The template", MAX_PASSAGE_CHARS)
    if template.count("{system}") > 1 or "{system}" in template.partition("{question}")[2]:
        raise InputError("A template may have {system} once, and only before {question}.")


def plain_layout(template: str, turns: Turns, *, with_system: bool) -> str:
    """The paragraph with {question} stands once for each question, and whatever precedes that paragraph only once."""
    head, _, tail = (template if "{system}" in template else "{system}\n\n" + template).partition("{question}")
    opening, _, rest = head.partition("{system}")
    # The line of {system} is never repeated.
    cut = rest.rindex("\n\n") + 2 if "\n\n" in rest else rest.find("\n") + 1
    text = opening + SYSTEM + rest[:cut] if with_system else (opening + rest[:cut]).lstrip()
    for role, content in turns:
        if role == "user":
            text += rest[cut:] + content + tail
        else:
            text += f"{content}\n\n" if text[-1:].isspace() else f" {content}\n\n"
    return text


def chat_layout(tokenizer: Any, turns: Turns, *, with_system: bool, today: bool = False) -> str:
    """The template's text, with a stand-in for the system prompt if there is one. `today` tells it the real date."""
    template = ("" if today else _FIXED_CLOCK) + tokenizer.get_chat_template()

    def apply(messages: Turns) -> str:
        chat = [{"role": role, "content": content} for role, content in messages]
        text = tokenizer.apply_chat_template(
            chat, chat_template=template, tokenize=False, add_generation_prompt=True, enable_thinking=False
        )
        return _with_reasoning_closed(text)

    if not with_system:
        return apply(turns)
    try:
        layout = apply([("system", SYSTEM), *turns])
    except TemplateError:
        layout = ""
    # Gemma 2 and older Mistral templates have no system role, so the instruction opens the user's first turn.
    return layout if SYSTEM in layout else apply([(turns[0][0], f"{SYSTEM}\n\n{turns[0][1]}"), *turns[1:]])


def _with_reasoning_closed(layout: str) -> str:
    """Some templates open the reasoning whatever they are told, and the answer would then be its first words."""
    ending = layout.rpartition("\ue000")[2]
    if without_reasoning(ending + QUESTION).endswith(QUESTION):
        return layout
    if opened := re.search(r"([<\[◁])([\w:]+[>\]▷])\s*\Z", ending):
        return f"{layout.rstrip()}\n\n{opened[1]}/{opened[2]}\n\n"
    raise ModelError("it is unsupported: its chat template always starts with reasoning, which cannot be closed.")
