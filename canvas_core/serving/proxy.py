"""Another OpenAI-compatible server behind the chat routes. All but the note passes as it is, both ways."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from typing import Any
from urllib.parse import quote

import httpx2
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from canvas_core.serving.admission import BUSY, LineFull
from canvas_core.serving.http import Refusal
from canvas_core.serving.reply_in import with_note
from canvas_core.serving.routes import STREAM_HEADERS, ChatCall
from canvas_core.study.endpoint import Upstream

# These belong to one connection, or to the body's form on the wire.
_OF_ONE_HOP = (
    *("connection", "keep-alive", "proxy-", "te", "trailer", "transfer-encoding", "upgrade", "expect", "host"),
    *("content-length", "content-encoding", "accept-encoding", "date", "server", "alt-svc"),
)
# These are between a browser and this server, or would let a client say where a request goes or came from.
_OF_THE_SITE = ("cookie", "set-cookie", "origin", "access-control-", "strict-transport-security", "forwarded")
_DROPPED = (*_OF_ONE_HOP, *_OF_THE_SITE, "x-forwarded-", "x-real-ip")
_CREDENTIALS = ("authorization", "api-key", "x-api-key")
_ACCOUNT = ("openai-organization", "openai-project")
_LIMITS = ("max_tokens", "max_completion_tokens")
_WORTH_A_RETRY = {408, 409, 429, *range(500, 600)}
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.5, 8

Headers = list[tuple[bytes, bytes]]


class Proxy:
    """Forwards to `upstream`, with `waiting` more requests in line than that takes at once.

    `keyed` says that the clients' key is this server's own, which goes no further.
    """

    body_limit = 50 * 2**20  # room for pictures

    def __init__(self, upstream: Upstream, waiting: int, *, keyed: bool = False) -> None:
        self._upstream, self._most, self._under_way = upstream, upstream.concurrency + waiting, 0
        self._turns = asyncio.Semaphore(upstream.concurrency)
        self._withheld = _CREDENTIALS * bool(keyed or upstream.key) + _ACCOUNT * bool(upstream.key)
        # uvicorn closes an idle connection after five seconds, and a request must not be sent on it just then.
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=64, keepalive_expiry=2)
        self._client = httpx2.AsyncClient(timeout=upstream.timeout, limits=limits)

    async def call(self, request: Request, held: AsyncExitStack) -> ChatCall:
        await held.enter_async_context(self._turn())
        sent = await request.body()
        fields, tries = _fields(sent), 0

        async def ask(note: str) -> Response:
            nonlocal tries
            changed = self._as_set(fields | {"messages": with_note(fields["messages"], note)})
            body = sent if changed == fields else json.dumps(changed).encode()
            # With the first one's idempotency key, a second request would get the first one's reply.
            headers = _passed(request.headers.raw, *self._withheld, "content-type", *["idempotency-key"] * tries)
            tries += 1
            headers.append((b"content-type", b"application/json"))
            return await self._forward(request, "chat/completions", headers, body, held)

        return ChatCall(fields["messages"], ask, prose=fields.get("response_format") in (None, {"type": "text"}))

    async def models(self, request: Request, name: str | None) -> Response:
        if name is not None and {".", ".."} & set(name.split("/")):
            raise Refusal("There is no model of that name.", "model", "model_not_found", 404)
        path = "models" if name is None else f"models/{quote(name, safe='/:')}"
        headers = _passed(request.headers.raw, *self._withheld)
        return await self._forward(request, path, headers, None, request.scope["held"])

    def counts(self) -> dict[str, int]:
        running = min(self._under_way, self._upstream.concurrency)
        return {"running": running, "waiting": self._under_way - running}

    async def close(self) -> None:
        await self._client.aclose()

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        if self._under_way == self._most:
            raise LineFull(BUSY)
        self._under_way += 1
        try:
            async with self._turns:
                yield
        finally:
            self._under_way -= 1

    def _as_set(self, fields: dict[str, Any]) -> dict[str, Any]:
        """Gives a request with the changes that the operator's flags ask for."""
        upstream = self._upstream
        own = {name: fields[name] + upstream.thinking_tokens for name in _LIMITS if type(fields.get(name)) is int}
        if upstream.reasoning:
            own = {"max_completion_tokens": max(own.values(), default=None), "max_tokens": None, "temperature": None}
        own |= upstream.extra_body | ({"model": upstream.model} if upstream.model else {})
        return {name: value for name, value in (fields | own).items() if value is not None or name not in own}

    async def _forward(
        self, request: Request, path: str, headers: Headers, body: bytes | None, held: AsyncExitStack
    ) -> Response:
        upstream = self._upstream
        if upstream.key:
            headers = [*headers, (b"authorization", f"Bearer {upstream.key}".encode())]
        url = httpx2.URL(f"{upstream.url.rstrip('/')}/{path}", query=request.scope["query_string"] or None)
        # Not the client's `build_request`, which would add the cookies of one caller's reply to the next one's request.
        sending = httpx2.Request(request.method, url, headers=headers, content=body)
        with _failures_explained():
            answer = await self._sent(sending)
            held.push_async_callback(answer.aclose)
            if answer.is_redirect:
                said = "The endpoint redirects to another address. This server's operator must give that as --endpoint."
                raise Refusal(said, code="endpoint_redirects", status=502)
            if answer.is_success and answer.headers.get("content-type", "").startswith("text/event-stream"):
                own = {name: value for name, value in STREAM_HEADERS.items() if name not in answer.headers}
                response: Response = StreamingResponse(_whole_lines(answer), answer.status_code, own)
            else:
                content = await answer.aread()
                if not answer.is_success:  # A server that turns a key down tends to quote it.
                    content = upstream.without_key(content.decode("latin-1")).encode("latin-1")
                response = Response(content, answer.status_code)
        response.raw_headers += _passed(answer.headers.raw)
        return response

    async def _sent(self, request: httpx2.Request) -> httpx2.Response:
        for retry in range(self._upstream.retries):
            with suppress(httpx2.TransportError):
                answer = await self._client.send(request, stream=True)
                if answer.status_code not in _WORTH_A_RETRY:
                    return answer
                await answer.aclose()
            await asyncio.sleep(min(_FIRST_PAUSE_SECONDS * 2**retry, _LONGEST_PAUSE_SECONDS))
        return await self._client.send(request, stream=True)


