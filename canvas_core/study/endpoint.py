"""A model behind an OpenAI-compatible server. It gives text only, so nothing can be steered or measured inside it."""

import hashlib
import json
import os
import platform
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import urlsplit

import regex
from pydantic import BaseModel, Field, ValidationError

from canvas_core.errors import InputError, ModelError
from canvas_core.measures.reasoning import without_reasoning
from canvas_core.result import Finish
from canvas_core.study.format import Machine, ModelUsed, versions

# Not OPENAI_API_KEY: a key that was set for one company must not go to whichever server is named.
KEY_VARIABLE = "CANVAS_API_KEY"
TIMEOUT_SECONDS = 120.0
RETRIES = 4
CONCURRENCY = 4
MAX_CONCURRENCY = 64
THINKING_TOKENS, MAX_THINKING_TOKENS = 8192, 1_000_000
THINKING_ADVICE = (
    "A thinking model needs room: give --thinking-tokens 8192, or more. Or turn its thinking off with --extra-body: "
    """'{"reasoning_effort": "none"}' on Ollama, '{"chat_template_kwargs": {"enable_thinking": false}}' on vLLM."""
)

# If this many replies are all cut off before an answer, so would the rest be.
_FIRST_REPLIES = 8
_OWN_FIELDS = ("model", "messages", "stream")
# A 403 is about the key, or on OpenRouter about one moderated request.
_ABOUT_THE_REQUEST = (400, 403, 413, 422)
_FILTERED = "The endpoint's content filter refused it."
_FILTER_CODES = ("content_filter", "content_policy_violation")
_PROVIDER_FAILED = 502
_SENT_STATUS = "canvas_sent_status"
_SERVER_ADVICE = "The fault is the provider's. Try again later, or raise the retries."
_ADVICE = {
    401: "Set a valid key in {variable}.",
    402: "Add credit to the account of the key in {variable}.",
    403: "Set a key in {variable} that may use this model.",
    404: "Check the model's name, and that the URL ends like /v1.",
    429: "Wait, or lower the concurrency.",
}

Conversation = Sequence[Mapping[str, str]]  # messages with a "role" and a "content"
_Result = TypeVar("_Result")


def system_and_user(system: str, user: str) -> Conversation:
    return [{"role": "system", "content": system}, {"role": "user", "content": user}]


@dataclass(frozen=True)
class Completion:
    text: str  # stripped, without its reasoning, and empty if the server gave none
    finish: Finish = "stop"
    tokens: int | None = None  # as the server counts them, if it does
    prompt_tokens: int | None = None
    refusal: str | None = None  # why the server would not take this conversation, though it takes others


class _Part(BaseModel):
    type: str = "text"
    text: Any = None


class _Message(BaseModel):
    """A reply's message. Reasoning in a field or a part of its own is not read, and marked reasoning is cut out."""

    content: str | list[_Part | str] | None = None
    refusal: str | None = None
    tool_calls: Any = None
    function_call: Any = None

    @property
    def refuses(self) -> bool:
        parts = self.content if isinstance(self.content, list) else []
        return bool(self.refusal) or any(isinstance(part, _Part) and part.type == "refusal" for part in parts)

    @property
    def answer(self) -> str:
        given = self.content if isinstance(self.content, list) else [self.content or ""]
        parts = [_Part(text=part) if isinstance(part, str) else part for part in given]
        texts = [part.text for part in parts if part.type in ("text", "output_text") and isinstance(part.text, str)]
        return without_reasoning("".join(texts)).strip()


class _Choice(BaseModel):
    message: _Message | None = None
    finish_reason: str | None = None


class _Usage(BaseModel):
    completion_tokens: int | None = None
    prompt_tokens: int | None = None


class _Completion(BaseModel):
    """The little that is read of an answer. The client itself checks none of it."""

    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


def only_reply(body: bytes) -> str | None:
    """The one reply in a chat completion, without its reasoning. None if it has several, calls a tool or refuses."""
    try:
        choice, *others = _Completion.model_validate_json(body).choices
    except ValidationError:
        return None
    message = choice.message or _Message()
    acts = message.tool_calls or message.function_call or message.refuses
    return None if others or acts or choice.finish_reason not in ("stop", "length", None) else message.answer


