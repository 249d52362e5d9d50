import pytest

from canvas_core import tag
from canvas_core.tagging import Override
from ui.live.corrections import Corrections, cycled

TEXT = "Who wrote this book"


@pytest.mark.parametrize(
    ("edited", "kept"),
    [
        ("Who wrote this book?", [(4, 9)]),
        ("So who wrote this book", [(7, 12)]),
        ("wrote this book", [(0, 5)]),
        ("Who rewrote this book", []),
        ("Who wrotes this book", []),
        ("Who read this book", []),
        ("", []),
    ],
)
def test_a_correction_follows_its_word_until_the_word_changes(edited, kept):
    corrections = Corrections(TEXT, (Override(4, 9, "target"),))
    assert corrections.on(edited) == tuple(Override(*span, "target") for span in kept)


def test_three_clicks_go_through_the_tags_and_back():
    corrections, seen = Corrections(), []
    for _ in range(3):
        corrections = cycled(tag(TEXT, overrides=corrections.on(TEXT)), tag(TEXT), 4)
        seen.append(corrections.overrides)
    assert seen == [((4, 9, "target"),), ((4, 9, "other"),), ()]