def _fields(body: bytes) -> dict[str, Any]:
    try:
        fields = json.loads(body)
    except (ValueError, RecursionError):
        raise Refusal("The body is not valid JSON.") from None
    if not isinstance(fields, dict) or not isinstance(fields.get("messages"), list):
        raise Refusal('messages must be a list, such as [{"role": "user", "content": "Hello"}].', "messages")
    return fields


def _passed(headers: Iterable[tuple[bytes, bytes]], *withheld: str) -> Headers:
    """Gives the headers that go on to the other side. A name that ends in a hyphen stands for all that begin so."""
    names = [name.encode() for name in (*_DROPPED, *withheld)]
    starts = tuple(name for name in names if name.endswith(b"-"))
    lowered = ((name.lower(), value) for name, value in headers)
    return [(name, value) for name, value in lowered if name not in names and not name.startswith(starts)]


async def _whole_lines(answer: httpx2.Response) -> AsyncIterator[bytes]:
    """Yields a stream as it comes, but never half a line, so that an error of ours can always follow."""
    rest = bytearray()
    with _failures_explained():
        async for chunk in answer.aiter_bytes():
            if end := max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1:
                yield bytes(rest) + chunk[:end]
                rest.clear()
            rest += chunk[end:]
    yield bytes(rest)


@contextmanager
def _failures_explained() -> Iterator[None]:
    """Clients are not told the endpoint's address, which may be private."""
    try:
        yield
    except (httpx2.ConnectError, httpx2.ConnectTimeout):
        raise Refusal("This server cannot reach its endpoint.", code="endpoint_unreachable", status=502) from None
    except httpx2.TimeoutException:
        raise Refusal("The endpoint did not answer in time.", code="endpoint_timeout", status=504) from None
    except httpx2.RequestError:
        raise Refusal("The endpoint broke off its answer.", code="endpoint_failed", status=502) from None
