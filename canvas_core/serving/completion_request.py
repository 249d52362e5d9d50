"""A chat completion request as OpenAI's clients send it. What would not be honoured is refused by name."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import from_json

from canvas_core.conversation.chat import ROLES
from canvas_core.conversation.turns import Turn, spoken
from canvas_core.request import explain, shortened
from canvas_core.serving.http import Refusal

MAX_MESSAGES = 10_000
MAX_STOPS, MAX_STOP_CHARS = 16, 1_000

# Many clients send every field. With these values, or null, one asks for nothing.
_IDLE: dict[str, tuple[Any, ...]] = {
    "n": (1,),
    "frequency_penalty": (0,),
    "presence_penalty": (0,),
    "logit_bias": ({},),
    "logprobs": (False,),
    "top_logprobs": (0,),
    "tool_choice": ("none", "auto"),
    "function_call": ("none", "auto"),
    "parallel_tool_calls": (False, True),
    "response_format": ({"type": "text"},),
    "modalities": (["text"],),
    "reasoning_effort": ("none",),
    "service_tier": ("auto", "default"),
    "store": (False,),
    "top_k": (0, -1),
    "min_p": (0,),
    "repetition_penalty": (1,),
    # In stream_options:
    "include_obfuscation": (False,),
    # In a message:
    "tool_calls": ([],),
    "images": ([],),
    "type": ("text",),
}
# These fields only say who is asking or what to cache, so they are accepted and ignored.
_LABELS = (
    "user",
    "safety_identifier",
    "metadata",
    "name",
    "prompt_cache_key",
    "prompt_cache_retention",
    "cache_control",
)
# A replayed reply has whatever fields its client or its server added. Only these hold something that it said.
_SAID = ("role", "content", "tool_calls", "function_call", "audio")
# Each field that offers tools, and the one that can turn them off.
_TOOLS = {"tools": "tool_choice", "functions": "function_call"}
_NO_TOOLS = (
    "This server's own model cannot call tools, so leave out {}. In Open WebUI, edit the model under Workspace > "
    "Models, and under Capabilities turn off Builtin Tools. For tools, run the model on a server that has them, and "
    "put `canvas serve --endpoint URL` in front of it."
)

_Stop = Annotated[str, Field(max_length=MAX_STOP_CHARS)]


class CompletionRequest(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True)

    messages: list[Turn]
    model: str | None = None
    stream: bool = False
    include_usage: bool = False
    temperature: float | None = Field(default=None, ge=0, le=2)
    top_p: float | None = Field(default=None, ge=0, le=1)
    seed: int | None = None
    stop: list[_Stop] = []
    max_tokens: int | None = Field(default=None, ge=1)
    max_completion_tokens: int | None = Field(default=None, ge=1)

    @property
    def limit(self) -> int | None:
        return self.max_completion_tokens or self.max_tokens


_FIELDS = (*(CompletionRequest.model_fields.keys() - {"include_usage"}), "stream_options")


def read_request(body: bytes) -> CompletionRequest:
    try:
        given = _fields(_without_tools(from_json(body, allow_inf_nan=False)), _FIELDS)
    except Refusal:
        raise
    except ValueError as error:
        raise Refusal(f"The body is not valid JSON: {error}.") from None
    given |= _fields(given.pop("stream_options", {}), ("include_usage",), "stream_options")
    given |= {"messages": _turns(given.get("messages")), "stop": _stops(given.get("stop", []))}
    try:
        request = CompletionRequest.model_validate(given)
    except ValidationError as error:
        raise Refusal(explain(error), str(error.errors()[0]["loc"][0]), "invalid_value") from None
    if request.max_tokens not in (None, request.limit):
        raise Refusal("max_tokens and max_completion_tokens differ. Give only one.", "max_tokens", "invalid_value")
    return request


def _without_tools(given: Any) -> Any:
    """Drops the tools that a request forbids the model to call, and refuses any others."""
    for name, choice in _TOOLS.items():
        if isinstance(given, dict) and given.pop(name, None) and given.get(choice) != "none":
            raise Refusal(_NO_TOOLS.format(name), name, "unsupported_parameter")
    return given


def _fields(given: Any, supported: tuple[str, ...], place: str | None = None) -> dict[str, Any]:
    """Gives an object's supported fields that are not null, and refuses any other field that asks for something."""
    if not isinstance(given, Mapping):
        raise Refusal(f"{place or 'The body'} must be a JSON object.", place, "invalid_type")
    for name, value in given.items():
        if name not in (*supported, *_LABELS) and value is not None and value not in _IDLE.get(name, ()):
            param = ".".join(filter(None, [place, shortened(name)]))
            said = f"This server's own model does not support {param}. Leave it out, or serve with --endpoint."
            raise Refusal(said, param, "unsupported_parameter")
    return {name: given[name] for name in supported if given.get(name) is not None}


def _stops(stop: Any) -> Any:
    if isinstance(stop, list) and len(stop) > MAX_STOPS:
        raise Refusal(f"stop has {len(stop):,} texts; the limit is {MAX_STOPS}.", "stop", "invalid_value")
    stops = [stop] if isinstance(stop, str) else stop
    return [each for each in stops if each != ""] if isinstance(stops, list) else stops


def _turns(messages: Any) -> list[Turn]:
    if not isinstance(messages, list):
        raise Refusal('messages must be a list, such as [{"role": "user", "content": "Hello"}].', "messages")
    if len(messages) > MAX_MESSAGES:
        raise Refusal(f"There are {len(messages):,} messages; the limit is {MAX_MESSAGES:,}. Remove some.", "messages")
    turns = [_turn(message, f"messages[{index}]") for index, message in enumerate(messages)]
    if not (said := spoken(turns)) or said[-1].role != "user":
        raise Refusal("There is no message to reply to. End messages with one of the user's.", "messages")
    return turns


def _turn(message: Any, place: str) -> Turn:
    if isinstance(message, Mapping) and (role := shortened(str(message.get("role")))) not in ROLES:
        said = f"This server does not support the role {role!r} of {place}. Use one of: {', '.join(ROLES)}."
        raise Refusal(said, f"{place}.role", "unsupported_value")
    if isinstance(message, Mapping) and message["role"] == "assistant":
        content = message.get("content") or message.get("refusal") or ""
        message = {name: message.get(name) for name in _SAID} | {"content": content}
    content = _fields(message, ("role", "content"), place).get("content")
    if isinstance(content, list):
        content = "\n".join(_text(part, f"{place}.content[{index}]") for index, part in enumerate(content))
    if not isinstance(content, str):
        raise Refusal(f"{place}.content must be text, or a list of text parts.", f"{place}.content", "invalid_type")
    return Turn(ROLES[message["role"]], content)


def _text(part: Any, place: str) -> str:
    if isinstance(part, Mapping) and (kind := shortened(str(part.get("type")))) != "text":
        said = f"This server does not support the type {kind!r} of {place}. Send only text."
        raise Refusal(said, f"{place}.type", "unsupported_value")
    if not isinstance(text := _fields(part, ("text", "annotations"), place).get("text"), str):
        raise Refusal(f"{place}.text must be text.", f"{place}.text", "invalid_type")
    return text
