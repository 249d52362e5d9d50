"""Release 0.1.0 made the runs in samples/verbatim-v1, with these commands, from files that are now read differently."""

import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from canvas_core import InputError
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
def test_a_run_is_finished_as_it_was_begun_and_a_new_one_is_read_as_today(name, tmp_path, caplog):
    released, folder = SAMPLES / f"{name}.run", stopped(name, tmp_path)
    run(name, SAMPLES / name, folder)
    assert rows(folder) == rows(released)
    assert "read this data differently" in caplog.text
    for drafts in released.glob("drafts.jsonl"):
        assert (folder / drafts.name).read_bytes() == drafts.read_bytes()
    run(name, SAMPLES / name, tmp_path / "new")
    assert rows(tmp_path / "new") != rows(released)


@pytest.mark.parametrize("name", ["questions.jsonl", "conversations.jsonl"])
def test_data_that_really_changed_is_still_refused(name, tmp_path):
    (tmp_path / name).write_bytes((SAMPLES / name).read_bytes().replace(b"capital", b"size"))
    with pytest.raises(InputError, match="data hash"):
        run(name, tmp_path / name, stopped(name, tmp_path))
