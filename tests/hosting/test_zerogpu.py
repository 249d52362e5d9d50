"""The real `spaces` package, with real forks and pickling. Its scheduler is ours, on loopback.

The server runs from the files that `make space` uploads, and under `make space-check` in a Space's environment too.
"""

import os
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from gradio_client import Client
from gradio_client.exceptions import AppError
from huggingface_hub.constants import HF_HOME

from benchmarks.zerogpu import scheduler
from canvas_core import Comparison, Request
from canvas_core.data.loader import load_questions
from canvas_core.mixing.translator import Ask
from canvas_core.study.settings import Study
from tests.hosting.processes import ROOT, eventually, health, running
from tests.ui.outside_methods import FILE
from ui.hosting.methods import MethodList
from ui.hosting.zerogpu import seconds_for
from ui.space import app_files

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="ZeroGPU's package reads /proc")

QUESTION = "Who wrote 오만과 편견?"


@pytest.fixture(scope="module")
def gpus():
    with scheduler("GPU-0") as server:
        yield server


@pytest.fixture(scope="module")
def space(gpus, tiny_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("space")
    for name in app_files():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(ROOT / name, folder / name)
    variables = {
        "XDG_CACHE_HOME": str(folder / "cache"),
        "HF_HOME": HF_HOME,
        "SPACES_ZERO_GPU": "true",
        "SPACES_ZERO_DEVICE_API_URL": f"http://127.0.0.1:{gpus.server_port}",
        "CANVAS_MODEL": str(tiny_folder()),
        "CANVAS_GPU_SECONDS": "20",
        "CANVAS_METHOD": f"{FILE}:halve {FILE}:too_deep",
        "PYTHONPATH": str(folder),
    }
    python = os.environ.get("SPACE_PYTHON", sys.executable)
    command = [python, ROOT / "tests/hosting/zerogpu_space.py", "--dtype", "float32"]
    with running(command, folder, **variables) as server:
        assert health(server.url)[1]["status"] == "ready", server.log.read_text()
        assert [path for path, _ in gpus.calls] == ["/startup-report"]
        yield server


@pytest.fixture
def ask(space, gpus):
    gpus.calls.clear()
    gpus.quota = gpus.warm = True
    client = Client(space.url, verbose=False)
    yield lambda question, route="/compare", **options: client.predict(
        {"question": question, "max_new_tokens": 3} | options, api_name=route
    )
    client.close()


def calls_to(gpus, path):
    return [details for called, details in gpus.calls if called == path]


def test_the_weights_are_placed_before_the_launch(space, tiny_folder):
    placed = int(re.search(r"Placed on the GPU: (\d+)", space.log.read_text())[1])
    assert placed == pytest.approx((tiny_folder() / "model.safetensors").stat().st_size, rel=0.05)


def test_the_traces_aligner_is_loaded_before_the_launch(space):
    assert "Loaded the aligner in the server" in space.log.read_text()


def test_one_gpu_call_in_another_process_covers_a_whole_request(ask, space, gpus, tiny_lab):
    gpus.warm = False
    result = Comparison.from_dict(ask(QUESTION, recommend=True, recommender="restate"))
    expected = tiny_lab.compare(QUESTION, max_new_tokens=3, recommend=True, recommender="restate")
    assert result.model.device == "cuda"
    assert result.gamma == pytest.approx(expected.gamma, abs=1e-3)
    assert (result.canvas.token_ids, result.recommended.text) == (expected.canvas.token_ids, expected.recommended.text)
    assert [path for path, _ in gpus.calls] == ["/schedule", "/allow", "/release"]
    assert int(calls_to(gpus, "/allow")[0]["pid"]) != space.process.pid


def test_a_request_asks_for_the_time_that_its_work_needs_up_to_the_operators_limit(ask, gpus):
    ask(QUESTION)
    ask(QUESTION, max_new_tokens=64, recommend=True, recommender="restate")
    ask(QUESTION, max_new_tokens=400, recommend=True, recommender="restate")
    assert [call["durationSeconds"] for call in calls_to(gpus, "/schedule")] == ["7", "9", "20"]


def test_the_operators_methods_run_in_the_worker(ask, tiny_lab):
    result = ask(QUESTION)
    expected = tiny_lab.compare(QUESTION, max_new_tokens=3, methods=f"{FILE}:halve")
    assert tuple(result["variants"]["halve"]["token_ids"]) == expected.variants["halve"].token_ids
    assert "layer 500" in result["method_errors"]["too_deep"]


def test_only_a_method_that_asks_further_questions_needs_more_time():
    plain, recommending = Request(question=QUESTION), Request(question=QUESTION, recommend=True)
    assert seconds_for((plain, MethodList((f"{FILE}:halve",))), 40) == seconds_for((plain,), 40)
    assert seconds_for((plain, MethodList((f"{FILE}:polite",))), 40) == seconds_for((recommending,), 40)
    assert seconds_for((plain, MethodList().adding(["direction", "restate"])), 40) == seconds_for((recommending,), 40)


def test_an_anonymous_visitor_can_spend_three_quarters_of_a_days_quota_on_the_default_model():
    asked = 1.5 * seconds_for((Request(question=QUESTION, recommend=True),), layers=40)
    assert asked < 120 / 4


def test_a_view_of_a_result_asks_for_no_more_than_a_run(tiny_lab):
    result = tiny_lab.compare(QUESTION, max_new_tokens=2)
    assert seconds_for((result,), 40) <= seconds_for((result.request.but(recommend=True),), 40)


def test_a_piece_of_an_upload_asks_for_the_rows_that_it_has_left(tmp_path):
    questions, study = load_questions("everyday", "en"), Study(max_new_tokens=32, recommend=True)

    def asked(rows):
        return seconds_for((replace(questions, rows=questions.rows[:rows]), study, tmp_path, MethodList(), {}), 40)

    assert asked(1) < asked(9) < asked(200) == asked(100) < 120 / 4 / 1.5
    (tmp_path / "results.jsonl").write_text("{}\n" * 195)
    assert asked(200) == asked(196) < asked(300)
    assert seconds_for((print, [Ask("Translate.", QUESTION, 40, True)]), 40) < 10


def test_eight_visitors_at_once_all_reach_the_line(space, gpus):
    gpus.quota = gpus.warm = True
    client = Client(space.url, verbose=False)
    with ThreadPoolExecutor(8) as pool:
        asked = [{"question": QUESTION, "max_new_tokens": 1}] * 8
        results = list(pool.map(lambda request: client.predict(request, api_name="/compare"), asked))
    client.close()
    assert [len(result["base"]["token_ids"]) for result in results] == [1] * 8


def test_a_new_source_languages_dictionary_is_made_before_the_gpu_is_borrowed(ask, space):
    before = space.log.read_text()
    result = ask("¿Quién escribió 오만과 편견?", source="es", recommend=True)
    assert "dictionary could not" not in result["recommended"]["reason"]
    assert re.findall(r"Indexed in the (\w+)", space.log.read_text().removeprefix(before)) == ["server"]


def test_tagging_and_plainly_bad_input_spend_no_quota(ask, gpus):
    assert ask(QUESTION, "/tag")["target"] == "ko"
    with pytest.raises(AppError, match="empty"):
        ask(" ")
    assert gpus.calls == []


def test_a_spent_quota_is_said(ask, gpus):
    gpus.quota = False
    with pytest.raises(AppError, match=r"ZeroGPU: .*GPU limit"):
        ask(QUESTION)


def test_errors_cross_the_fork_in_words_and_end_only_their_request(ask, space, gpus):
    faults = [
        ("Who wrote 오만?" * 20, 512, "the model's context holds 512"),
        ("A huge 질문?", 3, "not enough memory"),
        ("A private bug 질문?", 3, "failed unexpectedly"),
        ("A crash 질문?", 3, "ZeroGPU: GPU task aborted"),
    ]
    for question, length, said in faults:
        with pytest.raises(AppError, match=said):
            ask(question, max_new_tokens=length)
    # In a language that the server has not tagged, so that the worker loads its lists.
    assert ask("¿Cuál es la capital de Spain?")["target"] == "es"
    eventually(lambda: len(calls_to(gpus, "/release")) == len(calls_to(gpus, "/schedule")) == 5)
    assert health(space.url) == (200, {"status": "ready", "running": 0, "waiting": 0})

    log = space.log.read_text()
    assert "KeyError" in log
    assert not re.search("private|질문|오만|Spain", log)
