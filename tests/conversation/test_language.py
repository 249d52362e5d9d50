import json
import subprocess
import sys

import pytest

from benchmarks.reply_language import LANGUAGES, SHORTEST, plain_lingua
from canvas_core import InputError, reply_language
from tests.needs import shared_file

CODE = "for item in the_list:\n    print(item)  # show every one of the things that we have found so far\n"
LETTER = "Dear Ann,\nThank you so much for the wonderful evening that we had at your house last week.\n" * 3


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Take an umbrella, since it may rain.", "en"),
        ("Nimm einen Schirm mit, es könnte regnen.", "de"),
        ("Lleva un paraguas, que puede llover.", "es"),
        ("带上雨伞，可能会下雨。", "zh"),
        ("خذ مظلة، فقد تمطر.", "ar"),
        (f"Usa este código:\n```python\n{CODE}```", "es"),
        (f"Nimm diesen Code:\n```python\n{CODE}", "de"),
        ("```text\nDas ist ein kleines Gedicht über den Regen.\n```", "de"),
        ("请看 https://example.com/the/best/books/of/the/year/for/children", "zh"),
        ('Ich empfehle dir "The Man Who Mistook His Wife for a Hat and Other Tales".', "de"),
        ("Te recomiendo *The Old Man and the Sea and All That Came After*.", "es"),
        ("我推荐《The Man Who Mistook His Wife for a Hat》。", "zh"),
        ('"Wer nicht wagt, der nicht gewinnt."', "de"),
        ("<think>The user wants me to answer in their own language, so I will.</think>Claro que sí.", "es"),
        (f"Aquí tienes la carta que me has pedido:\n{LETTER}Dime si quieres que cambie alguna de las frases.", "es"),
        (f"Claro, aquí va:\n{LETTER}", "en"),
        ("Of course. 你可以先去博物馆，然后在附近的咖啡馆休息一下。", "zh"),
        ("Je pense que vous devriez prendre un parapluie avec vous.", None),
        ("우산을 가져가세요.", None),
        ("傘を持って行ってください。", None),
        (f"```python\n{CODE}```", None),
        ("12 + 30 = 42 🎉", None),
        ("Fred " + "4. " * 90, None),
        ("", None),
        ("\ud800", None),
    ],
)
def test_the_language_of_a_reply(text, expected):
    assert reply_language(text, LANGUAGES) == expected
    assert reply_language(text, reversed(LANGUAGES)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Je pense que oui, mais pas ici.", "fr"),
        ("우산을 가져가세요.", "ko"),
        ("带上雨伞。", "zh"),
        ("傘を持って。", "ja"),
    ],
)
def test_without_candidates_any_language_is_named(text, expected):
    assert reply_language(text) == expected


def test_candidates_may_be_names_and_bad_input_is_explained():
    assert reply_language("Das ist ein Haus.", ["English", "de-AT"]) == "de"
    assert reply_language("Das ist ein Haus.", []) is None
    for text, candidates, cause in [
        (None, ["en"], "must be text"),
        ("a " * 60_000, ["en"], "limit is 100,000"),
        ("Hi", "en", "list of languages"),
        ("Hi", ["Klingon"], "Unknown language"),
    ]:
        with pytest.raises(InputError, match=cause):
            reply_language(text, candidates)


def test_it_needs_no_torch():
    script = (
        "import sys, canvas_core.conversation.crossturn.report, canvas_core.conversation.crossturn.runner;"
        "from canvas_core import reply_language; print(reply_language('你好', ['zh']), 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["zh", "False"]


def test_where_it_differs_from_plain_lingua_the_judge_mostly_sides_with_it():
    """benchmarks/reply_language.py reads them all. Here: those that lingua gets wrong, and a tenth of the rest."""
    rows = map(json.loads, shared_file("crossturn/judged_replies.jsonl").read_text("utf-8").splitlines())

    def agrees(row, found):
        return (found == row["expected_language"]) == row["judge_says_match"]

    right, wrong = [], []
    for row in rows:
        if len(row["reply"].strip()) >= SHORTEST:
            (right if agrees(row, plain_lingua(row["reply"])) else wrong).append(row)
    won = sum(agrees(row, reply_language(row["reply"], LANGUAGES)) for row in wrong)
    lost = sum(not agrees(row, reply_language(row["reply"], LANGUAGES)) for row in right[::10])
    assert won > 10 * lost
