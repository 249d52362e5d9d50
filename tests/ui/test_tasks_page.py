import json
import shutil

import pytest

from canvas_core.data.corpus import load_corpus
from canvas_core.data.loader import load_questions
from canvas_core.figures.dashboards.page import View
from canvas_core.figures.dashboards.pages import tasks
from canvas_core.figures.dashboards.render import blocks_of, charts_in
from canvas_core.figures.dashboards.runs import SHIPPED_TASKS
from ui.results.library import Library


def charts(fragment="", added=()):
    runs = Library(added, shipped=[SHIPPED_TASKS]).runs()
    return {chart.key: chart for chart in charts_in(blocks_of(tasks.PAGE, View(fragment, runs)))}


def lines(name):
    return [json.loads(line) for line in (SHIPPED_TASKS / name / "results-0001.jsonl").read_bytes().splitlines()]


def test_the_shipped_runs_are_finished_and_on_todays_dialogs():
    runs = {run.key: run.stored for run in Library(shipped=[SHIPPED_TASKS]).runs()}
    assert len(runs) == 5 and all(run.finished for run in runs.values())
    assert runs["dialogs"].manifest.data == load_questions("dialogs").used
    assert runs["dialogs-by-dialog"].manifest.data.retrieval.sha256 == load_corpus("dialogs").sha256


@pytest.mark.parametrize("name", ["xquad", "xquad-retrieved"])
def test_the_xquad_runs_hold_no_text(name):
    for row in lines(name):
        assert "texts" not in row
        assert all(len(reply["text"]) in (0, 9) and reply["text"][:1] in "#" for reply in row["answers"].values())


@pytest.mark.parametrize("task", ["qa", "knowledge", "topic"])
def test_the_drawn_accuracy_is_the_runs_own(task):
    rows = [row for row in lines("dialogs") if row["condition"] == task]
    for trace, variant in zip(charts(f"#task={task}")["dialogs"].figure["data"], ("base", "canvas"), strict=True):
        right = sum(row["answers"][variant].get("letter") == row["choice"]["right"] for row in rows)
        assert trace["x"][0] == pytest.approx(100 * right / len(rows))


def test_a_caption_calls_no_change_none_and_names_unread_replies_only_if_there_are_any(tmp_path):
    caption = charts("#task=topic")["dialogs"].caption
    assert "CANVAS leaves that as it is (" in caption and "could be read" not in caption
    shutil.copytree(SHIPPED_TASKS / "dialogs-by-question", tmp_path / "mine")
    assert "No option could be read from 1 of its replies." in charts("#dialogs=mine", [tmp_path])["dialogs"].caption


def test_reported_and_measured_figures_are_apart():
    drawn = charts()
    assert {key for key, chart in drawn.items() if chart.source.kind == "reported"} == {"table-3", "table-27"}
    assert drawn["table-27"].figure["data"][0]["x"] == [5.81, 19.71, 46.76, 44.86, 46.23, 49.75]
    assert len(drawn["table-3"].figure["data"][1]["x"]) == 16


def test_added_dialog_and_retrieval_runs_are_charted(tmp_path):
    for name in ("dialogs", "dialogs-by-dialog", "xquad-retrieved"):
        shutil.copytree(SHIPPED_TASKS / name, tmp_path / name)
    drawn = charts("#dialogs=dialogs-by-dialog", [tmp_path])
    assert "dialogs-by-dialog" in drawn["dialogs"].source.origin and drawn["dialogs"].title == "Accuracy: knowledge"
    (searched,) = drawn["added-retrieval"].data().where(run="dialogs-by-dialog").records()
    assert searched["passage_gain"] is not None
    assert {"added-recall", "gain-by-run"} <= drawn.keys()
