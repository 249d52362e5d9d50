"""OpenAI's routes for chat, /v1/chat/completions and /v1/models, and a completion on its way to the client."""

import asyncio
import json
import secrets
import threading
import time
from collections.abc import AsyncIterator
from contextlib import closing, suppress
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from canvas_core.errors import InputError, ModelError
from canvas_core.request import shortened
from canvas_core.serving.admission import Admission
from canvas_core.serving.completion_request import read_request
from canvas_core.serving.http import Refusal, refusal_for, with_body_limit
from canvas_core.serving.replier import Prepared, Replier, Reply
from canvas_core.serving.work import failures_explained, run_here

_ROUTES = "This server has POST /v1/chat/completions, GET /v1/models and GET /health."
# Proxies would otherwise hold the stream back.
_STREAM_HEADERS = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}


def build_app(replier: Replier, admission: Admission, name: str, key: str | None = None) -> FastAPI:
    """Builds the server's routes. `name` is what clients call the model, and `key` what they must send, if any."""
    model = {"id": name, "object": "model", "created": int(time.time()), "owned_by": "canvas-lab"}
    model["max_model_len"] = replier.context

    async def check_caller(request: Request) -> None:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if key and not (scheme.lower() == "bearer" and secrets.compare_digest(given.strip().encode(), key.encode())):
            said = 'The key is missing or wrong. Send this server\'s key as "Authorization: Bearer KEY".'
            raise Refusal(said, code="invalid_api_key", status=401)
        # A browser lets any site send a form to loopback, but not JSON.
        from_a_page = request.method == "POST" and "origin" in request.headers
        if from_a_page and not request.headers.get("content-type", "").startswith("application/json"):
            raise Refusal('Send the body with "Content-Type: application/json".', status=415)

    def check_model(asked: str | None) -> None:
        if asked not in (None, name):
            said = f"There is no model {shortened(str(asked))!r} here. Ask for {name!r}."
            raise Refusal(said, "model", "model_not_found", 404)

    def prepare(body: bytes) -> Prepared:
        with failures_explained():
            request = read_request(body)
            check_model(request.model)
            return replier.prepare(request)

    v1 = APIRouter(prefix="/v1", dependencies=[Depends(check_caller)])

    @v1.post("/chat/completions")
    async def chat_completions(request: Request) -> Response:
        return Completion(replier, await run_in_threadpool(prepare, await request.body()), admission, name)

    @v1.get("/models")
    async def models() -> dict[str, Any]:
        return {"object": "list", "data": [model]}

    @v1.get("/models/{asked:path}")
    async def one_model(asked: str) -> dict[str, Any]:
        check_model(asked)
        return model

    handlers: dict[Any, Any] = dict.fromkeys((InputError, ModelError, HTTPException, ClientDisconnect), _refuse)
    app = FastAPI(openapi_url=None, middleware=[Middleware(with_body_limit)], exception_handlers=handlers)
    app.include_router(v1)

    @app.get("/health")
    async def health() -> dict[str, Any]:
        return {"status": "ready", **admission.counts()}

    return app


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException) and error.status_code in (404, 405):
        said = f"There is no route {request.method} {shortened(request.url.path)}. {_ROUTES}"
        error = Refusal(said, code="unknown_url", status=error.status_code)
    return refusing(refusal_for(error))


def refusing(refusal: Refusal) -> Response:
    return JSONResponse(refusal.body, refusal.status, refusal.headers)


class Completion(Response):
    """A response whose reply is written in a thread. That never waits for the client, so a slow one holds no place."""

    def __init__(self, replier: Replier, prepared: Prepared, admission: Admission, model: str) -> None:
        super().__init__()
        self._replier, self._prepared, self._admission = replier, prepared, admission
        self._head = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time()), "model": model}
        self._loop = asyncio.get_running_loop()
        self._latest: Reply | Refusal | None = None
        self._news = asyncio.Event()
        self._gone = threading.Event()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        threading.Thread(target=self._write, name="completion").start()
        # The body has been read, so all that can still be received is that the client has gone.
        sending, hung_up = asyncio.ensure_future(self._send(scope, send)), asyncio.ensure_future(receive())
        try:
            await asyncio.wait([sending, hung_up], return_when=asyncio.FIRST_COMPLETED)
            if sending.done():
                with suppress(ClientDisconnect):
                    sending.result()
        finally:
            self._gone.set()
            sending.cancel()
            hung_up.cancel()

    async def _send(self, scope: Scope, send: Send) -> None:
        # The status waits for the first token, since a full line or a failure must still be able to set it.
        response = self._response(await self._next())
        await response(scope, asyncio.Future, send)  # It receives nothing: the caller listens.

    def _write(self) -> None:
        replier, last = self._replier, None
        try:
            with (
                self._admission.turn(self._gone.is_set),
                closing(run_here(replier.lab, lambda _: replier.stream(self._prepared), ())) as replies,
            ):
                while not self._gone.is_set() and not (last := next(replies)).finish:
                    if self._prepared.request.stream:
                        self._tell(last)
        except (InputError, ModelError) as error:
            self._tell(refusal_for(error))
        else:
            # The last reply is sent only after its place is given up, so that the client's next request finds that
            # free.
            self._tell(last)

    def _tell(self, news: Reply | Refusal | None) -> None:
        self._latest = news
        with suppress(RuntimeError):  # The server has stopped.
            self._loop.call_soon_threadsafe(self._news.set)

    async def _next(self) -> Reply | Refusal:
        await self._news.wait()
        self._news.clear()
        assert self._latest is not None
        return self._latest

    def _response(self, first: Reply | Refusal) -> Response:
        if isinstance(first, Refusal):
            return refusing(first)
        if self._prepared.request.stream:
            return StreamingResponse(self._events(first), headers=_STREAM_HEADERS, media_type="text/event-stream")
        message = {"role": "assistant", "content": first.text, "refusal": None}
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": first.finish}
        return JSONResponse(
            self._head | {"object": "chat.completion", "choices": [choice], "usage": self._usage(first)}
        )

    async def _events(self, reply: Reply | Refusal) -> AsyncIterator[str]:
        yield self._chunk({"role": "assistant", "content": ""})
        sent = 0
        while isinstance(reply, Reply):
            if new := reply.text[sent:]:
                sent += len(new)
                yield self._chunk({"content": new})
            if reply.finish:
                yield self._chunk({}, reply.finish)
                if self._prepared.request.include_usage:
                    yield self._event(choices=[], usage=self._usage(reply))
                yield "data: [DONE]\n\n"
                return
            reply = await self._next()
        yield f"data: {json.dumps(reply.body)}\n\n"

    def _chunk(self, delta: dict[str, str], finish: str | None = None) -> str:
        return self._event(choices=[{"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish}])

    def _event(self, **fields: Any) -> str:
        # The JSON is in ASCII, since some clients also end a line at U+2028.
        return f"data: {json.dumps(self._head | {'object': 'chat.completion.chunk'} | fields)}\n\n"

    def _usage(self, reply: Reply) -> dict[str, int]:
        read = len(self._prepared.question.prompt.ids)
        return {"prompt_tokens": read, "completion_tokens": reply.tokens, "total_tokens": read + reply.tokens}
