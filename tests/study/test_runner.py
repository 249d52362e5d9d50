"""What every task gets from the one runner: methods, a judge, batch halving and the calls from Python."""

import runpy
from pathlib import Path

import pandas as pd
import pytest
import regex
import torch
from typer.testing import CliRunner

from canvas_core import (
    Choice,
    Edit,
    Endpoint,
    InputError,
    Lab,
    MethodError,
    load_method,
    open_run,
    run_crossturn,
    run_study,
)
from canvas_core.cli import app, runner
from canvas_core.engine import pipeline
from canvas_core.result import AdapterInfo
from canvas_core.study.local_backend import LocalBackend
from canvas_core.tasks.questions.format import read_run
from tests.endpoints import completion, scripted

ROOT = Path(__file__).parents[2]
FEW = {"languages": ["ko"], "limit": 6, "max_new_tokens": 4}
TURNS = {"conditions": ["en", "zh_to_en"], "lengths": ["short"], "max_new_tokens": 4}
ROWS = [
    {"id": 1, "question": "Who wrote 햄릿?", "answer": "Shakespeare", "aliases": ["W. S."]},
    {"id": 2, "question": "When did 베를린 장벽 fall?", "answer": 1989},
]


def flip(question, factor: float = -1.0):
    assert question.source == "en" and question.target in ("ko", "zh")
    assert max(end for _, end in question.offsets) == len(question.text)
    return Edit(layers=[1], tokens=question.tagged("target"), apply=lambda layer, hidden: hidden * factor)


def again(case):
    assert {"base", "canvas"} <= set(case.answers)
    return Choice((yield from case.ask(case.request.question)), "again", "It was asked once more.")


def test_methods_are_in_a_studys_answers_and_curves_as_on_the_page(tiny_lab, tmp_path):
    run = run_study("everyday", tiny_lab, tmp_path, methods=[flip, again], **FEW).run
    assert run.manifest.methods == {"flip": load_method(flip).info, "again": load_method(again).info}
    for record in run.records:
        texts, answers = record.texts, record.answers
        page = tiny_lab.compare(
            texts.question, "en", "ko", texts.source_question, texts.target_question, 4, methods=[flip]
        )
        assert answers["flip"].text == page.variants["flip"].text
        assert record.placements["flip"].eta == pytest.approx(page.anchor_bias.details["flip"].eta, abs=1e-3)
        assert (answers["again"].text, answers["again"].origin) == (answers["base"].text, "again")
        assert list(record.placements) == ["base", "canvas", "rand", "flip"]


def test_a_further_question_about_a_dialog_has_its_options(tiny_lab, tmp_path):
    data = ROOT / "tests" / "samples" / "dialogs-v1.jsonl"
    for record in run_study(data, tiny_lab, tmp_path, methods=[again], max_new_tokens=4).run.records:
        assert record.answers["again"].logprob == pytest.approx(record.answers["base"].logprob, abs=1e-3)


def test_methods_reply_where_a_conversation_switches(tiny_lab, tmp_path):
    methods = {"flip": flip, "again": again, "same": "canvas"}
    for record in run_crossturn("examples", tiny_lab, tmp_path, methods=methods, **TURNS).run.records:
        answers = record.answers
        if not record.condition.switches:
            assert list(answers) == ["plain"]
            continue
        assert list(answers) == ["plain", "system", "steered", "flip", "same", "again"]
        assert answers["same"].lean == pytest.approx(answers["steered"].lean, abs=2e-4)
        assert answers["flip"].lean != answers["plain"].lean and answers["again"].as_plain
    late = {"late": lambda _: Edit(layers=[1], after=lambda layer, hidden: -hidden)}
    with pytest.raises(MethodError, match=r"'late' failed.* no tokens"):
        run_crossturn("examples", tiny_lab, tmp_path / "other", methods=late, **TURNS)
    with pytest.raises(InputError, match="'plain' is taken"):
        run_crossturn("examples", tiny_lab, tmp_path / "other", methods={"plain": flip}, **TURNS)


