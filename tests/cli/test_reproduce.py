"""`canvas reproduce`: the catalogue against the commands and tables that exist, and runs on a tiny model."""

import json
import shlex

import pytest
import typer
from pytest import approx
from typer.testing import CliRunner

from canvas_core import InputError, Lab
from canvas_core.cli import app, runner
from canvas_core.data_files import PRECOMPUTED
from canvas_core.exports.html import Dashboard
from canvas_core.figures.dashboards.page import charts_in
from canvas_core.reports.papers import reported_tables
from canvas_core.tasks.crossturn import report as crossturn_report
from canvas_core.tasks.crossturn.released_results import import_results
from canvas_core.tasks.questions import report as bench_report
from canvas_core.tasks.questions.format import read_run
from canvas_core.tasks.reproduction.catalogue import entries, entry_named
from canvas_core.tasks.reproduction.tables import beside, report_on, tables_for
from tests.endpoints import completion, scripted
from tests.exports.runs import sample
from tests.needs import shared_file
from tests.shipped import run_on

ROOT = typer.main.get_command(app)
SMALL = ["--data", "everyday", "--languages", "ko,zh", "--limit", "8", "--max-new-tokens", "2"]
SHIPPED = {
    "pivot": f"runs/{run_on('everyday', 'es')}",
    "word-order": f"runs/{run_on('word-order')}",
    **dict.fromkeys(("spans", "taggers", "schedules"), f"runs/{run_on('everyday', sweeps=True)}"),
    **{name: f"tasks/{name}" for name in ("dialogs", "dialogs-by-question", "dialogs-by-dialog")},
}


