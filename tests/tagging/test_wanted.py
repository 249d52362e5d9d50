import subprocess
import sys
from types import SimpleNamespace

import pytest

from benchmarks.reply_language import CASES, lines_of
from canvas_core import InputError, wanted_language
from canvas_core.tagging import phrases
from canvas_core.tagging.wanted import given_language


@pytest.mark.parametrize("case", lines_of(CASES), ids=lambda case: case["kind"])
def test_what_the_user_wants(case):
    wanted = wanted_language(case["messages"])
    assert (wanted and wanted.writing.tag) in case["accepted"], case["messages"]


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Quero cancelar o meu pedido de onte", None),
        ("Quero cancelar o meu pedido de ontem", "pt"),
        ("Cal é a capital de Galicia e cantos habitantes ten?", None),
        ("malai yo kura thaha thiyena, timi kaha chau", None),
    ],
)
def test_one_word_of_a_close_relative_keeps_a_sentence_from_being_named(text, language):
    wanted = wanted_language([{"role": "user", "content": text}])
    assert (wanted and wanted.language) == language


def test_messages_may_have_any_shape_that_openai_takes():
    parts = [{"type": "image_url", "image_url": {"url": "x"}}, {"type": "text", "text": "Mera order kab aayega?"}]
    messages = [
        {"role": "user", "content": parts},
        SimpleNamespace(role="assistant", content=None),
        {"role": "tool", "content": "Reply in French. The parcel left the depot this morning."},
    ]
    wanted = wanted_language(iter(messages))
    assert (wanted.language, wanted.script) == ("hi", "Latin")
    assert wanted_language([{"role": "developer", "content": "Answer in German."}, *messages]).language == "de"
    assert wanted_language([]) is None


@pytest.mark.parametrize("messages", ["Hello", None, {"role": "user"}, ["Hello"], [{"role": "user", "content": 5}]])
def test_anything_else_is_refused(messages):
    with pytest.raises(InputError, match="must"):
        wanted_language(messages)


def test_the_question_after_a_very_long_text_is_read():
    text = "The bridge was built in ten years. " * 10_000 + "\n\n¿Qué significa este texto?"
    assert wanted_language([{"role": "user", "content": text}]).language == "es"


@pytest.mark.parametrize(
    ("locale", "tags"),
    [("zh", "zh zh-Hant"), ("zh-CN", "zh"), ("zh_TW", "zh-Hant"), ("zh-Hant", "zh-Hant"), ("en-SG", "en")],
)
def test_a_locale_may_name_a_chinese_script(locale, tags):
    wanted = given_language(locale)
    assert [each.tag for each in (wanted.writing, *wanted.also)] == tags.split()


def test_every_phrase_compiles_and_every_name_is_of_a_known_language():
    for code, table in phrases._tables().items():
        assert all(phrases.pattern_of(code, key) for key in table.keys() - {"names", "like"})
        assert all(map(given_language, table.get("names", {}).values()))


def test_it_needs_no_torch_pandas_or_scipy():
    script = (
        "import sys, canvas_core, canvas_core.measures.fidelity;"
        "wanted = canvas_core.wanted_language([{'role': 'user', 'content': '请用英文回答这个问题'}]);"
        "print(wanted.language, *{'torch', 'pandas', 'scipy'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["en"]
