"""The live page's wiring: what each click and keystroke does."""

import base64
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import gradio as gr

from canvas_core import Comparison, InputError, Request, tag
from canvas_core.figures.markup import tokens
from canvas_core.figures.markup.text import alert, caption
from canvas_core.tagging import Tagging
from ui.examples import examples, opening_result, stored_results
from ui.hosting.events import INSTANT, ON_MODEL, on_failure
from ui.hosting.host import ModelHost
from ui.hosting.runs import Visit
from ui.links import methods_in, read_fragment
from ui.live import typed, updates
from ui.live.form import DETECT, Values
from ui.live.layout import Layout

if TYPE_CHECKING:
    from canvas_core.lab import Counterparts, Lab

_TRANSLATING = "The model is translating…"
_TO_ANSWERS = "() => document.getElementById('ask').scrollIntoView()"


def build(page: gr.Blocks, models: ModelHost) -> None:
    view = Layout(models)
    form, on = view.form, _Handlers(view, models)
    inputs, outputs = form.components | {view.visit}, view.run_outputs | {form.filling}
    runs = [view.run.click, form.question.submit, form.run_methods.click]
    restored = typed.wire(page, form, view.notices, view.words, runs)

    opening = view.stored(opening_result())
    shown = json.dumps({name: opening[part] for name, part in view.parts.items()}, ensure_ascii=False)
    # A link is looked for in the browser, so that a visitor without one never waits in the model's queue.
    opened = f"() => [...window.canvasResult.restore({shown}), window.canvasLab.openLink()]"
    restored.then(None, None, [*view.parts.values(), view.kept, view.link], js=opened, **INSTANT)
    gr.on(view.kept.change, _adopt, [view.visit, view.kept], **INSTANT)

    # The words are tagged after a step in the browser, by when all the fields that a link fills have their values.
    changes = [view.words.retry, *(box.change for box in form.tagging_components)]
    changed = gr.on(changes, None, js="() => {}", **INSTANT)
    changed.then(on.words, form.tagging_components, view.words, trigger_mode="always_last", **INSTANT)

    for event in (
        gr.on(runs, on.run, inputs, outputs, trigger_mode="multiple", **ON_MODEL),
        gr.on(view.examples.select, on.example, inputs, outputs, trigger_mode="multiple", **ON_MODEL),
        gr.on(view.link.change, on.link, inputs | {view.link}, outputs, **ON_MODEL),
        gr.on(view.share.submit, on.followed_link, inputs, outputs, trigger_mode="multiple", **ON_MODEL),
    ):
        on_failure(event, updates.without_result(view), view.answers, "There is no answer.")
    gr.on(view.stop.click, Visit.stop, view.visit, **INSTANT)
    gr.on(form.run_methods.click, None, js=_TO_ANSWERS, **INSTANT)

    drafting = form.draft.wire(on.draft, form.tagging_components, {view.drafts, form.draft_note}, form.draft_note)
    # The drafts are filled in by a step of their own, which sees what was typed while the model translated.
    drafting.success(on.drafted, {form.question, view.drafts}, {form.filling, form.draft_note}, **INSTANT)
    gr.on(form.reset.click, on.reset, None, {form.filling}, **INSTANT)
    for each in view.views:
        each.wire(view.visit, models)


@dataclass
class _Handlers:
    view: Layout
    models: ModelHost

    def reset(self) -> Values:
        return typed.filling(self.view.form, self.view.form.default_settings())

    def words(self, values: Values) -> str:
        if not (values[self.view.form.question] or "").strip():
            return tokens.no_words()
        try:
            request = self.view.form.tagging_request(values)
            shown = _tagging(request)
            return tokens.words(shown, _tagging(request.but(overrides=())) if request.overrides else shown)
        except InputError as error:
            return alert(str(error))

    def run(self, values: Values) -> Iterator[Values]:
        yield from updates.run(self.view, self.models, self.view.form.for_run(values))

    def example(self, values: Values, click: gr.EventData) -> Iterator[Values]:
        form, example = self.view.form, examples()[click.number]
        filled = {getattr(form, name): text for name, text in example.texts.items()}
        filled |= {form.source: "en", form.target: DETECT, form.passage: "", form.corrections: ""}
        ready = self.models.settled.is_set() and self.models.lab is not None
        if not ready and (result := stored_results().get(example.question)):
            yield updates.stored(self.view, values[self.view.visit], result)
            yield typed.filling(form, filled)
        else:
            yield typed.filling(form, filled)
            yield from updates.run(self.view, self.models, values | filled)

    def link(self, values: Values) -> Iterator[Values]:
        form, link = self.view.form, values[self.view.link] or ""
        try:
            if (request := read_fragment(link)) is None:
                yield {self.view.share: gr.skip()}
                return
            _tagging(request)  # Word tags that do not fit the question are refused before they are kept.
        except InputError as error:
            yield updates.failed(self.view, error)
            return
        methods = methods_in(link)
        filled = form.filled_with(request.but(rand=request.rand or "rand" in methods), methods)
        yield typed.filling(form, filled, typed=True)
        yield from updates.run(self.view, self.models, values | filled)

    def followed_link(self, values: Values, followed: gr.EventData) -> Iterator[Values]:
        yield from self.link(values | {self.view.link: followed.fragment})

    def draft(self, values: Values) -> Iterator[Values]:
        form = self.view.form

        def say(markup: str) -> Values:
            return {form.draft_note: markup, self.view.drafts: None}

        try:
            request = form.tagging_request(values)
            request = request.but(target=_tagging(request).target)
        except InputError as error:
            yield say(alert(str(error)))
            return
        if drafts := (yield from form.draft.doing(values, self.models, _TRANSLATING, say, _drafts, request)):
            yield {self.view.drafts: (request.question, drafts)}

    def drafted(self, values: Values) -> Values:
        form = self.view.form
        if values[self.view.drafts] is None:
            return {form.draft_note: gr.skip()}
        question, drafts = values[self.view.drafts]
        if question != values[form.question]:
            return {form.draft_note: caption("The question changed while the model translated it. Draft again.")}
        filled = {form.source_question: drafts.source_question, form.target_question: drafts.target_question}
        note = caption("Small models translate badly: check both drafts, then run.")
        return typed.filling(form, filled) | {form.draft_note: note}


def _adopt(visit: Visit, kept: str) -> None:
    """Lets the views behind a click look into the result that the browser has kept, given as JSON in base64."""
    if not visit.latest_run:
        visit.result = None
        with suppress(ValueError, InputError, RecursionError):
            visit.result = Comparison.from_dict(json.loads(base64.b64decode(kept)))


def _drafts(lab: "Lab", request: Request) -> "Counterparts":
    return lab.draft_counterparts(request.question, request.source, request.target)


def _tagging(request: Request) -> Tagging:
    return tag(request.question, request.source, request.target, overrides=request.overrides)
