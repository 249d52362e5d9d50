"""Flags for OpenAI-compatible servers, the same in every command."""

import json
import logging
from dataclasses import asdict, dataclass
from typing import Annotated, Any

import typer

from canvas_core.errors import InputError
from canvas_core.study import judge as judging
from canvas_core.study.endpoint import (
    CONCURRENCY,
    KEY_VARIABLE,
    RETRIES,
    THINKING_ADVICE,
    THINKING_TOKENS,
    TIMEOUT_SECONDS,
    Endpoint,
    Upstream,
)

log = logging.getLogger(__name__)

_MOST_FORWARDED = 4_096


def endpoint_option(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Endpoint")


def judge_option(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Judge")


_TIMEOUT = endpoint_option("Seconds of silence after which a request is given up.")
_REASONING = endpoint_option(
    "For hosted reasoning models: send max_completion_tokens, and no temperature.", "--reasoning"
)
_THINKING_TOKENS = endpoint_option(
    f"Tokens to think in, on top of the answer's. Default: {THINKING_TOKENS:,} with --reasoning, else 0. "
    "A server has one limit for both, so the answer may use these too."
)
_EXTRA_BODY = endpoint_option(
    'More fields for every request, as JSON, such as {"reasoning_effort": "none"}. '
    "One that the request has is replaced, or with null left out. model, messages and stream are refused."
)


@dataclass(frozen=True)
class RequestFlags:
    """The flags that apply to every server of a command."""

    timeout: Annotated[float, _TIMEOUT] = TIMEOUT_SECONDS
    retries: Annotated[
        int,
        endpoint_option(
            "Further tries, with growing pauses, after a time-out, a lost connection, HTTP 408, 409, 429 or "
            "5xx, or a provider's failure."
        ),
    ] = RETRIES
    concurrency: Annotated[int, endpoint_option("The most requests at once, up to 64.")] = CONCURRENCY
    reasoning: Annotated[bool, _REASONING] = False
    thinking_tokens: Annotated[int | None, _THINKING_TOKENS] = None
    extra_body: Annotated[str | None, _EXTRA_BODY] = None

    def connect(
        self, flag: str, key_variable: str, url: str | None, model: str | None, own_body: str | None = None
    ) -> Endpoint | None:
        """Returns the server that `flag` names, or None if it was not given."""
        if url is None and model is None and own_body is None:
            return None
        if url is None or model is None:
            raise InputError(f"{flag} and {flag}-model go together: the server's URL, and the model to ask for.")
        body = _fields(self.extra_body, "--extra-body") if own_body is None else _fields(own_body, f"{flag}-extra-body")
        settings: dict[str, Any] = asdict(self) | {"extra_body": body}
        return Endpoint(url, model, key_variable=key_variable, **settings)

    def check_used(self, *endpoints: Endpoint | None) -> None:
        for flag, value in (("--thinking-tokens", self.thinking_tokens), ("--extra-body", self.extra_body)):
            if value is not None and not any(endpoints):
                raise InputError(f"{flag} needs --endpoint. A local model is asked not to think.")


@dataclass(frozen=True)
class EndpointFlags:
    endpoint: Annotated[
        str | None,
        endpoint_option(f"An OpenAI-compatible server in place of a local model. Its key is read from {KEY_VARIABLE}."),
    ] = None
    endpoint_model: Annotated[str | None, endpoint_option("The model to ask for at --endpoint.")] = None

    def connect(self, requests: RequestFlags) -> Endpoint | None:
        return requests.connect("--endpoint", KEY_VARIABLE, self.endpoint, self.endpoint_model)


@dataclass(frozen=True)
class ProxyFlags:
    """The same flags for `canvas serve`. Its defaults leave a request as it came, and retries to its client."""

    endpoint: Annotated[
        str | None,
        endpoint_option(
            f"Forward to this OpenAI-compatible server, and load no model. Its key is read from {KEY_VARIABLE}. "
            "With no key set for either server, a client's own is passed on."
        ),
    ] = None
    endpoint_model: Annotated[str, endpoint_option("The model to ask for, whichever the client names.")] = ""
    timeout: Annotated[float, _TIMEOUT] = 600
    retries: Annotated[
        int, endpoint_option("Further tries after a time-out, a lost connection, or HTTP 408, 409, 429 or 5xx.")
    ] = 0
    concurrency: Annotated[int, endpoint_option(f"The most requests at once, up to {_MOST_FORWARDED:,}.")] = 256
    reasoning: Annotated[bool, _REASONING] = False
    thinking_tokens: Annotated[int | None, _THINKING_TOKENS] = None
    extra_body: Annotated[str | None, _EXTRA_BODY] = None

    def upstream(self) -> Upstream:
        settings: dict[str, Any] = asdict(self) | {"extra_body": _fields(self.extra_body, "--extra-body")}
        url, model = settings.pop("endpoint"), settings.pop("endpoint_model")
        return Upstream(url, model, key_variable=KEY_VARIABLE, most_concurrent=_MOST_FORWARDED, **settings)


@dataclass(frozen=True)
class JudgeFlags:
    judge: Annotated[str | None, judge_option(f"An OpenAI-compatible server. Its key is {judging.KEY_VARIABLE}.")] = (
        None
    )
    judge_model: Annotated[
        str | None, judge_option("The model to ask for at --judge, which says whether each answer is right.")
    ] = None
    judge_extra_body: Annotated[str | None, judge_option("In place of --extra-body, for the judge.")] = None

    def connect(self, requests: RequestFlags) -> Endpoint | None:
        return requests.connect("--judge", judging.KEY_VARIABLE, self.judge, self.judge_model, self.judge_extra_body)


def warn_of_cut_offs(*endpoints: Endpoint | None) -> None:
    for endpoint in endpoints:
        if endpoint and (count := endpoint.unfinished_thoughts):
            log.warning(
                "Replies of %s that were cut off before any answer: %s. %s",
                endpoint.model,
                f"{count:,}",
                THINKING_ADVICE,
            )


def _fields(text: str | None, flag: str) -> dict[str, Any]:
    try:
        fields = {} if text is None else json.loads(text)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise InputError(f"""{flag} takes a JSON object in single quotes, such as '{{"reasoning_effort": "none"}}'.""")
    return fields
