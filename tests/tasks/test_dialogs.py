import json
from collections import Counter
from pathlib import Path

import pytest

from canvas_core import InputError, tag
from canvas_core.data.corpus import load_corpus
from canvas_core.data.loader import load_questions
from canvas_core.data.rows import TASKS
from canvas_core.data.sets import select
from canvas_core.engine import pipeline
from canvas_core.measures.choices import chosen_letter
from canvas_core.study.settings import Study
from canvas_core.tasks.preparation import task_for
from canvas_core.tasks.questions import records
from canvas_core.tasks.questions.records import scores
from canvas_core.tasks.questions.report import build_report
from tests.tasks.studies import answers, finish

SAMPLE = Path(__file__).parents[1] / "samples" / "dialogs-v1.jsonl"
LUNCH = json.loads(SAMPLE.read_text(encoding="utf-8").splitlines()[0])
OPTIONS = ["Rice", "A. R. Rahman", "Three to one", "In the school hall", "Fried rice"]


@pytest.fixture
def read(tmp_path):
    def rows(*entries):
        path = tmp_path / "d.jsonl"
        path.write_text("\n".join(each if isinstance(each, str) else json.dumps(each) for each in entries))
        return load_questions(path).rows

    return rows


def asking(**changes):
    return LUNCH | {"questions": [LUNCH["questions"][0] | changes]}


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        *((reply, "C") for reply in ("C", "c", " (C) ", "**C**", "C. Three to", "Ｃ", "C - Three", "C\nBecause a")),
        *(
            (reply, "D")
            for reply in ("The answer is D.", "Answer: (D)", "A guess: option D", "It's in the school hall")
        ),
        ("A. R. Rahman", "B"),
        ("A. Rice", "A"),
        ("fried rice.", "E"),
        *((reply, None) for reply in ("", "F", "F. Soup", "A or B", "A, B", "A cat", "I'm not sure", "A. Rice\nB. A")),
        ("Rice, or three to one", None),
    ],
)
def test_the_letter_is_read_only_where_it_is_clear(reply, letter):
    assert chosen_letter(reply, OPTIONS) == letter


def test_the_version_1_sample_gives_a_row_per_question_and_topic():
    rows = load_questions(SAMPLE).rows
    assert [(row.id, row.condition, row.language, row.answers, row.passage_id, row.split) for row in rows] == [
        ("lunch/1", "qa", "es", ("Bread",), None, "test"),
        ("lunch/2", "knowledge", "es", ("Valencia",), "paella", "test"),
        ("lunch/topic", "topic", "es", ("Food",), None, "test"),
        ("dialog-2/topic", "topic", "ko", ("Travel",), None, None),
    ]
    assert rows[0].dialog.options == ("Wine", "Bread", "007")


def test_our_dialogs_are_balanced_and_each_passage_holds_its_answer():
    rows, passages = load_questions("dialogs").rows, load_corpus("dialogs").passages
    for task in TASKS:
        assert Counter(row.dialog.right for row in rows if row.condition == task) == dict.fromkeys("ABCDE", 8)
    assert len({(row.answers, row.dialog.right) for row in rows if row.condition == "topic"}) == 25
    assert Counter(len(row.dialog.languages) for row in rows if row.condition == "qa") == {2: 25, 3: 15}
    assert {len({turn.speaker for turn in row.dialog.turns}) for row in rows} == {3}
    for row in (row for row in rows if row.passage_id):
        assert row.answers[0].lower() in passages[row.passage_id].lower()
        assert row.answers[0].lower() not in row.dialog.transcript.lower()


def test_keys_may_be_in_any_case_and_others_are_named(tmp_path):
    entry = {key.title(): value for key, value in asking(**{"Passage ID": "p", "hint": "x"}).items()}
    (tmp_path / "theirs.json").write_text(json.dumps([entry | {"Note": 1}], indent=1))
    (tmp_path / "clean.jsonl").write_text(json.dumps(asking(passage_id="p")))
    questions = load_questions(tmp_path / "theirs.json")
    assert questions.rows == load_questions(tmp_path / "clean.jsonl").rows != []
    assert questions.unused_columns == ("Note", "hint")
    assert {name for row in questions.rows for name, _ in row.columns} == {"Note", "hint"}


