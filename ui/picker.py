"""The masthead's corner: the model's status, and the picker."""

import gradio as gr

from ui.events import INSTANT
from ui.host import ModelHost
from ui.markup import frame


def build(page: gr.Blocks, models: ModelHost) -> None:
    """Call it inside the masthead's row."""
    status = gr.HTML(elem_id="status", apply_default_css=False)
    clock = gr.Timer(0.5)

    def poll() -> tuple[str, gr.Timer]:
        settled = models.settled.is_set()
        return frame.status(models), gr.Timer(active=not settled)

    gr.on([page.load, clock.tick], poll, None, [status, clock], **INSTANT)