def invoke(*words):
    result = CliRunner().invoke(app, ["reproduce", *map(str, words)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def records(printed, key):
    found = json.loads(printed)["tables"][key]
    return [dict(zip((column["name"] for column in found["columns"]), row, strict=True)) for row in found["rows"]]


@pytest.fixture(scope="module", autouse=True)
def experts(tiny_folder):
    lab = Lab.load(tiny_folder("mixtral"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runner, "load_lab", lambda *_: lab)
        yield


@pytest.fixture(scope="module")
def main_run(tmp_path_factory, experts):
    """With every condition, both kinds of source-heavy row, and timed rows."""
    out = tmp_path_factory.mktemp("main")
    asked = {"gf-src": "Who was it that wrote the long old play 햄?", "gf-tgt": "누가 Hamlet을 썼나요?"}
    asked |= {"random": "Who 썼나요 Hamlet?", "selective": "Who wrote the play Hamlet?"}
    rows = [
        {"question": f"{text}{end}", "condition": condition, "language": "ko", "answer": "Shakespeare"}
        | {"source_question": f"Who wrote Hamlet?{end}", "target_question": f"누가 햄릿을 썼나요?{end}"}
        for condition, text in asked.items()
        for end in ("", " 1601", " 1602, 1603")
    ]
    (out / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    flags = ["--data", out / "rows.jsonl", "--max-new-tokens", "2", "--timed", "2", "--out", out / "run"]
    assert CliRunner().invoke(app, ["bench", "run", *map(str, flags)], catch_exceptions=False).exit_code == 0
    return out / "run"


def test_the_list_has_every_table_and_figure_of_both_papers_with_a_command_or_a_reason():
    listed = {entry["name"]: entry for entry in json.loads(invoke("--list", "--json"))}
    counts = {"table": 27, "figure": 13, "crossturn-table": 16, "crossturn-figure": 1}
    assert list(listed) == [f"{kind}-{number}" for kind, count in counts.items() for number in range(1, count + 1)]
    assert all(entry["commands"] or entry["missing"] for entry in listed.values())
    assert [entry.reported for entry in entries().values() if entry.reported] == list(reported_tables())
    assert "canvas bench report runs/main --tables shift-by-layer --figures figures" in invoke("--list")


@pytest.mark.parametrize("entry", [entry for entry in entries().values() if entry.commands], ids=lambda each: each.name)
def test_each_listed_command_parses_and_each_table_exists(entry):
    for line in entry.commands:
        _, group, verb, *words = shlex.split(line)
        ROOT.commands[group].commands[verb].make_context(verb, words)
    known = (crossturn_report if entry.is_crossturn else bench_report).TABLES
    assert {*entry.tables, *tables_for(entry)} <= known.keys()


def test_each_listed_chart_is_on_the_dashboard(main_run, tmp_path):
    board = Dashboard([read_run(main_run), read_run(sample(tmp_path / "run", 200))], {})
    views = board.views(next(page for page in board.pages if page.key == "models"))
    drawn = {chart.key for view in views for chart in charts_in(view.blocks) if chart.figure}
    assert {key for entry in entries().values() for key in entry.charts} <= drawn


@pytest.mark.parametrize("number", [table.number for table in reported_tables() if table.paper == "canvas"])
def test_every_measure_of_a_canvas_table_finds_a_figure_of_ours(number, main_run):
    entry = entry_named(f"Table {number}")
    _, tables = report_on(entry, [PRECOMPUTED / SHIPPED[run] if run in SHIPPED else main_run for run in entry.runs])
    found = {row["measure"] for row in beside(entry, tables, "tiny", "ours").records() if row["ours"] is not None}
    # A random model uses all its experts and scores 0 throughout, and no row of it need reach S = 1.
    undefined = {4: {"jaccard_d"}, 22: {"first_crossing"}, 24: {"dz"}}.get(number, set())
    assert found | undefined == {selector.split()[0] for selector in entry.ours}


@pytest.mark.parametrize("number", [table.number for table in reported_tables() if table.paper == "crossturn"])
def test_the_authors_own_results_come_out_beside_their_printed_figures(number, authors):
    rows = beside(entry_named(f"crossturn-table-{number}"), authors, "openai/gpt-5", "theirs").records()
    compared = [row for row in rows if row["same_model"] is not None]
    assert compared and [row["ours"] for row in compared] == approx([row["same_model"] for row in compared], abs=0.1)


@pytest.fixture(scope="module")
def authors():
    models = [model for model in import_results(shared_file("crossturn")) if model.name == "gpt-5"]
    return crossturn_report.build_report(models).tables


def test_a_table_is_run_once_and_printed_beside_the_papers(tmp_path):
    printed = invoke("table-1", *SMALL, "--out", tmp_path, "--json")
    frames = {row["condition"]: row for row in records(printed, "frames")}
    rows = {(row["condition"], row["measure"]): row for row in records(printed, "beside-the-paper")}
    gap = frames["gf-src"]["anchor_bias"] - frames["gf-tgt"]["anchor_bias"]
    assert rows[None, "anchor_bias_gap"]["ours"] == approx(gap, rel=0.01)
    assert rows["gf-tgt", "anchor_bias"]["ours"] == approx(frames["gf-tgt"]["anchor_bias"], rel=0.01)
    assert rows["gf-tgt", "anchor_bias"]["paper"] == -0.32

    (results,) = tmp_path.glob("*/*/results*.jsonl")
    whole = results.read_bytes().splitlines(keepends=True)
    results.write_bytes(b"".join(whole[:4]))
    printed = invoke("Fig. 7", *SMALL, "--out", tmp_path, "--batch-size", "2", "--json")
    (run,) = map(read_run, (path.parent for path in tmp_path.glob("*/*/manifest.json")))
    assert len(run.records) == 8 and results.read_bytes().startswith(b"".join(whole[:4]))
    assert records(printed, "shift-by-layer")[0]["source_change"] > 0
    assert [path.name for path in tmp_path.glob("*/*-figure-7/*.pdf")] == ["models-shift.pdf"]

    invoke("table-5", *SMALL, "--limit", "2", "--out", tmp_path)
    assert len(list(tmp_path.glob("*/*/manifest.json"))) == 2


def test_repeats_on_an_endpoint_are_separate_runs(tmp_path):
    with scripted(lambda body: completion("That is a good question, and here is the answer.")) as server:
        printed = invoke("crossturn-table-11", "--data", "examples", *server.flags, "--out", tmp_path, "--json")
    assert records(printed, "consistency")[0]["runs"] == 3
    assert {row["measure"]: row["ours"] for row in records(printed, "beside-the-paper")}["fidelity"] == 100


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "Name a table or figure"),
        (["table-28"], "There is no table or figure 'table-28'"),
        (["figure-1"], "has no study to run. It is a drawing"),
        (["crossturn-table-9"], "Its command is: canvas crossturn translate"),
        (["crossturn-table-5"], "needs a judge"),
        (["table-2", "--lengths", "short"], "`canvas bench run`, which takes no --lengths"),
    ],
)
def test_what_cannot_run_is_refused_before_anything_is_written(words, message, tmp_path):
    with pytest.raises(InputError, match=message):
        invoke(*words, "--out", tmp_path)
    assert not list(tmp_path.iterdir())


def test_an_endpoint_is_asked_nothing_for_a_table_that_it_cannot_give(tmp_path):
    with scripted(lambda body: completion("Paris")) as server:
        with pytest.raises(InputError, match="needs a local --model"):
            invoke("table-2", *SMALL, *server.flags, "--out", tmp_path)
        assert server.requests == []
        printed = invoke("table-13", *SMALL, *server.flags, "--out", tmp_path)
    assert "Ours is scripted on everyday (8 rows)" in printed


def test_a_file_in_the_way_is_refused_before_the_study_runs(tmp_path):
    (tmp_path / "beside-the-paper.csv").write_text("mine")
    with pytest.raises(InputError, match="is already there"):
        invoke("table-1", *SMALL, "--out", tmp_path / "runs", "--csv", tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["beside-the-paper.csv"]