def test_untidy_lines_read_like_clean_ones(read):
    turns = [{"speaker": " Ana", "text": "Hoy\xa0hago paella,\r\nare you coming? "}, LUNCH["turns"][1]]
    assert read("", asking(answer=" b") | {"turns": turns, "languages": ["Spanish", "en"], "x": 1}) == read(asking())


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (asking(answer="D"), "line 2: The answer 'D' is not a letter from A to C"),
        (asking(answer="AB"), "not a letter"),
        (asking(options=["Wine", "Wine"]), "are the same"),
        (asking(question=" "), "is empty"),
        (asking(question="\ud800"), "line 2"),
        (LUNCH | {"languages": ["en"]}, "two or more"),
        (LUNCH | {"languages": ["en", "xx"]}, "Unknown language"),
        (LUNCH | {"turns": ["Ana: Hola"]}, "turns.0"),
        (LUNCH | {"topic": None, "questions": []}, "neither"),
        (LUNCH | {"format_version": 2}, "newer"),
        (LUNCH, "repeats the id"),
        ('{"id": "a", "id": "b"}', "twice"),
        ("{", "line 2 is not JSON"),
    ],
)
def test_a_bad_line_is_named(read, entry, cause):
    with pytest.raises(InputError, match=cause):
        read(LUNCH, entry)


def test_tasks_are_chosen_and_what_dialogs_cannot_do_is_refused():
    questions = load_questions(SAMPLE)
    assert [row.id for row in select(questions.for_tasks(["qa"]), Study())] == ["lunch/1"]
    with pytest.raises(InputError, match="no task 'poem'"):
        questions.for_tasks(["poem"])
    with pytest.raises(InputError, match="Leave out --recommend"):
        select(questions, Study(recommend=True))


def test_the_dialog_is_the_span_and_the_options_are_outside_it(tiny_lab, tmp_path, monkeypatch):
    prompts, real, questions = [], pipeline.steps, load_questions(SAMPLE)
    monkeypatch.setattr(
        pipeline,
        "steps",
        lambda net, asked, size, **more: prompts.extend(q.prompt for q in asked) or real(net, asked, size, **more),
    )
    finish(tiny_lab, tmp_path, questions, languages=())
    for row, prompt in zip(select(questions, Study(limit=12)), prompts, strict=True):
        span, rest = (
            tiny_lab.network.chat.spelling(prompt.ids[part])
            for part in (slice(prompt.span.start, prompt.span.stop), slice(prompt.span.stop, None))
        )
        assert span == row.dialog.transcript + ("" if row.condition == "topic" else f"\n\n{row.question}")
        assert f"\n{row.dialog.right}. {row.answers[0]}\n" in rest


def test_both_other_languages_are_target_and_speakers_are_neither():
    (row,) = (row for row in load_questions("dialogs").rows if row.id == "tr-de-en-science/topic")
    request = task_for(load_questions("dialogs"), Study()).pose(row).request
    words = tag(request.question, request.source, request.target, overrides=request.overrides).words
    tags = {word.text: word.tag for word in words}
    assert [tags[word] for word in ("Sunum", "Abgabe", "worried", "Felix")] == ["target", "target", "source", "other"]


def test_a_run_scores_letters_and_reports_them_against_chance(tiny_lab, tmp_path, monkeypatch):
    settings = {"data": load_questions(SAMPLE), "languages": (), "rand": False}
    real = finish(tiny_lab, tmp_path / "real", **settings)
    assert answers(real) == answers(finish(tiny_lab, tmp_path / "alone", batch_size=1, **settings))
    assert all(record.answers["canvas"].alpha for record in real.records)

    # A random model gives no letters. Here base says nothing clear, and CANVAS always says B.
    said = iter(["Perhaps", "B."] * 4)
    monkeypatch.setattr(
        records, "scores", lambda reply, *rest: scores(reply.model_copy(update={"text": next(said)}), *rest)
    )
    tables = build_report([finish(tiny_lab, tmp_path / "scripted", **settings)]).tables
    found = {(row["task"], row["mix"], row["variant"]): row for row in tables["dialogs"].records()}

    def figures(*key):
        return [found[key][name] for name in ("n", "chance", "accuracy", "gain", "fixed", "unparsed")]

    assert figures("topic", "all", "base") == [2, 50, 0, None, None, 2]
    assert figures("topic", "all", "canvas") == [2, 50, 50, 50, 1, 0]
    assert figures("topic", "trilingual", "canvas") == [1, 50, 100, 100, 1, 0]
    assert figures("qa", "all", "canvas") == [1, pytest.approx(100 / 3), 100, 100, 1, 0]
    letters = [row[2:] for row in tables["letters"].rows if row[1] == "topic"]
    assert letters == [("right", 1, 1, 0, 0), ("base", 0, 0, 0, 2), ("canvas", 0, 2, 0, 0)]
    assert "gains" not in tables