class Upstream:
    """An OpenAI-compatible server and the settings for asking it, checked. They are described at `Endpoint`."""

    def __init__(
        self,
        url: str,
        model: str,
        *,
        key_variable: str,
        timeout: float,
        retries: int,
        concurrency: int,
        reasoning: bool,
        thinking_tokens: int | None,
        extra_body: Mapping[str, Any] | None,
        most_concurrent: int = MAX_CONCURRENCY,
    ) -> None:
        self.key_variable, self.key = key_variable, os.environ.get(key_variable, "").strip()
        if not regex.fullmatch(r"[!-~]*", self.key):
            raise InputError(f"{key_variable} holds a space or a character that no key has. Set it again.")
        self.url, self.host, self.model = url.strip(), _host(url.strip(), key_variable), model.strip()
        if self.without_key(url + model) != url + model:
            raise InputError(f"The endpoint's URL or model holds the key. Keep it in {key_variable} only.")
        if not 0 < timeout <= 86_400 or retries < 0 or not 1 <= concurrency <= most_concurrent:
            raise InputError(
                "An endpoint needs a time-out above 0 and of a day at most, 0 or more retries, "
                f"and a concurrency from 1 to {most_concurrent:,}."
            )
        self.timeout, self.retries, self.concurrency, self.reasoning = timeout, retries, concurrency, reasoning
        self.thinking_tokens = THINKING_TOKENS * reasoning if thinking_tokens is None else thinking_tokens
        if not 0 <= self.thinking_tokens <= MAX_THINKING_TOKENS:
            raise InputError(f"The thinking tokens must be from 0 to {MAX_THINKING_TOKENS:,}.")
        self.extra_body = dict(extra_body or {})
        # A run stores the extra fields' names and a hash, but no value, since one may be a secret.
        self.extra_fields = _described(self.extra_body)

    def without_key(self, text: str) -> str:
        # Local servers take placeholders such as "EMPTY", which are ordinary words.
        return text.replace(self.key, "[hidden]") if len(self.key) >= 12 else text


class _RefusedError(ModelError):
    """The server turned a request down, and may take others."""

    def __init__(self, message: str, refusal: str) -> None:
        super().__init__(message)
        self.refusal = refusal


