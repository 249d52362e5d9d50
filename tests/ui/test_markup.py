import os

import pytest
from huggingface_hub import try_to_load_from_cache

from canvas_core import Lab, tag
from canvas_core.figures.markup import answers, tokens
from canvas_core.measures.scores import is_correct
from canvas_core.progress import Progress
from canvas_core.tagging import Tagging, Word
from tests.needs import require
from ui.examples import examples
from ui.hosting.host import ModelHost
from ui.launch import default_host
from ui.markup import frame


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
    assert 'value="0.250"' in frame.status(loading)
    assert "1.0 of 4.0 GB" in frame.status(loading)

    assert "first choice" not in frame.status(ModelHost(tiny_lab))
    second = type(tiny_lab)(tiny_lab.network, tiny_lab.info.model_copy(update={"passed_over": ("Too <big>",)}))
    status = frame.status(ModelHost(second))
    assert all(part in status for part in (tiny_lab.info.name, "not the first choice", "Too &lt;big&gt;"))


def test_a_model_that_fails_to_load_is_explained_on_the_page(tmp_path):
    models = ModelHost()
    models.start(str(tmp_path))
    models.settled.wait()
    assert "no config.json" in frame.status(models)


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


@pytest.mark.slow
def test_the_examples_that_claim_an_effect_have_it():
    claims = [example for example in examples() if example.effect]
    assert {example.effect for example in claims} == {"fix", "break"}
    (model,) = {example.seen_on for example in claims}
    at_hand = os.environ.get("CI") or isinstance(try_to_load_from_cache(model, "model.safetensors"), str)
    require(at_hand, f"it needs {model}, which is large: run the page once to download it")
    lab = Lab.load(model, "auto")
    for example in claims:
        result = lab.compare(example.question, max_new_tokens=16)
        right = [is_correct(answer.text, [example.gold]) for answer in (result.base, result.canvas)]
        assert right == ([False, True] if example.effect == "fix" else [True, False])
