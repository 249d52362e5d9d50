"""The trace's sentence, map and chart."""

import re

import pytest

from canvas_core import Request
from canvas_core.figures import trace as figures
from canvas_core.insight.results import Asked, Phrase, Trace
from canvas_core.result import Answer

EGYPT = Phrase(text="মিশর", source_text="Egypt", start=23, end=27)


def traced(*rows, answer="Dhaka", phrases=(EGYPT,), first_layer=7, **changes):
    """A row has a character for each layer: M is mended, h is over half, . is little and ? is not tried yet."""
    request = Request(question="What is the capital of মিশর?")
    answers = {
        name: Answer(text=text, token_ids=tuple(text.encode()), logprobs=(), finish="stop")
        for name, text in (("answer", answer), ("source_answer", "Cairo"))
    }
    return Trace(
        phrases=phrases,
        restored=[[{"M": 1.02, "h": 0.6, ".": 0.1, "?": None}[cell] for cell in row] for row in rows],
        mended=[[None if cell == "?" else cell == "M" for cell in row] for row in rows],
        reason=None,
        source_question="What is the capital of Egypt?",
        drafted=False,
        logprob=-1,
        source_logprob=-0.1,
        asked=Asked(request=request, target="bn", tokens=(), steered=True, first_layer=first_layer, last_layer=9),
        **answers,
    ).model_copy(update=changes)


@pytest.mark.parametrize(
    ("row", "answer", "sentence"),
    [
        ("MMMMMhh...", "Dhaka", "misreads মিশর. The English word mends the answer up to layer 4; CANVAS starts at 7."),
        ("hhhMMh....", "কায়রো", "the model answer in Bengali. The English word mends the answer from layer 3 to 4;"),
        ("MM.M......", "It is Cairo.", "words its answer. The English word mends the answer at 3 of the layers from 0"),
        ("hhh.......", "Dhaka", "The English word wins back at least half of the gap up to layer 2;"),
        ("MMMMMM....", "Cairo", "less sure of its answer: 37% against 90%. The English word wins back at least"),
        ("..........", "Dhaka", "No one phrase explains the gap. A patch of মিশর wins back 10% at most."),
    ],
)
def test_the_sentence_claims_only_what_the_map_shows(row, answer, sentence):
    assert sentence in re.sub("<.*?>", "", figures.finding(traced(row, answer=answer)))


def test_an_answer_that_is_right_is_not_called_misread():
    trace = traced("MMM.......")
    asked = trace.asked.model_copy(update={"request": trace.asked.request.but(gold="Dhaka")})
    assert "is right as it is" in figures.finding(trace.model_copy(update={"asked": asked}))


def test_the_sentence_names_the_phrase_that_mends():
    capital = Phrase(text="রাজধানী", source_text="capital city", start=0, end=1)
    said = figures.finding(traced("hhhhhhhh..", "MMM.......", phrases=(EGYPT, capital)))
    assert "রাজধানী" in said and "The English words mend the answer up to layer 2" in said


def test_an_unfinished_map_draws_what_is_known_and_concludes_nothing():
    drawn = traced("MMh???????")._repr_html_().partition("</style>")[2]
    assert (drawn.count('class="mended"'), drawn.count('class="pending"')) == (2, 7)
    assert "misreads" not in drawn and "grid-column:8/11" in drawn


def test_texts_stay_text_in_the_map_and_the_chart():
    hostile = Phrase(text="<img src=x>", source_text="<b>${x}", start=0, end=1)
    trace = traced("MMMh......", answer="<script>", phrases=(hostile,), drafted=True, source_question="<svg>")
    assert not re.search(r"<img|<script|<svg|\$\{", figures.view(trace))
    chart = trace.plot()
    assert tuple(chart.data[0].z[0]) == trace.restored[0] and "<" not in chart.layout.yaxis.ticktext[0]
    assert repr(trace).startswith("Trace(phrases=")
