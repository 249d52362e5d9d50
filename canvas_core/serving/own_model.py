"""Our own model behind the chat routes, and a completion on its way from the model's thread to the client."""

import asyncio
import json
import secrets
import threading
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, closing, suppress
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse

from canvas_core.errors import InputError, ModelError
from canvas_core.request import shortened
from canvas_core.serving.admission import Admission
from canvas_core.serving.completion_request import read_request
from canvas_core.serving.http import MAX_BODY_BYTES, Refusal
from canvas_core.serving.replier import PreparedReply, Replier, Reply
from canvas_core.serving.routes import STREAM_HEADERS, ChatCall
from canvas_core.serving.work import run_here


class OwnModel:
    """`name` is what clients call the model."""

    body_limit = MAX_BODY_BYTES

    def __init__(self, replier: Replier, admission: Admission, name: str) -> None:
        self._replier, self._admission, self._name, self._created = replier, admission, name, int(time.time())

    async def call(self, request: Request, held: AsyncExitStack) -> ChatCall:
        asked = await run_in_threadpool(read_request, await request.body())
        self._check_model(asked.model)

        async def ask(note: str) -> Response:
            prepared = await run_in_threadpool(self._replier.prepare, asked, note)
            reply = _ThreadedReply(self._replier, prepared, self._admission, self._name)
            held.callback(reply.gone.set)
            return await reply.response()

        return ChatCall(asked.messages, ask)

    async def models(self, request: Request, name: str | None) -> Response:
        self._check_model(name)
        model = {"id": self._name, "object": "model", "created": self._created, "owned_by": "canvas-lab"}
        model["max_model_len"] = self._replier.context
        return JSONResponse(model if name else {"object": "list", "data": [model]})

    def counts(self) -> dict[str, int]:
        return self._admission.counts()

    async def close(self) -> None:
        """Does nothing, since each reply's thread ends by itself."""

    def _check_model(self, asked: str | None) -> None:
        if asked not in (None, self._name):
            said = f"There is no model {shortened(str(asked))!r} here. Ask for {self._name!r}."
            raise Refusal(said, "model", "model_not_found", 404)


class _ThreadedReply:
    """A reply that is written in a thread. That never waits for the client, so a slow one holds no place."""

    def __init__(self, replier: Replier, prepared: PreparedReply, admission: Admission, model: str) -> None:
        self._replier, self._prepared, self._admission = replier, prepared, admission
        self._head = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time()), "model": model}
        self._loop = asyncio.get_running_loop()
        self._latest: Reply | Exception | None = None
        self._news = asyncio.Event()
        self.gone = threading.Event()

    async def response(self) -> Response:
        threading.Thread(target=self._write, name="completion").start()
        # The status waits for the first token, since a full line or a failure must still be able to set it.
        first = await self._next()
        if self._prepared.request.stream:
            return StreamingResponse(self._events(first), headers=STREAM_HEADERS, media_type="text/event-stream")
        message = {"role": "assistant", "content": first.text, "refusal": None}
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": first.finish}
        return JSONResponse(
            self._head | {"object": "chat.completion", "choices": [choice], "usage": self._usage(first)}
        )

    def _write(self) -> None:
        replier, last = self._replier, None
        try:
            with (
                self._admission.turn(self.gone.is_set),
                closing(run_here(replier.lab, lambda _: replier.stream(self._prepared), ())) as replies,
            ):
                while not self.gone.is_set() and not (last := next(replies)).finish:
                    if self._prepared.request.stream:
                        self._tell(last)
        except (InputError, ModelError) as error:
            self._tell(error)
        else:
            # The place is given up before the last reply is sent, so that the client's next request finds it free.
            self._tell(last)

    def _tell(self, news: Reply | Exception | None) -> None:
        self._latest = news
        with suppress(RuntimeError):  # The server has stopped.
            self._loop.call_soon_threadsafe(self._news.set)

    async def _next(self) -> Reply:
        await self._news.wait()
        self._news.clear()
        if isinstance(self._latest, Exception):
            raise self._latest
        assert self._latest is not None
        return self._latest

    async def _events(self, reply: Reply) -> AsyncIterator[str]:
        yield self._chunk({"role": "assistant", "content": ""})
        sent = 0
        while True:
            if new := reply.text[sent:]:
                sent += len(new)
                yield self._chunk({"content": new})
            if reply.finish:
                break
            reply = await self._next()
        yield self._chunk({}, reply.finish)
        if self._prepared.request.include_usage:
            yield self._event(choices=[], usage=self._usage(reply))
        yield "data: [DONE]\n\n"

    def _chunk(self, delta: dict[str, str], finish: str | None = None) -> str:
        return self._event(choices=[{"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish}])

    def _event(self, **fields: Any) -> str:
        # The JSON is in ASCII, since some clients also end a line at U+2028.
        return f"data: {json.dumps(self._head | {'object': 'chat.completion.chunk'} | fields)}\n\n"

    def _usage(self, reply: Reply) -> dict[str, int]:
        read = len(self._prepared.question.prompt.ids)
        return {"prompt_tokens": read, "completion_tokens": reply.tokens, "total_tokens": read + reply.tokens}
