"""The tables that a user's own task gets without naming any."""

import json
from pathlib import Path

import pytest
from pytest import approx

from canvas_core import open_run
from canvas_core.errors import InputError

SAMPLE = Path(__file__).parents[1] / "samples" / "run-v1"
RIGHT_BELOW = {"base": 10, "worse": 5, "better": 30}


@pytest.fixture
def run(tmp_path):
    """Of 40 samples, each variant has the first few right. One more sample was refused."""
    manifest = json.loads((SAMPLE / "manifest.json").read_bytes())
    shared = {name: manifest[name] for name in ("format_version", "model", "data")}
    (tmp_path / "manifest.json").write_text(
        json.dumps(shared | {"kind": "python", "settings": {"task": "T"}, "rows": 41})
    )
    rows = [{"id": "refused", "sample": {}, "skipped": "Too long."}]
    for at in range(40):
        scores = {name: {"right": at < below, "words": at + below * (at % 2)} for name, below in RIGHT_BELOW.items()}
        answers = {name: {"text": "", "scores": each} for name, each in scores.items()}
        rows.append({"id": str(at), "sample": {"about": {"topic": "maps"}}, "answers": answers})
    (tmp_path / "results-0001.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return open_run(tmp_path)


def test_each_score_has_its_mean_and_interval(run):
    assert list(run.tables()) == ["scores", "intervals", "ranking"]
    assert run.table("scores").to_dict("records")[0] == {"variant": "base", "right": 0.25, "words": 24.5, "n": 40}
    base = run.table("intervals").query("variant == 'base'").set_index("score")
    # Clopper and Pearson's for 10 of 40.
    assert list(base.loc["right", ["mean", "mean_low", "mean_high"]]) == approx([0.25, 0.127, 0.412], abs=0.02)
    assert 19 < base.mean_low["words"] < 24.5 < base.mean_high["words"] < 30


def test_methods_are_ranked_by_their_paired_change(run):
    ranking = run.table("ranking").set_index(["score", "variant"])
    assert list(ranking.index) == [(score, name) for score in ("right", "words") for name in ("better", "worse")]
    assert list(ranking.gain) == [0.5, -0.125, 10, -2.5]
    assert 0.25 < ranking.gain_low["right", "better"] < 0.5 < ranking.gain_high["right", "better"] < 0.75


def test_the_rows_keep_the_sample_and_the_refusal(run):
    rows = run.rows()
    assert (len(rows), rows.skipped[0], rows["sample.about.topic"][1]) == (121, "Too long.", "maps")
    with pytest.raises(InputError, match="questions or dialogs"):
        run.tables(by="topic")
