import pytest

from canvas_core.tagging import Override
from ui.live.corrections import Corrections

TEXT = "Who wrote this book"


@pytest.mark.parametrize(
    ("edited", "kept"),
    [
        ("Who wrote this book?", [(4, 9)]),
        ("So who wrote this book", [(7, 12)]),
        ("wrote this book", [(0, 5)]),
        ("So who wrote this book, then?", [(7, 12)]),
        ("who wrote this book, and who wrote that one", []),
        ("Who wrote this book, and who wrote that one", [(4, 9)]),
        ("Who wrote 오만과 편견?", []),
        ("Who rewrote this book", []),
        ("Who wrotes this book", []),
        ("Who read this book", []),
        ("", []),
    ],
)
def test_a_correction_follows_its_word_until_the_word_changes(edited, kept):
    corrections = Corrections(TEXT, (Override(4, 9, "target"),))
    assert corrections.on(edited) == tuple(Override(*span, "target") for span in kept)


@pytest.mark.parametrize(
    ("text", "span", "edited", "kept"),
    [
        ("me gusta el book", (0, 2), "me and my friend want a dog", []),
        ("what is a pan de dulce", (10, 13), "What is a pan de dulce?", [(10, 13)]),
        ("no sé, no tengo time", (7, 9), "Hm, no sé, no tengo time!", [(11, 13)]),
        ("Russia的currency是什么", (6, 7), "请问Russia的currency是什么？", [(8, 9)]),
    ],
)
def test_a_correction_outlasts_edits_on_both_sides_but_not_a_new_question(text, span, edited, kept):
    assert Corrections(text, (Override(*span, "other"),)).on(edited) == tuple(Override(*at, "other") for at in kept)


def test_corrections_are_read_as_they_were_written():
    corrections = Corrections('Who "wrote" 🙂 책', (Override(5, 10, "target"),))
    assert Corrections.read(corrections.written()) == corrections


@pytest.mark.parametrize(
    "kept",
    [
        None,
        "{",
        "[]",
        "[" * 100_000,
        '{"text": 3, "overrides": []}',
        '{"text": "Hi", "overrides": [[0, 2, "blue"]]}',
        '{"text": "Hi", "overrides": [[0, 9, "target"]]}',
    ],
    ids=lambda kept: str(kept)[:50],
)
def test_damaged_corrections_count_as_none(kept):
    assert Corrections.read(kept) == Corrections()
