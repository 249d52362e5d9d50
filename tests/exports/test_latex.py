"""`report --latex`, through a real TeX."""

import json
import shutil
import subprocess

import pytest
import regex

from canvas_core.data_files import PRECOMPUTED
from canvas_core.errors import InputError
from canvas_core.exports.latex import breakable, table_latex
from canvas_core.reports.table import estimated, keys, number, table
from canvas_core.tasks.questions.format import read_run
from canvas_core.tasks.questions.report import build_report
from tests.exports.runs import TEXTS, report, sample, with_any_text
from tests.exports.tex import compiled, document
from tests.needs import require
from tests.shipped import CONVERSATIONS


@pytest.fixture(scope="module")
def any_text(tmp_path_factory):
    folder = tmp_path_factory.mktemp("latex")
    runs = with_any_text(folder), sample(folder / "plain")
    report(*runs, "--tables", "runs,gains,other-conditions", "--latex", folder / "tables")
    return folder / "tables"


def test_any_text_compiles_with_booktabs_alone(any_text):
    inputs = "".join(f"\\input{{{path.name}}}" for path in any_text.glob("*.tex"))
    assert "Missing character" not in compiled(document(any_text, inputs, "booktabs"))


def test_xelatex_sets_other_scripts_and_drops_no_character(any_text):
    require(shutil.which("xetex"), "it needs TeX: apt install texlive-latex-recommended")
    # The format is a few seconds' work, where its own package would be a large download.
    build = ["xetex", "-ini", "-etex", "-interaction=nonstopmode", "xelatex.ini"]
    subprocess.run(build, cwd=any_text, capture_output=True, check=True)
    body = r"\showoutput " + "\n\n".join(breakable(text, most=60) for text in TEXTS)
    log = compiled(document(any_text, body, "booktabs,canvas-scripts"), "xetex", "-fmt=xelatex")
    assert "Missing character" not in log and regex.search(r"\\canvas@font\W.*हिन्दी", log)


@pytest.mark.parametrize(
    ("command", "run"), [("bench", "tasks/dialogs"), ("bench", None), ("crossturn", CONVERSATIONS)]
)
def test_every_printed_table_is_written_and_fits_the_page(command, run, tmp_path):
    run = PRECOMPUTED / run if run else sample(tmp_path / "run")
    tables = json.loads(report(run, "--json", "--latex", tmp_path, command=command))["tables"]
    assert {path.stem for path in tmp_path.glob("*.tex")} == {key for key in tables if not tables[key]["detail"]}
    log = compiled(tmp_path / "report.ltx")
    assert "Overfull" not in log and "too large" not in log


def test_a_table_holds_its_figures_under_the_names_that_readers_know():
    columns = [
        *keys("run", "variant", "language"),
        number("n", "n"),
        *estimated("gain", "ΔF1", "+.1f"),
        number("p", "p", ".1g"),
    ]
    rows = [["m_1", "canvas", "ko", 1200, -1.25, -2.0, 0.5, 3e-7], ["m_1", "canvas", "hi", 3, 2.0, None, None, None]]
    latex = table_latex("gains", table("Steering (Table 2)", "5% of it.", columns, rows))
    assert r"CANVAS & Korean & $1{,}200$ & $-1.2$ & {\scriptsize[$-2.0$, $+0.5$]} & $3{\times}10^{-7}$ \\" in latex
    assert r" & Hindi & $3$ & $+2.0$ & {\scriptsize} & \textendash{} \\" in latex
    assert r"\caption{Steering: m\_1. 5\% of it. Brackets hold 95\% intervals.}" in latex


def test_a_table_too_wide_and_too_long_loses_no_cell(tmp_path):
    columns = [*keys("value"), *(number(f"c{at}", "Some heading", "d") for at in range(20))]
    rows = [[f"v{row}", *range(20 * row, 20 * row + 20)] for row in range(1200)]
    latex = table_latex("big", table("Big", "", columns, rows))
    assert sorted(map(int, regex.findall(r"\$(\d+)\$", latex))) == list(range(24_000))
    compiled(document(tmp_path, latex, "booktabs"))


def test_every_character_compiles(tmp_path):
    codes = [*range(0x3100), *range(0xFE00, 0x10000), *range(0x3100, 0x110000, 997)]
    text = "".join(map(chr, codes))
    lines = (breakable(text[at : at + 50]) for at in range(0, len(text), 50))
    assert "Missing character" not in compiled(
        document(tmp_path, "\\providecommand{\\canvastext}[4]{#4}" + "\n\n".join(lines))
    )


def test_a_file_in_the_folders_place_is_refused(tmp_path):
    (tmp_path / "taken").write_text("mine")
    with pytest.raises(InputError, match="--latex takes a folder"):
        report(sample(tmp_path / "run"), "--tables", "runs", "--latex", tmp_path / "taken")
    assert (tmp_path / "taken").read_text() == "mine"


def test_accuracy_fits_one_column_under_a_short_caption_with_any_name_and_the_widest_figures(tmp_path):
    found = build_report([read_run(sample(tmp_path / "run"))], ["accuracy"]).tables["accuracy"]
    widest = (100.0, 100.0, 100.0, -100.0, -100.0, +100.0, 12_345, 12_345)
    names = ("recommended", "a_method_with_a_very_long_name", "{%\\")
    rows = [(run, name, "mixed", 9, *widest) for run in ("a_1", "b" * 90) for name in names]
    latex = [table_latex("accuracy", each) for each in (found, found.model_copy(update={"rows": tuple(rows)}))]
    assert len(regex.findall(r"\.(?: |$)", found.note)) == 2 and "table*" not in "".join(latex)
    # The type and the column of the ACL template.
    body = r"\fontsize{11}{13}\renewcommand{\footnotesize}{\fontsize{9}{10}\selectfont}\columnwidth=7.7cm "
    assert "Overfull" not in compiled(document(tmp_path, body + "".join(latex), "booktabs"))
