"""OpenAI's routes for chat: /v1/chat/completions and /v1/models."""

import secrets
import time
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect

from canvas_core.errors import InputError, ModelError
from canvas_core.request import shortened
from canvas_core.serving.admission import Admission
from canvas_core.serving.bodies import with_body_limit
from canvas_core.serving.completion import Completion, refusing
from canvas_core.serving.completion_request import read_request
from canvas_core.serving.refusals import Refusal, refusal_for
from canvas_core.serving.replier import Prepared, Replier
from canvas_core.serving.work import failures_explained

_ROUTES = "This server has POST /v1/chat/completions, GET /v1/models and GET /health."


def build_app(replier: Replier, admission: Admission, name: str, key: str | None = None) -> FastAPI:
    """`name` is what clients call the model."""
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
