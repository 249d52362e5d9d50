"""The masthead's corner: the model's status, the login, and the picker over the operator's list."""

from typing import Any

import gradio as gr

from canvas_core import InputError, ModelError
from canvas_core.figures.markup.text import alert, caption
from ui.components import html
from ui.hosting.events import INSTANT
from ui.hosting.host import ModelHost
from ui.hosting.model_list import memory_needs
from ui.markup import masthead

_SECONDS_WHILE_LOADING = 0.5
_SECONDS_AT_REST = 5


def build(page: gr.Blocks, models: ModelHost) -> None:
    """Adds the model's status and the picker. Call it inside the masthead's row."""
    status = html(elem_id="status")
    clock = gr.Timer(_SECONDS_WHILE_LOADING)

    def poll(shown: str | None, request: gr.Request) -> tuple[Any, gr.Timer]:
        loading = models.state == "loading"
        markup = masthead.status(models) + masthead.account(request.username)
        # Where the model can be switched, every open page has to hear of it.
        active = loading or bool(models.model_list.models)
        timer = gr.Timer(_SECONDS_WHILE_LOADING if loading else _SECONDS_AT_REST, active=active)
        # Drawing it again would fold a remark that is being read.
        return gr.skip() if markup == shown else markup, timer

    refreshing = [page.load, clock.tick]
    if models.model_list.models:
        refreshing.append(_picker(models, clock).then)
    for listen in refreshing:
        listen(poll, status, [status, clock], **INSTANT)


def _picker(models: ModelHost, clock: gr.Timer) -> Any:
    """Adds the model picker, and gives the event of a switch. The page sends a place in the list, never a name."""
    listed = models.model_list.models
    with gr.Accordion("Change model", open=False, elem_id="picker"):
        choices = [(_label(model), place) for place, model in enumerate(listed)]
        choice = gr.Dropdown(choices, value=None, label="Model, and the memory it needs", filterable=False)
        key = gr.Textbox(label="Operator key", type="password", visible=bool(models.model_list.key))
        button = gr.Button("Switch", variant="primary", size="md", elem_id="switch")
        note = html(caption("It changes for every open page. A new model is downloaded first."), elem_id="switch-note")

    started = gr.State(False)

    def switch(place: int | None, given_key: str | None, request: gr.Request) -> tuple[str, bool]:
        try:
            models.model_list.check(given_key, request.headers)
            if type(place) is not int:
                raise InputError("Choose a model from the list.")
            if (lab := models.lab) and lab.info.name == listed[place]:
                return caption("That model is in use already."), False
            models.switch(listed[place])
        except (InputError, ModelError) as error:
            return alert(str(error)), False
        return caption("Requests under way end on the old model. The status above shows how the switch goes."), True

    def outcome(awaited: bool) -> Any:
        """Says how a switch ended. The open picker covers the status's remarks, so it has to give the reason itself."""
        if not awaited or models.state == "loading":
            return gr.skip()
        reason = models.switch_failure or models.failure
        return alert(reason) if reason else caption("The model was switched."), False

    switched = gr.on([button.click, key.submit], switch, [choice, key], [note, started], **INSTANT)
    for listen in (switched.then, clock.tick):
        listen(outcome, started, [note, started], **INSTANT)
    return switched


def _label(model: str) -> str:
    needs = memory_needs(model)
    return f"{model.rpartition('/')[2]}: {needs}" if needs else model
