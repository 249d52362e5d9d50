import pytest

from canvas_core import tag
from canvas_core.engine.presets import PRESETS
from canvas_core.figures.markup import answers, tokens
from canvas_core.measures.scores import Gold
from canvas_core.progress import Progress
from canvas_core.tagging import Tagging, Word
from ui.examples import examples, stored_results
from ui.hosting.host import ModelHost
from ui.launch import default_host
from ui.markup import masthead


@pytest.mark.parametrize(
    ("text", "other", "expected"),
    [
        ("It is Berlin.", "It is Bonn.", "It is <mark>Berlin</mark>."),
        ("Leo Tolstoy", "Jane Austen", "<mark>Leo Tolstoy</mark>"),
        ("北京市", "南京市", "<mark>北</mark>京市"),
        ("<b>same</b>", "<b>same</b>", "&lt;b&gt;same&lt;/b&gt;"),
    ],
)
def test_only_the_differences_are_marked(text, other, expected):
    assert answers.marked(text, other) == expected


def test_doubtful_words_and_a_language_without_a_list_are_pointed_out():
    words = (Word("me", 0, 2, "target", confidence=0.6), Word("too", 3, 6, "source"))
    shown = tokens.words(Tagging("me too", "en", "es", words))
    assert shown.count("doubtful") == 1
    assert "Spanish, 60% sure" in shown
    assert "no word list" in tokens.words(tag("Menene babban birnin France?", target="ha"))


def test_the_status_shows_progress_then_the_model_and_why_it_was_chosen(tiny_lab):
    loading = ModelHost()
    loading.progress = Progress("Downloading it: 1.0 of 4.0 GB", 0.25)
    assert 'value="0.250"' in masthead.status(loading)
    assert "1.0 of 4.0 GB" in masthead.status(loading)

    assert "first choice" not in masthead.status(ModelHost(tiny_lab))
    second = type(tiny_lab)(tiny_lab.network, tiny_lab.info.model_copy(update={"passed_over": ("Too <big>",)}))
    status = masthead.status(ModelHost(second))
    assert all(part in status for part in (tiny_lab.info.name, "not the first choice", "Too &lt;big&gt;"))


def test_a_model_that_fails_to_load_is_explained_on_the_page(tmp_path):
    models = ModelHost()
    models.start(str(tmp_path))
    models.settled.wait()
    assert "no config.json" in masthead.status(models)


def test_only_a_host_listens_beyond_loopback(monkeypatch):
    monkeypatch.delenv("SPACE_ID", raising=False)
    monkeypatch.delenv("GRADIO_SERVER_NAME", raising=False)
    assert default_host() == "127.0.0.1"
    monkeypatch.setenv("SPACE_ID", "lab/canvas")
    assert default_host() == "0.0.0.0"


def test_examples_cover_eight_languages_and_both_frames_and_are_detected():
    assert len({example.language for example in examples()}) >= 8
    assert {example.frame for example in examples()} == {"source", "target"}
    for example in examples():
        tagging = tag(example.question)
        assert tagging.target == example.language
        assert any(word.tag == "source" for word in tagging.words)


def test_the_examples_are_stored_for_the_default_model_and_have_the_effects_that_they_claim():
    assert {result.model.name for result in stored_results().values()} == {next(iter(PRESETS))}
    claims = [example for example in examples() if example.effect]
    assert {example.effect for example in claims} == {"fix", "break"}
    for example in claims:
        result = stored_results()[example.question]
        right = [Gold.of(result.request, example.gold).accepts(answer.text) for answer in (result.base, result.canvas)]
        assert right == ([False, True] if example.effect == "fix" else [True, False])
        assert result.model.name == example.seen_on
