"""What one cell or JSON value of a log says: text, chat messages, or an API's request or response around them."""

import ast
import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import regex

from canvas_core.files import Unreadable, key_of
from canvas_core.files.json_values import DECODER
from canvas_core.files.text import tidy

# "tool" stands for a tool's result, and for the assistant's call of one.
Role = Literal["user", "assistant", "tool", "system"]
Said = tuple[Role, str]
Fields = dict[str, Any]

# Keys, as `key_of` spells them.
ROLE = ("role", "from", "speaker", "sender", "author", "sendertype", "authortype", "authorrole", "messagerole")
CONTENT = ("content", "value", "text", "parts", "message", "messagetext", "messagecontent", "utterance", "body")
SYSTEM = ("system", "systemprompt", "systemmessage", "systeminstruction", "systeminstructions", "instructions")
_CALLS = ("toolcalls", "functioncall")
_WRAPPERS = {
    "user": ("messages", "contents", "input", "prompt", "question", "query", *CONTENT),
    "assistant": ("choices", "candidates", "messages", "output", "completion", "response", "answer", *CONTENT),
}
ROLES: dict[str, Role] = {
    **dict.fromkeys(("user", "human", "customer", "prompter", "client", "visitor", "enduser"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "bing", "bard", "model", "bot", "chatbot", "ai"), "assistant"),
    **dict.fromkeys(("agent", "support", "operator"), "assistant"),
    **dict.fromkeys(("tool", "function", "functioncall", "observation", "ipython", "functionresponse"), "tool"),
    **{"toolcall": "tool", "toolresponse": "tool", "system": "system", "developer": "system"},
}
_DEEPEST = 8
# What programs write in place of a value that is missing.
NO_VALUE = ("null", "NULL", "None", "NaN", "nan", "\\N", "undefined")
ABSENT = object()
# The items of OpenAI's Responses that are no messages have no role.
_ITEM = regex.compile(r"reasoning|compaction|item_reference|mcp_\w+|\w+_call(_output)?")

# A cell that matches is an API's JSON. Any other JSON in a reply is the model's own.
_API_KEY = regex.compile(
    r"""\s*[\[{].*?["'](?:role|from|choices|candidates|messages|tool_calls|call_id|lc)["']\s*:""", regex.S
)
_SPEAKER = regex.compile(r"^(System|User|Human|Assistant|AI|Bot): ?", regex.MULTILINE | regex.IGNORECASE)
_TEMPLATE = regex.compile(r"<\|(?:im_start|start_header_id|system|user)\|>|\[INST\]|<start_of_turn>")
# What a spreadsheet makes of a script that its encoding lacks.
_LOST_LETTERS = regex.compile(r"(?:[?\ufffd][\s\d.,!:()-]*+){12}")


class LogFault(Exception):
    """A record cannot be read. The message finishes a sentence that begins with its place, and quotes none of it."""


class Unclear(LogFault):
    """The user must name the column `name`."""

    def __init__(self, reason: str, name: str) -> None:
        super().__init__(reason)
        self.name = name


