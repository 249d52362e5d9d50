"""The rule, given answers of our choosing, and then on real and tiny models through every door."""

import json
import math
import sys
from types import SimpleNamespace

import pytest

from canvas_core import InputError, Request, tag
from canvas_core.cli import main
from canvas_core.engine.decoding import Generation
from canvas_core.methods.builtin.restate import restate
from canvas_core.methods.builtin.thorough import thorough
from canvas_core.methods.checks import flaw
from canvas_core.methods.method import Case
from canvas_core.methods.prompts import restating_question

QUESTION = "Germany의 수도는 어디인가요?"
RESTATED = "What is the capital of Germany?"


@pytest.fixture
def said(tiny_lab):
    def generation(text, probability):
        """`text` with its first token at this probability, and the rest certain."""
        ids = (*tiny_lab.network.chat.tokenizer.encode(text), 2)
        return Generation(ids, (math.log(probability), *[0.0] * (len(ids) - 1)), "stop")

    return generation


@pytest.fixture
def decide(tiny_lab, said):
    def run(base, canvas, *replies, method=restate):
        """The choice, and the text of each question that the method asked on the way."""
        network = tiny_lab.network
        answers = {"base": said(*base), "canvas": said(*canvas)}
        plan = method(Case(network, Request(question=QUESTION), tag(QUESTION), answers))
        asked, reply, replies = [], None, iter(replies)
        try:
            while True:
                prompt = plan.send(reply).prompt
                asked.append(network.chat.text(prompt.ids[prompt.span.start : prompt.span.stop]))
                reply = SimpleNamespace(variants={"base": SimpleNamespace(generation=said(*next(replies)))})
        except StopIteration as end:
            return end.value, asked

    return run


def test_a_sure_base_answer_costs_nothing_more(decide):
    for canvas in (("Munich", 0.25), ("Berlin", 0.99), ("Germany", 0.99)):
        choice, asked = decide(("Berlin", 0.2), canvas)
        assert (choice.origin, asked) == ("base", [])


def test_a_much_surer_canvas_answer_casts_doubt(decide):
    choice, asked = decide(("Bonn", 0.16), ("Berlin", 0.99), (RESTATED, 0.5), ("Berlin", 0.5))
    assert (choice.origin, len(asked)) == ("canvas", 2)


@pytest.mark.parametrize("base", [("Munich", 0.1), ("Germany", 0.99), ("독일", 0.99)], ids=["unsure", "echo", "script"])
def test_a_doubtful_one_is_asked_again_in_one_language(decide, tiny_lab, base):
    choice, asked = decide(base, ("Germany", 0.9), (RESTATED, 0.5), ("Berlin", 0.8))
    assert asked == [QUESTION, RESTATED]
    assert (choice.origin, choice.restated_question) == ("restated", RESTATED)
    assert choice.answer.text(tiny_lab.network) == "Berlin"


@pytest.mark.parametrize("restatement", [("What is 수도?", 0.9), (RESTATED, 0.01), ("", 0.9)])
def test_a_failed_restatement_is_not_answered_and_canvas_can_stand_in(decide, restatement):
    choice, asked = decide(("Germany", 0.9), ("Berlin", 0.3), restatement)
    assert (choice.origin, choice.restated_question, asked) == ("canvas", None, [QUESTION])


def test_with_nothing_surer_base_stays_with_a_warning(decide):
    choice, _ = decide(("Berlin", 0.1), ("Germany", 0.9), (RESTATED, 0.5), ("Berlin", 0.01))
    assert choice.origin == "base"
    assert "do not rely" in choice.reason


def test_thorough_doubts_sooner_and_never_gives_up(decide):
    choice, _ = decide(("Bonn", 0.4), ("Bonn", 0.4), (RESTATED, 0.001), ("Berlin", 0.9), method=thorough)
    assert choice.origin == "restated"


@pytest.mark.parametrize(
    ("answer", "found"),
    [
        ("Madrid", None),
        ("The capital of Spain is Madrid.", None),
        ("The answer is Spain.", "repeats"),
        ("Why?", "question"),
        ("", "empty"),
    ],
)
def test_flaws(answer, found):
    reason = flaw(answer, tag("¿Cuál es la capital de Spain?"))
    assert found in reason if found else reason is None


@pytest.mark.parametrize(
    ("question", "answers"),
    [
        (
            "Which is a 포유류? A) Whale B) Shark",
            ["A", "A.", "(A)", "B", "The answer is A", "A) Whale", "B) Shark", "Shark"],
        ),
        ("¿Spain no está en Europe?", ["No", "No.", "Yes"]),
        ("What is 0 곱하기 5?", ["0", "The answer is 0."]),
        ("What is the 기호 for addition?", ["+", "-", "€", "%", "="]),
        ("Which 혈액형 is rarest?", ["A", "A-"]),
        ("Which γράμμα stands for 3.14?", ["π"]),
        ("Which is 더 큰, Mars or Earth?", ["Earth", "The answer is Earth."]),
    ],
)
def test_a_short_answer_is_an_answer(question, answers):
    assert {answer: flaw(answer, tag(question)) for answer in answers} == dict.fromkeys(answers)


