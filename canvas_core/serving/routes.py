"""OpenAI's routes for chat and the server that runs them, the same over our own model and over an endpoint."""

import asyncio
import json
import secrets
import socket
from collections.abc import Awaitable, Sequence
from contextlib import AsyncExitStack, suppress
from typing import Any, NamedTuple, Protocol

import uvicorn
from fastapi import APIRouter, Depends, FastAPI, Request
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from canvas_core.request import shortened
from canvas_core.serving.http import Refusal, refusal_for, with_body_limit
from canvas_core.serving.reply_in import Ask, ReplyIn

SECONDS_TO_FINISH = 5.0
_SECONDS_TO_TELL = 1.0
_ROUTES = "This server has POST /v1/chat/completions, GET /v1/models and GET /health."
_STOPPING = "The server is stopping, so this reply was not finished. Try again in a moment."
# Proxies would otherwise hold a stream back.
STREAM_HEADERS = {"cache-control": "no-cache", "x-accel-buffering": "no"}


class ChatCall(NamedTuple):
    messages: Sequence[Any]
    ask: Ask
    prose: bool = True  # False where the client wants JSON, whose language cannot be judged


class Responder(Protocol):
    """What is behind the routes: our own model, or another server."""

    body_limit: int

    async def call(self, request: Request, held: AsyncExitStack) -> ChatCall:
        """Reads a chat request. `held` is closed when its reply has been sent, or its client has gone."""

    async def models(self, request: Request, name: str | None) -> Response: ...

    def counts(self) -> dict[str, int]: ...

    async def close(self) -> None: ...


class ChatServer(uvicorn.Server):
    """When it is told to stop, replies get a few seconds to finish, and then an error that their clients can read."""

    def __init__(self, responder: Responder, reply_in: ReplyIn | None = None, key: str | None = None) -> None:
        self._responder, self._stopping = responder, asyncio.Event()
        app = _build_app(responder, reply_in, key, self._stopping)
        # No access log: an address can hold text too.
        super().__init__(uvicorn.Config(app, log_config=None, log_level="error", access_log=False, lifespan="off"))

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(super().shutdown(sockets), SECONDS_TO_FINISH)
        self._stopping.set()
        await asyncio.gather(*self.server_state.tasks, return_exceptions=True)
        await self._responder.close()


def _build_app(responder: Responder, reply_in: ReplyIn | None, key: str | None, stopping: asyncio.Event) -> FastAPI:
    async def check_caller(request: Request) -> None:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if key and not (scheme.lower() == "bearer" and secrets.compare_digest(given.strip().encode(), key.encode())):
            said = 'The key is missing or wrong. Send this server\'s key as "Authorization: Bearer KEY".'
            raise Refusal(said, code="invalid_api_key", status=401)
        # A browser lets any site send a form to loopback, but not JSON.
        from_a_page = request.method == "POST" and "origin" in request.headers
        if from_a_page and not request.headers.get("content-type", "").startswith("application/json"):
            raise Refusal('Send the body with "Content-Type: application/json".', status=415)

    v1 = APIRouter(prefix="/v1", dependencies=[Depends(check_caller)])

    @v1.post("/chat/completions")
    async def chat_completions(request: Request) -> Response:
        messages, ask, prose = await responder.call(request, request.scope["held"])
        return await (reply_in.response(messages, ask, checked=prose) if reply_in else ask(""))

    @v1.get("/models")
    async def models(request: Request) -> Response:
        return await responder.models(request, None)

    @v1.get("/models/{name:path}")
    async def one_model(request: Request, name: str) -> Response:
        return await responder.models(request, name)

    layers = [Middleware(_with_clean_end, stopping), Middleware(with_body_limit, responder.body_limit)]
    app = FastAPI(openapi_url=None, middleware=layers, exception_handlers={HTTPException: _no_route})
    app.include_router(v1)

    @app.get("/health")
    async def health() -> dict[str, Any]:
        return {"status": "ready", **responder.counts(), **({"reply_in": reply_in.counts} if reply_in else {})}

    return app


async def _no_route(request: Request, error: Any) -> Response:
    said = f"There is no route {request.method} {shortened(request.url.path)}. {_ROUTES}"
    return _refusing(Refusal(said, code="unknown_url", status=error.status_code))


def _refusing(refusal: Refusal) -> Response:
    return JSONResponse(refusal.body, refusal.status, refusal.headers)


def _with_clean_end(app: ASGIApp, stopping: asyncio.Event) -> ASGIApp:
    """Wraps an app so that a client who hangs up ends its work, and a failure or a stop ends it with an error."""

    async def ending(scope: Scope, receive: Receive, send: Send) -> None:
        received = asyncio.Queue[Message](maxsize=1)
        sent: Message | None = None

        async def listen() -> None:
            while (message := await receive())["type"] != "http.disconnect":
                await received.put(message)

        async def sending(message: Message) -> None:
            nonlocal sent
            await send(message)
            sent = message

        async with AsyncExitStack() as held:
            work = app({**scope, "held": held}, received.get, sending)
            working, _, stopped = await _first_of(work, listen(), stopping.wait())
        if not working.cancelled() and (error := working.exception()):
            refusal = refusal_for(error)
        elif working.cancelled() and not stopped.cancelled():
            refusal = Refusal(_STOPPING, code="server_stopping", status=503)
        else:
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(_SECONDS_TO_TELL):
                if sent is None:
                    await _refusing(refusal)(scope, receive, send)
                elif sent.get("more_body", "status" in sent):
                    event = f"\ndata: {json.dumps(refusal.body)}\n\n"
                    await send({"type": "http.response.body", "body": event.encode()})

    return ending


async def _first_of(*works: Awaitable[Any]) -> Sequence[asyncio.Future[Any]]:
    """Runs them until one ends, and cancels the others."""
    tasks = [asyncio.ensure_future(work) for work in works]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    return tasks
