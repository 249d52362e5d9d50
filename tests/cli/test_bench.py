import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import regex
from rich.cells import cell_len
from typer.testing import CliRunner

from canvas_core.cli import app, runner
from canvas_core.errors import InputError
from canvas_core.study.run_folder import claimed
from canvas_core.tasks.questions.format import read_run
from canvas_core.tasks.questions.report import TABLES, two_runs
from tests.cli.commands import started, under_torchrun
from tests.tasks.studies import answers, finish

ROOT = Path(__file__).parents[2]
SAMPLE = ROOT / "tests" / "samples" / "run-v1"
ROWS = 23


def invoke(*words, columns=120):
    return CliRunner().invoke(app, ["bench", *map(str, words)], env={"COLUMNS": str(columns)}, catch_exceptions=False)


@pytest.fixture
def flags(tiny_folder, tmp_path):
    study = ["--data", "everyday", "--languages", "ko, zh", "--limit", str(ROWS), "--max-new-tokens", "4"]
    return [*study, "--model", str(tiny_folder()), "--dtype", "float32", "--device", "cpu", "--out", str(tmp_path)]


@pytest.fixture(scope="module")
def whole(tiny_lab, tmp_path_factory):
    return finish(tiny_lab, tmp_path_factory.mktemp("whole"), limit=ROWS)


def test_a_killed_run_is_finished_by_the_same_command(flags, whole, tmp_path):
    child = started("bench", "run", *flags, "--batch-size", "1")
    while child.is_alive() and not any(path.stat().st_size for path in tmp_path.glob("results*")):
        child.join(0.01)
    child.kill()
    child.join()
    assert 0 < len(read_run(tmp_path).records) < ROWS
    assert invoke("run", *flags).exit_code == 0
    assert answers(read_run(tmp_path)) == answers(whole)


def test_two_processes_finish_what_one_began_and_one_finishes_theirs(flags, whole, tmp_path):
    shutil.copytree(whole.folder, tmp_path, dirs_exist_ok=True)
    results = tmp_path / "results-0001.jsonl"

    def keep(rows):
        results.write_bytes(b"".join(results.read_bytes().splitlines(keepends=True)[:rows]))

    # A first round of 4 rows and a full one of 16 are left, and then one row for two processes.
    keep(ROWS - 21)
    done = under_torchrun("bench", "run", *flags, "--batch-size", "2")
    assert regex.findall(rf"(\d+) of {ROWS} rows,", done.stderr) == ["6", "22", "23"]
    assert answers(read_run(tmp_path)) == answers(whole)
    assert [machine.processes for machine in read_run(tmp_path).manifest.machines] == [1, 2]

    keep(ROWS - 5)
    assert invoke("run", *flags).exit_code == 0
    assert answers(read_run(tmp_path)) == answers(whole)


def test_flags_reach_the_manifest(flags, tmp_path):
    more = "--limit 2 --split dev --seed 3 --source es --alpha 0.2 --span 50 --no-rand --no-counterpart-answers"
    invoke("run", *flags, *more.split(), "--timed", 1)
    run = read_run(tmp_path)
    settings = run.manifest.settings
    assert (settings.seed, settings.source, settings.timed, run.manifest.first_layer) == (3, "es", 1, 4)
    assert {(row.split, *row.answers, row.answers["canvas"].alpha) for row in run.records} == {
        ("dev", "base", "canvas", 0.2)
    }


def test_a_sweep_is_a_run_with_more_variants(flags, tmp_path):
    invoke("sweep", *flags, "--limit", 2, "--over", "span")
    spans = [f"span:{span}" for span in (10, 30, 50, 70, 90)]
    assert list(read_run(tmp_path).records[0].answers) == ["base", "canvas", "rand", *spans]
    assert "Layer span (Table 17)" in invoke("report", tmp_path).stdout


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("run --data nothing.csv", "There is no file nothing.csv"),
        ("run --limit 0", "limit"),
        ("run --languages xx", "Unknown language"),
        ("run --data word-order --source es", "is English"),
        ("run --seed 9", "other settings: seed was 0"),
        ("sweep --over spam", "no sweep over 'spam'"),
    ],
)
def test_bad_input_is_refused_before_a_model_loads(flags, whole, monkeypatch, words, cause):
    monkeypatch.delattr(runner, "load_lab")
    command, *more = words.split()
    with pytest.raises(InputError, match=cause):
        invoke(command, *flags, *more, "--out", whole.folder)


def test_a_folder_in_use_is_refused_before_a_model_loads(flags, tmp_path, monkeypatch):
    monkeypatch.delattr(runner, "load_lab")
    with claimed(tmp_path), pytest.raises(InputError, match="Another run is writing"):
        invoke("run", *flags)


def test_a_report_needs_no_torch(tmp_path):
    code = "import sys; from canvas_core.cli import app; app(standalone_mode=False); sys.exit('torch' in sys.modules)"
    words = ["bench", "report", SAMPLE, "--json", "--csv", tmp_path]
    tables = json.loads(subprocess.run([sys.executable, "-c", code, *words], capture_output=True, check=True).stdout)
    assert {"faults", "frames", "gains", "routing", "cost"} <= set(tables["tables"])
    assert {path.stem for path in tmp_path.iterdir()} == {"rows", *tables["tables"]}


def test_a_report_can_keep_to_one_split(whole):
    held_out = sum(record.split == "test" for record in whole.records)
    (row,) = json.loads(invoke("report", whole.folder, "--split", "Test", "--json").stdout)["tables"]["runs"]["rows"]
    assert row[-3:] == [held_out, 0, 0] and 0 < held_out < ROWS
    with pytest.raises(InputError, match=r"no row in the split 'train'\. Its splits: dev, test"):
        invoke("report", whole.folder, "--split", "train")


def test_printed_tables_fit_and_show_every_figure_whole(whole):
    tables = json.loads(invoke("report", SAMPLE, whole.folder, "--json").stdout)["tables"].values()
    for columns in (80, 120):
        printed = invoke("report", SAMPLE, whole.folder, columns=columns).stdout
        assert max(map(cell_len, printed.splitlines())) <= columns
        words = set(printed.split())
        for table in tables:
            for row in [] if table["detail"] else table["rows"]:
                figures = zip(row, (column["format"] for column in table["columns"]), strict=True)
                assert {format(cell, form) for cell, form in figures if form and cell is not None} <= words


def test_text_from_a_file_stays_text_at_the_terminal(tmp_path):
    results = shutil.copytree(SAMPLE, tmp_path / "run") / "results-0001.jsonl"
    results.write_bytes(results.read_bytes().replace(b'"gf-src"', b'"[/b]\\u001b[2J"'))
    printed = invoke("report", results.parent, "--tables", "gains").stdout
    assert "[/b]\\x1b[2J" in printed and "\x1b" not in printed


def test_the_docs_list_every_table():
    docs = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md"))
    assert not [name for name in (*TABLES, *two_runs.TABLES) if not regex.search(f"`{name}[` ]", docs)]


def test_the_docs_list_no_table_that_does_not_exist():
    listing = (
        (ROOT / "docs" / "reference.md").read_text(encoding="utf-8").partition("| Table |")[2].partition("\n\n")[0]
    )
    named = regex.findall("`([^`]+)`", "".join(line.split("|")[1] for line in listing.splitlines()[1:]))
    assert sorted(named) == sorted(TABLES)
