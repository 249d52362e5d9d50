"""The chart of what a perfect edit wins back, and the command behind it."""

import json

import pytest
from pytest import approx

from benchmarks import trace
from canvas_core.data.loader import load_questions
from canvas_core.figures.dashboards import depths
from tests.test_docs import said


def read(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def test_the_shipped_curves_are_those_of_at_least_200_rows_a_model():
    chart = depths.chart(depths.SHIPPED)
    curves = {each["name"]: each["y"] for each in chart.figure["data"]}
    assert len(curves) == 4
    for name, model in (("2B", "granite-3.3-2b"), ("MoE", "granite-3.1-1b-a400m")):
        head, *rows = read(depths.SHIPPED / f"{name}.jsonl")
        assert len({row["id"] for row in rows}) >= 200 and head["first_steered"] in head["layers"]
        for frame, label in (("gf-src", "GF-Src"), ("gf-tgt", "GF-Tgt")):
            patched = [row for row in rows if row["frame"] == frame and row["gained"]]
            gained = map(sum, zip(*(row["gained"] for row in patched), strict=True))
            gap = sum(row["gap"] for row in patched)
            shares = [100 * each / gap for each in gained]
            assert curves[f"{model}, {label}"] == approx(shares, abs=0.01)
            assert " | ".join(f"{shares[at]:.0f}" for at in (0, 2, 5, 6, 7)) in said()


def test_the_command_resumes_and_measures_what_a_trace_does(tiny_folder, tiny_lab, tmp_path, monkeypatch):
    rows = [row for row in load_questions("everyday").rows if row.id.startswith("author") and "ko/gf-src" in row.id]
    monkeypatch.setattr(trace, "balanced_sample", lambda *_, **__: rows[:2])
    monkeypatch.setattr(trace.Lab, "load", lambda _: tiny_lab)
    file = tmp_path / "tiny.jsonl"
    trace.depths("tiny", file)
    whole = file.read_bytes()
    file.write_bytes(whole[:-9])
    trace.depths("tiny", file)
    assert file.read_bytes() == whole

    head, *stored = read(file)
    for row, found in zip(sorted(rows[:2], key=lambda row: row.source_question), stored, strict=True):
        single = tiny_lab.trace(row.question, row.source_question, max_new_tokens=trace.ANSWER_TOKENS)
        assert found["gained"] == approx([single.restored[0][at] * single.gap for at in head["layers"]], abs=0.006)

    file.write_bytes(whole.replace(b'"depth":8', b'"depth":9'))
    with pytest.raises(trace.typer.BadParameter, match="another model"):
        trace.depths("tiny", file)
