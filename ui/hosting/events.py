"""How the page's own handlers are wired. None of them is a public route."""

import json
from typing import Any

from canvas_core.serving.admission import MOST_RUNNING, MOST_WAITING

# Gradio's queue cannot refuse the model's events alone, so it lets through more than `Admission` ever holds.
_MODEL_EVENTS = MOST_RUNNING + MOST_WAITING + 16
# A request that waits holds a thread. Threads start only when needed, and Gradio's usual 40 stay free for the rest.
THREADS = _MODEL_EVENTS + 40

_PRIVATE: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden"}
# These events skip the queue, so that typing and Stop answer while the model is busy.
INSTANT: dict[str, Any] = _PRIVATE | {"queue": False}
MODEL_QUEUE: dict[str, Any] = {"concurrency_limit": _MODEL_EVENTS, "concurrency_id": "model"}
ON_MODEL: dict[str, Any] = _PRIVATE | MODEL_QUEUE


def on_failure(event: Any, updates: dict[Any, Any], alert_in: Any, missing: str = "") -> None:
    """If the server is not reached, refuses or dies, the browser alone draws `updates` and says why in `alert_in`."""
    others = {part: value for part, value in updates.items() if part is not alert_in}
    js = f"() => [window.canvasConnection.alert({json.dumps(missing)}), ...{json.dumps(list(others.values()))}]"
    event.failure(None, None, [alert_in, *others], js=js, **INSTANT)
