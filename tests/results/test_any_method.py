"""A method that this repository has never heard of, and a judge's verdicts, in reports and dashboards."""

import csv
import json
from pathlib import Path
from statistics import fmean
from urllib.parse import urlencode

import pytest
from pytest import approx

from canvas_core.figures.dashboards import render
from canvas_core.figures.dashboards.page import View
from canvas_core.figures.dashboards.runs import SHIPPED_TASKS
from canvas_core.figures.style import colour_of, dash_of, plain
from canvas_core.tasks.crossturn import format as crossturn
from canvas_core.tasks.crossturn import report as crossturn_report
from canvas_core.tasks.crossturn.report.replies import replies_by_model
from canvas_core.tasks.questions.format import read_run
from canvas_core.tasks.questions.report import build_report
from canvas_core.tasks.questions.report.rows_csv import rows_csv
from tests.shipped import CONTRAST, raw_rows
from ui.results.library import SHIPPED, Library

SAMPLES = Path(__file__).parents[1] / "samples"
NAME = "=span:<img src=x>, $a$"


def with_method(folder, into, change, name=NAME, rows=120, strength=1, model=None, **manifest):
    """A copy of a run's first rows, which `change` gives one more variant."""
    into.mkdir(parents=True)
    lines = raw_rows(folder)[:rows]
    for row in lines:
        if "skipped" not in row:
            change(row, name)
    (into / "results-0001.jsonl").write_text("".join(json.dumps(row) + "\n" for row in lines))
    methods = {name: {"name": name, "settings": {"strength": strength}, "sha256": "ab" * 32}}
    saved = json.loads((folder / "manifest.json").read_bytes())
    saved["model"]["name"] = model or saved["model"]["name"]
    (into / "manifest.json").write_text(json.dumps(saved | {"rows": len(lines), "methods": methods} | manifest))
    return into


def always_right(row, name):
    """It moves the question as Rand does, and reports no α."""
    answers = row["answers"]
    answers[name] = answers["base"] | {"text": "from my method", "f1": 1, "correct": True}
    if "rand" in row.get("placements", {}):
        row["placements"][name] = row["placements"]["rand"]


def judged(row, name):
    always_right(row, name)
    for variant, answer in row["answers"].items():
        answer["judged"] = None if variant == "rand" else variant == name


def always_follows(row, name):
    if steered := row["answers"].get("steered"):
        row["answers"][name] = steered | {"followed": True, "alpha": None}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    with_method(SHIPPED / CONTRAST, folder / "mine", judged, judge={"model": "judge"})
    with_method(SHIPPED / CONTRAST, folder / "other", always_right, name="second", rows=24, model="tiny")
    with_method(SHIPPED_TASKS / "dialogs", folder / "chats", always_right)
    with_method(SAMPLES / "crossturn-v1", folder / "turns", always_follows)
    return folder


@pytest.fixture(scope="module")
def runs(folder):
    return Library([folder], shipped=()).runs()


def charts(runs, **address):
    view = View(urlencode({"run": "mine"} | address), runs)
    return {chart.key: chart for chart in render.charts_in(render.blocks_of(render.page_of(view), view))}


def trace(chart, name=NAME):
    (found,) = (each for each in chart.figure["data"] if each["name"] == plain(name))
    return found


def test_it_is_in_the_tables_and_the_export_whatever_its_name_looks_like(folder):
    run = read_run(folder / "mine")
    tables = build_report([run]).tables
    for key in ("methods", "answers", "gains", "gains-by-language", "significance", "movement", "bias-by-layer"):
        assert tables[key].where(variant=NAME).rows, key
    assert tables["recommended"].where(against=NAME).rows and "span-sweep" not in tables
    (total,) = tables["gains"].where(variant=NAME, condition="all").records()
    assert total["f1_gain"] == approx(100 - 100 * fmean(record.answers["base"].f1 for record in run.records))
    lines = csv.DictReader(rows_csv([run]).decode("utf-8-sig").splitlines(keepends=True))
    assert {line["judged"] for line in lines if line["variant"] == f"'{NAME}"} == {"True"}


def test_verdicts_stand_beside_correct_only_where_there_are_some(folder):
    tables = build_report([read_run(folder / "mine")], ["answers", "gains"]).tables
    answers = {row["variant"]: (row["judged"], row["n_judged"]) for row in tables["answers"].records()}
    assert [answers[name] for name in ("base", NAME, "rand")] == [(0, 120), (100, 120), (None, None)]
    gains = {row["variant"]: row["judged_gain"] for row in tables["gains"].where(condition="all").records()}
    assert [gains[name] for name in ("canvas", NAME, "rand")] == [0, 100, None]
    for table in build_report([read_run(folder / "other")], ["answers", "gains"]).tables.values():
        assert not any("judged" in column.name for column in table.columns)


