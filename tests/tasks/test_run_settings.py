"""A study's own system prompt and tagger, and what it stores for Figure 7 and Tables 5, 8 and 19."""

import json
from statistics import fmean

import numpy as np
import pytest
from pytest import approx

from canvas_core import InputError, Lab, open_run
from canvas_core.engine import pipeline
from canvas_core.tasks.questions.report import build_report
from canvas_core.tasks.studies import StudyRun
from tests.cli.test_bench import SAMPLE, invoke
from tests.endpoints import completion, scripted
from tests.tasks.studies import finish

OWN = {"system_prompt": "Reply in one word.", "tagger": "oracle"}


def asked_alone(lab, record, **options):
    texts = record.texts.model_dump(include={"question", "source_question", "target_question"})
    return lab.compare(**texts, target=record.language, max_new_tokens=4, **options)


def test_a_run_with_its_own_prompt_and_tagger_answers_as_ask_does(tiny_lab, tiny_folder, tmp_path):
    flags = ["--data", "everyday", "--languages", "es", "--limit", 4, "--max-new-tokens", 4, "--model", tiny_folder()]
    flags += ["--dtype", tiny_lab.info.dtype]
    invoke("run", *flags, "--out", tmp_path / "own", "--system-prompt", OWN["system_prompt"], "--tagger", "unicode")
    own, plain = open_run(tmp_path / "own"), finish(tiny_lab, tmp_path / "plain", languages=("es",), limit=4)
    for record, usual in zip(own.run.records, plain.records, strict=True):
        result = asked_alone(tiny_lab, record, **OWN | {"tagger": "unicode"})
        assert record.answers["base"].logprob == approx(fmean(result.base.logprobs), abs=1e-3)
        assert record.answers["base"].logprob != usual.answers["base"].logprob
        assert record.rho == 1 > usual.rho
    assert own.table("runs").loc[0, ["system_prompt", "tagger"]].tolist() == [OWN["system_prompt"], "unicode"]
    assert set(StudyRun(plain).compare(own)["compare-settings"].setting) >= set(OWN)
    with pytest.raises(InputError, match=r"system_prompt was Reply in one word\. and is now None"):
        invoke("run", *flags, "--out", tmp_path / "own", "--tagger", "unicode")


@pytest.mark.parametrize("data", ["everyday", "dialogs"])
def test_an_endpoint_gets_the_system_prompt(tmp_path, data):
    with scripted(lambda _: completion("A")) as server:
        invoke("run", "--data", data, "--limit", 1, "--out", tmp_path, *server.flags, "--system-prompt", "Be brief.")
    assert {body["messages"][0]["content"] for body in server.requests} == {"Be brief."}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--tagger best", "no tagger 'best'. Choose from: default"),
        ("--tagger oracle --data dialogs", "reads the column source_question, which dialogs lacks"),
        (f"--system-prompt {'x' * 2001}", "system prompt has 2,001 characters"),
    ],
    ids=["unknown", "no counterparts", "long"],
)
def test_a_bad_prompt_or_tagger_is_refused_before_a_model_loads(tmp_path, words, cause):
    with pytest.raises(InputError, match=cause):
        invoke("run", "--data", "everyday", "--model", tmp_path / "no-model", "--out", tmp_path, *words.split())


def test_the_shift_by_layer_is_that_of_the_curves(tiny_lab, tmp_path):
    run = finish(tiny_lab, tmp_path, limit=3, **OWN)
    table = StudyRun(run).table("shift-by-layer").query("variant == 'canvas'")
    curves = [asked_alone(tiny_lab, record, **OWN).anchor_bias.details for record in run.records]
    for side in ("source", "target"):
        shifts = [np.subtract(*(getattr(each[name], f"to_{side}") for name in ("canvas", "base"))) for each in curves]
        assert table[f"{side}_change"].tolist() == approx(np.mean(shifts, axis=0)[5:].tolist(), abs=5e-5)
    assert (table.layer.tolist(), table.position.tolist()) == ([5, 6, 7], [0, 0.5, 1])
    assert table.source_change.abs().max() > 5e-4
    assert "experts" not in StudyRun(run).tables()


def test_an_earlier_run_has_only_the_change_in_bias_and_says_how_it_was_timed():
    run = open_run(SAMPLE)
    table = run.table("shift-by-layer")
    assert table.source_change.isna().all() and table.bias_change.notna().all()
    assert run.table("cost").canvas_timed[0] == "beside base"


def test_the_experts_are_those_of_the_models_configuration(tiny_folder, tmp_path):
    lab = Lab.load(tiny_folder("mixtral"))
    config = lab.model.config
    (row,) = build_report([finish(lab, tmp_path, limit=1)], ["experts"]).tables["experts"].rows
    assert row[1:] == (config.num_local_experts, config.num_experts_per_tok, config.num_hidden_layers)


def test_the_data_table_counts_what_was_run(tiny_lab, tmp_path):
    run = finish(tiny_lab, tmp_path / "all", limit=7)
    (row,) = build_report([run], ["dataset"]).tables["dataset"].rows
    assert row[1:] == (len({record.group for record in run.records}), 2, 2, 7, 3, 4, 1, 2, 7, 3, 21)
    finish(tiny_lab, tmp_path / "mixed-only", limit=1, counterpart_answers=False)
    assert open_run(tmp_path / "mixed-only").table("dataset").variants[0] == 1


def test_canvas_is_timed_without_base_and_a_run_that_timed_it_otherwise_times_no_more(tiny_lab, tmp_path, monkeypatch):
    def stream(network, questions, **options):
        for outcomes in real(network, questions, **options):
            if not options:  # the timed ones
                decoded.add(tuple(outcomes[0].variants))
            yield outcomes

    real, decoded = pipeline.stream, set()
    monkeypatch.setattr(pipeline, "stream", stream)
    run = finish(tiny_lab, tmp_path, limit=1, timed=1)
    # Base and CANVAS together are timed as a comparison.
    assert decoded == {("base",), ("canvas",), ("rand",), ("base", "canvas")}
    assert StudyRun(run).table("cost").canvas_timed[0] == "alone"
    manifest = json.loads((tmp_path / "manifest.json").read_bytes())
    del manifest["times_canvas_alone"]
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    (tmp_path / "results-0001.jsonl").unlink()
    decoded.clear()
    (record,) = finish(tiny_lab, tmp_path, limit=1, timed=1).records
    assert (decoded, record.answers["canvas"].alone_ms) == (set(), None)
