"""Loading, stopping and the public routes, on a tiny model that is held back at each step."""

import json
import threading
import time
from urllib.request import Request, urlopen

import pytest
from gradio_client import Client
from gradio_client.exceptions import AppError
from playwright.sync_api import expect
from transformers import GenerationConfig

from benchmarks.tiny_models import save_tiny_model
from canvas_core import Lab, tag
from canvas_core.engine.continuous_batching import ContinuousBatch
from canvas_core.progress import Progress
from tests.browser.actions import answer, finished, open_fold, question_box, run, traces
from tests.browser.conftest import serving
from ui.examples import examples
from ui.hosting.host import ModelHost

QUESTION = "Who wrote 오만과 편견 and when was it printed?"
LONG_RUN = "#v=1&q=Who+wrote+%EC%98%A4%EB%A7%8C%3F&max_new_tokens=400"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = save_tiny_model(tmp_path_factory.mktemp("moe"), "mixtral")
    GenerationConfig(eos_token_id=2, pad_token_id=0).save_pretrained(folder)
    loaded = Lab.load(folder)
    loaded.network.stop_ids = frozenset()
    return loaded


@pytest.fixture(scope="module")
def url(lab):
    with serving(ModelHost(lab)) as address:
        yield address


@pytest.fixture
def slow_decode(monkeypatch):
    """Makes a decode last minutes. The event is set when it is abandoned."""
    abandoned, steps = threading.Event(), ContinuousBatch.decode

    def slowly(shared, decoder):
        try:
            for step in steps(shared, decoder):
                time.sleep(0.4)
                yield step
        except GeneratorExit:
            abandoned.set()
            raise

    monkeypatch.setattr(ContinuousBatch, "decode", slowly)
    return abandoned


def test_the_page_works_while_the_model_loads_and_runs_when_it_is_ready(visit, lab):
    models = ModelHost()
    models.progress = Progress("Downloading it: 1.0 of 4.0 GB", 0.25)
    with serving(models) as address:
        page = visit(address)
        expect(page.locator("#status progress")).to_have_attribute("value", "0.250")
        question_box(page).fill(QUESTION)
        expect(page.locator("#words .word.target")).to_have_count(2)
        page.locator("#run").click()
        expect(page.locator("#answers")).to_contain_text("Waiting for the model")
        models.lab = lab
        models.settled.set()
        finished(page)
        expect(page.locator("#status")).to_contain_text(lab.info.name)
        page.close()


def test_curves_come_before_the_end_and_stop_ends_the_decode(visit, url, slow_decode):
    page = visit(url + LONG_RUN)
    assert len(traces(page, "bias")) == 2
    expect(answer(page, "base")).not_to_be_empty()
    expect(page.locator("[data-state=running]")).to_be_visible()
    page.locator("#stop").click()
    expect(page.locator(".verdict")).to_contain_text("Stopped")
    expect(page.locator("#stop")).to_be_disabled()
    assert slow_decode.wait(30)


def test_a_closed_tab_ends_the_decode(visit, url, slow_decode):
    page = visit(url + LONG_RUN)
    expect(answer(page, "base")).not_to_be_empty()
    page.close()
    assert slow_decode.wait(30)


def test_a_new_run_replaces_the_one_under_way(visit, url, slow_decode):
    page = visit(url + LONG_RUN)
    expect(answer(page, "base")).not_to_be_empty()
    page.locator("#examples button").first.click()
    assert slow_decode.wait(30)
    expect(page.locator("#tokens .tokens")).to_contain_text(examples()[0].question.split()[0])


def test_an_moe_model_shows_its_routing(visit, url, lab):
    page = visit(url)
    open_fold(page, "Counterparts")
    page.get_by_label("In the source language").fill("Who wrote it?")
    page.get_by_label("In the target language").fill("누가 썼나요?")
    run(page, QUESTION)
    routing = lab.compare(QUESTION, "en", None, "Who wrote it?", "누가 썼나요?", 1).routing
    assert traces(page, "routing-cosine")["With Korean"]["y"] == pytest.approx(routing.cosine_to_target)
    assert traces(page, "routing-overlap")["With English"]["y"] == pytest.approx(routing.jaccard_to_source)


def test_the_two_public_routes_take_just_the_question(url, lab):
    client = Client(url, verbose=False)
    assert set(client.view_api(return_format="dict")["named_endpoints"]) == {"/compare", "/tag"}
    assert client.predict(QUESTION, api_name="/tag") == tag(QUESTION).to_dict()
    expected = lab.compare(QUESTION).to_dict()
    assert client.predict(QUESTION, api_name="/compare") | {"seconds": 0} == expected | {"seconds": 0}

    request = {"question": QUESTION, "max_new_tokens": 2, "steering": {"alpha": 0.5}, "overrides": [[0, 3, "target"]]}
    result = client.predict(request, api_name="/compare")
    assert (result["alpha"], result["tokens"][0]["tag"]) == (0.5, "target")
    assert client.predict(request, api_name="/tag")["words"][0]["tag"] == "target"


@pytest.mark.parametrize("route", ["/compare", "/tag"])
@pytest.mark.parametrize(("question", "cause"), [(None, "empty"), ("a" * 2001, "2,000"), (["x"], "must be text")])
def test_the_routes_check_input_on_the_server(url, route, question, cause):
    with pytest.raises(AppError, match=cause):
        Client(url, verbose=False).predict(question, api_name=route)


def test_plain_http_works_with_just_the_question(url):
    body = json.dumps({"data": [QUESTION]}).encode()
    with urlopen(Request(f"{url}gradio_api/call/tag", body, {"Content-Type": "application/json"})) as started:
        event = json.load(started)["event_id"]
    with urlopen(f"{url}gradio_api/call/tag/{event}") as stream:
        assert json.loads(stream.read().decode().rpartition("data: ")[2]) == [tag(QUESTION).to_dict()]