@dataclass(frozen=True)
class MessageReader:
    """Reads chat messages. `role` and `content` list the keys that may hold a message's speaker and its text."""

    role: Sequence[str] = ROLE
    content: Sequence[str] = CONTENT

    def are_messages(self, value: Any) -> bool:
        return isinstance(value, list) and bool(value) and self._speaker(_message(value[0])) is not None

    def turns(self, messages: Iterable[Any]) -> list[Said]:
        return [turn for message in messages if (turn := self.turn(_message(message)))]

    def turn(self, fields: Mapping[str, Any]) -> Said | None:
        """Reads one message. It returns None for a user's that only shows a picture."""
        speaker = self._speaker(fields)
        if not isinstance(speaker, str) or key_of(speaker) not in ROLES:
            reason = "has a turn whose role is not user, assistant, system or tool."
            raise LogFault(reason) if speaker else Unclear(reason, "role")
        role = ROLES[key_of(speaker)]
        if role == "tool":
            return role, ""
        content = first(fields, (*self.content, "refusal"))
        if role == "system":
            return role, instruction_in(content)
        if isinstance(content, str) and content.startswith("[{") and regex.match(r"""..\s*["']type["']""", content):
            content = _parsed(content) or content
        if text := text_of(content):
            return role, text
        if any(map(fields.get, _CALLS)) or (role == "assistant" and isinstance(content, list) and _only_acts(content)):
            return "tool", ""
        if not any(name in fields for name in self.content):
            raise Unclear('has a turn with no "content".', "content")
        return None if role == "user" and isinstance(content, list | tuple) else (role, "")

    def said(self, cell: Any, role: Literal["user", "assistant"], depth: int = 0) -> list[Said]:
        """The turns in a prompt or a completion. Plain text is one turn of `role`."""
        value = decoded(cell, any_json=role == "user" and not depth)
        if isinstance(value, list) and value and self.are_messages(value[0]):
            value = value[0]  # LangChain logs a batch of one conversation
        if self.are_messages(value):
            return self.turns(value)
        if self.are_messages([value]):
            return self.turns([value])
        if isinstance(value, list) and value and {"message", "content"} & fields_of(value[0]).keys():
            value = value[0]  # the first of a response's choices
        if fields := fields_of(value):
            if role == "assistant" and any(map(fields.get, _CALLS)) and not fields.get("content"):
                return [("tool", "")]
            if depth < _DEEPEST and any(name in fields for name in _WRAPPERS[role]):
                system = instruction_in(first(fields, SYSTEM)) if role == "user" else ""
                inner = self.said(first(fields, _WRAPPERS[role]), role, depth + 1)
                return [("system", system), *inner] if system else inner
            if role == "assistant" and fields.get("error"):
                return [(role, "")]
            whose, name = ("message", "prompt") if role == "user" else ("reply", "completion")
            raise Unclear(f"has a JSON object in which the key of the {whose} is not known.", name)
        text = text_of(value)
        return self._transcript(text) if role == "user" else [(role, text)]

    def _transcript(self, prompt: str) -> list[Said]:
        """Splits a prompt that is a whole chat as text into turns, since not all of that is the user's words."""
        if _TEMPLATE.search(prompt):
            raise LogFault("has a prompt in a model's chat template, in which the user's own words cannot be told.")
        before, *parts = _SPEAKER.split(prompt)
        speakers = parts[::2]
        if len(speakers) < 2 or (before and ROLES[key_of(speakers[-1])] != "assistant"):
            return [("user", prompt)]
        turns = self.turns((("role", who), ("content", text)) for who, text in zip(speakers, parts[1::2], strict=True))
        return turns[:-1] if turns[-1:] == [("assistant", "")] else turns

    def _speaker(self, fields: Mapping[str, Any]) -> Any:
        speaker = first(fields, self.role)
        if isinstance(speaker, tuple):
            return fields_of(speaker).get("role")
        kind = fields.get("type")  # LangChain's name for it
        if speaker is None and isinstance(kind, str):
            return kind if kind in ROLES else "tool" if _ITEM.fullmatch(kind) else None
        return speaker


def _message(value: Any) -> Fields:
    """A message's fields, also from LangChain's three other forms: a pair, a type with its data, and a constructor."""
    if isinstance(value, list) and len(value) == 2 and isinstance(value[0], str) and value[0] in ROLES:
        return {"role": value[0], "content": value[1]}
    fields = fields_of(value)
    if "lc" in fields and isinstance(path := fields.get("id"), list) and path:
        return fields_of(fields.get("kwargs")) | {"type": str(path[-1]).lower().partition("message")[0]}
    return fields | fields_of(fields.get("data")) if "type" in fields else fields


def value_at(fields: Fields, path: str) -> Any:
    """Follows a path such as input.messages.0, also into JSON that is kept as text. It gives ABSENT at a dead end.

    A key may hold dots itself, as gen_ai.input.messages does.
    """
    value: Any = fields
    steps = path.split(".")
    while steps:
        value = _plain(_parsed(value) if isinstance(value, str) and value.lstrip()[:1] in "[{" else value)
        if isinstance(value, list):
            index = steps.pop(0)
            if not (regex.fullmatch(r"-?\d{1,9}", index) and -len(value) <= int(index) < len(value)):
                return ABSENT
            value = value[int(index)]
            continue
        inside = value if isinstance(value, dict) else fields_of(value)
        taken = next((count for count in range(len(steps), 0, -1) if key_of("".join(steps[:count])) in inside), 0)
        if not taken:
            return ABSENT
        value, steps = inside[key_of("".join(steps[:taken]))], steps[taken:]
    return value


