"""A chat log as conversations: OpenAI's messages, ShareGPT, and tables with a row for each reply or each turn."""

import json
from collections import OrderedDict
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from canvas_core.errors import InputError
from canvas_core.files import Columns, Line, Unreadable, key_of, stream_lines
from canvas_core.files.json_values import DECODER, rows_in
from canvas_core.files.lines import BadLine
from canvas_core.files.text import tidy
from canvas_core.measures.fidelity import Wanted, given_language

Role = Literal["user", "assistant"]
Fields = dict[str, Any]

# Each field's names, as `key_of` spells them. Where a record has several, the first wins.
_MESSAGES = ("messages", "conversations", "conversation", "turns", "contents")
_PROMPT = ("prompt", "usermessage", "question", "query", "instruction", "input", "message", "user")
_COMPLETION = ("completion", "response", "reply", "botresponse", "output", "answer", "assistant", "bot")
_LANGUAGE = ("language", "lang")
_ROLE = ("role", "from", "speaker", "sender")
_CONTENT = ("content", "value", "text", "parts", "message")
_CONVERSATION_ID = ("conversationid", "sessionid", "chatid", "threadid")
_COLUMNS = Columns(
    "completion",
    {"completion": (*_COMPLETION, *_MESSAGES, *_ROLE), "prompt": (*_PROMPT, "content"), "language": _LANGUAGE},
)
_ROLES: dict[str, Role | None] = {
    **dict.fromkeys(("user", "human", "customer", "prompter"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "bing", "bard", "model", "bot", "ai", "agent"), "assistant"),
    **dict.fromkeys(("system", "developer", "tool", "function", "functioncall", "observation", "ipython")),
    **dict.fromkeys(("functionresponse", "toolcall", "toolresponse")),
}
# With a row for each turn, conversations may be interleaved. This much of them is held before the oldest is closed.
_OPEN_CHARS, _CHARS_OF_A_TURN = 10_000_000, 300


class Turn(NamedTuple):
    role: Role
    text: str
    place: str


@dataclass(slots=True)
class Conversation:
    turns: list[Turn] = field(default_factory=list)
    id: str = ""
    group: str = ""  # the value of the column that the report is split by
    language: Wanted | None = None  # where the log names the one that was wanted
    only_last: bool = False  # the earlier turns are a request's history, and have records of their own


class _Fault(Exception):
    """Its message goes on from a record's place, and quotes nothing of the record."""


def read_log(path: Path, by: str | None = None) -> Generator[Conversation | BadLine, None, None]:
    """`by` names a column or a key whose value each conversation keeps."""
    try:
        yield from _conversations(_rows(stream_lines(path, _COLUMNS)), key_of(by or ""))
    except InputError as error:
        raise InputError(f"Cannot read {path.name}: {error}") from None


def _rows(records: Iterable[Line | BadLine]) -> Iterator[Line | BadLine]:
    """An array is one conversation's messages, or a list of records."""
    for record in records:
        if isinstance(record, BadLine) or not isinstance(record.cells, list):
            yield from rows_in(record, _COLUMNS)
        elif _are_messages(record.cells) and not _first(_fields(record.cells[0]), _CONVERSATION_ID):
            yield Line(record.place, (("messages", record.cells),))
        else:
            for number, row in enumerate(record.cells, start=1):
                yield Line(f"{record.place}, row {number}", (("messages", row),) if _are_messages(row) else row)


def _conversations(records: Iterable[Line | BadLine], by: str) -> Iterator[Conversation | BadLine]:
    unfinished: OrderedDict[str, Conversation] = OrderedDict()
    held = 0
    for record in records:
        if isinstance(record, BadLine):
            yield record
            continue
        try:
            fields = _unwrapped(_fields(record.cells))
            name, group = _label(_first(fields, (*_CONVERSATION_ID, "id"))), _label(fields.get(by) if by else None)
            if not _is_turn(fields):
                conversation = _conversation(fields, record.place)
                conversation.id, conversation.group = name, group
                yield conversation
                continue
            turns = _turns([record.cells], record.place)
        except _Fault as fault:
            yield BadLine(record.place, str(fault))
            continue
        name = _label(_first(fields, (*_CONVERSATION_ID, "conversation")))
        held += _size(turns) + _CHARS_OF_A_TURN * (name not in unfinished)
        conversation = unfinished.setdefault(name, Conversation(id=name))
        unfinished.move_to_end(name)
        conversation.turns += turns
        conversation.group = group or conversation.group
        while held > _OPEN_CHARS:
            yield (oldest := unfinished.popitem(last=False)[1])
            held -= _size(oldest.turns) + _CHARS_OF_A_TURN
    yield from unfinished.values()


