import pytest

from canvas_core.errors import InputError
from canvas_core.tagging import tag

TEXT = "Which país borders Zorblat 바다?"
REFERENCES = {
    "source_question": "Which country touches the sea?",
    "target_question": "¿Qué país toca Zorblat?",
}


def target_words(text, **options):
    return [word.text for word in tag(text, **options).words if word.tag == "target"]


def test_unicode_sees_only_scripts():
    assert target_words(TEXT, target="es", tagger="unicode") == ["바다"]


def test_paper_asks_lingua_only_when_the_target_shares_the_script():
    text = "Which país touches the 바다?"
    assert target_words(text, target="es", tagger="paper") == ["país", "바다"]
    assert target_words(text, target="ko", tagger="paper") == ["바다"]


def test_paper_without_a_target_uses_the_detected_one():
    assert tag("Which país has the most people?", tagger="paper").target == "es"


def test_source_words_calls_every_other_word_target():
    assert target_words(TEXT, tagger="source-words", **REFERENCES) == ["país", "borders", "Zorblat", "바다"]


def test_oracle_follows_the_references_even_against_lingua():
    references = {"source_question": "Which país?", "target_question": "¿Qué the?"}
    assert target_words("Which país touches the 바다?", target="es", tagger="oracle", **references) == ["the", "바다"]


@pytest.mark.parametrize(
    ("tagger", "given", "missing"),
    [("source-words", "target_question", "source question"), ("oracle", "source_question", "target question")],
)
def test_missing_reference(tagger, given, missing):
    with pytest.raises(InputError, match=f"needs the {missing}"):
        tag(TEXT, tagger=tagger, **{given: REFERENCES[given]})
