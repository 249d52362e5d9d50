"""Whether a reply is correct, by the type of its answer. All cases are model-written."""

import json
import random
from pathlib import Path

import pytest

from canvas_core.measures.choices import listed_options
from canvas_core.measures.scores import Gold

CASES = [json.loads(line) for line in (Path(__file__).parent / "score_cases.jsonl").read_text("utf-8").splitlines()]

# "? question | gold | alias", then lines of right replies (+) and wrong ones (-). "…" ends one that was cut off.
TABLE = (Path(__file__).parent / "judged_replies.txt").read_text("utf-8")


def cases():
    for line in TABLE.strip().split("\n"):
        mark, text = line[0], line[2:].replace(r"\n", "\n")
        if mark == "?":
            question, *answers = text.split(" | ")
        else:
            yield from ((question, answers, reply, mark == "+") for reply in text.split(" ¦ "))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["kind"])
def test_the_cases_that_were_once_scored_wrongly(case):
    assert Gold((case["answer"],), questions=(case["question"],)).accepts(case["reply"]) == case["correct"]


@pytest.mark.parametrize(("question", "answers", "reply", "correct"), list(cases()))
def test_a_reply_is_judged_by_the_answer_that_it_gives(question, answers, reply, correct):
    gold = Gold(tuple(answers), questions=(question,))
    assert gold.accepts(reply.removesuffix("…"), cut_off=reply.endswith("…")) == correct


@pytest.mark.parametrize(
    ("gold", "answer_type"),
    [
        *((gold, "number") for gold in ("8", "Eight", "-273", "$5", "1.5 million", "5 km", "1914", "3/4")),
        *((gold, "date") for gold in ("9 November 1989", "1989-11-09", "May 2011", "July 4", "25/12/2024")),
        *((gold, "yes-no") for gold in ("Yes", "no.", "TRUE")),
        *(
            (gold, "text")
            for gold in ("A", "007", "50 Cent", "U2", "Apollo 11", "May", "44 BC", "One Direction", "1980s")
        ),
    ],
)
def test_the_type_follows_from_the_gold_answer(gold, answer_type):
    assert Gold((gold,)).answer_type == answer_type


def test_a_declared_type_wins():
    reply = "She made 21, and later 25."
    assert not Gold(("25",)).accepts(reply) and Gold(("25",), declared="text").accepts(reply)
    assert Gold(("About 8 Legs",), declared="number").accepts("eight")
    assert Gold(("C",), declared="choice").letter("A is wrong. So C") == "C"


def test_other_languages_are_read_as_the_source_and_as_the_target():
    assert Gold(("8",), "es").accepts("Una araña tiene ocho patas.") and Gold(("8",), target="es").accepts("Ocho")
    assert Gold(("9 November 1989",), target="es").accepts("El 9 de noviembre de 1989")
    assert not Gold(("Madrid",), "es").accepts("No es Madrid.") and not Gold(("Madrid",), "es").accepts("Lima o Madrid")
    assert not Gold(("北京",), "zh").accepts("不是北京") and not Gold(("서울",), "ko").accepts("서울이 아닙니다")


def test_a_gold_date_that_may_be_two_days_is_compared_as_it_is_written():
    gold = Gold(("01/02/2024",))
    assert gold.is_ambiguous_date and gold.accepts("On 01/02/2024.")
    assert not gold.accepts("1 February 2024") and not gold.accepts("January 2, 2024")
    assert not Gold(("01/02/2024", "2024-02-01")).is_ambiguous_date


def test_initials_are_no_options():
    assert listed_options("Did A. B. Guthrie write it?") == listed_options("Who was Cecil B. DeMille?") == ()


def test_no_reply_or_gold_answer_makes_it_fail():
    pieces = [*{word for question, _, reply, _ in cases() for word in f"{question} {reply}".split(" ")}]
    pieces, draw = [*sorted(pieces), "1/0", "9" * 5000, "31/31/2020", "\ud800"], random.Random(0)
    for _ in range(600):
        reply, gold, question = (" ".join(draw.choices(pieces, k=draw.randint(0, most))) for most in (12, 2, 8))
        judged = Gold((gold,), draw.choice(["en", "es", "bbc"]), (f"{question} or {gold}",) * draw.randint(0, 1))
        assert judged.accepts(f"{reply} {gold} {question}", cut_off=draw.random() < 0.3) in (True, False)
        assert not judged.accepts("")
