"""All that touches Gradio's private parts. Check this file whenever Gradio is upgraded."""

import copy
from types import SimpleNamespace
from typing import Any

from gradio import Blocks, skip
from gradio.context import LocalContext
from gradio.state_holder import SessionState, StateHolder


def poll_calmly(page: Blocks) -> None:
    """Makes Gradio check its queue less often than 1,000 times a second, which slows a model on a CPU."""
    page._queue.sleep_when_free = 0.02
    page._queue.progress_update_sleep_when_free = 0.25


def update_only_what_changed(page: Blocks) -> None:
    """Makes Gradio rebuild only the outputs that an update names. Rebuilding all takes 0.1 s for each token drawn."""
    postprocess = page.postprocess_data

    async def postprocess_changed(block_fn: Any, predictions: Any, state: SessionState | None) -> list[Any]:
        if not (isinstance(predictions, dict) and predictions and predictions.keys() < set(block_fn.outputs)):
            return await postprocess(block_fn, predictions, state)
        narrowed = copy.copy(block_fn)
        narrowed.outputs = list(predictions)
        changed = dict(zip(predictions, await postprocess(narrowed, predictions, state), strict=True))
        return [changed.get(output, None if output.stateful else skip()) for output in block_fn.outputs]

    page.postprocess_data = postprocess_changed  # type: ignore[method-assign]


def visitor_left() -> bool:
    """Whether the event being handled has lost its connection or its login.

    Gradio itself looks at the connection only when a handler yields, and at the login only when an event begins.
    """
    if (event := _event()) is None:
        return False
    tokens = LocalContext.blocks.get().app.tokens  # type: ignore[union-attr]
    logged_out = bool(event.username) and not any(cookie in tokens for cookie in event.request.cookies.values())
    return logged_out or not event.alive


def visitor() -> str | None:
    """Names the open page that the event being handled came from."""
    event = _event()
    return event and event.session_hash


def _event() -> Any:
    page, event_id = LocalContext.blocks.get(None), LocalContext.event_id.get(None)
    return page._queue.event_ids_to_events.get(event_id) if page and event_id else None


def forget_plain_callers(page: Blocks) -> None:
    """Keeps no session for a plain HTTP call.

    Call it once the page is launched. Tabs and `gradio_client` keep their sessions.
    """
    sessions = _Sessions()
    sessions.set_blocks(page)
    page.app.state_holder = sessions


class _Sessions(StateHolder):
    """Gradio's store of sessions, but it keeps none for a plain HTTP call, which never comes back to its session.

    Gradio would describe every component for it, which takes 50 ms from the model, and keep 10,000, at 0.35 MB each.
    """

    def __getitem__(self, session_id: str) -> SessionState:
        if session_id not in self.blocks._queue.event_ids_to_events:
            return super().__getitem__(session_id)
        no_components: Any = SimpleNamespace(default_config=self.blocks.default_config, blocks={})
        return SessionState(no_components)
