"""The word swap for romanised languages. The questions are model-written."""

from types import SimpleNamespace

import pytest

from canvas_core import tag
from canvas_core.methods.dictionary import Entry
from canvas_core.methods.glosses import glossed, glosses, listed_glosses
from canvas_core.methods.lexicon import Lexicon, in_own_script, lexicon, lexicon_languages
from canvas_core.tagging.romanised import romanisations


def swapped(question, target=None, **options):
    return glossed(question, listed_glosses(tag(question, target=target, **options)))


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Kenya ki rajdhani kya hai?", "Kenya’s capital what is?"),
        ("Dracula novel kisne likha tha?", "Dracula novel who wrote?"),
        ("mujhe kal ke weather ke bare me batao", "me tomorrow’s weather about tell"),
        ("Colosseum entha countryil ullathu?", "Colosseum which country in is?"),
        ("Peruvin thalainagaram enna?", "Peru’s capital what?"),
        ("TELEPHONE YAAR KANDU PIDICHANGA", "TELEPHONE who invented"),
        ("Mozart e desam lo puttadu?", "Mozart which country in born?"),
        ("saleedu ki enni legs untayi", "spider to how many legs are"),
        ("Hamlet ke likhechilen, tumi ki jano?", "Hamlet who wrote, you what know?"),
    ],
)
def test_only_the_foreign_words_change_and_they_keep_their_places(question, expected):
    assert swapped(question) == expected


@pytest.mark.parametrize("typed", ["ethanai", "yethanai", "eththanai", "edhanai", "etthanay"])
def test_a_word_is_known_however_it_is_spelled(typed):
    assert lexicon("ta").english(typed) == "how many"


@pytest.mark.parametrize(
    ("code", "typed", "english"),
    [
        ("ta", "naattil", "country in"),
        ("ta", "puthagathin", "book’s"),
        ("ta", "kandupidithavargal", "invented"),
        ("te", "deshaniki", "country to"),
        ("te", "meterlu", "meters"),
        ("hi", "bnaya", "made"),
        ("hi", "dikhao", "show"),
        ("kn", "deshadalli", "country in"),
        ("ml", "rajyathil", "country in"),
        ("gu", "deshma", "country in"),
    ],
)
def test_endings_and_stems(code, typed, english):
    assert lexicon(code).english(typed) == english


@pytest.mark.parametrize("name", ["Martin", "Chaplin", "Kalam", "Brazil", "Berlin", "Manila", "Paris", "Effil"])
def test_a_name_that_looks_like_a_word_or_has_an_ending_is_left(name):
    assert swapped(f"{name} enga iruku?", "ta") == f"{name} where is?"


def test_an_article_is_no_question_word_beside_a_real_one():
    assert swapped("a spider ki enni legs untayi?", "te") == "a spider to how many legs are?"


def test_the_users_tags_hold():
    assert swapped("Enna song yaar paadinar?", "ta") == "what song who sang?"
    assert swapped("Enna song yaar paadinar?", "ta", overrides=[(0, 4, "source")]) == "Enna song who sang?"


def test_a_question_taken_for_a_relative_gets_the_lexicon_that_fits():
    assert swapped("Nile entha naatil ullathu endru sollunga", "ml") == "Nile which country in is tell"


@pytest.mark.parametrize(
    ("question", "source"),
    [("Wer schrieb den Roman Dracula?", "en"), ("¿Cuál es la rajdhani de Kenya, kya hai?", "es")],
)
def test_other_languages_and_other_sources_are_left(question, source):
    assert swapped(question, source=source) == question


def test_an_unlisted_word_goes_to_the_dictionary_in_its_own_script(monkeypatch):
    assert (in_own_script("samachar", "hi"), in_own_script("stolitsa", "ru")) == ("समाचार", "столица")
    small = SimpleNamespace(look_up=lambda words: [Entry("capital", 0.9 * (word == "столица")) for word in words])
    monkeypatch.setattr("canvas_core.methods.glosses.dictionary", lambda source: small)
    question = "kakaya stolitsa u Kenya"
    assert glossed(question, glosses(tag(question, target="ru"))) == "kakaya capital u Kenya"


def test_a_written_entry_comes_before_an_aligned_one():
    known = Lexicon("dog = kutthaa", aligned="cat = kutthaa billii")
    assert (known.english("kutthaa"), known.english("billii")) == ("dog", "cat")


@pytest.mark.parametrize("code", lexicon_languages())
def test_each_lexicon_is_of_a_language_that_the_tagger_reads_and_gives_up_on_nonsense(code):
    assert code in romanisations()
    assert [lexicon(code).english(word) for word in ("xqzvxqzv", "ka" * 1000)] == [None, None]