class Endpoint(Upstream):
    """A model behind an OpenAI-compatible server, to run a study on or to judge one. It is asked at temperature 0.

    Args:
        url: The API's address, which usually ends in /v1.
        model: The name of a model that the server has.
        key_variable: The environment variable that holds the key.
        timeout: The seconds to wait for each request.
        retries: How often a failed request is tried again.
        concurrency: How many requests are sent at once.
        reasoning: If True, no temperature is sent, as hosted reasoning models demand.
        thinking_tokens: Tokens added to each reply's limit. The default is 8,192 with `reasoning`, and else 0.
        extra_body: Fields to add to each request. A field whose value is None is dropped.

    Example:
        run_study("everyday", Endpoint("http://127.0.0.1:8000/v1", "my-model"), "runs/served")
    """

    def __init__(
        self,
        url: str,
        model: str,
        *,
        key_variable: str = KEY_VARIABLE,
        timeout: float = TIMEOUT_SECONDS,
        retries: int = RETRIES,
        concurrency: int = CONCURRENCY,
        reasoning: bool = False,
        thinking_tokens: int | None = None,
        extra_body: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(
            url,
            model,
            key_variable=key_variable,
            timeout=timeout,
            retries=retries,
            concurrency=concurrency,
            reasoning=reasoning,
            thinking_tokens=thinking_tokens,
            extra_body=extra_body,
        )
        if not self.model:
            raise InputError("The endpoint needs the name of a model that it serves.")
        self.empty_replies = self.unfinished_thoughts = 0
        self._has_answered = False
        # As a backend of the runner, it has no methods, and its batch is the requests that are in flight.
        self.methods: dict[str, Any] = {}
        self.batch_size = concurrency

        import openai  # takes a second, which other commands should not wait for

        self._client = openai.OpenAI(
            base_url=self.url,
            api_key=self.key or "none",
            admin_api_key="",
            default_headers={"OpenAI-Organization": openai.omit, "OpenAI-Project": openai.omit},  # type: ignore[dict-item]
            timeout=timeout,
            max_retries=retries,
            http_client=openai.DefaultHttpxClient(follow_redirects=False, event_hooks={"response": [_set_true_status]}),
        )

    @property
    def used(self) -> ModelUsed:
        """The model as a manifest stores it. The URL is left out: it may be private, or change before a run resumes."""
        revision = ", ".join(filter(None, ["endpoint", "reasoning" if self.reasoning else "", self.extra_fields]))
        return ModelUsed(name=self.model, revision=revision, dtype="unknown", layers=0, endpoint=True)

    def machine(self, processes: int) -> Machine:
        return Machine(
            device="endpoint",
            hardware="unknown",
            system=platform.system(),
            processes=processes,
            threads=self.concurrency,
            batch_size=1,
            versions=versions(["openai"]),
        )

    def warm_up(self, rows: int, *, timed: bool) -> None:
        """Does nothing, since the server looks after its own warm-up and memory."""

    def within_memory(self, work: Callable[[], _Result]) -> _Result:
        return work()

    def replies(self, conversations: Sequence[Conversation], max_tokens: int) -> list[Completion]:
        """One reply per conversation, in order. Raises ModelError if the server stays unusable after the retries."""
        limit, replies = max_tokens + self.thinking_tokens, list[Completion]()
        with ThreadPoolExecutor(self.concurrency) as pool:
            try:
                for reply in pool.map(lambda messages: self._reply(messages, limit), conversations):
                    replies.append(reply)
                    if len(replies) == min(_FIRST_REPLIES, len(conversations)):
                        self._check_first(replies, limit)
            finally:
                pool.shutdown(cancel_futures=True)
        self._has_answered |= any(reply.text for reply in replies)
        self.empty_replies += sum(not reply.text and not reply.refusal for reply in replies)
        self.unfinished_thoughts += sum(not reply.text and reply.finish == "length" for reply in replies)
        return replies

    def _check_first(self, replies: Sequence[Completion], limit: int) -> None:
        taken = [reply for reply in replies if not reply.refusal]
        self._has_answered |= any(reply.text or reply.finish == "stop" for reply in taken)
        if taken and not self._has_answered:
            raise ModelError(
                f"The first replies of {self.model} are empty, and cut off at {limit:,} tokens: it spends them all on "
                f"thinking. {THINKING_ADVICE}"
            )

    def _reply(self, messages: Conversation, max_tokens: int) -> Completion:
        try:
            return self._ask(messages, max_tokens)
        except _RefusedError as error:
            refusal = error.refusal
        # One overlong conversation must not stop a run, and a bad key or model name must. A greeting tells them apart.
        self._ask([{"role": message["role"], "content": "Hi"} for message in messages], max_tokens)
        return Completion("", refusal=refusal)

    def _ask(self, messages: Conversation, max_tokens: int) -> Completion:
        import openai

        usual = (
            # Ollama is reported to ignore max_completion_tokens.
            {"max_completion_tokens": max_tokens} if self.reasoning else {"max_tokens": max_tokens, "temperature": 0}
        )
        request: dict[str, Any] = {
            "model": self.model,
            "messages": [dict(message) for message in messages],
            "extra_body": {name: value for name, value in (usual | self.extra_body).items() if value is not None},
        }
        try:
            response = self._client.chat.completions.with_raw_response.create(**request)
            completion = _Completion.model_validate_json(response.http_response.content)
        except openai.APIStatusError as error:
            sent_status = error.response.extensions.get(_SENT_STATUS)
            said = _error_in(error.response.content) if sent_status else error.body
            if error.status_code in _ABOUT_THE_REQUEST and _is_filtered(said):
                return Completion("", refusal=_FILTERED)
            failure = self._failure(error.status_code, said, sent_status)
        except openai.APITimeoutError:
            failure = ModelError(f"The endpoint at {self.host} did not answer in time. Raise the time-out.")
        except openai.APIConnectionError:
            failure = ModelError(f"Cannot reach the endpoint at {self.host}. Check the URL, and that it is running.")
        except ValidationError:
            failure = ModelError(f"{self.host} did not answer with a chat completion. Check that the URL is the API's.")
        else:
            choice, usage = completion.choices[0], completion.usage or _Usage()
            message = choice.message or _Message()
            # What came before a filter cut in is no answer.
            if (choice.finish_reason or "").startswith("content_filter"):
                return Completion("", refusal=_FILTERED)
            if message.refuses or choice.finish_reason == "refusal":
                return Completion("", refusal="The model refused to answer it.")
            text = self.without_key(message.answer)
            finish: Finish = "length" if choice.finish_reason == "length" else "stop"
            return Completion(text, finish, usage.completion_tokens, usage.prompt_tokens)
        # Raised out here, so that the client's own error, with the request's headers, is not chained to it.
        raise failure

    def _failure(self, status: int, body: object, sent_status: int | None) -> ModelError:
        said = body.get("message") or body.get("detail") or body.get("error") if isinstance(body, dict) else body
        # A server that turns a key down tends to quote it.
        words = said.split()[:60] if isinstance(said, str) and status not in (401, 403) else []
        quoted = " ".join("[hidden]" if self._may_show_key(word) else word[:100] for word in words)
        how = "reported a failure in place of an answer" if sent_status else f"answered with HTTP {status}"
        what = f"The endpoint {how}{f' ({quoted})' if quoted else ''}."
        advice = _ADVICE.get(status, _SERVER_ADVICE * (status >= 500)).format(variable=self.key_variable)
        message = f"{what} {advice}".strip()
        return _RefusedError(message, refusal=what) if status in _ABOUT_THE_REQUEST else ModelError(message)

    def _may_show_key(self, word: str) -> bool:
        """Whether a word shares a stretch with the key, or is long enough to be the key in some encoding."""
        stretches = (self.key[start : start + 4] for start in range(max(1, len(self.key) - 3)))
        return bool(self.key) and (len(word) >= max(len(self.key), 16) or any(part in word for part in stretches))


def _set_true_status(response: Any) -> None:
    """Gives a response with HTTP 200 and an error in its body that error's status, so that the client retries it.

    A router sends 200 before its provider has answered.
    """
    if response.status_code == 200 and (error := _error_in(response.read())):
        code = str(error.get("code"))
        response.extensions[_SENT_STATUS] = response.status_code
        usual = 400 if _is_filtered(error) else _PROVIDER_FAILED
        response.status_code = int(code) if regex.fullmatch(r"[45][0-9][0-9]", code) else usual


def _error_in(content: bytes) -> dict[str, Any] | None:
    """The error object at the top of a body or in its first choice, or one that stands for a bare failure."""
    try:
        body = json.loads(content)
    except (ValueError, RecursionError):
        return None
    choices = body.get("choices") if isinstance(body, dict) else None
    for place in (body, *(choices[:1] if isinstance(choices, list) else ())):
        if isinstance(place, dict) and (error := place.get("error") or place.get("finish_reason") == "error"):
            return error if isinstance(error, dict) else {"message": error}
    return None


def _is_filtered(error: object) -> bool:
    """Whether an error is from a content filter. Azure and OpenAI say so in a code, and OpenRouter quotes the input."""
    if not isinstance(error, dict):
        return False
    flagged = isinstance(error.get("metadata"), dict) and "flagged_input" in error["metadata"]
    return flagged or error.get("code") in _FILTER_CODES or error.get("type") in _FILTER_CODES


def _described(fields: dict[str, Any]) -> str:
    if own := [name for name in _OWN_FIELDS if name in fields]:
        raise InputError(f'The extra request fields may not hold "{own[0]}", which CANVAS Lab decides. Leave it out.')
    try:
        written = json.dumps(fields, sort_keys=True, allow_nan=False, ensure_ascii=False).encode()
    except (TypeError, ValueError):
        raise InputError("The extra request fields hold a value that JSON does not have, such as NaN.") from None
    return f"with {', '.join(sorted(fields))} ({hashlib.sha256(written).hexdigest()[:8]})" if fields else ""


def _host(url: str, key_variable: str) -> str:
    """Checks a URL and gives its host, the only part that is ever shown. No error repeats it: it may hold a secret."""
    if regex.search(r"[@?#]", url):
        raise InputError(
            f"The endpoint's URL may not have a user name, a password or a query. Put the key in {key_variable}."
        )
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or regex.search(r"[\s\p{C}]", url):
        raise InputError("The endpoint's URL must look like http://127.0.0.1:8000/v1.")
    return parts.netloc
