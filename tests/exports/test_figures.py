"""`report --figures`, and the matplotlib drawing of each kind of chart."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest
import regex
from matplotlib import style
from pytest import approx

from canvas_core.data_files import PRECOMPUTED
from canvas_core.exports import figures, vector
from canvas_core.exports.html import Dashboard
from canvas_core.figures.dashboards import charts
from canvas_core.figures.dashboards.page import charts_in
from canvas_core.tasks.questions.format import read_run
from canvas_core.tasks.questions.report import build_report
from tests.exports.runs import report, sample, with_any_text
from tests.exports.tex import compiled, document
from tests.shipped import CONVERSATIONS


def dashboard_of(*folders, **asked):
    runs = list(map(read_run, folders))
    return Dashboard(runs, build_report(runs, ["against", *(["by-column"] if asked else [])], **asked).tables)


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    return dashboard_of(sample(tmp_path_factory.mktemp("runs") / "small", 200), by="split")


def axes_of(chart):
    with style.context(["default", vector.STYLE]):
        return vector.drawn(chart).axes[0]


def test_a_crossturn_report_gives_vector_files_at_column_width_that_a_paper_can_include(tmp_path):
    report(PRECOMPUTED / CONVERSATIONS, "--figures", tmp_path, command="crossturn")
    names = {path.stem for path in tmp_path.glob("*.pdf")}
    assert "conversations-our-steering" in names and not any("reported" in name for name in names)
    for name in names:
        pdf, svg = (tmp_path / f"{name}.pdf").read_bytes(), ElementTree.parse(tmp_path / f"{name}.svg").getroot()
        width = float(regex.search(rb"/MediaBox \[ 0 0 ([\d.]+)", pdf)[1])
        assert width * 2.54 / 72 == approx(7.7) and float(svg.get("width")[:-2]) == approx(width)
        assert b"/Subtype /Image" not in pdf and b"/Type3" not in pdf
    assert compiled(document(tmp_path, r"\input{figures}", "graphicx")).count(".pdf Graphic file") == len(names)


def test_every_measured_chart_of_the_dashboard_is_drawn_with_its_own_values(board):
    named = figures.named_charts(board, ())
    assert {
        "overview-ranking",
        "overview-gain-split",
        "models-shift",
        "models-plane",
        "languages-gain-map-f1",
        "tables-against",
        "tables-by-column",
    } <= named.keys()
    for name, chart in named.items():
        axes = axes_of(chart.figure)
        if chart.figure["data"][0].get("type") == "heatmap":
            wanted = np.array(chart.figure["data"][0]["z"], dtype=float)
            np.testing.assert_array_equal(axes.collections[0].get_array().filled(np.nan), wanted, name)
            continue
        for line, trace in zip(axes.lines, chart.figure["data"], strict=False):
            assert line.get_xydata().T.tolist() == [list(trace["x"]), list(trace["y"])], name
            assert all(min(axes.get_xlim()) <= x <= max(axes.get_xlim()) for x in trace["x"]), name


def test_an_interval_is_drawn_from_its_low_end_to_its_high_end_beside_its_label():
    rows = [{"k": "$a$ <b>", "v": 2.0, "v_low": 1.5, "v_high": 4.0}, {"k": "none", "v": 1.0}]
    axes = axes_of(charts.intervals({"_one": rows}, "k", "v", "F1 & more"))
    assert axes.collections[0].get_segments()[0].tolist() == [[1.5, 0], [4.0, 0]]
    assert [label.get_text() for label in axes.get_yticklabels()] == ["$a$ <b>", "none"] and axes.yaxis_inverted()
    assert (axes.get_xlabel(), axes.figure.legends[0].texts[0].get_text()) == ("F1 & more", "_one")


def test_the_figures_have_the_rows_of_the_tables(tmp_path):
    """The page leaves out the tuning questions at first, and a report does not."""
    run = sample(tmp_path / "run", 100, lambda number, row: row.update(split="dev" if number % 2 else "test"))
    (trace, *_) = figures.named_charts(dashboard_of(run), ["gain-by-run"])["models-gain-by-run-f1"].figure["data"]
    gains = json.loads(report(run, "--tables", "gains", "--json"))["tables"]["gains"]
    assert trace["x"] == [gains["rows"][0][[column["name"] for column in gains["columns"]].index("f1_gain")]]


def test_two_runs_of_one_name_and_model_get_their_own_files_and_labels(tmp_path):
    board = dashboard_of(sample(tmp_path / "a" / "run", 40), sample(tmp_path / "b" / "run", 80))
    named = figures.named_charts(board, ["curves", "cost", "scores-by-run"])
    assert [named[name].source.n[:7] for name in ("models-curves-run", "models-curves-run-2")] == ["40 rows", "80 rows"]
    assert len(named["models-scores-by-run-f1"].figure["layout"]["yaxis"]["ticktext"]) == 2


def test_any_text_is_drawn_as_text_and_the_same_run_gives_the_same_files(tmp_path):
    board = dashboard_of(with_any_text(tmp_path))
    first, second = (dict(figures.figure_files(figures.named_charts(board, ["eta", "bias-by-run"]))) for _ in "12")
    assert first == second
    (tmp_path / "first").mkdir()
    for name, content in first.items():
        (tmp_path / "first" / name).write_bytes(content)
    assert ElementTree.parse(tmp_path / "first" / "models-eta.svg").find(".//{*}script") is None
    compiled(document(tmp_path / "first", r"\input{figures}", "graphicx"))
    assert vector.drawable("α\x1b\U000efffd") == "α[U+001B][U+EFFFD]"


def test_figure_7_is_the_mean_shift_of_the_rows(board):
    (run,) = board.runs
    blocks = next(board.views(next(page for page in board.pages if page.key == "models"))).blocks
    (trace,) = next(chart for chart in charts_in(blocks) if chart.key == "shift").figure["data"]
    steered = [row.placements for row in run.stored.records if row.answers["canvas"].alpha is not None]
    shifts = [np.subtract(each["canvas"].raw, each["base"].raw) for each in steered]
    assert trace["x"] == list(range(16, 24)) and trace["y"] == approx(np.mean(shifts, axis=0)[16:], abs=1e-6)
