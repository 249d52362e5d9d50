"""Errors in OpenAI's shape."""

import logging
from typing import Any

from starlette.exceptions import HTTPException

from canvas_core.errors import InputError, MethodError, ModelError
from canvas_core.serving.admission import LineFull

log = logging.getLogger(__name__)

_RETRY_SECONDS = 2


class Refusal(InputError):
    """`param` is the request's field at fault, and `code` the word that clients test for."""

    def __init__(self, message: str, param: str | None = None, code: str | None = None, status: int = 400) -> None:
        super().__init__(message)
        self.param, self.code, self.status = param, code, status

    @property
    def body(self) -> dict[str, Any]:
        kind = "server_error" if self.status >= 500 else "rate_limit_error" if self.status == 429 else None
        error = {"message": str(self), "type": kind or "invalid_request_error", "param": self.param, "code": self.code}
        return {"error": error}

    @property
    def headers(self) -> dict[str, str]:
        return {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": str(_RETRY_SECONDS)}}.get(self.status, {})


def refusal_for(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, LineFull):
        return Refusal(str(error), code="rate_limit_exceeded", status=429)
    if isinstance(error, HTTPException):
        return Refusal(error.detail, status=error.status_code)
    if isinstance(error, MethodError):
        # The operator's fault, not the client's. Its message may quote the conversation, so only the client gets it.
        log.error("The method failed with %s. The client was told why.", type(error.__cause__).__name__)
    if isinstance(error, MethodError | ModelError):
        return Refusal(str(error), status=500)
    return Refusal(str(error), "messages")
