"""What Gradio remembers about whoever calls the server."""

from types import SimpleNamespace
from typing import Any

from gradio import Blocks
from gradio.state_holder import SessionState, StateHolder


def forget_plain_callers(page: Blocks) -> None:
    """For a page that is launched. Tabs and `gradio_client` keep their sessions."""
    sessions = _Sessions()
    sessions.set_blocks(page)
    page.app.state_holder = sessions


class _Sessions(StateHolder):
    """A plain HTTP call has a session of its own, under the event's id, and never comes back to it.

    Gradio would describe every component for it, which takes 50 ms from the model, and keep 10,000, at 0.35 MB each.
    """

    def __getitem__(self, session_id: str) -> SessionState:
        if session_id not in self.blocks._queue.event_ids_to_events:
            return super().__getitem__(session_id)
        no_components: Any = SimpleNamespace(default_config=self.blocks.default_config, blocks={})
        return SessionState(no_components)
