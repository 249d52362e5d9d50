import lingua
import pytest
import wordfreq

from canvas_core.errors import InputError
from canvas_core.tagging import language_code, language_name, languages
from canvas_core.tagging.catalogue import catalogue
from canvas_core.tagging.segments import SCRIPTS


@pytest.mark.parametrize(
    ("spelling", "code"),
    [
        *[("KO", "ko"), ("kor", "ko"), (" korean ", "ko"), ("zho", "zh"), ("chi", "zh"), ("cmn", "zh")],
        *[("zh-CN", "zh"), ("zh_Hant_TW", "zh"), ("es-419", "es"), ("Toba Batak", "bbc"), ("tgl", "tl")],
        *[("nor", "nb"), ("und", "und")],
    ],
)
def test_language_code(spelling, code):
    assert language_code(spelling) == code


@pytest.mark.parametrize("spelling", ["xx", "", "Klingon", "en-", "not-a-language", None, 3, ["en"]])
def test_unknown_language(spelling):
    with pytest.raises(InputError, match="Unknown language"):
        language_code(spelling)


def test_names():
    assert language_name("mar") == "Marathi"
    assert language_name("und") == "Undetermined language"
    assert list(languages().values()) == sorted(languages().values())
    assert all(language_code(name) == code for code, name in languages().items())


def test_the_catalogue_matches_the_installed_libraries():
    entries = catalogue().values()
    assert {entry.wordfreq for entry in entries} - {None} == set(wordfreq.available_languages("small"))
    assert {entry.code for entry in entries if entry.lingua} == {
        known.iso_code_639_1.name.lower() for known in lingua.Language.all()
    }
    assert {script for entry in entries for script in entry.scripts} == set(SCRIPTS)
