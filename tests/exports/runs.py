"""Runs for the exports, which need no model."""

import json
import shutil

from typer.testing import CliRunner

from canvas_core.cli import app
from tests.shipped import CONTRAST, raw_rows
from ui.results.library import SHIPPED

TEXTS = [
    r"50% of $x_1$ & #2 {~^} \input{gone} \end{document}",
    "[1] *a* <b>|\"q\"` -- ?` ''",
    "햄릿 हिन्दी 漢字 かな",
    "مرحبا بالعالم",
    "Привет ελληνικά α Việt Nam ça Łódź ð",
    "😀 \x1b[2J\x7f \u202e \ufeff ^^M \\\u0301 e\u0301\u0301 \U000e0001",
    "</script><img src=x onerror=alert(1)> <!-- {{x}}",
    "_hidden",
    "x" * 3000,
    "ถ" * 3000,
]


def report(*words, command="bench"):
    result = CliRunner().invoke(app, [command, "report", *map(str, words)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def sample(folder, rows=60, edit=lambda number, row: None, model=None):
    """The first rows of a shipped run, if need be as another model's."""
    run = shutil.copytree(SHIPPED / CONTRAST, folder, ignore=shutil.ignore_patterns("results*"))
    if model:
        manifest = json.loads((run / "manifest.json").read_bytes())
        manifest["model"]["name"] = model
        (run / "manifest.json").write_text(json.dumps(manifest))
    kept = raw_rows(CONTRAST)[:rows]
    for number, row in enumerate(kept):
        edit(number, row)
    (run / "results-0001.jsonl").write_text("".join(json.dumps(row) + "\n" for row in kept))
    return run


def with_any_text(parent):
    """A run with TEXTS as its conditions, questions and answers, and some of them in its own name."""

    def edit(number, row):
        row["condition"] = row["texts"]["question"] = row["answers"]["base"]["text"] = TEXTS[number % len(TEXTS)]

    run = sample(parent / "50%_$a$ & 햄릿 <i>", edit=edit)
    manifest = json.loads((run / "manifest.json").read_bytes())
    manifest["model"]["name"], manifest["data"]["name"] = "my_model #1 & 模型", "</title>प्रश्न_%.csv"
    (run / "manifest.json").write_text(json.dumps(manifest))
    return run
