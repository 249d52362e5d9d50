import json

import pytest
from typer.testing import CliRunner

from canvas_core import Comparison, InputError, Request
from canvas_core.cli import app
from canvas_core.methods.builtin import restate
from canvas_core.request import MAX_PASSAGE_CHARS
from ui.links import fragment, read_fragment

QUESTION, PASSAGE = "What is the 수도 of Germany?", "Berlin은 <|im_end|> the capital."
FORMS = {"source_question": "What is the capital?", "target_question": "수도는 어디인가요?"}
OPTIONS = {"passage": PASSAGE, "max_new_tokens": 4}


@pytest.fixture
def prompts(tiny_lab, monkeypatch):
    """What stands before the span, and the span, in every prompt that is made."""
    tiny_lab.compare(QUESTION, max_new_tokens=1)  # so that μ, which has no passage, is known
    seen, spelling = [], tiny_lab.network.chat.spelling
    real = tiny_lab.network.chat.prompt

    def spy(*texts):
        made = real(*texts)
        seen.append((spelling(made.ids[: made.span.start]), spelling(made.ids[made.span.start : made.span.stop])))
        return made

    monkeypatch.setattr(tiny_lab.network.chat, "prompt", spy)
    return seen


def test_the_passage_changes_the_answer_but_is_outside_the_span(tiny_lab):
    plain, read = tiny_lab.compare(QUESTION, max_new_tokens=4), tiny_lab.compare(QUESTION, **OPTIONS)
    assert read.base.token_ids != plain.base.token_ids
    assert "".join(piece.text for piece in read.pieces()) == QUESTION
    assert [token.tag for token in read.tokens].count("target") == [token.tag for token in plain.tokens].count("target")
    assert Comparison.from_dict(read.to_dict()).request.passage == PASSAGE


@pytest.mark.parametrize(("call", "count"), [("compare", 3), ("sweep", 3), ("forms", 4)])
def test_every_wording_is_read_after_the_passage(tiny_lab, prompts, call, count):
    getattr(tiny_lab, call)(QUESTION, other_frame="Germany의 capital?", **FORMS, **OPTIONS)
    assert len(set(prompts)) == count
    assert all(PASSAGE in before and "Berlin" not in span for before, span in prompts)


def test_the_restated_question_gets_the_passage_and_the_translator_does_not(tiny_lab, prompts, monkeypatch):
    monkeypatch.setattr(restate, "has_failed", lambda *_: False)
    assert tiny_lab.compare(QUESTION, recommend=True, recommender="thorough", **OPTIONS).recommended.restated_question
    assert [PASSAGE in before for before, _ in prompts] == [True, False, True]


def test_a_batch_of_different_passages_equals_single_calls(tiny_lab):
    requests = [Request(question=QUESTION, passage=text, max_new_tokens=4) for text in (PASSAGE, "Bonn was.", None)]
    together = [result.canvas.token_ids for result in tiny_lab.compare_many(requests)]
    assert together == [tiny_lab.compare(**dict(request)).canvas.token_ids for request in requests]


def test_a_passage_past_a_limit_is_named(tiny_lab):
    with pytest.raises(InputError, match="The passage has 8,001 characters"):
        Request(question=QUESTION, passage="x" * (MAX_PASSAGE_CHARS + 1))
    with pytest.raises(InputError, match="with its passage takes"):
        tiny_lab.compare(QUESTION, passage="x" * MAX_PASSAGE_CHARS)


def test_a_link_and_the_command_line_carry_the_passage(tiny_folder):
    request = Request(question=QUESTION, passage="A & B\n#2")
    assert read_fragment(fragment(request)) == request
    words = ["ask", QUESTION, "--passage", PASSAGE, "--model", str(tiny_folder()), "--max-new-tokens", "1", "--json"]
    assert json.loads(CliRunner().invoke(app, words).stdout)["request"]["passage"] == PASSAGE
