import itertools
import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from canvas_core import InputError, ModelError
from canvas_core.cli import app, bench, runner
from canvas_core.study.endpoint import KEY_VARIABLE
from canvas_core.tasks.questions.format import read_run
from canvas_core.tasks.questions.report import build_report
from canvas_core.tasks.questions.report.rows_csv import rows_csv
from tests import endpoints
from tests.endpoints import completion, scripted
from tests.tasks.studies import answers, finish

served = endpoints.served
KEY, DRAFT_KEY = "sk-made-up-Zq7Xw9Kp2Lm4", "sk-made-up-for-drafts-81"
EVERYDAY = ["--data", "everyday", "--languages", "ko,zh", "--limit", "12", "--max-new-tokens", "4"]
LACKING = [
    {"id": "both", "question": "Who wrote 햄릿?"},
    {"id": "target", "question": "Who painted 蒙娜丽莎?", "source_question": "Who painted it?", "language": "zh"},
    {"id": "none", "question": "Where is 서울?", "source_question": "Where is Seoul?", "target_question": "서울은?"},
]


@pytest.fixture
def run(tiny_lab, tmp_path, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    monkeypatch.setenv(bench.DRAFT_KEY_VARIABLE, DRAFT_KEY)
    monkeypatch.setattr(runner, "load_lab", lambda *_: tiny_lab)
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path / "cache")

    def command(*words):
        flags = ["bench", "run", "--out", tmp_path / "run", *words]
        CliRunner().invoke(app, list(map(str, flags)), catch_exceptions=False)
        return read_run(tmp_path / "run")

    return command


@pytest.fixture
def lacking(tmp_path):
    (tmp_path / "q.jsonl").write_text("\n".join(map(json.dumps, LACKING)))
    return ["--data", tmp_path / "q.jsonl", "--max-new-tokens", "2"]


def drafting(server, model="translator"):
    return ["--draft-endpoint", server.url, "--draft-endpoint-model", model]


def everything_in(folder):
    return "".join(path.read_text(encoding="utf-8") for path in folder.iterdir())


def test_a_real_server_gives_the_unsteered_columns_of_the_local_model(run, served, tiny_lab, tmp_path):
    remote, local = run(*EVERYDAY, *served.flags), finish(tiny_lab, tmp_path / "local")
    for (row, texts), (same_row, local_texts) in zip(answers(remote), answers(local), strict=True):
        assert (row, list(texts)) == (same_row, ["source", "target", "base"])
        # A stop token of this model is an ordinary one, which the server prints.
        assert all(text.startswith(local_texts[name]) for name, text in texts.items())
    assert KEY not in everything_in(remote.folder) and served.url not in everything_in(remote.folder)
    splits = {"language-split", "language-split-by-language"}
    assert set(build_report([remote]).tables) == {
        "accuracy",
        "runs",
        "dataset",
        "answers",
        "unsteered",
        "frames",
        *splits,
    }
    assert len(build_report([remote, local]).tables["unsteered"].rows) == 2
    assert len(rows_csv([remote]).splitlines()) > 36
    with pytest.raises(InputError, match="other settings"):
        run(*EVERYDAY)


def test_a_run_survives_an_outage_and_counts_empty_replies(run, tmp_path):
    calls = itertools.count()
    failing = scripted(lambda _: completion("") if next(calls) < 15 else (503, {}))
    with failing as server, pytest.raises(ModelError, match="HTTP 503"):
        run(*EVERYDAY, *server.flags, "--concurrency", "1", "--retries", "0")
    assert len(read_run(tmp_path / "run").records) == 4
    with scripted(lambda _: completion("Paris")) as server:
        finished = run(*EVERYDAY, *server.flags)
    assert len(finished.records) == 12
    assert build_report([finished]).tables["unsteered"].records()[0]["empty"] == 4 * 3


def test_a_question_that_the_server_refuses_is_a_faulty_row(run, lacking):
    with scripted(lambda body: (400, {}) if "햄릿" in body["messages"][1]["content"] else completion("ok")) as server:
        records = run(*lacking, *server.flags).records
    assert {record.id for record in records if "refused" in record.faults and record.skipped} == {"both"}


def test_a_run_on_an_endpoint_needs_no_torch_and_takes_dialogs(served, tmp_path):
    code = "import sys; from canvas_core.cli import app; app(standalone_mode=False); sys.exit('torch' in sys.modules)"
    data = ["--data", "tests/samples/dialogs-v1.jsonl", "--tasks", "qa", "--max-new-tokens", "2"]
    subprocess.run([sys.executable, "-c", code, "bench", "run", *data, *served.flags, "--out", tmp_path], check=True)
    assert [(row["variant"], row["n"]) for row in build_report([read_run(tmp_path)]).tables["dialogs"].records()] == [
        ("base", 1),
        ("base", 1),
    ]


@pytest.mark.parametrize(
    ("words", "cause"), [("--alpha 0.5", "--alpha needs a local"), ("--recommend", "--recommend needs a local")]
)
def test_what_an_endpoint_cannot_do_is_refused(run, words, cause):
    with scripted(lambda _: completion("ok")) as server, pytest.raises(InputError, match=cause):
        run(*EVERYDAY, *server.flags, *words.split())
    assert not server.requests


def test_drafts_are_marked_and_stay_the_same_over_a_resume(run, lacking):
    # A server that never says the same thing twice is the fault here.
    calls = itertools.count()
    with scripted(lambda _: completion(f'"Draft {next(calls)}?"\nThat is all.')) as server:
        whole = run(*lacking, *drafting(server), "--concurrency", "1")
        records = {record.id: record for record in whole.records}
        assert {name: record.drafted for name, record in records.items()} == {
            "both": ("source", "target"),
            "target": ("target",),
            "none": (),
        }
        assert all(record.anchors == "matched" and "no-counterpart" not in record.faults for record in whole.records)
        assert records["both"].texts.source_question == "Draft 0?"
        asked = [body["messages"][1]["content"] for body in server.requests]
        assert any("into Korean" in text and text.endswith("Draft 0?") for text in asked)
        assert {headers["authorization"] for headers in server.headers} == {f"Bearer {DRAFT_KEY}"}
        assert build_report([whole]).tables["drafts"].rows[0][1:] == ("translator", 3, 1, 2)

        (whole.folder / "results-0001.jsonl").unlink()
        with (whole.folder / "drafts.jsonl").open("a") as file:
            file.write('\n{"key": "cut o')
        again = run(*lacking, *drafting(server))
        assert [record.texts for record in again.records] == [record.texts for record in whole.records]
        with pytest.raises(InputError, match="the drafter was translator and is now another"):
            run(*lacking, *drafting(server, "another"))
    assert len(server.requests) == 3


def test_a_draft_that_was_cut_off_is_not_used(run, lacking):
    with scripted(lambda _: completion("Who wr", "length")) as server:
        assert not any(record.drafted for record in run(*lacking, *drafting(server)).records)


def test_drafts_of_text_that_may_not_be_stored_stay_out_of_the_folder(run, lacking):
    with scripted(lambda _: completion("Translated?")) as server:
        found = run(*lacking, *drafting(server), "--no-text")
    assert any(record.drafted for record in found.records)
    assert "Translated" not in everything_in(found.folder)