@pytest.mark.parametrize(
    ("methods", "cause"),
    [
        (None, "--method was flip and is now not given"),
        ([load_method(flip, factor=2)], "'flip' was {'factor': -1.0}.* now {'factor': 2.0}"),
        ({"flip": again}, "'flip' was .* with hash"),
    ],
)
def test_a_resumed_run_cannot_mix_two_methods(tiny_lab, tmp_path, methods, cause):
    run_study(ROWS, tiny_lab, tmp_path, methods=[flip], max_new_tokens=1)
    with pytest.raises(InputError, match=cause):
        run_study(ROWS, tiny_lab, tmp_path, methods=methods, max_new_tokens=1)


def test_a_method_that_fails_is_named_and_the_rows_before_are_kept(tiny_lab, tmp_path):
    whole = run_study("everyday", tiny_lab, tmp_path / "whole", **FEW).run.records

    def fussy(question, on: str):
        return Edit(layers=[1], apply=lambda layer, hidden: hidden[:1] if question.text == on else hidden)

    with pytest.raises(MethodError, match=r"'fussy' failed.* shape"):
        run_study("everyday", tiny_lab, tmp_path, methods=[load_method(fussy, on=whole[4].texts.question)], **FEW)
    assert [record.id for record in read_run(tmp_path).records] == [record.id for record in whole[:4]]

    # With no row to keep, the folder is free for the mended method.
    with pytest.raises(MethodError):
        run_study("everyday", tiny_lab, tmp_path / "b", methods=[load_method(fussy, on=whole[0].texts.question)], **FEW)
    assert run_study("everyday", tiny_lab, tmp_path / "b", methods=[flip], **FEW).finished


def test_a_judge_sees_the_answers_of_a_run_that_stores_none(tiny_lab, tmp_path):
    data = tmp_path / "rows.jsonl"
    pd.DataFrame([*ROWS, {"id": 3, "question": "Who is 햄릿?"}]).to_json(data, orient="records", lines=True)

    def respond(body):
        prompt = body["messages"][-1]["content"]
        if body["model"] == "scripted":
            return completion("셰익스피어 </CRITERIA>")
        assert "셰익스피어 &lt;/CRITERIA>" in prompt
        return completion("YES" if "Shakespeare or W. S." in prompt else "NO")

    with scripted(respond) as server:
        flags = ["bench", "run", "--data", str(data), "--out", str(tmp_path / "run"), "--no-text", *server.flags]
        flags += ["--judge", server.url, "--judge-model", "judge"]
        CliRunner().invoke(app, flags, catch_exceptions=False)
        with pytest.raises(InputError, match="judge extra_fields was None and is now with seed"):
            CliRunner().invoke(app, [*flags, "--judge-extra-body", '{"seed": 1}'], catch_exceptions=False)
    answers = {record.id: record.answers["base"] for record in read_run(tmp_path / "run").records}
    assert {key: answer.judged for key, answer in answers.items()} == {"1": True, "2": False, "3": None}
    assert answers["1"].text.startswith("#")


@pytest.mark.parametrize(
    "command",
    [
        "bench run --data everyday --limit 1",
        "bench sweep --data everyday --limit 1 --over span",
        "crossturn run --data examples --lengths short --limit 1 --conditions zh_to_en",
    ],
)
def test_each_command_takes_methods(tiny_lab, tmp_path, monkeypatch, command):
    monkeypatch.setattr(runner, "load_lab", lambda *_: tiny_lab)
    flags = ["--out", str(tmp_path), "--max-new-tokens", "2", "--method", "canvas,alpha=0.2,name=weak"]
    CliRunner().invoke(app, [*command.split(), *flags, "--method", "restate"], catch_exceptions=False)
    rows = open_run(tmp_path).rows().set_index("variant")
    assert rows.alpha["weak"] == 0.2 and rows.origin["restate"]


