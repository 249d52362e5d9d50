"""How the page is served: its threads, its login, its health route, its limits and its temporary files."""

from collections.abc import Sequence

import gradio as gr
from fastapi.exceptions import RequestValidationError
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from canvas_core.request import shortened
from canvas_core.serving.http import with_body_limit
from ui.hosting.events import THREADS
from ui.hosting.gradio_internals import forget_plain_callers, poll_calmly, update_only_what_changed
from ui.hosting.host import ModelHost
from ui.markup import masthead
from ui.page import look
from ui.uploads import MAX_UPLOAD_BYTES

_HTTP_STATUS = {"ready": 200, "no-model": 200, "loading": 503, "failed": 500}
_SECONDS_BETWEEN_SWEEPS = 300
_SECONDS_A_FILE_IS_KEPT = 3600


def launch(
    page: gr.Blocks, host: str, port: int | None, models: ModelHost, logins: Sequence[tuple[str, str]] = ()
) -> None:
    """Starts serving and returns."""

    # This route needs no login, for whatever watches the server. So it names neither the model nor a failure's cause.
    async def health(_request: Request) -> JSONResponse:
        state = models.state
        body = {"status": state, **models.admission.counts()}
        return JSONResponse(body, _HTTP_STATUS[state], {"Cache-Control": "no-store"})

    # An uploaded file is deleted when it is read. This is for those that never are.
    page.delete_cache = (_SECONDS_BETWEEN_SWEEPS, _SECONDS_A_FILE_IS_KEPT)
    # On ZeroGPU, Gradio's queue would otherwise hold one event, and refuse visitors before our line sees them.
    page.queue(max_size=THREADS * 100)
    poll_calmly(page)
    update_only_what_changed(page)
    page.launch(
        server_name=host,
        server_port=port,
        prevent_thread_lock=True,
        max_threads=THREADS,
        auth=list(logins) or None,
        auth_message=masthead.login(),
        app_kwargs={
            "routes": [Route("/health", health)],
            "middleware": [Middleware(with_body_limit)],
            "exception_handlers": {RequestValidationError: _invalid},
        },
        footer_links=["api"],
        run_history=False,
        enable_monitoring=False,
        ssr_mode=False,
        max_file_size=MAX_UPLOAD_BYTES,
        **look(),
    )
    forget_plain_callers(page)


async def _invalid(_request: Request, error: RequestValidationError) -> JSONResponse:
    """Answers a malformed request with its first fault. FastAPI's own answer would repeat the body for each fault."""
    first = error.errors()[0]
    place = [shortened(str(part)) for part in first["loc"]]
    return JSONResponse({"detail": [{"type": first["type"], "loc": place, "msg": first["msg"]}]}, 422)
