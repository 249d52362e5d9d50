"""What the chat routes and the page share of HTTP: errors in OpenAI's shape, the limit on a body, and the socket."""

import ipaddress
import logging
import socket
import sys
import traceback
from collections import deque
from typing import Any

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from canvas_core.errors import InputError, MethodError, ModelError
from canvas_core.serving.admission import LineFull

log = logging.getLogger(__name__)

_RETRY_SECONDS = 2
# Room for a context of 250,000 tokens in escaped JSON, and for the page's largest upload.
MAX_BODY_BYTES = 2 * 2**20


class Refusal(InputError):
    """An error for a client. `param` is the request's field at fault, and `code` the word that clients test for."""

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


def refusal_for(error: BaseException) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, LineFull):
        return Refusal(str(error), code="rate_limit_exceeded", status=429)
    if not isinstance(error, InputError | ModelError):
        error = unexpected(error)
    if isinstance(error, MethodError):
        # The operator's fault, not the client's. Its message may quote the conversation, so only the client gets it.
        log.error("The method failed with %s. The client was told why.", type(error.__cause__).__name__)
    if isinstance(error, MethodError | ModelError):
        return Refusal(str(error), status=500)
    return Refusal(str(error), "messages")


def unexpected(error: BaseException) -> ModelError:
    """Logs where a failure happened, and gives an error that a visitor may read."""
    # A message may quote the question. torch's, which an operator needs most, speak only of tensors.
    said = f": {error}" if type(error).__module__ == "torch" or type(error) is RuntimeError else ""
    stack = "".join(traceback.format_tb(error.__traceback__))
    log.error("A request failed.\n%s%s%s", stack, type(error).__name__, said)
    return ModelError("This request failed unexpectedly. The server's log says where.")


def with_body_limit(app: ASGIApp, limit: int = MAX_BODY_BYTES) -> ASGIApp:
    """Wraps an app to refuse large bodies.

    Unlike Starlette's own limit, it names the size, and no route can hide it.
    """
    refusal = Refusal(f"The request's body is over the limit of {limit:,} bytes. Shorten it.", code="body_too_large")

    async def limited(scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope) if scope["type"] == "http" else Headers()
        size, read = int(headers.get("content-length", 0)), deque[Message]()
        # A body that comes in chunks states no length.
        more = "transfer-encoding" in headers
        while more and size <= limit:
            read.append(await receive())
            size, more = size + len(read[-1].get("body", b"")), read[-1].get("more_body", False)

        async def again() -> Message:
            return read.popleft() if read else await receive()

        respond = app if size <= limit else JSONResponse(refusal.body, 413)
        await respond(scope, again, send)

    return limited


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def reserve(host: str, port: int) -> socket.socket:
    """A socket that does not listen yet, so that a port in use is found out before a model is loaded."""
    # asyncio sends each token at once only on a socket that names TCP.
    place = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    # For a restart within a minute. On Windows it would mean sharing the port.
    place.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, sys.platform != "win32")
    try:
        place.bind((host.strip("[]"), port))
    except (OSError, TypeError) as error:
        place.close()
        raise InputError(
            f"Cannot listen on {host}, port {port}: it is in use or not this machine's. "
            "Choose another with --port or --host."
        ) from error
    return place


def url_of(place: socket.socket) -> str:
    host, port = place.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
