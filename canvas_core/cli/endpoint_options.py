"""Flags for an OpenAI-compatible endpoint, the same in every command.

A command declares `endpoint: EndpointUrl = None`, `endpoint_model: EndpointModel = None`, `timeout: Timeout =
TIMEOUT_SECONDS`, `retries: Retries = RETRIES`, `concurrency: Concurrency = CONCURRENCY` and `reasoning: Reasoning =
False`, and calls `endpoint_from(context.params)`.
"""

from typing import Annotated, Any

import typer

from canvas_core.endpoint import KEY_VARIABLE, Endpoint
from canvas_core.errors import InputError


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


def endpoint_from(flags: dict[str, Any], role: str = "endpoint", key_variable: str = KEY_VARIABLE) -> Endpoint | None:
    """The endpoint among a command's parsed flags: the URL in `role`, and the model in `role`_model."""
    url, model, flag = flags[role], flags[f"{role}_model"], f"--{role.replace('_', '-')}"
    if url is None and model is None:
        return None
    if url is None or model is None:
        raise InputError(f"{flag} and {flag}-model go together: the server's URL, and the model to ask for.")
    limits = {name: flags[name] for name in ("timeout", "retries", "concurrency", "reasoning")}
    return Endpoint(url, model, key_variable=key_variable, **limits)
