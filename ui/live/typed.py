"""The server's side of assets/page/typed.js, which keeps all that a visitor enters on the live page."""

import json
from collections.abc import Collection
from typing import Any
from uuid import uuid4

import gradio as gr

from canvas_core.figures.markup.text import quoted
from ui.components import described
from ui.examples import examples
from ui.hosting.events import INSTANT
from ui.live.form import AskForm, Values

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


def wire(page: gr.Blocks, form: AskForm, notices: gr.HTML, words: gr.HTML, runs: list[Any]) -> Any:
    """Connects the form to typed.js, with no call to the server, and gives the event that restores it.

    `runs` are the triggers that run the question.
    """

    def on(triggers: Any, call: str, given: Any = None, written: Collection[Any] = form.fields.values()) -> Any:
        """`written` are the fields that `call` can write in."""
        boxes = {name: box for name, box in form.fields.items() if box in written}
        first = call and f"window.canvasTyped.{call};"
        js = f"(value) => {{ {first} return window.canvasTyped.updates({json.dumps(list(boxes))}); }}"
        return gr.on(triggers, None, given, [*boxes.values(), notices, form.left_out], js=js, **INSTANT)

    known = {
        name: described(box)
        | {"label": quoted(box.label), "text": box in form.texts, "reference": box in form.references}
        for name, box in form.fields.items()
    }
    for name, box in form.fields.items():
        on(box.change, f"changed({json.dumps(name)}, value)", box, form.references)
    on(form.filling.change, "fill(value)", form.filling)
    on(runs, "run()", written=form.references)
    on([notices.select, words.select], "")
    return on(page.load, f"restore({json.dumps(known)}, {json.dumps(examples()[0].texts)})")


def filling(form: AskForm, filled: Values, typed: bool = False) -> Values:
    """The update that writes `filled` into the form. It is `typed` if a person wrote it, as in a link."""
    # The same values a second time must be a change too.
    return {form.filling: json.dumps({"values": form.named(filled), "typed": typed, "id": uuid4().hex})}
