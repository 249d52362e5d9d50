"""How the page's own handlers are wired. None of them is a public route."""

from typing import Any

# Model runs that may be under way at once. They take turns at each step, and each holds its own cache.
CONCURRENT_RUNS = 4

_PRIVATE: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden"}
# Past the queue, so that typing and Stop answer while the model is busy.
INSTANT: dict[str, Any] = _PRIVATE | {"queue": False}
ON_MODEL: dict[str, Any] = _PRIVATE | {"concurrency_limit": CONCURRENT_RUNS, "concurrency_id": "model"}
