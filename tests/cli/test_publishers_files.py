"""Each publisher's file, as it was published, reaches the table `accuracy` with two commands."""

import json

import pytest
from typer.testing import CliRunner

from canvas_core.cli import app, runner
from tests.needs import shared_file

OWN_COLUMNS = "--column question=cs_query --column source_question=en_query --column answer=domain --answer-type label"
WITH_PROMPT = ["source", "source-prompted", "base", "canvas", "rand", "prompt"]
WITHOUT = ["source", "base", "canvas", "rand"]


def canvas(*words):
    result = CliRunner().invoke(app, ["bench", *map(str, words)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.parametrize(
    ("file", "flags", "variants"),
    [
        ("cmu_qa/code_mixed_qa_train.json", "--split test --method prompt --shots 2", WITH_PROMPT),
        ("hinglish_top/test.tsv", "--answer-by likelihood --no-rand", WITHOUT[:-1]),
        ("hinglish_top/validation.tsv", OWN_COLUMNS, WITHOUT),
    ],
)
def test_two_commands_give_the_table(file, flags, variants, tiny_lab, tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "load_lab", lambda *_: tiny_lab)
    run, paper = tmp_path / "run", tmp_path / "paper"
    canvas("run", "--data", shared_file(file), *flags.split(), "--limit", 3, "--max-new-tokens", 2, "--out", run)
    (key, table), *_ = json.loads(canvas("report", run, "--json", "--latex", paper))["tables"].items()

    rows = [dict(zip((column["name"] for column in table["columns"]), row, strict=True)) for row in table["rows"]]
    assert (key, [(row["variant"], row["n"]) for row in rows]) == ("accuracy", [(name, 3) for name in variants])
    (base,) = (row for row in rows if row["variant"] == "base")
    for row in rows:
        assert row["accuracy_low"] <= row["accuracy"] <= row["accuracy_high"]
        if row is not base:
            assert row["gain_low"] < row["gain"] < row["gain_high"]
            assert row["accuracy"] - base["accuracy"] == pytest.approx(100 * (row["fixed"] - row["broken"]) / 3)
    assert "English" in (paper / "accuracy.tex").read_text()
    assert (paper / "report.ltx").read_text().partition("\\input")[2].startswith("{accuracy}")
