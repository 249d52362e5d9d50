"""Flags for an OpenAI-compatible endpoint, the same in every command.

A command declares `endpoint: EndpointUrl = None`, `endpoint_model: EndpointModel = None`, `timeout: Timeout =
TIMEOUT_SECONDS`, `retries: Retries = RETRIES`, `concurrency: Concurrency = CONCURRENCY`, `reasoning: Reasoning =
False`, `thinking_tokens: ThinkingTokens = None` and `extra_body: ExtraBody = None`, and calls
`endpoint_from(context.params)`.
"""

import json
import logging
from typing import Annotated, Any

import typer

from canvas_core.backends.endpoint import KEY_VARIABLE, THINKING_ADVICE, THINKING_TOKENS, Endpoint
from canvas_core.errors import InputError

log = logging.getLogger(__name__)


def endpoint_option(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Endpoint")


EndpointUrl = Annotated[
    str | None,
    endpoint_option(f"An OpenAI-compatible server in place of a local model. Its key is read from {KEY_VARIABLE}."),
]
EndpointModel = Annotated[str | None, endpoint_option("The model to ask for at --endpoint.")]
Timeout = Annotated[float, endpoint_option("Seconds of silence after which a request is given up.")]
Retries = Annotated[int, endpoint_option("Further tries after a time-out, a lost connection, HTTP 429 or 5xx.")]
Concurrency = Annotated[int, endpoint_option("The most requests at once.")]
Reasoning = Annotated[
    bool, endpoint_option("For hosted reasoning models: send max_completion_tokens, and no temperature.", "--reasoning")
]
ThinkingTokens = Annotated[
    int | None,
    endpoint_option(
        f"Tokens to think in, on top of the answer's. Default: {THINKING_TOKENS:,} with --reasoning, else 0."
    ),
]
ExtraBody = Annotated[
    str | None, endpoint_option('More fields for every request, as JSON, such as {"reasoning_effort": "none"}.')
]


def endpoint_from(flags: dict[str, Any], role: str = "endpoint", key_variable: str = KEY_VARIABLE) -> Endpoint | None:
    """The endpoint among a command's parsed flags: the URL in `role`, and the model in `role`_model."""
    url, model, flag = flags[role], flags[f"{role}_model"], f"--{role.replace('_', '-')}"
    own = flags.get(f"{role}_extra_body")
    if url is None and model is None and own is None:
        return None
    if url is None or model is None:
        raise InputError(f"{flag} and {flag}-model go together: the server's URL, and the model to ask for.")
    limits = {name: flags[name] for name in ("timeout", "retries", "concurrency", "reasoning", "thinking_tokens")}
    body = _fields(flags["extra_body"], "--extra-body") if own is None else _fields(own, f"{flag}-extra-body")
    return Endpoint(url, model, key_variable=key_variable, extra_body=body, **limits)


def check_used(flags: dict[str, Any], *endpoints: Endpoint | None) -> None:
    for name in ("thinking_tokens", "extra_body"):
        if flags[name] is not None and not any(endpoints):
            raise InputError(f"--{name.replace('_', '-')} needs --endpoint. A local model is asked not to think.")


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
