"""The live page's wiring: what each click and keystroke does."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import gradio as gr

from canvas_core import InputError, ModelError, Request, tag
from canvas_core.figures.markup import tokens
from canvas_core.figures.markup.text import alert, caption
from canvas_core.tagging import Tagging
from ui.examples import examples, stored_results
from ui.hosting.events import INSTANT, ON_MODEL
from ui.hosting.host import ModelHost
from ui.links import read_fragment
from ui.live import running
from ui.live.corrections import Corrections, cycled
from ui.live.form import DETECT, Values
from ui.live.layout import Layout
from ui.live.typed import PUT_BACK
from ui.visit import Visit

if TYPE_CHECKING:
    from canvas_core.lab import Counterparts, Lab


def build(page: gr.Blocks, models: ModelHost) -> None:
    view = Layout(models.methods)
    form, on = view.form, _Handlers(view, models)
    inputs = form.components | {view.visit, view.typed}
    outputs = form.components | view.run_outputs | {view.words, view.notices}
    typed = form.tagging_components | set(form.texts) | {view.typed}
    retagged = form.references | {view.words, view.notices}

    retag = [form.question.change, form.source.change, form.target.change]
    gr.on(retag, on.typing, typed, retagged, trigger_mode="always_last", **INSTANT)
    edits = [box.change for box in form.references]
    gr.on(edits, on.editing, typed, {view.notices}, trigger_mode="always_last", **INSTANT)
    gr.on(view.words.select, on.word_click, form.tagging_components, {view.words, form.corrections}, **INSTANT)

    gr.on([view.run.click, form.question.submit], on.run, inputs, outputs, trigger_mode="multiple", **ON_MODEL)
    gr.on(view.examples.select, on.example, inputs, outputs, trigger_mode="multiple", **ON_MODEL)
    # Not among the model's events, so that a visitor without a link never waits in their queue.
    page.load(None, None, view.link, js="() => /[#&]q=/.test(location.hash) ? location.hash : null", **INSTANT)
    gr.on(view.link.change, on.link, inputs | {view.link}, outputs, **ON_MODEL)
    gr.on(view.share.submit, on.followed_link, inputs, outputs, trigger_mode="multiple", **ON_MODEL)
    gr.on(view.stop.click, Visit.stop, view.visit, **INSTANT)

    drafting = gr.on(form.draft.click, on.draft, typed, {view.drafts, form.draft_note}, **ON_MODEL)
    # A step of its own, to see what was typed while the model translated.
    drafting.then(on.drafted, typed | {view.drafts}, retagged | {form.draft_note}, **INSTANT)
    gr.on(form.reset.click, on.reset, typed, {*form.default_settings(), view.notices}, **INSTANT)
    gr.on(view.notices.select, on.notice_click, typed, {*form.texts, view.notices}, **INSTANT)
    view.insights.wire(view.visit, models)


@dataclass
class _Handlers:
    view: Layout
    models: ModelHost

    def typing(self, values: Values) -> Values:
        return self._follow(values) | {self.view.words: self._words(values)} | self._notices(values)

    def editing(self, values: Values) -> Values:
        self._follow(values)
        return self._notices(values)

    def notice_click(self, values: Values, click: gr.EventData) -> Values:
        self._follow(values)
        if click.number == PUT_BACK:
            return values[self.view.typed].put_back(self.view.form) | self._notices(values)
        values[self.view.typed].use_here(self.view.form)
        return self._notices(values)

    def reset(self, values: Values) -> Values:
        return self._written(values, self.view.form.default_settings())

    def _follow(self, values: Values) -> Values:
        return values[self.view.typed].follow(self.view.form, values)

    def _notices(self, values: Values) -> Values:
        return {self.view.notices: values[self.view.typed].notices(self.view.form)}

    def _words(self, values: Values) -> str:
        if not (values[self.view.form.question] or "").strip():
            return tokens.no_words()
        try:
            return tokens.words(_tagging(self.view.form.tagging_request(values)), clickable=True)
        except InputError as error:
            return alert(str(error))

    def word_click(self, values: Values, click: gr.EventData) -> Values:
        form = self.view.form
        try:
            request = form.tagging_request(values)
            corrections = cycled(_tagging(request), tag(request.question, request.source, request.target), click.number)
        except InputError as error:
            return {self.view.words: alert(str(error))}
        return {form.corrections: corrections, self.view.words: self._words(values | {form.corrections: corrections})}

    def run(self, values: Values) -> Iterator[Values]:
        # Run can be pressed before the last keystroke has been answered.
        emptied = self._follow(values)
        left_out = values[self.view.typed].for_run(self.view.form)
        yield emptied | self._notices(values)
        yield from running.run(self.view, self.models, values | left_out)

    def example(self, values: Values, click: gr.EventData) -> Iterator[Values]:
        form, example = self.view.form, examples()[click.number]
        filled = {getattr(form, name): text for name, text in example.texts.items()}
        filled |= {form.source: "en", form.target: DETECT, form.passage: "", form.corrections: Corrections()}
        ready = self.models.settled.is_set() and self.models.lab is not None
        if not ready and (result := stored_results().get(example.question)):
            yield running.stored(self.view, values[self.view.visit], result)
            yield self._filled(values, filled)
        else:
            yield from self._fill_and_run(values, filled)

    def link(self, values: Values) -> Iterator[Values]:
        try:
            request = read_fragment(values[self.view.link] or "")
        except InputError as error:
            yield running.failed(self.view, error)
            return
        if request is None:
            yield {self.view.share: gr.skip()}
        else:
            yield from self._fill_and_run(values, self.view.form.filled_with(request), typed=True)

    def followed_link(self, values: Values, followed: gr.EventData) -> Iterator[Values]:
        yield from self.link(values | {self.view.link: followed.fragment})

    def draft(self, values: Values) -> Iterator[Values]:
        form = self.view.form
        try:
            request = form.tagging_request(values)
            yield {form.draft_note: caption("The model is translating…"), self.view.drafts: None}
            drafts = self.models.call(_drafts, request.but(target=_tagging(request).target))
        except (InputError, ModelError) as error:
            yield {form.draft_note: alert(str(error)), self.view.drafts: None}
            return
        yield {self.view.drafts: (request.question, drafts)}

    def drafted(self, values: Values) -> Values:
        form = self.view.form
        if values[self.view.drafts] is None:
            return self._notices(values)
        question, drafts = values[self.view.drafts]
        if question != values[form.question]:
            return {form.draft_note: caption("The question changed while the model translated it. Draft again.")}
        filled = {form.source_question: drafts.source_question, form.target_question: drafts.target_question}
        note = caption("Small models translate badly: check both drafts, then run.")
        return self._written(values, filled) | {form.draft_note: note}

    def _fill_and_run(self, values: Values, filled: Values, typed: bool = False) -> Iterator[Values]:
        yield self._filled(values, filled, typed)
        yield from running.run(self.view, self.models, values | filled)

    def _filled(self, values: Values, filled: Values, typed: bool = False) -> Values:
        return self._written(values, filled, typed) | {self.view.words: self._words(values | filled)}

    def _written(self, values: Values, filled: Values, typed: bool = False) -> Values:
        """The one way to write over the form's text, so that there is always a way back."""
        self._follow(values)
        values[self.view.typed].fill(self.view.form, filled, typed)
        return filled | self._notices(values)


def _drafts(lab: "Lab", request: Request) -> "Counterparts":
    return lab.draft_counterparts(request.question, request.source, request.target)


def _tagging(request: Request) -> Tagging:
    return tag(request.question, request.source, request.target, overrides=request.overrides)
