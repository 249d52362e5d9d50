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
from ui.visit import Visit

if TYPE_CHECKING:
    from canvas_core.lab import Counterparts, Lab


def build(page: gr.Blocks, models: ModelHost) -> None:
    view = Layout(models.methods)
    form, on = view.form, _Handlers(view, models)
    inputs = form.components | {view.visit}
    outputs = form.components | view.run_outputs | {view.words}
    typed = form.tagging_components | form.references | {view.visit}

    retag = [form.question.change, form.source.change, form.target.change]
    gr.on(retag, on.typing, typed, form.references | {view.words}, trigger_mode="always_last", **INSTANT)
    gr.on(view.words.select, on.word_click, form.tagging_components, {view.words, form.corrections}, **INSTANT)

    gr.on([view.run.click, form.question.submit], on.run, inputs, outputs, trigger_mode="multiple", **ON_MODEL)
    gr.on(view.examples.select, on.example, inputs, outputs, trigger_mode="multiple", **ON_MODEL)
    # Not among the model's events, so that a visitor without a link never waits in their queue.
    page.load(None, None, view.link, js="() => /[#&]q=/.test(location.hash) ? location.hash : null", **INSTANT)
    gr.on(view.link.change, on.link, [view.link, view.visit], outputs, **ON_MODEL)
    gr.on(view.share.submit, on.followed_link, view.visit, outputs, trigger_mode="multiple", **ON_MODEL)
    gr.on(view.stop.click, Visit.stop, view.visit, **INSTANT)

    gr.on(form.draft.click, on.draft, typed, form.references | {form.draft_note}, **ON_MODEL)
    gr.on(form.reset.click, form.default_settings, None, set(form.default_settings()), **INSTANT)
    view.insights.wire(view.visit, models)


@dataclass
class _Handlers:
    view: Layout
    models: ModelHost

    def typing(self, values: Values) -> Values:
        return {self.view.words: self._words(values), **self._outdated(values)}

    def _outdated(self, values: Values) -> Values:
        return values[self.view.visit].outdated(values[self.view.form.question], values)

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
        if emptied := self._outdated(values):
            yield emptied
        yield from running.run(self.view, self.models, values | emptied)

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

    def link(self, fragment: str | None, visit: Visit) -> Iterator[Values]:
        try:
            request = read_fragment(fragment or "")
        except InputError as error:
            yield running.failed(self.view, error)
            return
        if request is None:
            yield {self.view.share: gr.skip()}
        else:
            yield from self._fill_and_run({self.view.visit: visit}, self.view.form.filled_with(request))

    def followed_link(self, visit: Visit, followed: gr.EventData) -> Iterator[Values]:
        yield from self.link(followed.fragment, visit)

    def draft(self, values: Values) -> Iterator[Values]:
        form = self.view.form
        try:
            request = form.tagging_request(values)
            yield {form.draft_note: caption("The model is translating…")}
            drafts = self.models.call(_drafts, request.but(target=_tagging(request).target))
        except (InputError, ModelError) as error:
            yield {form.draft_note: alert(str(error))}
            return
        visit = values[self.view.visit]
        drafted = {form.source_question: drafts.source_question, form.target_question: drafts.target_question}
        visit.supplied, visit.supplied_for = visit.supplied | drafted, request.question
        yield drafted | {form.draft_note: caption("Small models translate badly: check both drafts, then run.")}

    def _fill_and_run(self, values: Values, filled: Values) -> Iterator[Values]:
        yield self._filled(values, filled)
        yield from self.run(values | filled)

    def _filled(self, values: Values, filled: Values) -> Values:
        form, values = self.view.form, values | filled
        visit = values[self.view.visit]
        visit.supplied, visit.supplied_for = {part: values[part] for part in form.references}, values[form.question]
        return filled | {self.view.words: self._words(values)}


def _drafts(lab: "Lab", request: Request) -> "Counterparts":
    return lab.draft_counterparts(request.question, request.source, request.target)


def _tagging(request: Request) -> Tagging:
    return tag(request.question, request.source, request.target, overrides=request.overrides)
