import json
import shutil
from dataclasses import replace

import pytest

from benchmarks.tiny_models import save_tiny_model
from canvas_core import Lab, Steering
from canvas_core.data.loader import load_questions
from canvas_core.errors import InputError
from canvas_core.study import run_folder
from canvas_core.study.local_backend import LocalBackend
from canvas_core.study.runner import run_task
from canvas_core.tasks.preparation import task_for
from canvas_core.tasks.questions.format import read_run
from tests.tasks.studies import answers, finish, small_study

RESULTS = "results-0001.jsonl"


@pytest.fixture(scope="module")
def whole(tiny_lab, tmp_path_factory):
    return finish(tiny_lab, tmp_path_factory.mktemp("whole"))


@pytest.fixture
def copy(whole, tmp_path):
    return shutil.copytree(whole.folder, tmp_path / "copy")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_finished_run_is_left_as_it_is(tiny_lab, copy):
    before = contents(copy)
    finish(tiny_lab, copy, batch_size=3)
    assert contents(copy) == before


@pytest.mark.parametrize(
    ("tail", "rows"),
    [
        (lambda line: line[:40], 9),
        (lambda line: line[: next(i for i, byte in enumerate(line) if byte > 0xC0) + 1], 9),
        (lambda line: line[:-1], 10),
        (lambda line: b"\0" * 100, 9),
    ],
    ids=["inside a line", "inside a character", "before the newline", "zeros"],
)
def test_a_torn_last_line_is_not_read_and_is_redone(whole, tiny_lab, copy, tail, rows):
    lines = (copy / RESULTS).read_bytes().splitlines(keepends=True)
    (copy / RESULTS).write_bytes(b"".join(lines[:9]) + tail(lines[9]))
    torn = read_run(copy)
    assert (len(torn.records), torn.finished) == (rows, False)
    assert answers(finish(tiny_lab, copy)) == answers(whole)
    assert len([json.loads(line) for line in (copy / RESULTS).read_bytes().splitlines()]) == 12


@pytest.mark.parametrize("room", [100, 12_000], ids=["in the manifest", "in the results"])
def test_a_full_disk_is_explained_and_the_same_command_finishes(whole, tiny_lab, tmp_path, room):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(InputError, match=r"Cannot write to .* the same command finishes"):
            finish(tiny_lab, tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert answers(finish(tiny_lab, tmp_path)) == answers(whole)


def test_results_are_split_into_small_files(whole, tiny_lab, tmp_path, monkeypatch):
    monkeypatch.setattr(run_folder, "MAX_RESULTS_BYTES", 6_000)
    run = finish(tiny_lab, tmp_path, batch_size=2)
    sizes = [path.stat().st_size for path in tmp_path.glob("results*.jsonl")]
    assert len(sizes) > 2 and max(sizes) <= 6_000
    assert sorted(answers(run)) == sorted(answers(whole))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"seed": 1}, "seed was 0 and is now 1"),
        ({"limit": 13}, "limit was 12"),
        ({"steering": Steering(span=50)}, "span was 30 and is now 50"),
        ({"rand": False}, "rand was True"),
    ],
)
def test_other_settings_are_refused(tiny_lab, copy, settings, cause):
    before = contents(copy)
    with pytest.raises(InputError, match=cause):
        finish(tiny_lab, copy, **settings)
    assert contents(copy) == before


def test_other_data_precision_or_weights_are_refused(tiny_lab, tiny_folder, copy, tmp_path):
    with pytest.raises(InputError, match="data hash"):
        finish(tiny_lab, copy, replace(load_questions("everyday"), sha256="0" * 64))
    with pytest.raises(InputError, match="dtype was float32 and is now bfloat16"):
        finish(Lab.load(tiny_folder(), "bfloat16"), copy)
    namesake = save_tiny_model(tmp_path / tiny_folder().name, initializer_range=0.1)
    with pytest.raises(InputError, match="model revision was files-"):
        finish(Lab.load(namesake), copy)


def test_a_second_writer_is_refused_until_the_first_stops(whole, tiny_lab, tmp_path):
    first = run_task(task_for(load_questions("everyday"), small_study()), LocalBackend(tiny_lab, 1), tmp_path)
    assert [next(first), next(first)] == [(0, 12), (2, 12)]
    with pytest.raises(InputError, match="Another run is writing"):
        finish(tiny_lab, tmp_path)
    first.close()
    resumed = finish(tiny_lab, tmp_path)
    assert answers(resumed) == answers(whole)
    assert [machine.batch_size for machine in resumed.manifest.machines] == [1, 32]


def test_results_without_a_manifest_are_not_added_to(tiny_lab, copy):
    (copy / "manifest.json").unlink()
    with pytest.raises(InputError, match="has results but no manifest"):
        finish(tiny_lab, copy)
