"""A live conversation: what is asked for, and its next replies side by side."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

from pydantic import Field, model_validator

from canvas_core.conversation.turns import SYSTEM_PROMPT, Outcome, Role, Turn, check_turns, spoken
from canvas_core.errors import InputError
from canvas_core.notebook import Plotted
from canvas_core.request import MAX_NEW_TOKENS, Checked, Seed, Steering, Temperature, TopP, check_text
from canvas_core.result import Finish, Frozen, PerLayer
from canvas_core.tagging import language_code
from canvas_core.tagging.catalogue import catalogue
from canvas_core.tagging.messages import read_message
from canvas_core.tagging.wanted import wanted_language

# Each reply reads the whole conversation three times, on a model that other visitors share.
MAX_TURNS = 21
MAX_CHARACTERS = 6_000

Message = Mapping[str, Any] | Turn
ROLES: dict[str, Role] = {"user": "user", "assistant": "assistant", "system": "system", "developer": "system"}


class Chat(Checked):
    """A conversation to reply to, with the reply's settings. A turn's language is detected unless it is given."""

    turns: tuple[Turn, ...]
    max_new_tokens: int = Field(default=64, ge=1, le=MAX_NEW_TOKENS)
    system_prompt: str = SYSTEM_PROMPT
    steering: Steering = Steering()
    temperature: Temperature = 0.0
    top_p: TopP = 1.0
    seed: Seed = 0

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if not self.turns or self.turns[-1].role != "user" or not self.turns[-1].content.strip():
            raise InputError("There is no message to reply to. Type one in the last box.")
        check_turns(self.turns, MAX_TURNS, MAX_CHARACTERS)
        if not check_text(self.system_prompt, "The system prompt").strip():
            raise InputError("The system prompt is empty. Write one in the settings.")
        return self


class ChatReply(Frozen):
    text: str
    tokens: int
    finish: Finish | None
    language: str | None  # known once it is finished
    outcome: Outcome | None
    lean: PerLayer | None


class Replies(Plotted, Frozen):
    query: str | None
    context: str | None  # None without a switch
    alpha: float | None  # None if nothing was steered
    steered_tokens: int
    first_layer: int
    last_layer: int
    replies: dict[str, ChatReply]  # plain, system and steered

    @property
    def done(self) -> bool:
        return all(reply.finish for reply in self.replies.values())


def chat_of(messages: Iterable[Message] | Chat, **options: Any) -> Chat:
    """Reads messages as OpenAI's API and transformers take them. `options` are the other fields of `Chat`."""
    if isinstance(messages, Chat):
        return messages.but(**options)
    if isinstance(messages, str | Mapping) or not isinstance(messages, Iterable):
        raise InputError('The messages must be a list, such as [{"role": "user", "content": "Hello"}].')
    turns = [_turn(number, message) for number, message in enumerate(messages, start=1)]
    if not turns or turns[-1].role != "user":
        raise InputError("There is no message to reply to. End the list with one of the user's.")
    return Chat(turns=tuple(turns), **options)


def _turn(number: int, message: Message) -> Turn:
    if isinstance(message, Turn):
        return message
    if not isinstance(message, Mapping) or str(message.get("role")) not in ROLES:
        raise InputError(f"Message {number} must be a dict whose role is one of: {', '.join(ROLES)}.")
    content = message.get("content")
    if isinstance(content, list) and all(isinstance(p, Mapping) and isinstance(p.get("text"), str) for p in content):
        content = "\n".join(part["text"] for part in content)
    if not isinstance(content, str):
        raise InputError(f"The content of message {number} must be text, or a list of text parts.")
    return Turn(ROLES[message["role"]], content, message.get("language"))


def with_languages(turns: Sequence[Turn]) -> list[Turn]:
    """Fills in the languages that are not given: the one that a turn is in, and for the last the one that is wanted."""
    wanted = wanted_language(turns)
    found = [*(turn_language(turn.content) for turn in turns[:-1]), wanted.language if wanted else None]
    return [
        turn._replace(language=language_code(turn.language) if turn.language else code)
        for turn, code in zip(turns, found, strict=True)
    ]


def turn_language(text: str) -> str | None:
    """The language of a turn's own words, if they tell. A greeting does not."""
    writing = read_message(text).own.writing
    return writing.language if writing and writing.language in catalogue() else None


def context_language(turns: list[Turn]) -> str | None:
    """The language, other than the query's, that most of the earlier turns are in."""
    earlier = Counter(turn.language for turn in spoken(turns[:-1]) if turn.language not in (None, turns[-1].language))
    return max(earlier, key=earlier.__getitem__, default=None)