@pytest.mark.parametrize(("strength", "pooled"), [(1, True), (2, False)])
def test_one_name_with_other_settings_is_not_pooled(folder, tmp_path, strength, pooled):
    second = with_method(SHIPPED / CONTRAST, tmp_path / "a", always_right, rows=24, strength=strength, model="tiny")
    table = build_report([read_run(folder / "mine"), read_run(second)], ["across-models"]).tables["across-models"]
    assert table.where(variant="canvas").rows and bool(table.where(variant=NAME).rows) == pooled
    again = with_method(SAMPLES / "crossturn-v1", tmp_path / "b", always_follows, strength=strength)
    assert (len(replies_by_model([crossturn.read_run(each) for each in (folder / "turns", again)])) == 1) == pooled


def test_it_has_a_cost_of_its_own(tmp_path):
    def takes_twice_as_long(row, name):
        row["answers"]["base"]["alone_ms"] = 100
        row["answers"][name] = row["answers"]["base"] | {"alone_ms": 200}

    run = read_run(with_method(SHIPPED / CONTRAST, tmp_path / "timed", takes_twice_as_long, rows=12))
    (row,) = build_report([run], ["cost-by-method"]).tables["cost-by-method"].where(variant=NAME).records()
    assert [row[name] for name in ("timed", "base_ms", "method_ms", "ratio", "faster")] == [12, 100, 200, 2, 0]


def test_it_has_a_line_for_retrieval_as_canvas_has(tmp_path):
    run = read_run(with_method(SHIPPED_TASKS / "xquad-retrieved", tmp_path / "searched", always_right, rows=24))
    tables = build_report([run], ["retrieval", "retrieval-by-method"]).tables
    (paper,), lines = tables["retrieval"].records(), tables["retrieval-by-method"].records()
    gains = {row["variant"]: row["gain"] for row in lines}
    assert (gains["canvas"], gains[NAME]) == approx((paper["gain"], 100 - paper["base"]))


def test_it_is_in_a_cross_turn_report(folder):
    tables = crossturn_report.build_report(replies_by_model([crossturn.read_run(folder / "turns")])).tables
    for key in ("methods", "conditions", "outcomes", "coherence"):
        assert tables[key].where(variant=NAME).rows, key
    assert {row["steered"] for row in tables["steering"].where(variant=NAME).records()} == {100}
    assert tables["lean"].where(replies=NAME).rows


@pytest.mark.parametrize(
    ("page", "points", "curves"),
    [
        ("overview", ["ranking", "gain-by-run"], []),
        ("languages", ["scores-by-language", "gain-by-language"], []),
        ("language", ["scores-by-run", "gain-by-run", "gain-by-condition"], ["methods-0"]),
        ("models", ["scores-by-run", "gain-by-run"], ["methods-0", "methods-1", "recovery"]),
        ("tasks", ["dialogs"], []),
        ("conversations", ["our-by-language", "our-steering", "our-coherence"], ["our-lean-x_to_en"]),
    ],
)
def test_it_is_drawn_in_its_own_colour_and_dash(runs, page, points, curves):
    drawn = charts(runs, page=page)
    for key in points:
        assert trace(drawn[key])["marker"]["color"] == colour_of(NAME), key
    for key in curves:
        assert trace(drawn[key])["line"] == {"color": colour_of(NAME), "dash": dash_of(NAME), "width": 2.5}, key


def test_the_papers_claims_can_be_put_to_it(runs):
    usual, own = (charts(runs, page="overview", rows="all", claims=name)["claims"] for name in ("no such method", NAME))
    assert usual.data().where(claim="gain").records()[0]["statement"] == "CANVAS raises F1"
    (gain,) = own.data().where(claim="gain").records()
    (run,) = (each for each in runs if each.key == "mine")
    base = fmean(record.answers["base"].f1 for record in run.stored.records)
    assert (gain["statement"], gain["value"]) == (f"{NAME} raises F1", approx(100 - 100 * base))
    assert own.data().where(claim="loss").rows == usual.data().where(claim="loss").rows
    assert "<img" not in own.markup and "for CANVAS, Table 2" in own.markup


def test_the_filters_choose_it_and_the_judges_verdicts(runs):
    drawn = charts(runs, page="models", method=NAME, score="judged")
    assert drawn["gain-map"].title == f"What {NAME} gains" and set(drawn["gain-map"].figure["data"][0]["z"][0]) == {100}
    assert trace(drawn["curves"], f"GF-Src, {NAME}") and "eta" in drawn and "alpha" not in drawn
    assert trace(drawn["gain-by-run"])["x"] == [100] and trace(drawn["gain-by-run"], "second")["x"] == []
    fixed = charts(runs, page="questions", method=NAME, outcome="fixed", search="my method")["questions"].data()
    (run,) = (each for each in runs if each.key == "mine")
    assert len(fixed.rows) == sum(not record.answers["base"].correct for record in run.stored.records) > 0


@pytest.mark.parametrize("page", render.pages())
@pytest.mark.parametrize("score", ["f1", "judged"])
def test_its_name_stays_text(runs, page, score):
    (run,) = (each for each in runs if each.key == "mine")
    address = {"page": page, "run": "mine", "method": NAME, "score": score, "row": run.stored.records[0].id}
    shown = json.dumps(render.drawn(View(urlencode(address), runs)))
    assert "<img" not in shown and "$a$" not in shown and 'role=\\"alert' not in shown
    assert ("&lt;img src=x&gt;" in shown) == (page != "papers")