@pytest.mark.parametrize(
    ("answer", "found"),
    [
        ("Mars or Earth", "repeats"),
        ("The answer is", "repeats"),
        ("...", "empty"),
        ("지", "script"),
        ("A?", "question"),
    ],
)
def test_a_short_reply_can_still_be_no_answer(answer, found):
    assert found in flaw(answer, tag("Which is 더 큰, Mars or Earth?"))


@pytest.mark.parametrize(
    ("so_far", "ends"),
    [(("What is", 0.5), False), ((RESTATED, 0.5), True), (("What is 수", 0.5), True), (("What", 0.01), True)],
)
def test_a_restatement_ends_at_its_question_mark_or_its_failure(tiny_lab, said, so_far, ends):
    assert restating_question(tiny_lab.network, tag(QUESTION), 0.05).enough(said(*so_far)) == ends


def test_base_and_canvas_are_untouched_and_only_the_last_result_is_done(tiny_lab):
    plain = tiny_lab.compare(QUESTION, max_new_tokens=4)
    *earlier, last = tiny_lab.stream(QUESTION, max_new_tokens=4, recommend=True, recommender="restate")
    assert plain.recommended is None
    assert last.answers == plain.answers
    assert not any(result.done or result.recommended for result in earlier)
    assert last.done
    assert last.to_dict()["recommended"].keys() >= {"text", "origin", "reason", "restated_question"}


def test_a_question_too_long_to_restate_still_gets_a_recommendation(tiny_lab):
    result = tiny_lab.compare("Who wrote " + "한" * 130, max_new_tokens=2, recommend=True, recommender="restate")
    assert result.recommended.text in (result.base.text, result.canvas.text)


@pytest.mark.parametrize("name", ["shout", "canvas", "os:getcwd"])
def test_a_request_can_name_only_a_listed_recommender(tiny_lab, name):
    with pytest.raises(InputError, match="restate, thorough"):
        tiny_lab.compare(QUESTION, recommend=True, recommender=name)


@pytest.mark.slow
def test_the_api_a_batch_the_cli_and_a_study_recommend_alike(real_lab, tmp_path, monkeypatch, capsys):
    def canvas(*arguments):
        monkeypatch.setattr(sys, "argv", ["canvas", *map(str, arguments)])
        with pytest.raises(SystemExit, match="0"):
            main()
        return capsys.readouterr().out

    golds = {
        "¿Cuál es la capital de France?": "Paris",
        "Australiaの首都はどこですか？": "Canberra",
        "Who wrote Hamlet?": "Shakespeare",
    }
    requests = [Request(question=text, max_new_tokens=12, recommend=True, recommender="thorough") for text in golds]
    alone = [real_lab.compare(**dict(request)).recommended for request in requests]
    assert {"restated", "base"} <= {each.origin for each in alone}
    for each in alone:
        if each.origin == "restated":
            assert each.text == real_lab.compare(each.restated_question, max_new_tokens=12).base.text
    assert [result.recommended.token_ids for result in real_lab.compare_many(requests)] == [a.token_ids for a in alone]

    flags = [
        "--model",
        real_lab.info.name,
        "--dtype",
        "float32",
        "--max-new-tokens",
        12,
        "--recommend",
        "--recommender",
        "thorough",
    ]
    assert json.loads(canvas("ask", requests[0].question, "--json", *flags))["recommended"]["text"] == alone[0].text
    data, run = tmp_path / "questions.csv", tmp_path / "run"
    data.write_text("question,answer\n" + "".join(f"{text},{gold}\n" for text, gold in golds.items()), "utf-8")
    canvas("bench", "run", "--data", data, "--out", run, *flags)
    rows = {
        row["texts"]["question"]: row["answers"]
        for row in map(json.loads, (run / "results-0001.jsonl").read_bytes().splitlines())
    }
    assert [(rows[text]["recommended"]["text"], rows[text]["recommended"]["origin"]) for text in golds] == [
        (a.text, a.origin) for a in alone
    ]

    table = json.loads(canvas("bench", "report", run, "--json"))["tables"]["recommended"]
    for cells in table["rows"]:
        row = dict(zip((column["name"] for column in table["columns"]), cells, strict=True))
        gain = sum(each["recommended"]["correct"] - each[row["against"]]["correct"] for each in rows.values())
        assert row["correct_gain"] == pytest.approx(100 * gain / 3)
    assert len(table["rows"]) == 2