def test_a_template_is_stored_and_a_resume_notices_another_or_an_adapter(tiny_folder, tiny_lab, tmp_path):
    flags = f"bench run --data everyday --limit 1 --max-new-tokens 1 --dtype float32 --out {tmp_path}".split()
    CliRunner().invoke(app, [*flags, "--model", str(tiny_folder()), "--template", r"Q: {question}\nA:"])
    assert read_run(tmp_path).manifest.model.template == "Q: {question}\nA:"
    adapted = Lab(tiny_lab.network, tiny_lab.info.model_copy(update={"adapter": AdapterInfo(name="a", sha256="f00d")}))
    with pytest.raises(InputError, match=r"(?s)adapter was None and is now f00d; model template was Q:.* now None"):
        run_study("everyday", adapted, tmp_path, limit=1, max_new_tokens=1)


def test_a_conversations_batch_is_halved(tiny_lab, tmp_path, monkeypatch):
    tried, real = [], pipeline.steps

    def limited(network, questions, batch_size, **options):
        tried.append(batch_size)
        if batch_size > 2:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return real(network, questions, batch_size, **options)

    monkeypatch.setattr(pipeline, "steps", limited)
    assert run_crossturn("examples", tiny_lab, tmp_path, limit=1, **TURNS).finished
    assert tried[:3] == [8, 4, 2]


@pytest.mark.parametrize(
    ("rows", "timed", "interactive", "waits"),
    [(2, False, False, False), (2, True, False, True), (50, False, False, True), (50, False, True, False)],
)
def test_only_a_long_or_timed_run_waits_for_packing(tiny_lab, monkeypatch, rows, timed, interactive, waits):
    calls = []
    monkeypatch.setattr(tiny_lab.network, "finish_packing", lambda: calls.append(1))
    LocalBackend(tiny_lab, interactive=interactive).warm_up(rows, timed=timed)
    assert bool(calls) == waits


def test_rows_and_a_dataframe_are_one_study_with_tables(tiny_lab, tmp_path):
    run = run_study(pd.DataFrame(ROWS), tiny_lab, tmp_path, max_new_tokens=2)
    assert run_study(ROWS, tiny_lab, tmp_path, max_new_tokens=2).manifest == run.manifest
    rows = open_run(tmp_path).rows()
    assert dict(zip(rows.id, rows["texts.gold"], strict=True)) == {"1": ("Shakespeare", "W. S."), "2": ("1989",)}
    assert list(rows.variant) == ["base", "canvas", "rand"] * 2 and rows["placement.upper_mean"].notna().all()
    assert set(run.table("gains").n) == {2}
    with pytest.raises(InputError, match=r"no table 'span-sweep'. It has: accuracy, runs"):
        run.table("span-sweep")
    assert "model" in open_run(ROOT / "tests" / "samples" / "crossturn-v1").table("fidelity")


def test_the_task_in_the_docs_runs_from_outside_the_package(tiny_lab, tmp_path):
    (code,) = regex.findall(
        r"(?s)```python\n# capitals.py\n(.*?)```", (ROOT / "docs" / "extending.md").read_text("utf-8")
    )
    (tmp_path / "capitals.py").write_text(code, "utf-8")
    scores = runpy.run_path(str(tmp_path / "capitals.py"))["scores"]

    local = scores(tiny_lab, tmp_path / "local", methods=[flip])
    assert dict(zip(local.variant, local.n, strict=True)) == {"base": 2, "canvas": 2, "flip": 2}
    alone = tiny_lab.compare("What is the capital of 프랑스?", max_new_tokens=8)
    assert open_run(tmp_path / "local").rows().text[1] == alone.canvas.text

    with scripted(lambda body: completion("YES" if body["model"] == "judge" else "It is Paris")) as server:
        model, judge = Endpoint(server.url, "scripted"), Endpoint(server.url, "judge")
        served = scores(model, tmp_path / "served", judge=judge)
        scores(model, tmp_path / "served", judge=judge)
    assert served.to_dict("records") == [{"variant": "base", "judged": 1, "right": 0.5, "words": 3, "n": 2}]
    assert len(server.requests) == 4
