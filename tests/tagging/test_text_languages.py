"""The languages of model-written texts, when none is known to be the source."""

import pytest

from canvas_core.tagging import word_scores
from canvas_core.tagging.text_languages import read_ahead, text_languages


@pytest.mark.parametrize(
    ("text", "language", "script"),
    [
        ("Who wrote Hamlet?", "en", "Latin"),
        ("Wo liegt Paris?", "de", "Latin"),
        ("Please refund कर दो", "hi", "Devanagari"),
        ("amar order ta kobe ashbe bolte parben?", "bn", "Latin"),
        ("enakku intha product venum, eppo kidaikum?", "ta", "Latin"),
        ("skolko stoit dostavka v drugoy gorod", "ru", "Latin"),
        ("Naomba unisaidie na akaunti yangu", "sw", "Latin"),
        ("Onde podo mercar un billete de tren para mañá?", "und", "Latin"),
        ("मलाई भोलि बिहान काठमाडौं जानु पर्छ", "und", "Devanagari"),
        ("Dia do dalan laho tu huta i, amang?", "und", "Latin"),
        ("12 + 30 = 42", None, None),
    ],
)
def test_the_main_language(text, language, script):
    assert text_languages(text)[:2] == (language, script)


@pytest.mark.parametrize(
    "text",
    [
        "Hi",
        "ok ji",
        "Hola, buenos días",
        "thank you so much",
        "Hi John, thanks a lot!",
        "order status",
        "よろしくお願いします",
        "Привет",
    ],
)
def test_a_greeting_or_a_word_or_two_decides_nothing(text):
    found = text_languages(text)
    assert found.language is None
    assert found.parts


@pytest.mark.parametrize(
    ("text", "expected", "language"),
    [
        ("como estas amigo", "pt", "pt"),
        ("como estas amigo", "es", "es"),
        ("mujhe ye kitab bahut pasand hai", "ur", "ur"),
        ("Non sei onde queda a estación, pero xa vou buscala", "gl", "gl"),
        ("Non sei onde queda a estación, pero xa vou buscala", "es", "und"),
        ("Je ne sais pas où se trouve la gare", "es", "fr"),
    ],
)
def test_an_expected_language_wins_only_a_close_call(text, expected, language):
    assert text_languages(text, [(expected, "Latin")]).language == language


def test_a_result_does_not_depend_on_what_was_read_with_it(monkeypatch):
    texts = ["ban co the giup toi khong", "bạn có thể giúp tôi không", "ya3ni keda", "mera order kab aayega"]
    monkeypatch.setattr(word_scores, "_MEMORY", {})
    read_ahead(texts)
    together = list(map(text_languages, texts))
    monkeypatch.setattr(word_scores, "_MEMORY", {})
    monkeypatch.setattr(word_scores, "REMEMBERED_WORDS", 7)
    assert list(map(text_languages, texts)) == together
    assert len(word_scores._MEMORY["Latin"]) <= 7
