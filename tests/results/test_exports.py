"""Every kind of run through the exports."""

import json
import shutil

import regex
from matplotlib import style
from typer.testing import CliRunner

from canvas_core.cli import app
from canvas_core.data_files import PRECOMPUTED
from canvas_core.exports import figures, vector
from canvas_core.exports.html import Dashboard
from tests.endpoints import completion, scripted
from tests.exports.runs import report, sample


def pages_of(*runs, into):
    report(*runs, "--html", into / "a.html", "--latex", into)
    stored = json.loads(regex.search(r'id="views">(.*?)</script>', (into / "a.html").read_text("utf-8"))[1])
    assert not any('role="alert"' in part for part in stored["parts"] if isinstance(part, str))
    return list(dict.fromkeys(view["filters"][0][1] for view in stored["views"]))


def test_the_controls_are_drawn_for_print(every_kind):
    wanted = ["span-sweep", "pivot-gain", "word-order", "routing", "routing-link", "cost"]
    found = figures.named_charts(Dashboard([run.stored for run in every_kind], {}), wanted).values()
    with style.context(["default", vector.STYLE]):
        assert {chart.key for chart in found if vector.drawn(chart.figure).axes[0].has_data()} == set(wanted)


def test_a_file_has_the_pages_that_its_runs_can_fill(added_runs, tmp_path):
    some = ["languages", "language", "models", "questions"]
    assert pages_of(added_runs / "pivot", into=tmp_path) == [*some, "tables", "papers"]
    zipped = shutil.make_archive(tmp_path / "bare", "zip", added_runs, "bare")
    assert pages_of(zipped, into=tmp_path) == ["overview", *some, "tables", "papers"]
    assert "tasks" in pages_of(PRECOMPUTED / "tasks" / "dialogs-by-dialog", into=tmp_path)
    assert pages_of(sample(tmp_path / "empty", 0), into=tmp_path) == ["tables", "papers"]


def test_a_run_on_an_endpoint_is_exported(tmp_path):
    with scripted(lambda body: completion("Paris")) as server:
        flags = [
            "--data",
            "everyday",
            "--languages",
            "ko",
            "--limit",
            "4",
            *server.flags,
            "--out",
            str(tmp_path / "run"),
        ]
        assert CliRunner().invoke(app, ["bench", "run", *flags], catch_exceptions=False).exit_code == 0
    assert "models" in pages_of(tmp_path / "run", into=tmp_path)
    shown = (tmp_path / "a.html").read_text("utf-8")
    assert "cannot be steered" in shown and "An endpoint gives only its answers" in shown
    assert not [false for false in ("no gold answers", "mixes two languages", "rows lack them") if false in shown]
    report(tmp_path / "run", "--figures", tmp_path)
    assert (tmp_path / "languages-scores-by-language-f1.pdf").exists() and not (tmp_path / "models-shift.pdf").exists()
