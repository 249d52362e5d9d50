"""`make space`, against a stand-in Hub. test_zerogpu.py starts what it uploads."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import constants
from typer.testing import CliRunner

from canvas_core import InputError, ModelError
from tests.hosting.hub import SPACE, standing_in
from tests.hosting.processes import ROOT
from ui import space


@pytest.fixture
def hub(monkeypatch):
    for name in space.SETTINGS:
        monkeypatch.delenv(name, raising=False)
    with standing_in() as hub:
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        monkeypatch.setattr(space, "SECONDS_BETWEEN_LOOKS", 0)
        monkeypatch.setenv("HF_TOKEN", "hf_stand_in")
        yield hub


@pytest.fixture
def clone(tmp_path, monkeypatch):
    names = ["README.md", "app.py", "ui/page.py", "ui/old.py", "tests/test_page.py", "mine/steer.py", "notes.txt"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    (tmp_path / "ui/link").symlink_to(tmp_path / "notes.txt")
    subprocess.run("git init -q && git add .", shell=True, cwd=tmp_path, check=True)
    for name in ("ui/.env", "mine/draft.py"):
        (tmp_path / name).write_text("private")
    monkeypatch.setattr(space, "ROOT", tmp_path)
    return tmp_path


def deploy(*flags, typed=None):
    return CliRunner().invoke(space.app, [SPACE, *flags], input=typed, catch_exceptions=False).output


def test_make_passes_on_the_settings_of_its_command_line_and_no_others(hub):
    hub.build = ["BUILDING", "RUNNING"]
    env = os.environ | {"HF_ENDPOINT": hub.url, "HF_HUB_DISABLE_XET": "1", "CANVAS_QUANTIZE": "nf4", "MAKEFLAGS": ""}
    asked = ["CANVAS_LOGIN=ann:pa$$word$x", "CANVAS_MAX_RUNNING=2", "SETTINGS=CANVAS_MODEL", "PRIVATE=1", "PAY=0"]
    command = ["make", "-o", "setup", "space", f"BIN={Path(sys.executable).parent}", f"SPACE={SPACE}", *asked]
    done = subprocess.run(command, cwd=ROOT, env=env | {"CANVAS_MODEL": "a/b"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert hub.secrets == {"CANVAS_LOGIN": "ann:pa$$word$x"}
    assert hub.variables == {"CANVAS_MAX_RUNNING": "2", "CANVAS_MODEL": "a/b"}
    assert (hub.created["hardware"], hub.created["sdk"], hub.created["visibility"]) == (
        "zero-a10g",
        "gradio",
        "private",
    )
    assert "Not passed on: CANVAS_QUANTIZE" in done.stdout
    assert "word" not in done.stdout + done.stderr
    assert hub.writes.index("secrets") < hub.writes.index("commit/main")
    assert hub.large, "the large files take another route"
    assert {name: (ROOT / name).read_bytes() for name in space.app_files()} | {".gitattributes": b""} == hub.files


def test_only_tracked_files_of_the_app_go_up_and_an_update_removes_old_ones(hub, clone):
    said = deploy()
    assert hub.files.keys() == {".gitattributes", "README.md", "app.py", "ui/page.py", "ui/old.py"}
    assert re.search(r"track them: ui/.env\n.*Building….*Starting.*running: https://ann-lab.example", said, re.S)

    (clone / "ui/old.py").unlink()
    hub.hardware = "t4-small"
    assert "Building…" in deploy()
    assert ("ui/old.py" in hub.files, hub.hardware) == (False, "t4-small")


def test_a_guard_always_goes_along_and_an_empty_setting_is_removed(hub, clone, monkeypatch):
    monkeypatch.setenv("CANVAS_OPERATOR_KEY", "sesame")
    assert "sesame" not in deploy()
    assert (hub.secrets, hub.variables) == ({"CANVAS_OPERATOR_KEY": "sesame"}, {})
    monkeypatch.setenv("CANVAS_OPERATOR_KEY", "")
    deploy()
    assert hub.secrets
    deploy("--set", "CANVAS_OPERATOR_KEY", "--set", "HF_TOKEN")
    assert hub.secrets == {"HF_TOKEN": "hf_stand_in"}


def test_the_file_of_the_operators_method_goes_along(hub, clone, monkeypatch):
    monkeypatch.setenv("CANVAS_METHOD", "mine/steer.py:halve direction")
    deploy("--set", "CANVAS_METHOD")
    assert [name for name in hub.files if name.startswith("mine")] == ["mine/steer.py"]


@pytest.mark.parametrize(
    ("flags", "method", "said"),
    [
        (["--set", "CANVAS_LOGN"], "", "no setting CANVAS_LOGN"),
        (["--set", "CANVAS_MODEL"], "", "is not set"),
        (["--set", "CANVAS_METHOD"], "mine/draft.py:halve", "git does not track"),
        (["--set", "CANVAS_METHOD"], f"{__file__}:halve", "will not have"),
        (["--hardware", "h100"], "", "no hardware 'h100'"),
        (["--hardware", "l4x1", "--pay"], "", "no price"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(hub, clone, monkeypatch, flags, method, said):
    monkeypatch.setenv("CANVAS_METHOD", method)
    with pytest.raises(InputError, match=said):
        deploy(*flags)
    assert hub.writes == []


def test_paid_hardware_is_chosen_only_after_its_price_is_accepted(hub, clone):
    with pytest.raises(InputError, match="Nothing was changed"):
        deploy("--hardware", "t4-small", typed="\n")
    assert "Abort" in deploy("--hardware", "t4-small")  # nobody is there to answer
    assert hub.writes == []
    assert "$0.40 an hour, which is $288 a month" in deploy("--hardware", "t4-small", typed="y\n")
    assert (hub.hardware, hub.created["sleepTimeSeconds"]) == ("t4-small", 3600)
    assert "costs" not in deploy("--hardware", "t4-small") + deploy("--hardware", "ZeroGPU")
    assert hub.hardware == "zero-a10g"
    assert "$0.40" in deploy("--hardware", "t4-small", "--pay")
    assert hub.hardware == "t4-small"


@pytest.mark.parametrize("titles", [["initial commit"], ["Update app.py", "Deploy CANVAS Lab"]])
def test_a_space_that_somebody_else_wrote_is_replaced_only_when_told(hub, clone, titles):
    hub.create({})
    hub.titles, hub.files["app.py"], hub.files["data.csv"] = list(titles), b"theirs", b"theirs"
    with pytest.raises(InputError, match="OVERWRITE=1"):
        deploy()
    with pytest.raises(InputError, match="public already"):
        deploy("--overwrite", "--private")
    assert hub.writes == []
    deploy("--overwrite")
    assert (hub.files["app.py"], hub.files["data.csv"]) == (b"app.py", b"theirs")


def test_a_space_left_empty_by_an_interrupted_run_is_filled(hub, clone):
    hub.create({})
    assert "running" in deploy()


@pytest.mark.parametrize(("stage", "log"), [("BUILD_ERROR", "build"), ("RUNTIME_ERROR", "run")])
def test_a_failed_build_is_said_with_its_log_even_if_the_old_version_ran(hub, clone, stage, log):
    deploy()
    hub.build = ["BUILDING", stage]
    with pytest.raises(ModelError, match=f"{stage}. Job failed.*\nthe last line of /logs/{log}"):
        deploy()


def test_the_hubs_refusal_and_its_absence_are_said(hub, clone, monkeypatch):
    hub.refusal = 402, "Your plan allows two ZeroGPU Spaces."
    with pytest.raises(ModelError, match="402: Your plan allows two"):
        deploy()
    hub.shutdown()
    hub.server_close()
    with pytest.raises(ModelError, match="cannot be reached"):
        deploy()


def test_every_variable_of_the_page_can_be_passed_on():
    source = (ROOT / "ui/launch.py").read_text("utf-8")
    flags = {f"CANVAS_{name}" for name in re.findall(r'_hosting\(".*?", "(\w+)"', source)}
    documented = set(re.findall(r"CANVAS_[A-Z_]*[A-Z]", (ROOT / "docs/hosting.md").read_text("utf-8")))
    assert len(flags) > 5
    assert flags | documented == set(space.SETTINGS) - {"HF_TOKEN"}
