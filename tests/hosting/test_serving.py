"""The server as its clients meet it: health, a full line, a login, and what it leaves behind."""

import http.client
import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import gradio as gr
import httpx
import psutil
import pytest
from gradio_client import Client
from gradio_client.exceptions import AppError

from canvas_core import InputError, Lab
from canvas_core.serving.admission import Admission
from canvas_core.serving.http import MAX_BODY_BYTES
from tests.browser.conftest import serving
from tests.hosting.processes import eventually, health, running
from ui import server
from ui.conversation.tab import turns_of
from ui.hosting.gradio_internals import poll_calmly
from ui.hosting.host import ModelHost
from ui.page import build
from ui.uploads import MAX_UPLOAD_BYTES

QUESTION = "Who wrote 오만과 편견?"


def call(url, route, question=QUESTION):
    """Over plain HTTP: the last event's name and data."""
    with httpx.Client(base_url=url, timeout=300) as client:
        event = client.post(f"gradio_api/call/{route}", json={"data": [question]}).json()["event_id"]
        name, _, data = (
            client.get(f"gradio_api/call/{route}/{event}").text.rpartition("event: ")[2].partition("\ndata: ")
        )
    return name, json.loads(data)


def test_the_queue_is_polled_less_often_than_gradio_would():
    page = gr.Blocks()
    usual = dict(vars(page._queue))
    poll_calmly(page)
    changed = {name for name, value in vars(page._queue).items() if value is not usual[name]}
    assert changed == {"sleep_when_free", "progress_update_sleep_when_free"}


def test_health_tells_loading_ready_and_failed_apart(tiny_lab):
    models = ModelHost()
    with serving(models) as url:
        assert health(url) == (503, {"status": "loading", "running": 0, "waiting": 0})
        models.failure = "Cannot load /a/private/path"
        models.settled.set()
        assert health(url) == (500, {"status": "failed", "running": 0, "waiting": 0})
        models.lab = tiny_lab
        assert health(url) == (200, {"status": "ready", "running": 0, "waiting": 0})


def test_plain_calls_neither_describe_the_page_nor_leave_a_session(tiny_lab, monkeypatch):
    models = ModelHost(tiny_lab)
    page = build(models, ())
    server.launch(page, "127.0.0.1", None, models)
    described, describe = [], gr.Textbox.get_config
    monkeypatch.setattr(gr.Textbox, "get_config", lambda box: described.append(box) or describe(box))
    try:
        asked = [("tag", QUESTION), ("compare", {"question": QUESTION, "max_new_tokens": 1}), ("compare", "")]
        assert [call(page.local_url, *each)[0] for each in asked] == ["complete", "complete", "error"]
        assert not described
        assert not page.app.state_holder.session_data
        Client(page.local_url, verbose=False).predict(QUESTION, api_name="/tag")
        assert described
        assert len(page.app.state_holder.session_data) == 1
    finally:
        page.close()


@pytest.fixture
def gate(monkeypatch):
    """Every comparison stands still until this is set."""
    opened, stream = threading.Event(), Lab.stream
    monkeypatch.setattr(Lab, "stream", lambda *args, **options: opened.wait(300) and stream(*args, **options))
    yield opened
    opened.set()


def test_a_full_line_is_refused_at_once_while_tagging_still_answers(tiny_lab, gate):
    # More than Gradio's usual 40 threads.
    models, question = ModelHost(tiny_lab, Admission(8, 36)), {"question": QUESTION, "max_new_tokens": 1}
    with serving(models) as url, ThreadPoolExecutor(44) as pool:
        try:
            crowd = [pool.submit(call, url, "compare", question) for _ in range(44)]
            eventually(lambda: health(url)[1] == {"status": "ready", "running": 8, "waiting": 36})
            client = Client(url, verbose=False)
            with pytest.raises(AppError, match="busy"):
                client.predict(QUESTION, api_name="/compare")
            assert client.predict(QUESTION, api_name="/tag")["target"] == "ko"
            client.close()
        finally:
            gate.set()
        assert {each.result()[0] for each in crowd} == {"complete"}


