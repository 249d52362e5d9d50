"""Gets a reply into the wanted language: a note asks for it, and a reply in another language is asked for again."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

from babel import localedata
from babel.dates import get_day_names
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response, StreamingResponse

from canvas_core.errors import InputError, ModelError
from canvas_core.measures.fidelity import judge_reply
from canvas_core.study.endpoint import only_reply
from canvas_core.tagging.catalogue import catalogue
from canvas_core.tagging.wanted import Wanted, given_language, wanted_language

# What was done, as the header and /health say it.
NO_NOTE, NOTED, CHECKED, CORRECTED, STILL_WRONG = OUTCOMES = ("no_note", "noted", "checked", "corrected", "still_wrong")
OUTCOME_HEADER, LANGUAGE_HEADER = "x-canvas-reply-in", "x-canvas-language"

# Asks the model for a reply, with this note after the user's last message.
Ask = Callable[[str], Awaitable[Response]]


def first_note(wanted: Wanted) -> str:
    return f"\n\n(Reply in {wanted.name}.)"


def second_note(wanted: Wanted) -> str:
    return f"\n\nWrite your whole reply in {wanted.name}, and in no other language."


def with_note(messages: Sequence[Any], note: str) -> list[Any]:
    """Gives OpenAI's messages with the note at the end of the user's last one, which tools' results may follow."""
    noted = list(messages)
    for index in reversed(range(len(noted) if note else 0)):
        if isinstance(message := noted[index], dict) and message.get("role") == "user":
            if isinstance(content := message.get("content"), str):
                noted[index] = message | {"content": content + note}
            elif isinstance(content, list):
                noted[index] = message | {"content": [*content, {"type": "text", "text": note}]}
            break
    return noted


class ReplyIn:
    """`language` is "user", or the one language of every reply."""

    def __init__(self, language: str) -> None:
        self._fixed = None if language == "user" else given_language(language)
        self.counts = dict.fromkeys(OUTCOMES, 0)

    def warm_up(self) -> None:
        """Reads a few words in each script, whose first client would otherwise wait for its word lists."""
        known = {entry.scripts[0]: code for code, entry in reversed(catalogue().items()) if localedata.exists(code)}
        for code in {*known.values(), "ja"}:
            days = " ".join(get_day_names(locale=code).values())
            judge_reply(days, _wanted([{"role": "user", "content": days}]))

    async def response(self, messages: Sequence[Any], ask: Ask, *, checked: bool = True) -> Response:
        wanted = self._fixed or await run_in_threadpool(_wanted, messages)
        response, outcome = await ask(first_note(wanted) if wanted else ""), NOTED if wanted else NO_NOTE
        if wanted and checked and (right := await _is_right(response, wanted)) is not None:
            outcome = CHECKED if right else STILL_WRONG
            # The first reply stands unless the second is known to be better.
            with suppress(InputError, ModelError):
                if not right and await _is_right(second := await ask(second_note(wanted)), wanted):
                    response, outcome = second, CORRECTED
        self.counts[outcome] += 1
        response.headers[OUTCOME_HEADER] = outcome
        if wanted:
            response.headers[LANGUAGE_HEADER] = wanted.writing.tag
        return response


def _wanted(messages: Sequence[Any]) -> Wanted | None:
    with suppress(InputError):  # An endpoint may take messages that are odd to us, or say what is wrong with them.
        return wanted_language(messages)
    return None


async def _is_right(response: Response, wanted: Wanted) -> bool | None:
    """None for a stream, an error or a tool call, and for a reply that has too few words to tell."""
    if isinstance(response, StreamingResponse) or response.status_code != 200:
        return None
    reply = only_reply(bytes(response.body))
    return (await run_in_threadpool(judge_reply, reply, wanted)).right if reply else None
