"""Naming a file's own columns, and rows whose answer is a label."""

import json

import pytest
from openpyxl import Workbook

from canvas_core.data.corpus import load_corpus
from canvas_core.data.loader import is_unmixed, load_questions, load_unmixed
from canvas_core.data.rows import Row
from canvas_core.errors import InputError
from canvas_core.files.renaming import parse_columns
from canvas_core.tasks.crossturn.conversations import load_conversations

TABLE = [
    ["English", "Typed text", "intent", "note"],
    ["Ring my aunt", "meri aunt ko ring karo", "Call", "a"],
    ["Ring the vet", "vet ko ring karo", "call", "b"],
    ["Dim the lamp", "lamp dim kar do", "lights", "c"],
]
COLUMNS = {"question": "typed_text", "source_question": "English", "answer": "intent"}


def written(folder, suffix, table=TABLE):
    path, records = folder / f"own{suffix}", [dict(zip(table[0], row, strict=True)) for row in table[1:]]
    if suffix == ".xlsx":
        book = Workbook()
        for row in table:
            book.active.append(row)
        book.save(path)
    elif suffix == ".jsonl":
        path.write_text("".join(json.dumps(each) + "\n" for each in records))
    elif suffix == ".json":
        path.write_text(json.dumps({"version": 1, "items": records}))
    else:
        path.write_text("".join(("," if suffix == ".csv" else "\t").join(row) + "\n" for row in table))
    return path


@pytest.fixture(params=[".csv", ".tsv", ".xlsx", ".jsonl", ".json"])
def own(request, tmp_path):
    return written(tmp_path, request.param)


def test_named_columns_give_the_same_set_as_our_own_headings(own, tmp_path):
    questions = load_questions(own, columns=COLUMNS)
    assert questions.rows[2] == Row("row-3", "lamp dim kar do", "Dim the lamp", answers=("lights",))
    assert questions.unused_columns == ("note",)
    ours = written(tmp_path, ".csv", [["source_question", "question", "answer", "note"], *TABLE[1:]])
    assert load_questions(ours).sha256 == questions.sha256


@pytest.mark.parametrize("columns", [None, {"question": "typo"}, {"question": "Typed text", "answer": "typo"}])
def test_the_error_for_a_missing_column_lists_the_files_own(own, columns):
    with pytest.raises(InputError, match="Its columns are 'English', 'Typed text', 'intent', 'note'") as raised:
        load_questions(own, columns=columns)
    assert ("typo" in str(raised.value)) == bool(columns)


def test_a_named_column_takes_the_place_of_one_with_our_heading(tmp_path):
    path = written(tmp_path, ".csv", [["question", "mixed", "id", "kind"], ["Why?", "Kyon yaar?", "7", "x"]])
    named = {"question": "mixed", "source_question": "question", "id": "", "answer": "kind", "group": "kind"}
    (row,) = load_questions(path, columns=named).rows
    assert row == Row("row-1", "Kyon yaar?", "Why?", answers=("x",), group="x")
    assert row.columns == (("id (unused)", "7"),)


def test_a_dot_leads_into_json_and_options_can_be_named(tmp_path):
    path = tmp_path / "own.jsonl"
    path.write_text(json.dumps({"input": {"text": "Kaunsa fruit?"}, "picks": ["fig", "oak"], "answer": "fig"}))
    (row,) = load_questions(path, columns={"question": "input.text", "options": "picks"}).rows
    assert (row.question, row.candidates, row.right_candidates) == ("Kaunsa fruit?", ("fig", "oak"), ("fig",))


def test_unmixed_files_and_passages_take_named_columns(own):
    named = {"source_question": "English", "target_question": "Typed text"}
    assert load_unmixed(own, "en", columns=named)[0].target_question == "meri aunt ko ring karo"
    assert (is_unmixed(own, named), is_unmixed(own, COLUMNS)) == (True, False)
    with pytest.raises(InputError, match=r"canvas mix own.* --column source_question=English"):
        load_questions(own, columns=named)
    assert load_corpus(str(own), {"text": "English", "id": "note"}).passages["c"] == "Dim the lamp"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["question"], "NAME=HEADING"),
        (["question=a", "question=b"], "twice"),
        (["answer=intent", "gold=note"], "twice"),
        (["querry=English"], "Choose from: id, question"),
        (["question="], "must have a column for question"),
    ],
)
def test_a_column_that_cannot_be_meant_is_refused(tmp_path, flags, message):
    with pytest.raises(InputError, match=message):
        load_questions(written(tmp_path, ".csv"), columns=parse_columns(flags))


def test_conversations_take_named_keys(tmp_path):
    path = tmp_path / "chats.jsonl"
    path.write_text(json.dumps({"key": "a", "lang": "en", "turns": [{"role": "user", "content": "Hello?"}]}) + "\n")
    named = {"id": "key", "language": "lang", "messages": "turns"}
    assert list(load_conversations(str(path), named).items) == ["a"]
    with pytest.raises(InputError, match=r"Its columns are .*'key'"):
        load_conversations(str(path), named | {"id": "typo"})


def test_a_built_in_set_takes_no_columns():
    with pytest.raises(InputError, match="built-in set"):
        load_questions("everyday", columns=COLUMNS)


def test_labels_come_from_the_gold_answers_or_are_given(tmp_path):
    questions = load_questions(written(tmp_path, ".csv"), columns=COLUMNS)
    found, given = questions.with_labels(), questions.with_labels(["lights", "CALL", "music"])
    assert (questions.labels, found.labels, given.labels) == ((), ("Call", "lights"), ("CALL", "lights", "music"))
    assert [(row.answer_type, row.right_candidates) for row in given.rows[:2]] == [("label", ("CALL",))] * 2
    assert len({each.used.sha256 for each in (questions, found, given)}) == 3
    with pytest.raises(InputError, match="'lights' in row 4 is not among the labels"):
        questions.with_labels(["call", "music"])


def test_a_label_that_is_typed_another_way_is_the_same_label(tmp_path):
    rows = [["Kya?", label] for label in ("good.", "ｇｏｏｄ", "good", "good", "bad")]
    questions = load_questions(written(tmp_path, ".csv", [["question", "answer"], *rows])).with_labels()
    assert (questions.labels, questions.rows[0].answers) == (("bad", "good"), ("good",))


def test_dev_rows_are_usable_and_have_a_gold_answer(tmp_path):
    rows = [
        ["Ek?", "1", "train"],
        ["Do?", "2", "test"],
        ["Teen?", "", "dev"],
        ["...", "4", "dev"],
        ["Che?", "6", "dev"],
    ]
    questions = load_questions(written(tmp_path, ".csv", [["question", "answer", "split"], *rows]))
    assert {row.question for row in questions.dev_rows} == {"Ek?", "Che?"}
