"""Admission, errors and switching, behind `stream` and `call`."""

import gc
import logging
import shutil
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import torch

from canvas_core import InputError, Lab, ModelError, Request
from canvas_core.engine.presets import PAPER_MODELS
from canvas_core.methods import dictionary
from canvas_core.progress import Progress
from canvas_core.serving import http
from canvas_core.serving.admission import Admission
from tests.hosting.processes import eventually
from ui.hosting.host import ModelHost
from ui.hosting.model_list import ModelList, memory_needs
from ui.hosting.runs import NeverRan, PageRun, Visit
from ui.launch import is_loopback, logins_of

QUESTION = "Who wrote 오만과 편견?"


def names(lab):
    while True:
        yield lab.info.name


def name(lab):
    return lab.info.name


def answers(lab):
    return lab.stream(QUESTION, max_new_tokens=4)


def fail(_lab, error):
    raise error


def started(models, count, task=names):
    streams = [models.stream(task) for _ in range(count)]
    for stream in streams:
        next(stream)
    return streams


def waiting(models, count):
    eventually(lambda: models.admission.counts()["waiting"] == count)


def test_eight_run_the_next_wait_in_order_and_the_rest_are_refused(tiny_lab):
    models, served = ModelHost(tiny_lab, Admission(waiting=3)), []
    streams = started(models, 8)
    with ThreadPoolExecutor(3) as pool:
        for number in range(3):
            pool.submit(models.call, lambda _, number: served.append(number), number)
            waiting(models, number + 1)
        with pytest.raises(ModelError, match="busy"):
            models.call(name)
        assert (served, models.admission.counts()) == ([], {"running": 8, "waiting": 3})
        # From another thread than the one that started it, as Gradio does.
        threading.Thread(target=streams.pop().close).start()
    assert served == [0, 1, 2]
    del streams
    assert models.admission.counts() == {"running": 0, "waiting": 0}


def test_an_owner_waits_in_one_place_and_is_not_refused_for_a_run_that_is_ending():
    line, replaced = Admission(1, 1), threading.Event()
    with ExitStack() as held:

        def join(owner, gone=lambda: False):
            return held.enter_context(line.place(gone, owner))

        running, older = join("ann", replaced.is_set), join("bo")
        newer, late = join("bo"), join("bo", lambda: True)
        with pytest.raises(ModelError, match="busy"):
            join("ann")
        replaced.set()
        places = (running, older, newer, late, join("ann"))
        assert [line.number_in_line(place, 0) for place in places] == [0, None, 1, None, 2]
    assert line.counts() == {"running": 0, "waiting": 0}


@pytest.mark.parametrize(
    ("error", "raised", "said", "logged"),
    [
        (InputError("Too long."), InputError, "Too long", ""),
        (torch.OutOfMemoryError("CUDA out of memory"), ModelError, "not enough memory", ""),
        (ValueError(f"Cannot read {QUESTION}"), ModelError, "unexpectedly", "ValueError"),
        (RuntimeError("shapes cannot be multiplied"), ModelError, "unexpectedly", "shapes cannot"),
    ],
)
def test_an_error_frees_its_place_and_logs_no_question(tiny_lab, monkeypatch, error, raised, said, logged):
    log = []
    monkeypatch.setattr(http.log, "handle", lambda record: log.append(logging.Formatter().format(record)))
    models = ModelHost(tiny_lab, Admission(1, 0))
    with pytest.raises(raised, match=said):
        models.call(fail, error)
    assert models.call(name) == tiny_lab.info.name
    assert bool(log) == bool(logged)
    assert logged in "".join(log)
    assert QUESTION not in "".join(log)


def test_without_a_model_work_is_refused_in_words():
    with pytest.raises(ModelError, match=r"no model.*started without one"):
        ModelHost.without_model().call(name)


@pytest.fixture
def listing(tiny_folder):
    def host(*others):
        lab = Lab.load(tiny_folder())
        return ModelHost(lab, model_list=ModelList((lab.info.name, *map(str, others))))

    return host


def test_a_switch_lets_earlier_requests_end_on_the_old_model_and_frees_it_first(listing, tiny_folder, monkeypatch):
    other = str(tiny_folder("qwen2"))
    models = listing(other)
    expected, old = list(answers(models.lab))[-1], weakref.ref(models.lab.network.module)
    load, old_at_load = Lab.load, []
    monkeypatch.setattr(Lab, "load", lambda *args, **options: old_at_load.append(old()) or load(*args, **options))
    (earlier,) = started(models, 1, answers)

    models.switch(other)
    with pytest.raises(ModelError, match="being loaded"):
        models.switch(other)
    eventually(lambda: any(place.alone for place in models.admission._line))
    with ThreadPoolExecutor(1) as pool:
        later = pool.submit(models.call, name)
        waiting(models, 1)
        assert models.state == "loading"
        gc.disable()  # the switch has to collect by itself
        try:
            *_, result = earlier
            assert later.result() == other
        finally:
            gc.enable()
    assert (result.model, result.answers) == (expected.model, expected.answers)
    assert old_at_load == [None]
    eventually(lambda: models.state == "ready")


