import json
from pathlib import Path

import pytest
import regex
import typer
from typer.testing import CliRunner

from canvas_core.cli import app

PROMISED = json.loads((Path(__file__).parents[1] / "samples" / "flags-v1.json").read_bytes())
CHANGED = {"--recommender": "combined"}


ROOT = typer.main.get_command(app)


def defaults_of(name):
    command = ROOT
    for word in name.split():
        command = command.commands[word]
    return {"/".join(flag.opts + flag.secondary_opts): flag.default for flag in command.params}


@pytest.mark.parametrize("name", PROMISED)
def test_every_promised_flag_is_there_with_its_default(name):
    today = defaults_of(name)
    assert {flag: today.get(flag, "missing") for flag in PROMISED[name]} == {
        flag: CHANGED.get(flag, default) for flag, default in PROMISED[name].items()
    }


def test_the_server_does_not_steer_unless_told_to():
    assert defaults_of("serve")["--method"] == "none"


def test_help_describes_every_flag():
    def undescribed(command):
        inner = [flag for each in getattr(command, "commands", {}).values() for flag in undescribed(each)]
        return inner + [f"{command.name} {flag.name}" for flag in command.params if not flag.help]

    assert undescribed(ROOT) == []


def test_version():
    result = CliRunner().invoke(app, ["--version"])
    assert result.exit_code == 0 and regex.fullmatch(r"canvas-lab \S+\n", result.stdout)
