"""Variants and runs against each other, on made-up rows whose figures can be worked out on paper."""

import csv
import io
import json
from dataclasses import replace

import pytest
from pytest import approx

from canvas_core import open_run
from canvas_core.errors import InputError
from canvas_core.reports.statistics import change_p
from canvas_core.tasks.questions.format import MultipleChoice, Texts
from canvas_core.tasks.questions.report import build_report
from canvas_core.tasks.questions.report.rows_csv import rows_csv
from canvas_core.tasks.questions.report.two_runs import compare_runs
from canvas_core.tasks.studies import StudyRun
from tests.cli.test_bench import invoke
from tests.exports.runs import sample
from tests.shipped import CONTRAST
from tests.tasks.test_report import SAMPLE, part, record, reply, run_of
from ui.results.library import SHIPPED


def three(name, base, canvas, rand, **more):
    return record(name, answers={"base": reply(base), "canvas": reply(canvas), "rand": reply(rand)}, **more)


def table(key, *runs, **asked):
    return build_report(runs, [key], **asked).tables[key].records()


def compared(key, a, b, **asked):
    return compare_runs(a, b, [key], **asked).tables[key].records()


def on_other_data(run, **changes):
    data = run.manifest.data.model_copy(update={"sha256": "other", **changes})
    return replace(run, manifest=run.manifest.model_copy(update={"data": data}))


def asking(name, question, base, gold="x", source_question=None):
    return record(name, base, texts=Texts(question=question, source_question=source_question, gold=(gold,)))


def test_a_gain_that_rand_has_too_is_none_against_rand():
    run = run_of(*(three(n, 0, 1, 1) for n in range(8)), *(three(n, 0, 1, 0, condition="gf-tgt") for n in range(8, 14)))
    total, source_frame, target_frame = table("against", run)
    assert part(total, "variant", "against", "n", "fixed", "broken", "q") == ["canvas", "rand", 14, 6, 0, None]
    assert total["f1_gain"] == approx(100 * 6 / 14) and 0 < total["f1_gain_low"] < total["f1_gain"]
    assert part(source_frame, "against_f1", "f1", "f1_gain", "p", "q") == [100, 100, 0, 1, 1]
    assert part(target_frame, "f1_gain", "p", "q") == approx([100, 2 / 2**6, 4 / 2**6])


def test_against_base_gives_the_gains_of_table_2():
    run = open_run(SHIPPED / CONTRAST)
    names = ["variant", "condition", "n", "f1_gain", "f1_gain_low", "correct_gain_high", "fixed", "broken"]
    gains, against = run.table("gains")[names], run.table("against", against="Base")[names]
    assert gains.equals(against[: len(gains)]) and set(against.variant[len(gains) :]) == {"source", "target"}


def test_rows_of_one_question_are_tested_as_one():
    changes = [0.1, 0.2, 0.3, -0.15, 0.5]
    rows = [three(f"{n}-{copy}", 0, 0.4 + by, 0.4, group=str(n)) for n, by in enumerate(changes) for copy in range(9)]
    total = table("against", run_of(*rows), against="rand")[0]
    alone = change_p([100 * change for change in changes], range(5), two_sided=True)
    assert part(total, "n", "questions", "p") == approx([45, 5, alone])


def test_dialogs_are_compared_by_their_right_answers():
    def chosen(n):
        marks = {
            name: reply(1).model_copy(update={"f1": None, "correct": name == "canvas"})
            for name in ("base", "canvas", "rand")
        }
        return record(n, answers=marks, choice=MultipleChoice(right="A", options=2, languages=("en", "ko")))

    total = table("against", run_of(*map(chosen, range(6))))[0]
    assert part(total, "f1_gain", "correct_gain", "p") == [None, 100, approx(2 / 2**6)]


def test_by_a_column_in_any_spelling_with_numbers_in_order_and_blanks_last():
    shares = ["10", "9", "ten", None, "9", "Ten"]
    run = run_of(
        *(record(n, 0, n / 10, bias=n, columns={"Token share": each} if each else {}) for n, each in enumerate(shares))
    )
    found = [
        part(row, "value", "n", "f1_gain")
        for row in table("by-column", run, by="token_share")
        if row["variant"] == "canvas"
    ]
    assert found == [["9", 2, 25], ["10", 1, 0], ["Ten", 2, 35], ["(blank)", 1, 30]]
    assert [row["anchor_bias"] for row in table("bias-by-column", run, by="Token share")] == [2.5, 0, 3.5, 3]
    assert {row["value"] for row in table("by-column", run, by="Lang")} == {"ko"}
    assert "by-column" not in build_report([run]).tables


