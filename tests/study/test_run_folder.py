"""A run's ZIP is read like its folder, and a gzipped results file like a plain one."""

import gzip
import shutil
import zipfile
from pathlib import Path

import pytest
from typer.testing import CliRunner

from canvas_core import InputError, open_run
from canvas_core.cli import app
from canvas_core.study import run_folder
from tests.tasks.studies import answers, finish

SAMPLES = Path(__file__).parents[1] / "samples"


def zipped(path, *prefixes, sample="run-v1"):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for prefix in prefixes:
            for file in (SAMPLES / sample).iterdir():
                archive.writestr(prefix + file.name, file.read_bytes())
                archive.writestr(f"__MACOSX/{prefix}._{file.name}", b"\0")
        archive.writestr("elsewhere/results-0002.jsonl", "not of this run")
    return path


def canvas(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout


@pytest.mark.parametrize("prefix", ["", "canvas-run/", "runs/내 것/", "runs\\first\\", "../"])
def test_a_zip_has_the_rows_of_its_folder_and_nothing_is_unpacked(tmp_path, prefix):
    run, unzipped = open_run(zipped(tmp_path / "Run.ZIP", prefix)).run, open_run(SAMPLES / "run-v1").run
    assert (run.manifest, run.records) == (unzipped.manifest, unzipped.records)
    assert list(tmp_path.iterdir()) == [run.folder]


@pytest.mark.parametrize(("command", "sample"), [("bench", "run-v1"), ("crossturn", "crossturn-v1")])
def test_both_reports_take_a_zip(tmp_path, command, sample):
    path = zipped(tmp_path / "download", "run/", sample=sample)
    assert canvas(command, "report", path, "--json") == canvas(command, "report", SAMPLES / sample, "--json")


def test_a_zip_that_is_not_one_run_names_the_cause(tmp_path, monkeypatch):
    whole = zipped(tmp_path / "run.zip", "run/")
    content = whole.read_bytes()
    (tmp_path / "cut.zip").write_bytes(content[:-30])
    start = content.index(b"run/results-0001.jsonl") + 100
    (tmp_path / "damaged.zip").write_bytes(content[:start] + bytes(50) + content[start + 50 :])
    for path, cause in [
        (zipped(tmp_path / "none.zip"), "has no manifest.json"),
        (zipped(tmp_path / "two.zip", "a/", "b/"), "holds 2 runs, such as a, b"),
        (tmp_path / "cut.zip", "not a whole ZIP"),
        (tmp_path / "damaged.zip", "not a whole ZIP"),
        (tmp_path / "missing.zip", "not a run folder"),
    ]:
        with pytest.raises(InputError, match=cause):
            open_run(path)
    with pytest.raises(InputError, match="ZIP file, which is only read"):
        canvas("bench", "rescore", whole)
    monkeypatch.setattr(run_folder, "MAX_UNPACKED_BYTES", 5_000)
    with pytest.raises(InputError, match="unpacks to"):
        open_run(whole)
    assert whole.read_bytes() == content


def gzipped(folder, rows=None):
    (plain,) = folder.glob("results*.jsonl")
    packed = plain.with_name(f"{plain.name}.gz")
    packed.write_bytes(gzip.compress(b"".join(plain.read_bytes().splitlines(keepends=True)[:rows])))
    plain.unlink()
    return packed


def test_a_gzipped_run_opens_and_can_be_scored_again(tmp_path):
    plain, packed = (shutil.copytree(SAMPLES / "run-v1", tmp_path / name) for name in ("plain", "packed"))
    before = gzipped(packed).read_bytes()
    assert open_run(packed).run.records == open_run(plain).run.records
    for folder in (plain, packed):
        canvas("bench", "rescore", folder)
    assert open_run(packed).run.records == open_run(plain).run.records
    assert [path.read_bytes() != before for path in packed.glob("results*")] == [True]


def test_a_gzipped_run_resumes_in_a_file_of_its_own(tiny_lab, tmp_path):
    whole = finish(tiny_lab, tmp_path, limit=4, timed=0)
    gzipped(tmp_path, rows=3)
    assert answers(finish(tiny_lab, tmp_path, limit=4, timed=0)) == answers(whole)
    assert sorted(path.name for path in tmp_path.glob("results*")) == ["results-0001.jsonl.gz", "results-0002.jsonl"]


def test_a_gzip_that_is_cut_off_or_too_large_names_the_cause(tmp_path, monkeypatch):
    packed = gzipped(folder := shutil.copytree(SAMPLES / "run-v1", tmp_path / "run"))
    with monkeypatch.context() as smaller, pytest.raises(InputError, match="unpacks to more than"):
        smaller.setattr(run_folder, "MAX_UNPACKED_BYTES", 1000)
        open_run(folder)
    for content in (packed.read_bytes()[:-30], b"plain text"):
        packed.write_bytes(content)
        with pytest.raises(InputError, match="not a whole gzip file"):
            open_run(folder)
