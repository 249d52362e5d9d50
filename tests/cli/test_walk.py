"""The commands at the top of docs/study.md, as they stand there, on a tiny model and the smallest real one."""

import csv
import shlex
import shutil
from pathlib import Path

import pytest
import regex
from typer.testing import CliRunner

from canvas_core import open_run
from canvas_core.cli import app, runner
from tests.endpoints import completion, scripted

ROOT = Path(__file__).parents[2]
# That model cannot translate, so a server gives these model-written ones. The other questions get none, to save time.
TRANSLATIONS = {
    "Which river flows through the capital of Egypt?": {
        "Spanish": "¿Qué río pasa por la capital de Egipto?",
        "French": "Quel fleuve traverse la capitale de l'Égypte ?",
    },
    "Which planet is closest to the sun?": {"Spanish": "¿Qué planeta está más cerca del sol?"},
    "Which insect makes honey from flowers?": {"French": "Quel insecte fait du miel à partir des fleurs ?"},
}


def translating(body):
    instruction, _, question = body["messages"][-1]["content"].rpartition("\n")
    return completion("".join(text for name, text in TRANSLATIONS.get(question, {}).items() if name in instruction))


def commands(translator):
    walk = (ROOT / "docs" / "study.md").read_text("utf-8").split("\n## ")[1]
    for line in "".join(regex.findall(r"```sh\n(.*?)```", walk, regex.DOTALL)).splitlines():
        yield shlex.split(regex.sub(r"(?<=^canvas mix.*)--model \S+", shlex.join(translator), line))


@pytest.mark.slow
def test_the_walk_leads_from_english_questions_to_a_papers_files(tiny_lab, real_lab, tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "load_lab", lambda flags, _: tiny_lab if "135M" in flags.model else real_lab)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    with scripted(translating) as server:
        for program, *words in commands(server.flags):
            result = CliRunner().invoke(app, words, catch_exceptions=False)
            assert (program, result.exit_code) == ("canvas", 0)
            asked = words[words.index("--tables") + 1].split(",") if "--tables" in words else []
            assert all(f"[{key}]" in result.stdout for key in asked), words

    with Path("examples/questions.csv").open(encoding="utf-8") as file:
        assert len(list(csv.DictReader(file))) == 12
    rows = open_run("runs/large-chrf").rows().query("variant == 'canvas'")
    assert (set(rows.language), set(rows.condition)) == ({"es", "fr"}, {"gf-src", "gf-tgt"})
    assert set(rows["columns.topic"]) == {"places", "science", "animals"}
    assert rows.alpha.notna().all() and rows["scores.chrf"].max() > 0
    assert r"\toprule" in Path("paper/tables/against.tex").read_text("utf-8")
    assert min(Path("paper/figures").glob("models-shift*.pdf")).read_bytes().startswith(b"%PDF")
    assert "SmolLM2-135M-Instruct" in Path("paper/results.html").read_text("utf-8")
