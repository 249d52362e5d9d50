import gradio as gr
import pytest

from ui.live.form import Form
from ui.live.typed import Typed


@pytest.fixture(scope="module")
def form():
    with gr.Blocks():
        form = Form()
        form.add_question()
        form.add_counterparts()
        form.add_settings()
    return form


def boxes(form, **texts):
    return dict.fromkeys(form.texts, "") | {getattr(form, name): text for name, text in texts.items()}


def test_a_gold_answer_typed_before_any_question_belongs_to_the_first_that_is_run(form):
    typed = Typed()
    for question in ("", "W", "Who?"):
        typed.follow(form, boxes(form, question=question, gold="Ann"))
    assert typed.for_run(form) == {}
    assert typed.follow(form, boxes(form, question="Where?", gold="Ann")) == {}
    assert typed.for_run(form) == {form.gold: ""}


def test_a_late_keystroke_does_not_part_an_example_from_its_gold_answer(form):
    typed, mine, example = Typed(), boxes(form, question="Mine?"), boxes(form, question="Who?", gold="Ann")
    typed.follow(form, mine)
    typed.fill(form, example, typed=False)
    typed.follow(form, mine)
    typed.follow(form, example)
    assert typed.for_run(form) == {}


def test_putting_back_keeps_what_was_typed_since(form):
    typed = Typed()
    typed.follow(form, boxes(form, passage="First"))
    typed.fill(form, {form.passage: ""}, typed=False)
    for now, back in (("Second", "First"), ("First", "Second")):
        typed.follow(form, boxes(form, passage=now))
        assert typed.put_back(form) == {form.passage: back}
