"""The limit on a request's body, for the chat routes and the page alike."""

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Room for a context of 250,000 tokens in escaped JSON, and for the page's largest upload.
MAX_BODY_BYTES = 2 * 2**20


def with_body_limit(app: ASGIApp) -> ASGIApp:
    """Middleware. Unlike Starlette's own, it names the limit, and leaves the shape of the error to the app."""

    async def limited(scope: Scope, receive: Receive, send: Send) -> None:
        read = 0

        async def counting() -> Message:
            nonlocal read
            _check(int(Headers(scope=scope).get("content-length", 0)))
            message = await receive()
            read += len(message.get("body", b""))  # A body that comes in chunks states no length.
            _check(read)
            return message

        await app(scope, counting if scope["type"] == "http" else receive, send)

    return limited


def _check(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise HTTPException(413, f"The request's body is over the limit of {MAX_BODY_BYTES:,} bytes. Shorten it.")
