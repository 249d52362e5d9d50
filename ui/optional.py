"""Parts of the page that come and go.

Not through Gradio's `visible`: when that changes together with the values inside, the browser can put the old values
back, and the charts stay empty. So a part holds a hidden switch, which page.css reads.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gradio as gr

from ui.components import html

SHOWN, HIDDEN = "<i></i>", ""


@contextmanager
def optional(kind: type[gr.Column | gr.Row], *classes: str, **options: Any) -> Iterator[gr.HTML]:
    """A column or row that starts hidden. Gives its switch, to be set to SHOWN or HIDDEN."""
    with kind(elem_classes=["optional", *classes], **options):
        yield html(HIDDEN, elem_classes="switch")


def shown_if(condition: object) -> str:
    return SHOWN if condition else HIDDEN
