"""These commands made the runs in samples/verbatim-v1, from files that are now read differently."""

import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from canvas_core import InputError, open_run
from canvas_core.cli import app
from tests.endpoints import completion, scripted

SAMPLES = Path(__file__).parents[1] / "samples" / "verbatim-v1"
COMMANDS = {
    "questions.tsv": "bench run --limit 5 --draft-endpoint {url} --draft-endpoint-model scripted",
    "questions.jsonl": "bench run",
    "questions.xlsx": "bench run",
    "dialogs.jsonl": "bench run",
    "conversations.jsonl": "crossturn run --limit 2 --conditions es_to_en,en_to_es",
}


def echo(body):
    """Tells every spelling of a prompt from every other."""
    return completion(f"Bytes: {sum(sum(each['content'].encode()) for each in body['messages'])}")


def run(name, data, folder):
    with scripted(echo) as server:
        words = [*COMMANDS[name].format(url=server.url).split(), *server.flags, "--data", data, "--out", folder]
        assert CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).exit_code == 0
    return server.requests


def rows(folder):
    """What was asked, in which order and groups. Scores may be corrected."""
    records = map(json.loads, (folder / "results-0001.jsonl").read_bytes().splitlines())
    return [
        (each["id"], each.get("group"), each.get("texts"), {name: one["text"] for name, one in each["answers"].items()})
        for each in records
    ]


def stopped(name, tmp_path):
    folder = shutil.copytree(SAMPLES / f"{name}.run", tmp_path / "run")
    results = folder / "results-0001.jsonl"
    results.write_bytes(results.read_bytes().splitlines(keepends=True)[0])
    return folder


@pytest.mark.parametrize("name", COMMANDS)
def test_such_a_run_opens_whole(name):
    folder = SAMPLES / f"{name}.run"
    opened = open_run(folder)
    assert opened.finished
    stored = {(row, variant): text for row, _, _, answers in rows(folder) for variant, text in answers.items()}
    assert opened.rows().set_index(["id", "variant"]).text.to_dict() == stored


@pytest.mark.parametrize("name", COMMANDS)
def test_it_says_why_it_cannot_go_on_and_keeps_its_rows(name, tmp_path):
    folder = stopped(name, tmp_path)
    before = rows(folder)
    with pytest.raises(InputError, match=r"data hash .* an earlier release read it differently"):
        run(name, SAMPLES / name, folder)
    assert rows(folder) == before
    run(name, SAMPLES / name, tmp_path / "new")
    assert rows(tmp_path / "new") != rows(SAMPLES / f"{name}.run")