def _plain(value: Any) -> Any:
    """Turns OpenTelemetry's list of keys and typed values into an object. Any other value stays as it is."""
    if not (isinstance(value, list) and value and fields_of(value[0]).keys() == {"key", "value"}):
        return value
    return tuple((str(pair.get("key")), _untyped(pair.get("value"))) for pair in map(fields_of, value))


def _untyped(typed: Any) -> Any:
    kind, value = next((each for each in fields_of(typed).items() if each[1] is not None), ("", None))
    if kind not in ("arrayvalue", "kvlistvalue"):
        return value
    items = fields_of(value).get("values")
    items = items if isinstance(items, list) else []
    return list(map(_untyped, items)) if kind == "arrayvalue" else _plain(items) or ()


def instruction_in(content: Any) -> str:
    """A system prompt's text. One that cannot be read costs the record nothing."""
    with suppress(LogFault):
        return text_of(decoded(content, any_json=True)) or text_of(content)
    return ""


def label(value: Any) -> str:
    """A cell as an id or the name of a group."""
    text = str(value).lower() if isinstance(value, bool) else value if isinstance(value, str) else ""
    return text[:200].encode(errors="replace").decode().strip()


def decoded(cell: Any, *, any_json: bool = False) -> Any:
    """The value that a table's cell holds as JSON, or as pandas prints it. Any other cell stays as it is."""
    if not isinstance(cell, str) or (opening := cell.lstrip()[:1]) not in ("[", "{", '"'):
        return cell
    if opening == '"':
        inner = _parsed(cell) if "\\" in cell else None
        return decoded(inner, any_json=any_json) if isinstance(inner, str) else cell
    from_an_api = _API_KEY.match(cell)
    value = _parsed(cell) if any_json or from_an_api else None
    if value is None and from_an_api:
        raise LogFault("has a cell with messages that are not JSON, or are cut off.")
    has_objects = isinstance(value, tuple) or (isinstance(value, list) and all(type(each) is tuple for each in value))
    return value if has_objects else cell


def _parsed(text: str) -> Any:
    try:
        try:
            return DECODER.decode(text)
        except json.JSONDecodeError:
            return DECODER.decode(json.dumps(ast.literal_eval(text.strip())))
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return None


def text_of(content: Any) -> str:
    """Returns the text of a message's content. Of a list of parts, pictures, tools and reasoning are left out."""
    if content is None or isinstance(content, Unreadable):
        return ""
    if isinstance(content, tuple) and (inside := first(fields_of(content), ("parts", "content"))) is not None:
        content = inside
    parts = [_text_of_part(part) for part in (content if isinstance(content, list) else [content])]
    # A log may cut an emoji in half.
    text = tidy("\n".join(part for part in parts if part).encode(errors="replace").decode()).strip()
    if _LOST_LETTERS.match(text) and 2 * (text.count("?") + text.count("\ufffd")) > len(text):
        raise LogFault("has question marks in place of its letters, which were lost when it was saved.")
    return text


def _text_of_part(part: Any) -> str:
    if isinstance(part, str):
        return part
    if not isinstance(part, tuple):
        raise LogFault("has content that is neither text nor a list of parts.")
    fields = fields_of(part)
    text = first(fields, ("text", "refusal")) or (fields.get("type") == "text" and fields.get("content"))
    if isinstance(text, tuple):
        text = fields_of(text).get("value")
    thought = fields.get("thought") or str(fields.get("type")).startswith(("think", "reason"))
    return text if isinstance(text, str) and not thought else ""


def _only_acts(parts: list[Any]) -> bool:
    """Whether a reply with no text calls a tool or shows a picture, and so is not an empty one."""
    return any(isinstance(part, tuple) and fields_of(part).get("text") is None for part in parts)


def fields_of(value: Any) -> Fields:
    """A JSON object's values by `key_of` their keys. Anything else has none."""
    return {key_of(key): each for key, each in value} if type(value) is tuple else {}


def first(fields: Mapping[str, Any], names: Iterable[str]) -> Any:
    for name in names:
        if (value := fields.get(name)) is not None:
            return value
    return None
