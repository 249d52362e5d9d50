import re
from statistics import fmean

import pytest

from canvas_core.figures import plots
from canvas_core.figures.markup import captions, tokens
from canvas_core.figures.markup.text import signed
from ui.examples import opening_result, stored_results

QUESTION = "Who wrote 오만과 편견?"


@pytest.mark.parametrize(("given", "missing"), [("source_question", "Korean"), ("target_question", "English")])
def test_one_counterpart_is_not_called_none(tiny_lab, given, missing):
    result = tiny_lab.compare(QUESTION, max_new_tokens=1, **{given: "Who wrote it?"})
    assert "only one of the two" in captions.bias_basis(result)
    assert f"Add the counterpart in {missing}" in captions.anchor_bias(result)


def test_identical_counterparts_give_no_lean(tiny_lab):
    result = tiny_lab.compare(QUESTION, max_new_tokens=1, source_question="Who is it?", target_question="Who is it? ")
    assert "Not measured" in captions.bias_basis(result)
    for text in (captions.anchor_bias(result), captions.lean(result), " ".join(result.notes)):
        assert "the same text" in text and "toward" not in text
    assert "disagree" not in captions.schedule(result)


def test_a_lead_has_no_symbol_and_names_the_way_that_canvas_moved_the_question():
    for result in stored_results().values():
        leads = (captions.bias_lead, captions.lean_lead, captions.schedule_lead, captions.similarity_lead)
        assert not set("αγρη") & set("".join(lead(result) for lead in leads))
        assert f"{abs(result.anchor_bias.details['canvas'].eta):.0%}" in captions.bias_lead(result)
    assert re.search("toward.*Korean.*of the way to.*English", captions.bias_lead(opening_result()))


def test_the_caption_quotes_the_means_of_the_curves_that_are_drawn(tiny_lab):
    result = tiny_lab.compare(QUESTION, max_new_tokens=1)
    text = captions.anchor_bias(result)
    base, canvas = (
        signed(fmean(trace.y[len(trace.y) // 2 :]), 3) for trace in reversed(plots.anchor_bias(result).data)
    )
    assert f"mean there is <b>{base}</b>" in text and f"With CANVAS that is <b>{canvas}</b>" in text
    assert f"normalised scale, the mean is {signed(result.anchor_bias.details['base'].upper_mean)} unsteered" in text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("اشرح لي machine learning بسرعة", "rtl"),
        ("מהו machine learning?", "rtl"),
        ("Internationalization کیا ہے", "rtl"),
        ("What is the capital of المملكة العربية السعودية?", "ltr"),
        ("12 + 3", "ltr"),
    ],
)
def test_the_direction_of_a_mixed_question(text, expected):
    assert tokens.direction(text) == expected