def test_a_failed_switch_keeps_the_old_model(listing, tiny_folder, tmp_path):
    configs = {"encoder": '{"model_type": "t5"}', "cut": '{"model_ty', "odd": '{"model_type": ["llama"]}'}
    for folder in ("empty", *configs):
        (tmp_path / folder).mkdir()
    for folder, config in configs.items():
        (tmp_path / folder / "config.json").write_text(config)
    shutil.copytree(tiny_folder(), tmp_path / "weightless", ignore=shutil.ignore_patterns("*.safetensors"))
    causes = {
        "empty": "no config.json",
        "encoder": "not a causal",
        "cut": "or read",
        "odd": "load",
        "weightless": "load",
    }
    models = listing(*(tmp_path / each for each in causes))
    first = models.lab
    for each, cause in causes.items():
        folder, untouched = tmp_path / each, each != "weightless"
        models.switch(str(folder))
        eventually(lambda: models.state == "ready")
        assert cause in models.switch_failure
        assert (models.call(name), models.lab is first) == (first.info.name, untouched)


def test_only_a_model_on_the_list_can_be_loaded(tiny_lab, tiny_folder):
    with pytest.raises(InputError, match="not on this server's list"):
        ModelHost(tiny_lab, model_list=ModelList(("a/b",))).switch(str(tiny_folder()))


def test_the_list_is_every_preset_at_home_and_needs_a_key_in_public():
    at_home = ModelList.of([], "my/own", None, public=False).models
    assert at_home[0] == "my/own"
    assert len(set(at_home) & set(PAPER_MODELS)) == 13
    assert ModelList.of(["a/b", "paper"], None, "key", public=True).models == ("a/b", *PAPER_MODELS)
    assert ModelList.of([], "my/own", None, public=True).models == ()
    with pytest.raises(InputError, match="CANVAS_OPERATOR_KEY"):
        ModelList.of(["a/b"], None, "", public=True)
    hosts = ["127.0.0.1", "localhost", "[::1]", "0.0.0.0", "::", "lab.example"]
    assert list(map(is_loopback, hosts)) == [True] * 3 + [False] * 3


def test_a_switch_needs_the_key_and_a_proxy_makes_a_page_public():
    ModelList().check("", {})
    ModelList(key="clé").check("clé", {"x-forwarded-for": "a visitor"})
    for key in ("", "cle", None, ["clé"], "\ud800"):
        with pytest.raises(InputError, match="not the operator's key"):
            ModelList(key="clé").check(key, {})
    with pytest.raises(InputError, match="Behind a proxy"):
        ModelList().check("", {"x-forwarded-for": "a visitor"})


def test_memory_needs_promise_no_saving_on_fused_experts():
    assert memory_needs("meta-llama/Llama-3.1-8B-Instruct") == "about 17 GB, 7 GB as nf4"
    assert memory_needs("mistralai/Mixtral-8x7B-Instruct-v0.1") == "about 94 GB"
    assert memory_needs("my/own") is None


def test_logins_are_read_whole_or_refused():
    assert logins_of(" ann:a:b\nbo:c ") == [("ann", "a:b"), ("bo", "c")]
    for text in ("ann", "ann:", ":a", "ann:two words"):
        with pytest.raises(InputError, match="name:password"):
            logins_of(text)


def test_idle_work_takes_no_place_and_gives_way_to_a_run(tiny_lab):
    models, reached = ModelHost(tiny_lab), []

    def passes(lab, between):
        reached.append(models.admission.counts()["running"])
        between()
        lab.activations(QUESTION)
        reached.append("steered")
        return "curves"

    assert (models.call_if_idle(passes, list), reached) == ("curves", [0, "steered"])
    with ExitStack() as run:
        assert models.call_if_idle(passes, lambda: run.enter_context(models.admission.turn())) is None
        assert models.call_if_idle(passes, list) is None
    assert reached == [0, "steered", 0]
    assert ModelHost.without_model().call_if_idle(passes, list) is None


@pytest.mark.parametrize("words", [3, 60], ids=["at once", "in chunks"])
def test_stop_ends_the_reading_of_a_prompt_within_a_layer(tiny_lab, monkeypatch, words):
    monkeypatch.setattr(tiny_lab.network, "chunk_tokens", 200)
    models, run, question, read = ModelHost(tiny_lab), PageRun(Visit()), QUESTION + " so" * words, []
    expected = tiny_lab.compare(question, max_new_tokens=2)
    with (
        tiny_lab.network.layers[2].mlp.register_forward_hook(lambda *_: run.visit.stop()),
        tiny_lab.network.layers[3].mlp.register_forward_hook(lambda *_: read.append(1)),
        pytest.raises(NeverRan, match="Stopped"),
        run.in_line(models, "Reading"),
    ):
        run.first(models, models.stream_in_turn(Lab.stream, question))
    assert (read, models.admission.counts()["running"]) == ([], 0)
    assert tiny_lab.compare(question, max_new_tokens=2).answers == expected.answers


def test_the_wait_for_a_dictionary_is_named_and_can_be_left_while_it_goes_on(tiny_lab, monkeypatch):
    finish, models, visit = threading.Event(), ModelHost(tiny_lab), Visit()

    def slow(_source, on_progress):
        on_progress(Progress("Preparing the Spanish dictionary", 0.4))
        finish.wait()

    monkeypatch.setattr(dictionary, "_LOADED", {})
    monkeypatch.setattr(dictionary, "_dictionary", slow)
    request = Request(question=QUESTION, source="es", recommend=True)
    assert list(PageRun(visit).setting_up(models, request.but(recommender="restate"))) == []
    notes = PageRun(visit).setting_up(models, request)
    assert any("Spanish dictionary for the recommended answer: 40%" in note for note in notes)
    visit.stop()
    assert (list(notes), dictionary.is_loaded("es")) == ([], False)
    finish.set()
    list(PageRun(visit).setting_up(models, request))
    assert dictionary.is_loaded("es")
