"""The limit on a request's body, for the chat routes and the page alike."""

from collections import deque

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from canvas_core.serving.refusals import Refusal

# Room for a context of 250,000 tokens in escaped JSON, and for the page's largest upload.
MAX_BODY_BYTES = 2 * 2**20
_TOO_LARGE = f"The request's body is over the limit of {MAX_BODY_BYTES:,} bytes. Shorten it."


def with_body_limit(app: ASGIApp) -> ASGIApp:
    """Middleware. Unlike Starlette's own, it names the limit, and refuses before a route can hide the error."""

    async def limited(scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope) if scope["type"] == "http" else Headers()
        size, read = int(headers.get("content-length", 0)), deque[Message]()
        # A body that comes in chunks states no length.
        more = "transfer-encoding" in headers
        while more and size <= MAX_BODY_BYTES:
            read.append(await receive())
            size, more = size + len(read[-1].get("body", b"")), read[-1].get("more_body", False)

        async def again() -> Message:
            return read.popleft() if read else await receive()

        respond = app if size <= MAX_BODY_BYTES else JSONResponse(Refusal(_TOO_LARGE, code="body_too_large").body, 413)
        await respond(scope, again, send)

    return limited