def test_a_heading_of_the_users_is_neither_one_of_ours_nor_a_formula_in_the_csv():
    text = rows_csv([run_of(record(1, columns={"run": "mine", "=A1": "=B1"}))]).decode("utf-8-sig")
    assert part(next(csv.DictReader(io.StringIO(text))), "run", "columns.run", "columns.=A1") == [
        "model",
        "mine",
        "'=B1",
    ]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (
            ["report", SAMPLE, "--against", "random"],
            "No row has the variant 'random'. Choose from: source, target, base",
        ),
        (["report", SAMPLE, "--by", "topic"], "column 'topic'. Choose from: language, condition, split"),
        (["compare", SAMPLE, SAMPLE], "Both are the run"),
    ],
)
def test_a_wrong_name_gets_the_right_ones(words, cause):
    with pytest.raises(InputError, match=cause):
        invoke(*words)


def test_two_runs_differ_by_b_minus_a_on_their_common_rows_only():
    a = run_of(record(1, 1, 1), record(2, 0, 0), record(3, 0, 1, bias=1, language="hi"), model="small")
    b = run_of(record(3, 1, 1, bias=4, language="hi"), record(2, 0.5, 0), record(4, 1, 1), model="large")
    lines = {(row["variant"], row["condition"]): row for row in compared("compare", a, b)}
    assert part(lines["base", "all"], "n", "a_f1", "b_f1", "f1_gain", "fixed", "broken") == [2, 0, 75, 75, 2, 0]
    assert lines["canvas", "all"]["f1_gain"] == 0
    by_language = {
        row["language"]: row["f1_gain"] for row in compared("compare-by-language", a, b) if row["variant"] == "base"
    }
    assert by_language == {"hi": 100, "ko": 50}
    assert part(compared("compare-bias", a, b)[0], "a_bias", "b_bias", "bias_change") == [0.5, 2, 1.5]
    assert [part(row, "rows", "common") for row in compared("compare-rows", a, b)] == [[3, 2], [3, 2]]
    assert compared("compare-settings", a, b) == [{"setting": "model name", "a": "small", "b": "large"}]
    against_base = {row["variant"]: row["f1_gain"] for row in compared("compare", a, b, against="base")}
    assert against_base == {"source": 100, "base": 75, "canvas": 50}
    assert StudyRun(b).compare(StudyRun(a))["compare"].set_index("variant").f1_gain["base"].tolist() == [-75, -75]


def test_rows_of_two_files_are_paired_by_their_question_and_not_by_their_number():
    a = run_of(asking("row-1", "A는?", 0), asking("row-2", "B는?", 1), asking("row-3", "C는?", 0), model="a")
    b = run_of(asking("row-1", "B는?", 1), asking("row-2", "A는?", 0), asking("row-3", "C는?", 1, gold="y"), model="b")
    base = next(row for row in compared("compare", a, on_other_data(b)) if row["variant"] == "base")
    assert part(base, "n", "fixed", "broken") == [2, 0, 0]
    with pytest.raises(InputError, match="no row in common"):
        compare_runs(a, on_other_data(run_of(asking("row-1", "D는?", 0), model="b")))


def test_another_mix_of_the_same_question_is_paired_with_a_caution_unless_that_is_ambiguous():
    a = run_of(asking(1, "A는?", 0, source_question="A?"), asking(2, "B는?", 0, source_question="B?"), model="a")
    rows = [asking(3, "A가?", 1, source_question="A?"), *(asking(n, f"B{n}?", 1, source_question="B?") for n in (4, 5))]
    b = on_other_data(run_of(*rows, model="b"))
    assert compared("compare-rows", a, b)[0]["common"] == 1
    assert any("In 1 of the 1 common rows" in row["caution"] for row in compared("compare-cautions", a, b))


def test_runs_without_text_on_other_data_say_how_they_were_paired():
    a, b = run_of(record(1), record(2), model="a"), run_of(record(1), record(2, group="9"), model="b")
    b = on_other_data(b, stores_text=False)
    assert compared("compare-rows", a, b)[0]["common"] == 1
    assert any("paired by id" in row["caution"] for row in compared("compare-cautions", a, b))


def test_the_command_compares_two_models(tmp_path):
    def as_steered(number, row):
        row["answers"]["base"] = row["answers"]["canvas"]

    a, b = sample(tmp_path / "a", 1200, model="small"), sample(tmp_path / "b", 1200, as_steered, model="large")
    words = ["compare", a, b, "--split", "dev", "--tables", "compare,compare-by-column", "--by", "language"]
    tables = json.loads(invoke(*words, "--json", "--csv", tmp_path, "--latex", tmp_path).stdout)["tables"]
    assert tables.keys() == {"compare", "compare-by-column"}
    assert all((tmp_path / f"{key}.{suffix}").is_file() for key in tables for suffix in ("csv", "tex"))
    small, large = (
        open_run(each).rows().query("split == 'dev' and variant == 'base'").set_index("id").f1 for each in (a, b)
    )
    line = next(row for row in tables["compare"]["rows"] if row[:2] == ["base", "all"])
    assert line[6] == approx(100 * (large - small).mean()) != 0
    assert "A is small and B is large" in invoke(*words).stdout
