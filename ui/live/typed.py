"""The server's side of assets/page/typed.js, which keeps all that a visitor enters on the live page."""

import json
from typing import Any
from uuid import uuid4

import gradio as gr

from canvas_core.figures.markup.text import quoted
from ui.components import described
from ui.hosting.events import INSTANT
from ui.live.form import Form, Values

# The buttons are drawn anew each time, so the listeners are outside.
NOTICE_CLICKS = """
element.addEventListener("click", ({ target }) => {
    window.canvasTyped[target.dataset.do]?.();
    trigger("select");
});
"""
WORD_CLICKS = """
element.addEventListener("click", ({ target }) => {
    if (!target.matches("[data-number]")) return;
    const corrections = window.canvasCorrections.cycled(target, window.canvasTyped.value("corrections"));
    window.canvasTyped.enter("corrections", corrections);
    trigger("select");
});
watch("value", () => window.canvasLab.restoreFocus(element));
document.addEventListener("canvas:back", () => trigger("retry"));
"""


def wire(page: gr.Blocks, form: Form, notices: gr.HTML, words: gr.HTML, runs: list[Any]) -> None:
    """Connects the form to typed.js, with no call to the server. `runs` are the triggers that run the question."""
    outputs = [*form.fields.values(), notices, form.left_out]

    def on(triggers: Any, call: str, given: Any = None) -> None:
        js = f"(value) => {{ {call and f'window.canvasTyped.{call};'} return window.canvasTyped.updates(); }}"
        gr.on(triggers, None, given, outputs, js=js, **INSTANT)

    known = {
        name: described(box)
        | {"label": quoted(box.label), "text": box in form.texts, "reference": box in form.references}
        for name, box in form.fields.items()
    }
    on(page.load, f"restore({json.dumps(known)})")
    for name, box in form.fields.items():
        on(box.change, f"changed({json.dumps(name)}, value)", box)
    on(form.filling.change, "fill(value)", form.filling)
    on(runs, "run()")
    on([notices.select, words.select], "")


def filling(form: Form, filled: Values, typed: bool = False) -> Values:
    """The update that writes `filled` into the form. It is `typed` if a person wrote it, as in a link."""
    values = {name: filled[box] for name, box in form.fields.items() if box in filled}
    # The same values a second time must be a change too.
    return {form.filling: json.dumps({"values": values, "typed": typed, "id": uuid4().hex})}
