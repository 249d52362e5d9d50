"""`canvas bench score`, and the columns that a run keeps."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import sacrebleu
from pytest import approx

from canvas_core import Endpoint, InputError, ModelError, open_run
from canvas_core.measures.scores import RULES
from canvas_core.tasks.questions import rescore
from canvas_core.tasks.questions.format import read_run
from tests.cli.test_bench import invoke
from tests.endpoints import completion, scripted

SAMPLES = Path(__file__).parents[1] / "samples"
QUESTIONS = """question,source_question,answer,aliases,language,Topic
Who wrote 햄릿?,Who wrote Hamlet?,William Shakespeare,Shakespeare,ko,books
What is the capital of 페루?,What is the capital of Peru?,Lima,,ko,places
Where is 서울?,Where is Seoul?,,,ko,
"""
SCORERS = """
def length(answer, columns):
    return {"words": len(answer.split()), "about_books": columns.get("Topic") == "books" or None}

def same_initial(gold, answer): return answer[0] == gold[0]
def broken(answer): return 1 / 0
def wordy(answer): return "good"
def undefined(answer): return float("nan")
def misnamed(prediction, reference): return 1
"""


def answering(body):
    asked = body["messages"][-1]["content"]
    return completion("<think>Hm.</think>Shakespear" if "햄릿" in asked else "Lima")


def run_on(data, folder, *more):
    with scripted(answering) as server:
        invoke("run", "--data", data, "--out", folder, *server.flags, *more)
    return server.requests


@pytest.fixture
def run(tmp_path):
    (tmp_path / "q.csv").write_text(QUESTIONS, "utf-8")
    (tmp_path / "mine.py").write_text(SCORERS)
    run_on(tmp_path / "q.csv", tmp_path / "run")
    return tmp_path / "run"


def contents(folder):
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()}


def by_id(folder):
    return {record.id: record for record in read_run(folder).records}


def test_chrf_and_functions_are_stored_in_a_copy_and_reported(run, tmp_path):
    before, out, mine = contents(run), tmp_path / "out", tmp_path / "mine.py"
    invoke(
        "score", run, "--out", out, "--scorer", "chrF", "--scorer", f"{mine}:length", "--scorer", f"{mine}:same_initial"
    )
    assert contents(run) == before
    rows = by_id(out)
    chrf = sacrebleu.sentence_chrf("Shakespear", ["Shakespeare"]).score
    scores = {"chrf": chrf, "length.words": 1, "length.about_books": 1, "same_initial": 0}
    assert rows["row-1"].answers["base"].scores == approx(scores) and 80 < chrf < 100
    assert rows["row-3"].answers["base"].scores == {"length.words": 1}
    line = open_run(out).table("scores").set_index("score").loc["chrf"]
    assert (line.n, line.against_mean, line.variant) == (2, approx((chrf + 100) / 2), "source")
    assert open_run(out).table("scores-by-column", by="topic").query("score == 'chrf'").against_mean.tolist() == approx(
        [chrf, 100]
    )
    assert {"scores.chrf", "columns.Topic"} <= set(open_run(out).rows())
    assert "length.words" in invoke("report", out, "--csv", tmp_path / "csv").stdout
    assert "scores.chrf" in (tmp_path / "csv" / "rows.csv").read_text("utf-8")


def test_a_second_scoring_keeps_the_first_ones_scores_and_replaces_its_namesakes(run, tmp_path):
    def length(answer):
        return len(answer)

    first = open_run(run).score(tmp_path / "first", "chrf", f"{tmp_path}/mine.py:length")
    second = first.score(tmp_path / "second", length)
    assert by_id(second.run.folder)["row-2"].answers["base"].scores == {"chrf": 100, "length": 4}
    tables = first.compare(second)
    assert set(tables["compare-scores"].score) == {"chrf"} and "other code" in "".join(
        tables["compare-cautions"].caution
    )


def test_the_released_sample_gets_todays_rules_from_its_zip_without_torch(tmp_path):
    folder = shutil.copytree(SAMPLES / "run-v1", tmp_path / "run")
    results = folder / "results-0001.jsonl"
    results.write_bytes(results.read_bytes().replace(b'"correct":false', b'"correct":true', 1))
    (tmp_path / "mine.py").write_text(SCORERS)
    code = "import sys; from canvas_core.cli import app; app(standalone_mode=False); sys.exit('torch' in sys.modules)"
    words = ["bench", "score", shutil.make_archive(folder, "zip", folder), "--out", tmp_path / "out"]
    subprocess.run([sys.executable, "-c", code, *words, "--scorer", f"{tmp_path}/mine.py:length"], check=True)
    invoke("rescore", folder)
    copy, in_place = open_run(tmp_path / "out"), open_run(folder)
    assert copy.manifest.scoring == RULES and not copy.run.records[0].answers["source"].correct
    assert copy.rows().drop(columns="scores.length.words").equals(in_place.rows())


def test_a_judge_that_fails_is_resumed_and_asked_nothing_twice(run, tmp_path, monkeypatch):
    def judging(body):
        asked = body["messages"][0]["content"]
        return (
            (404, {})
            if down and len(server.requests) > first
            else completion("YES" if "Shakespear\n" in asked else "NO")
        )

    monkeypatch.setattr(rescore, "_JUDGED_ROWS_PER_WRITE", 1)
    with scripted(judging) as server:
        judge, down, first = Endpoint(server.url, "judge", retries=0, concurrency=1), True, 2
        with pytest.raises(ModelError):
            open_run(run).score(tmp_path / "out", judge=judge)
        assert not open_run(tmp_path / "out").finished
        answered, down = server.requests[:first], False
        server.requests.clear()
        invoke("score", run, "--out", tmp_path / "out", "--judge", server.url, "--judge-model", "judge")
    written = by_id(tmp_path / "out")
    assert [written[f"row-{n}"].answers["base"].judged for n in (1, 2, 3)] == [True, False, None]
    assert len(server.requests) < 3 and answered[0] not in server.requests
    assert open_run(tmp_path / "out").table("answers").set_index("variant").judged["base"] == 50


def test_a_dialog_is_judged_afterwards_as_it_is_during_its_run(tmp_path):
    with scripted(lambda _: completion("YES")) as server:
        judge = ["--judge", server.url, "--judge-model", "judge"]
        run_on("dialogs", tmp_path / "run", "--limit", 2, *judge)
        during = sorted(map(json.dumps, server.requests))
        server.requests.clear()
        invoke("score", tmp_path / "run", "--out", tmp_path / "out", *judge)
    assert sorted(map(json.dumps, server.requests)) == during != []


@pytest.mark.parametrize(
    ("scorer", "cause"),
    [
        ("bleu", "no scorer 'bleu'. Give chrf"),
        ("nowhere.py:f", "There is no file"),
        ("mine.py:nothing", "no function 'nothing'"),
        ("mine.py:broken", r"failed on the row 'row-\d'. ZeroDivisionError: division by zero \(mine.py, line 6\)"),
        ("mine.py:wordy", "gave 'good' for the row"),
        ("mine.py:undefined", "gave nan"),
        ("mine.py:misnamed", "Name one of its parameters answer"),
    ],
)
def test_a_bad_scorer_is_named_and_leaves_the_folder_free(run, tmp_path, monkeypatch, scorer, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=cause):
        invoke("score", run, "--out", "out", "--scorer", scorer)
    assert invoke("score", run, "--out", "out", "--scorer", "chrf").exit_code == 0


def test_no_run_is_written_over_and_none_goes_on_in_a_scored_copy(run, tmp_path):
    twin, out = shutil.copytree(run, tmp_path / "twin"), tmp_path / "out"
    invoke("score", run, "--out", out, "--scorer", "chrf")
    other = shutil.copytree(run, tmp_path / "other")
    (other / "results-0001.jsonl").write_bytes(
        (run / "results-0001.jsonl").read_bytes().replace(b'"text":"Lima', b'"text":"Rome')
    )
    before = [[path.read_bytes() for path in sorted(folder.iterdir())] for folder in (run, twin, out)]
    for source, target, scorers, cause in [
        (run, run / ".." / "run", [], "the run itself"),
        (out, out, ["--scorer", "chrf"], "the run itself"),
        (run, twin, [], "holds another run"),
        (other, out, ["--scorer", "chrf"], "holds another run"),
        (run, out, [], "other scorers"),
    ]:
        with pytest.raises(InputError, match=cause):
            invoke("score", source, "--out", target, *scorers)
    with pytest.raises(InputError, match="scored copy of run"):
        run_on(tmp_path / "q.csv", out)
    assert before == [[path.read_bytes() for path in sorted(folder.iterdir())] for folder in (run, twin, out)]


def test_no_text_keeps_no_column_and_cannot_be_scored(run, tmp_path):
    run_on(tmp_path / "q.csv", tmp_path / "bare", "--no-text")
    assert not any(word in path.read_bytes() for path in (tmp_path / "bare").iterdir() for word in (b"books", b"Topic"))
    with pytest.raises(InputError, match="stores no text keeps no other columns"):
        invoke("report", tmp_path / "bare", "--by", "topic")
    with pytest.raises(InputError, match="no answers to score again"):
        invoke("score", tmp_path / "bare", "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()
    assert open_run(run).compare(open_run(tmp_path / "bare"))["compare-rows"].common.tolist() == [3, 3]


def test_no_questions_keeps_answers_that_can_be_scored_with_the_data_and_is_not_resumed_without_it(run, tmp_path):
    data, bare = tmp_path / "q.csv", tmp_path / "bare"
    run_on(data, bare, "--no-questions")
    stored = b"".join(path.read_bytes() for path in bare.iterdir())
    assert b"Shakespear" in stored and not any(word in stored for word in (b"books", b"Hamlet", b"William"))
    with pytest.raises(InputError, match="--no-questions was True and is now False"):
        run_on(data, bare)
    with pytest.raises(InputError, match="stores no gold answers"):
        invoke("score", bare, "--out", tmp_path / "out")
    for folder in (bare, run):
        invoke("score", folder, "--out", f"{folder}-chrf", "--data", data, "--scorer", "chrf")
    ours, theirs = ([record.answers for record in read_run(f"{folder}-chrf").records] for folder in (bare, run))
    assert [each["base"].scores for each in ours] == [each["base"].scores for each in theirs] != [{}] * 3


def test_a_run_from_before_columns_were_kept_gets_them_when_it_is_resumed_or_scored(run, tmp_path, caplog):
    results = run / "results-0001.jsonl"
    rows = [json.loads(line) for line in results.read_bytes().splitlines()]
    kept = [row for row in rows if row.pop("columns", None)][:1]
    results.write_text(json.dumps(kept[0]) + "\n")
    invoke("score", run, "--out", tmp_path / "out", "--data", tmp_path / "q.csv")
    assert all(record.columns for record in read_run(tmp_path / "out").records)
    run_on(tmp_path / "q.csv", run)
    topics = {name: record.columns.get("Topic") for name, record in by_id(run).items()}
    assert topics == {"row-1": "books", "row-2": "places", "row-3": None}
    invoke("score", run, "--out", tmp_path / "out")
    assert open_run(tmp_path / "out").finished
    invoke("score", run, "--out", tmp_path / "wrong", "--data", "everyday")
    assert "everyday has other questions" in caplog.text and by_id(tmp_path / "wrong")["row-1"].columns


def test_any_cell_of_another_column_is_kept_as_text(tmp_path):
    cells = {"n": 7, "ok": True, "tags": ["a", "b"], "meta": {"k": "v"}, "none": None, "half": "\ud800", " ": "x"}
    (tmp_path / "q.jsonl").write_text(json.dumps({"question": "A는?"} | cells))
    run_on(tmp_path / "q.jsonl", tmp_path / "run")
    columns = read_run(tmp_path / "run").records[0].columns
    assert columns == {"n": "7", "ok": "TRUE", "tags": '["a", "b"]', "meta": '{"k": "v"}', "half": "?"}


def test_the_stored_sample_of_a_scored_run_opens():
    run = open_run(SAMPLES / "scored-v1")
    assert run.manifest.scored_from == "run" and set(run.manifest.scorers) == {"chrf"}
    assert set(run.table("scores-by-column", by="topic").value) == {"books", "places"}
    assert {"experts", "shift-by-layer"} <= run.tables().keys()
