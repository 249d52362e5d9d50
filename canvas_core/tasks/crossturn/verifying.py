"""A judge checks a translated conversation and corrects it. The prompts are the cross-turn paper's (Appendix A.4)."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from pydantic import BaseModel, ValidationError

from canvas_core.backends.endpoint import Endpoint, system_and_user
from canvas_core.conversation.turns import Turn
from canvas_core.files import nfc
from canvas_core.tagging import language_name

SYSTEM_PROMPT = (
    "You are a translation quality assessor. Compare an original {source_language} conversation with its translation "
    "and assess whether the translation accurately conveys the original meaning. **CRITICAL:** The translation must "
    "match exactly what the original says, word-for-word. Do NOT correct inconsistencies or errors in the original "
    "text — translate them literally as written."
)
USER_PROMPT = """Compare the original {source_language} conversation with its {target_language} translation. \
Assess whether each turn accurately conveys the original meaning. Focus on:

- Entity accuracy (names, places, activities, objects)
- Numerical accuracy (dates, times, quantities)
- Constraint compliance (formatting requirements)
- Semantic fidelity (meaning preservation)

Output JSON:
{{
  "accurate": <true|false>,
  "issues": [{{"turn": <n>, "description": "<what is wrong>", "original": "<text>", "translated": "<text>", \
"corrected": "<text>"}}],
  "corrected_conversation": [{{"role": "user", "content": "<content>"}}, ...]
}}

The corrected_conversation must have exactly {turn_count} turns. If accurate, corrected_conversation should be a copy \
of the translated conversation.

ORIGINAL ({source_language}):
{original_conversation}

TRANSLATED ({target_language}):
{translated_conversation}"""
# What hosted models commonly allow a reply.
_MOST_TOKENS = 16_384


class Translation(NamedTuple):
    original: tuple[Turn, ...]
    turns: tuple[Turn, ...]


class _Turn(BaseModel):
    role: str
    content: str


class _Verdict(BaseModel):
    accurate: bool
    corrected_conversation: list[_Turn] | None = None


def corrections(judge: Endpoint, translations: Sequence[Translation]) -> list[list[str] | None]:
    """Each one's turns as the judge would have them. None where its reply is no verdict on all of them."""
    room = max(1024 + 3 * sum(len(turn.content) for turn in each.turns) for each in translations)
    replies = judge.replies([system_and_user(*_request(each)) for each in translations], min(room, _MOST_TOKENS))
    return [_corrected(reply.text, each.turns) for reply, each in zip(replies, translations, strict=True)]


def _request(translation: Translation) -> tuple[str, str]:
    source, target = (language_name(str(turns[-1].language)) for turns in translation)
    original, translated = map(_as_json, translation)
    return SYSTEM_PROMPT.format(source_language=source), USER_PROMPT.format(
        source_language=source,
        target_language=target,
        turn_count=len(translation.turns),
        original_conversation=original,
        translated_conversation=translated,
    )


def _as_json(turns: Sequence[Turn]) -> str:
    """JSON's own escape keeps a server from reading a control token in a turn."""
    messages = [{"role": turn.role, "content": turn.content} for turn in turns]
    return json.dumps(messages, ensure_ascii=False).replace("<", "\\u003c")


def _corrected(reply: str, turns: Sequence[Turn]) -> list[str] | None:
    with suppress(ValidationError):
        # Many judges put a fence or a sentence around it.
        verdict = _Verdict.model_validate_json(reply[reply.find("{") : reply.rfind("}") + 1])
        if verdict.accurate:
            return [turn.content for turn in turns]
        corrected = verdict.corrected_conversation or []
        contents = [nfc(turn.content).strip() for turn in corrected]
        if [turn.role.lower() for turn in corrected] == [turn.role for turn in turns] and all(contents):
            return contents
    return None