def test_a_client_that_hangs_up_loses_its_place_in_the_line(tiny_lab, gate):
    with serving(ModelHost(tiny_lab, Admission(1, 1))) as url, ThreadPoolExecutor(1) as pool:
        try:
            first = pool.submit(call, url, "compare")
            eventually(lambda: health(url)[1]["running"] == 1)
            event = httpx.post(f"{url}gradio_api/call/compare", json={"data": [QUESTION]}).json()["event_id"]
            connection = http.client.HTTPConnection(urlsplit(url).netloc)
            connection.request("GET", f"/gradio_api/call/compare/{event}")
            listening = connection.getresponse()
            eventually(lambda: health(url)[1]["waiting"] == 1)
            listening.close()
            connection.close()
            eventually(lambda: health(url)[1] == {"status": "ready", "running": 1, "waiting": 0})
        finally:
            gate.set()
        assert first.result()[0] == "complete"


def test_a_login_covers_the_routes_but_not_health(tiny_lab):
    with serving(ModelHost(tiny_lab), logins=[("ann", "secret")]) as url:
        for path in ("call/compare", "call/tag", "run/tag", "queue/join", "upload"):
            assert httpx.post(f"{url}gradio_api/{path}", json={"data": [QUESTION]}).status_code == 401
        assert httpx.get(f"{url}config").status_code == 401
        assert httpx.post(f"{url}login", data={"username": "ann", "password": "wrong"}).status_code == 400
        assert health(url)[0] == 200
        client = Client(url, auth=("ann", "secret"), verbose=False)
        assert client.predict(QUESTION, api_name="/tag")["target"] == "ko"
        client.close()


def upload(url):
    return Path(httpx.post(f"{url.rstrip('/')}/gradio_api/upload", files={"files": ("q.csv", "question")}).json()[0])


def test_old_files_are_swept_while_the_server_runs(monkeypatch, tmp_path):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    monkeypatch.setattr(server, "_SECONDS_BETWEEN_SWEEPS", 0.1)
    monkeypatch.setattr(server, "_SECONDS_A_FILE_IS_KEPT", 0.1)
    with serving(ModelHost.without_model()) as url:
        uploaded = upload(url)
        assert uploaded.is_relative_to(tmp_path)
        eventually(lambda: not uploaded.exists())


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the process's memory maps")
def test_no_model_needs_no_torch_and_a_stop_leaves_no_files(tmp_path):
    command = [Path(sys.executable).with_name("canvas-app"), "--no-model"]
    with running(command, tmp_path, GRADIO_TEMP_DIR=str(tmp_path / "files")) as app:
        assert health(app.url) == (200, {"status": "no-model", "running": 0, "waiting": 0})
        assert call(app.url, "tag")[0] == "complete"
        name, said = call(app.url, "compare")
        assert (name, "no model" in str(said)) == ("error", True)
        assert upload(app.url).exists()
        assert not any("libtorch" in each.path for each in psutil.Process(app.process.pid).memory_maps())
    assert app.process.returncode == 0
    assert list((tmp_path / "files").iterdir()) == []
    assert "오만" not in app.log.read_text()


def test_every_route_refuses_a_large_body_and_no_error_repeats_one(monkeypatch, tmp_path):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    large, as_json = b" " * (MAX_BODY_BYTES + 1), {"Content-Type": "application/json"}
    with serving(ModelHost.without_model()) as url, httpx.Client(base_url=f"{url}gradio_api/", timeout=300) as client:
        for path in ("call/tag", "call/v2/tag", "run/tag", "queue/join", "component_server", "cancel"):
            for content in (large, iter([large])):
                response = client.post(path, content=content, headers=as_json)
                assert (path, response.status_code, "2,097,152 bytes" in response.text) == (path, 413, True)
        assert client.post("upload", files=[("files", ("q.csv", b"q" * MAX_UPLOAD_BYTES))] * 2).status_code == 413
        assert client.post("upload", files={"files": ("q.csv", b"q" * MAX_UPLOAD_BYTES)}).status_code == 200

        long = "x" * 100_000
        response = client.post("call/tag", json={"data": long})
        assert (response.status_code, response.json()["detail"][0]["loc"]) == (422, ["body", "data"])
        assert len(response.text) < 300
        for fields in ({long: 1}, {"source": long}, {"tagger": long}, {"overrides": [[0, 1, long]]}):
            name, said = call(url, "tag", {"question": QUESTION} | fields)
            assert (name, len(str(said)) < 500) == ("error", True)
        for route in ("tag", "compare"):
            assert "400,000 overrides" in str(call(url, route, {"question": QUESTION, "overrides": [[]] * 400_000}))


def test_the_pages_turns_are_counted_before_any_is_read():
    with pytest.raises(InputError, match="400,000 turns"):
        turns_of(json.dumps([[]] * 400_000))