def _size(turns: Iterable[Turn]) -> int:
    return sum(len(turn.text) + _CHARS_OF_A_TURN for turn in turns)


def _conversation(fields: Fields, place: str) -> Conversation:
    prompt, completion = _first(fields, _PROMPT), _first(fields, _COMPLETION)
    messages = _messages(fields) or (prompt if _are_messages(prompt) else None)
    if messages:
        turns, reply = _turns(messages, place), _reply(completion, place)
        return Conversation(turns + reply, only_last=bool(reply))
    if completion is None:
        raise _Fault('has no "messages", "conversations" or "completion".')
    language = _label(_first(fields, _LANGUAGE))
    if prompt is None and not language:
        raise _Fault('has no "prompt" or "language" beside its completion.')
    try:
        wanted = given_language(language) if language else None
    except InputError:
        raise _Fault('names a language that is not known. Give a code such as "ko", or an English name.') from None
    asked = [Turn("user", text, place)] if (text := _text(prompt)) else []
    return Conversation(asked + _reply(completion, place), language=wanted)


def _messages(fields: Fields) -> list[Any] | None:
    for name in _MESSAGES:
        value = fields.get(name)
        if isinstance(value, str) and value.lstrip().startswith("["):  # a table's cell
            try:
                value = DECODER.decode(value)
            except (json.JSONDecodeError, RecursionError):
                raise _Fault(f'has "{name}" that are not JSON.') from None
        if isinstance(value, list):
            if not value:
                raise _Fault(f'has no turn in "{name}".')
            return value
    return None


def _reply(completion: Any, place: str) -> list[Turn]:
    """From text, a message, a list of messages, or a whole chat completion."""
    if choices := _fields(completion).get("choices"):
        first = _fields(choices[0] if isinstance(choices, list) else None)
        completion = first.get("message", first.get("text"))
    if _are_messages(completion) or _are_messages([completion]):
        return _turns(completion if isinstance(completion, list) else [completion], place)
    return [] if completion is None else [Turn("assistant", _text(completion), place)]


def _turns(messages: list[Any], place: str) -> list[Turn]:
    """Without system and tool turns, and those that only call a tool or show a picture."""
    turns = []
    for message in messages:
        fields = _fields(message)
        speaker = _first(fields, _ROLE)
        if not isinstance(speaker, str) or key_of(speaker) not in _ROLES:
            raise _Fault("has a turn whose role is not user, assistant, system or tool.")
        if role := _ROLES[key_of(speaker)]:
            content = _first(fields, (*_CONTENT, "refusal"))
            text = _text(content)
            if text or (role == "assistant" and content == "" and not _first(fields, ("toolcalls", "functioncall"))):
                turns.append(Turn(role, text, place))
    return turns


def _text(content: Any) -> str:
    if content is None or isinstance(content, Unreadable):
        return ""
    if isinstance(content, tuple) and (inside := _first(_fields(content), ("parts", "content"))) is not None:
        content = inside
    parts = [_text_of_part(part) for part in (content if isinstance(content, list) else [content])]
    text = "\n".join(part for part in parts if part)
    # A log may cut an emoji in half.
    return tidy(text.encode(errors="replace").decode()).strip()


def _text_of_part(part: Any) -> str:
    if isinstance(part, str):
        return part
    if not isinstance(part, tuple):
        raise _Fault("has content that is neither text nor a list of parts.")
    fields = _fields(part)
    text = _first(fields, ("text", "refusal"))
    thought = fields.get("thought") or str(fields.get("type")).startswith(("think", "reason"))
    return text if isinstance(text, str) and not thought else ""


def _unwrapped(fields: Fields) -> Fields:
    """A proxy's log, or a batch's, keeps the messages inside "request" or "body"."""
    if not fields:
        raise _Fault("is not an object with keys.")
    inner = _fields(_first(fields, ("request", "body")))
    return inner | fields | ({"response": (("choices", fields["choices"]),)} if "choices" in fields else {})


def _is_turn(fields: Fields) -> bool:
    whole = _first(fields, _COMPLETION) is not None or _messages(fields)
    return not whole and _first(fields, _ROLE) is not None and any(name in fields for name in _CONTENT)


def _are_messages(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and _first(_fields(value[0]), _ROLE) is not None


def _fields(value: Any) -> Fields:
    is_object = isinstance(value, tuple) and not isinstance(value, Unreadable)
    return {key_of(key): each for key, each in value} if is_object else {}


def _first(fields: Fields, names: Iterable[str]) -> Any:
    for name in names:
        if (value := fields.get(name)) is not None:
            return value
    return None


def _label(value: Any) -> str:
    text = json.dumps(value) if isinstance(value, bool) else value if isinstance(value, str) else ""
    return tidy(text[:200].encode(errors="replace").decode()).strip()
