"""One chat completion on its way to the client: a thread writes it, and the event loop sends it."""

import asyncio
import json
import secrets
import threading
import time
from collections.abc import AsyncIterator
from contextlib import closing, suppress
from typing import Any

from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from canvas_core.errors import InputError, ModelError
from canvas_core.serving.admission import Admission
from canvas_core.serving.refusals import Refusal, refusal_for
from canvas_core.serving.replier import Prepared, Replier, Reply
from canvas_core.serving.work import run_here

# Proxies would otherwise hold the stream back.
_STREAM_HEADERS = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}


def refusing(refusal: Refusal) -> Response:
    return JSONResponse(refusal.body, refusal.status, refusal.headers)


class Completion(Response):
    """The thread never waits for the client, so one that reads slowly holds no place."""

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
            # Only now, so that the client's next request finds its place free.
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
        # In ASCII, since some clients also end a line at U+2028.
        return f"data: {json.dumps(self._head | {'object': 'chat.completion.chunk'} | fields)}\n\n"

    def _usage(self, reply: Reply) -> dict[str, int]:
        read = len(self._prepared.question.prompt.ids)
        return {"prompt_tokens": read, "completion_tokens": reply.tokens, "total_tokens": read + reply.tokens}
