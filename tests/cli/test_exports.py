"""No report command replaces an input or a file of the user's."""

import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from canvas_core import InputError
from canvas_core.cli import app
from canvas_core.data_files import ASSETS

SAMPLES = Path(__file__).parents[1] / "samples"


def canvas(line):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.fixture(autouse=True)
def users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.make_archive("run", "zip", shutil.copytree(SAMPLES / "run-v1", "run"))
    shutil.copytree(SAMPLES / "crossturn-v1", "turns")
    for name in ("day1.jsonl", "day2.jsonl"):
        shutil.copy(ASSETS / "chat_log.jsonl", name)
    Path("paper").mkdir()
    for name in ("runs.csv", "runs.tex", "figures.tex", "languages.csv"):
        Path("paper", name).write_text("mine")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("bench report run.zip --html run.zip", "one of the command's inputs"),
        ("bench report run --html run/manifest.json", "one of the command's inputs"),
        ("bench report run --html run/results-0002.jsonl", "in a folder that the command reads"),
        ("bench report run --csv paper", "paper/runs.csv, which is already there"),
        ("bench report run --csv new --latex paper", "paper/runs.tex, which is already there"),
        ("bench report run --csv new --figures paper", "paper/figures.tex, which is already there"),
        ("bench report run --csv new --html new/runs.csv", "would both write"),
        ("bench report run --csv new --html new", "would both write"),
        ("bench report run --html paper", "--html takes a file"),
        ("bench report run --csv run.zip --overwrite", "--csv takes a folder"),
        ("bench report run --html /dev/stdout --json", "both go to standard output"),
        ("bench compare run run.zip --latex run.zip", "--latex takes a folder"),
        ("crossturn report turns --html turns/results-0001.jsonl", "one of the command's inputs"),
        ("audit --html day1.jsonl day2.jsonl", "day1.jsonl, which is already there"),
        ("audit day1.jsonl --html new.html --csv paper", "paper/languages.csv, which is already there"),
        ("audit day1.jsonl --html new.csv --csv new.csv", "would both write"),
    ],
)
def test_a_refusal_names_the_cause_and_writes_nothing(line, cause):
    before = everything()
    with pytest.raises(InputError, match=cause):
        canvas(line)
    assert everything() == before


@pytest.mark.parametrize(
    "line",
    [
        "bench report run --csv out --latex out",
        "bench compare run run.zip --csv out --latex out",
        "crossturn report turns --csv out --latex out",
        "audit day1.jsonl --csv out --html out/report.html",
    ],
)
def test_a_report_is_written_again_until_the_user_edits_it(line):
    canvas(line)
    first = everything()
    canvas(line)
    assert everything() == first and not list(Path().rglob(".*"))
    edited = max(Path("out").glob("*.csv"))
    edited.write_text("mine")
    with pytest.raises(InputError, match=f"{edited}, which is already there"):
        canvas(line)
    canvas(f"{line} --overwrite")
    assert everything() == first


def test_two_commands_share_a_folder_of_latex_tables():
    canvas("bench report run --tables gains --latex out")
    canvas("crossturn report turns --tables rows --latex out")
    assert {path.name for path in Path("out").glob("*.tex")} == {"gains.tex", "rows.tex"}


def test_a_file_on_standard_output_is_all_that_is_printed(capfd):
    assert canvas("audit day1.jsonl --csv /dev/stdout") == ""
    assert capfd.readouterr().out.count("\n") >= 25
