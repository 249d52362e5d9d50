"""A study reads each row's options and answer type, shows the options, and scores by the type."""

import csv
import json

import pytest

from canvas_core import Endpoint, InputError, run_study
from canvas_core.data.loader import load_questions
from tests.endpoints import completion, scripted

PLANETS = ("Venus", "Mars", "Earth")
QUESTION = "Which 행성 is red?"


def saved(folder, *rows):
    with (folder / "questions.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(heading for row in rows for heading in row)))
        writer.writeheader()
        writer.writerows(rows)
    return folder / "questions.csv"


def study(data, out, reply):
    with scripted(lambda body: reply(body["messages"][-1]["content"])) as server:
        return run_study(data, Endpoint(server.url, "scripted"), out)


@pytest.mark.parametrize("answer", ["B", "b", "(B)", "Mars", "B. Mars"])
@pytest.mark.parametrize(
    "cells",
    [
        *({"options": cell} for cell in (json.dumps(PLANETS), str(list(PLANETS)), "Venus | Mars | Earth")),
        *(
            {"Choices": cell}
            for cell in ("Venus\nMars\nEarth", "A. Venus\nB. Mars\nC. Earth", "A) Venus B) Mars C) Earth")
        ),
        {"options": '["A. Venus", "B. Mars", "C. Earth"]'},
        {"options": '{"A": "Venus", "B": "Mars", "C": "Earth"}'},
        {"choices": '{"text": ["Venus", "Mars", "Earth"], "label": ["A", "B", "C"]}'},
        dict(zip("ABC", PLANETS, strict=True)),
        dict(zip(("option_a", "Option B", "option-c"), PLANETS, strict=True)),
    ],
)
def test_options_are_read_as_data_sets_write_them(tmp_path, cells, answer):
    questions = load_questions(saved(tmp_path, {"question": QUESTION, "answer": answer} | cells))
    (row,) = questions.rows
    assert row.options == PLANETS and not questions.unused_columns
    assert row.gold("en").accepts("B") and not row.gold("en").accepts("C. Earth")


@pytest.mark.parametrize(
    ("options", "answer", "cause"),
    [
        ("Venus, Mars", "B", r"row 2: A question has 2 to 26 options, and this has 1. Put \| between"),
        ("Venus|Mars", "1", "row 2: The answer '1' is no option's text, nor a letter from A to B"),
        ("A|AB|B|O", "B", 'may be two options. Write "C. B" or "B. AB"'),
    ],
)
def test_options_that_do_not_fit_their_answer_are_refused(tmp_path, options, answer, cause):
    with pytest.raises(InputError, match=cause):
        load_questions(saved(tmp_path, {"question": QUESTION, "options": options, "answer": answer}))


def test_options_are_shown_with_every_wording_and_the_letter_is_scored(tmp_path):
    row = {"question": QUESTION, "source_question": "Which planet is red?", "options": list(PLANETS), "answer": "B"}
    asked = []

    def reply(text):
        asked.append(text)
        return completion("C. Earth, not B" if "행성" in text else "Mars")

    run = study([row], tmp_path, reply)
    assert len(asked) == 2 and all("?\nA. Venus\nB. Mars\nC. Earth\n" in text for text in asked)
    marks = run.rows().set_index("variant")[["letter", "correct"]]
    assert marks.to_dict("index") == {
        "source": {"letter": "B", "correct": True},
        "base": {"letter": "C", "correct": False},
    }
    assert run.score(tmp_path / "again").rows().correct.tolist() == run.rows().correct.tolist()


def test_options_are_not_steered(tiny_lab, tmp_path):
    """Only the options have words of another language, so there is nothing to steer."""
    rows = [
        {"id": "options", "question": "Which planet is red?", "options": ["금성", "화성"], "answer": "B"},
        {"id": "question", "question": QUESTION, "options": ["금성", "화성"], "answer": "B"},
    ]
    lines = run_study(rows, tiny_lab, tmp_path, max_new_tokens=2).rows().query("variant == 'canvas'").set_index("id")
    assert lines.alpha.isna().to_dict() == {"options": True, "question": False}


def test_a_sum_that_was_cut_off_has_no_answer(tmp_path):
    row = {"question": "Tengo 8 cookies y me como 4. ¿Cuántas quedan?", "answer": "4"}
    said = completion("I have 8 and eat 4, which leaves 4 and")
    said[1]["choices"][0]["finish_reason"] = "length"
    assert study([row], tmp_path, lambda _: said).rows().correct.tolist() == [False]


def test_the_answer_type_column_decides_and_an_unknown_one_is_named(tmp_path):
    kinds = {"inferred": "", "text": "Text", "theirs": "entity", "typo": "txet"}
    rows = [
        {"id": name, "question": "Which 앨범?", "answer": "25", "answer_type": kind} for name, kind in kinds.items()
    ]
    path = saved(tmp_path, *rows)
    assert load_questions(path).faults == {"typo": ("unknown-type",)}
    run = study(path, tmp_path / "run", lambda _: completion("She made 21, and later 25."))
    for each in (run, run.score(tmp_path / "again")):
        assert each.rows().set_index("id").correct.to_dict() == {name: name == "text" for name in kinds}


def test_a_gold_date_that_may_be_two_days_is_named(tmp_path):
    rows = [
        {"id": day, "question": "When was 그날?", "answer": day} for day in ("01/02/2024", "25/12/2024", "2024-02-01")
    ]
    assert load_questions(saved(tmp_path, *rows)).faults == {"01/02/2024": ("ambiguous-date",)}
