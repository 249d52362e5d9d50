"""Tables from made-up rows whose figures can be worked out on paper, and the stored sample of format 1."""

import csv
import json
import shutil
from pathlib import Path
from statistics import fmean

import pytest
from pytest import approx

from canvas_core.errors import InputError
from canvas_core.reports.statistics import change_interval
from canvas_core.reports.table import Report, as_text, table_csv
from canvas_core.tasks.questions.format import (
    AnchorPosition,
    Matched,
    MeanRouting,
    Record,
    Run,
    StoredAnswer,
    Texts,
    read_run,
)
from canvas_core.tasks.questions.report import build_report
from canvas_core.tasks.questions.report.rows_csv import rows_table

SAMPLE = Path(__file__).parents[1] / "samples" / "run-v1"


def reply(f1, **more):
    return StoredAnswer(
        **{"text": "", "tokens": 2, "finish": "stop", "logprob": 0, "f1": f1, "correct": f1 >= 0.5} | more
    )


def placed(bias, **more):
    known = {"raw": [0] * 4 + [bias / 10] * 4, "source_anchored_share": 0.5, "to_source": 0.5, "to_target": 0.5}
    return AnchorPosition(upper_mean=bias, **known | more)


def record(name, base=0.0, canvas=0.0, bias=0.0, **more):
    known = {
        "id": str(name),
        "group": str(name),
        "condition": "gf-src",
        "language": "ko",
        "rho": 0.5,
        "answers": {"source": reply(1), "base": reply(base), "canvas": reply(canvas, alpha=0.4)},
        "anchors": "matched",
        "placements": {"base": placed(bias)},
    }
    return Record(**known | more)


def run_of(*records, model="model", folder=None):
    manifest = read_run(SAMPLE).manifest
    named = manifest.model_copy(update={"model": manifest.model.model_copy(update={"name": model})})
    return Run(Path(folder or model), named, records)


def rows(key, *runs):
    return build_report(runs, [key]).tables[key].records()


def part(row, *names):
    return [row[name] for name in names]


def test_a_gain_has_its_interval_its_n_and_what_was_fixed_and_broken():
    run = run_of(record(1, 0, 1), record(2, 0.25, 1), record(3, 0.5, 0.25), record(4, 0, 0.25, condition="gf-tgt"))
    total, first, second = rows("gains", run)
    assert part(total, "n", "base_f1", "f1", "f1_gain") == [4, 18.75, 62.5, 43.75]
    assert part(total, "correct", "correct_gain", "fixed", "broken") == [50, 25, 2, 1]
    assert part(total, "f1_gain_low", "f1_gain_high") == approx(change_interval([100, 75, -25, 25], range(4))[1:])
    assert part(first, "condition", "n", "f1_gain") == ["gf-src", 3, 50]
    assert part(second, "condition", "f1_gain", "f1_gain_low") == ["gf-tgt", 25, None]


def test_intervals_and_tests_count_source_questions():
    run = run_of(*(record(number, 0, number % 2, group=str(number % 2)) for number in range(40)))
    total = rows("significance", run)[0]
    assert part(total, "n", "questions", "p") == [40, 2, 0.5]
    assert part(total, "f1_gain_low", "f1_gain_high") == approx(change_interval([0, 100], range(2))[1:])


def test_a_variant_that_the_report_has_never_heard_of_is_tabulated():
    run = run_of(record(1, answers={"base": reply(0), "novel": reply(1)}), record(2))
    for key in ("gains", "gains-by-language", "gains-by-cell", "significance"):
        novel = next(row for row in rows(key, run) if row["variant"] == "novel")
        assert part(novel, "n", "f1_gain", "fixed") == [1, 100, 1]


def test_table_16_keeps_the_papers_fixed_and_lost():
    run = run_of(record(1, 0, 0.25, rho=0.8), record(2, 0.25, 0, rho=0.9), record(3, 1, 1, rho=1), record(4, 0, 1))
    assert [part(row, "subset", "n", "fixed", "lost", "no_drop") for row in rows("source-heavy", run)] == [
        ["all", 3, 1, 1, approx(200 / 3)],
        ["steered", 2, 1, 1, 50],
        ["identity", 1, 0, 0, 100],
    ]


def test_estimated_anchor_bias_is_never_averaged_with_matched():
    run = run_of(record(1, 0.5, bias=1), record(2, 0, bias=9, anchors="in_context"), record(3, condition="random"))
    (row,) = rows("frames", run)
    assert part(row, "n", "n_placed", "anchor_bias", "base_f1", "f1_change") == [2, 1, 1, 25, -75]
    assert [row["condition"] for row in rows("other-conditions", run)] == ["random"]


def test_a_frame_effect_that_is_only_rho_vanishes_with_rho_held_equal():
    shares = {"gf-src": [0.8, 0.8, 0.8, 0.2], "gf-tgt": [0.8, 0.2, 0.2, 0.2, 0.0]}
    records = [
        record(f"{frame}{index}", bias=10 * rho, rho=rho, condition=frame)
        for frame in shares
        for index, rho in enumerate(shares[frame])
    ]
    effects = {row["measure"]: part(row, "n", "effect") for row in rows("frame-effect", run_of(*records))}
    assert effects["anchor bias"] == [9, approx(6.5 - 2.8)]
    assert effects["anchor bias, equal ρ"] == [8, approx(0)]


def test_the_estimate_and_routing_are_set_against_matched_bias():
    def measured(bias, estimate, to_source):
        routing = MeanRouting(cosine_source=to_source, cosine_target=0.5, jaccard_source=1, jaccard_target=to_source)
        matched = Matched(token_raw=0, token_normalised=0, scaled=0, estimate=estimate, routing=routing)
        return record(
            bias, bias=bias, rho=(3 - bias) / 10, condition="gf-src" if bias > 0 else "gf-tgt", matched=matched
        )

    run = run_of(measured(-2, -2, 0.1), measured(-1, 2, 0.3), measured(1, 1, 0.7), measured(2, 3, 0.9))
    assert part(rows("estimate", run)[0], "estimate", "rho", "same_sign") == approx([0.8, -1, 75])
    assert part(rows("routing", run)[0], "gf_src", "gf_tgt", "d") == approx([0.8, 0.2, 0.6 / 0.02**0.5])
    assert [row["spearman"] for row in rows("routing-link", run)] == approx([1, -1])


def test_movement_and_recovery_are_over_the_steered_rows():
    def moved(name, eta, etas):
        after = placed(0, to_source=0.75, to_target=0.25, eta=eta, eta_by_layer=etas)
        return record(name, placements={"base": placed(0), "canvas": after})

    run = run_of(moved(1, 0.5, [0.25, 0.75, 1]), moved(2, -0.1, [0.25, 0.25, 0]), moved(3, None, None))
    names = ("n", "bias_change", "source_change", "eta", "toward_source", "alpha")
    assert part(rows("movement", run)[0], *names) == approx([2, 0.5, 0.25, 0.2, 50, 0.4])
    assert part(rows("recovery-path", run)[0], "s_0.0", "s_0.5", "s_1.0") == [0.25, 0.75, 1.25]
    assert part(rows("recovery-crossing", run)[0], "cross_by_half", "cross_ever", "first_crossing") == [50, 50, 0.5]


def test_cost_is_from_the_timed_rows():
    def timed(name, base, canvas):
        return record(name, answers={"base": reply(0, alone_ms=base), "canvas": reply(0, alone_ms=canvas)})

    (row,) = rows("cost", run_of(timed(1, 100, 250), timed(2, 300, 250), record(3)))
    assert part(row, "n", "timed", "base_ms", "canvas_ms", "ratio", "faster", "base_p95") == [
        3,
        2,
        200,
        250,
        1.25,
        50,
        290,
    ]


def test_every_model_counts_whatever_its_result_and_counts_once():
    gains, loses = [record(1, 0, 1), record(2, 0, 0.5)], [record(1, 0.5, 0), record(2, 0.5, 0.5)]
    runs = [run_of(*gains, model="a"), run_of(*gains, model="a", folder="again"), run_of(*loses, model="b")]
    total = rows("across-models", *runs)[0]
    assert part(total, "n", "units", "positive", "p") == [4, 2, 1, 0.75]
    assert part(total, "f1_gain", "fixed", "broken") == [25, 2, 1]
    assert part(total, "f1_gain_low", "f1_gain_high") == [-100, 100], "two models that differ so much rule nothing out"
    assert [row["run"] for row in rows("runs", *runs, runs[0])] == ["a", "again", "b"]


def test_q_corrects_over_the_cells_of_every_run():
    gains = run_of(*(record(number, 0, number / 10) for number in range(1, 6)), model="a")
    cells = [row for row in rows("significance", gains, run_of(record(1), model="b")) if row["condition"] != "all"]
    assert [part(row, "p", "q") for row in cells] == [[1 / 32, 2 / 32], [1, 1]]


def test_anchor_bias_is_set_against_the_loss_cell_by_cell():
    run = run_of(*(record(index, index / 4, bias=-index, condition=f"kind-{index}") for index in range(4)))
    assert part(rows("bias-and-loss", run)[0], "cells", "spearman") == [4, -1]


def test_a_run_with_no_rows_yet_still_has_a_report():
    assert list(build_report([run_of()]).tables) == ["runs", "background"]


@pytest.mark.parametrize(
    "text", ["=1+1", " +x", "-x", "@SUM(A1)", "\tx", "007", "1e5", "1-2", "5 Nov 2002", "TRUE", "'x"]
)
def test_text_that_a_spreadsheet_would_change_is_marked_as_text(text):
    assert as_text(text) == f"'{text}"


@pytest.mark.parametrize("cell", ["Paris", "597-force-Urdu", "March", "", -0.5, None])
def test_other_cells_are_left_alone(cell):
    assert as_text(cell) == cell


def test_a_plain_number_is_left_alone_but_not_what_only_begins_as_one():
    plain = ["1932", "0", "-40", "3.14", "-0.5", "12345678901"]
    assert list(map(as_text, plain)) == plain
    for text in ("-1+1", "-1+cmd|x", "+5", "-0", "3.10", "1,000", "1234567890123456", "-1\n=A1", "1\n"):
        assert as_text(text) == f"'{text}"


def test_csv_files_hold_the_tables_and_every_answer(tmp_path):
    answers = {"base": reply(1, text='=A1;"독일"\n'), "canvas": reply(0)}
    run = run_of(
        record(1, answers=answers, condition="=x", texts=Texts(question="@q")),
        record("b", skipped="Empty.", answers={}),
    )
    for key, each in (build_report([run]).tables | {"rows": rows_table([run])}).items():
        (tmp_path / f"{key}.csv").write_bytes(table_csv(each))

    def read(name):
        with (tmp_path / name).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    assert part(read("gains.csv")[1], "condition", "f1_gain") == ["'=x", "-100.0"]
    assert [part(row, "question", "answer", "skipped", "eta") for row in read("rows.csv")] == [
        ["'@q", '\'=A1;"독일"\n', "", ""],
        ["'@q", "", "", ""],
        ["", "", "Empty.", ""],
    ]


def test_format_1_opens_with_nothing_lost_and_its_report_follows_from_its_lines():
    run = read_run(SAMPLE)
    lines = [json.loads(line) for line in (SAMPLE / "results-0001.jsonl").read_bytes().splitlines()]
    assert run.finished and run.manifest.format_version == 1
    added = {"answers": {"__all__": {"language", "other_language"}}}
    assert [record.model_dump(mode="json", exclude_unset=True, exclude=added) for record in run.records] == lines
    stored = json.loads((SAMPLE / "manifest.json").read_bytes())
    stored["settings"]["recommender"] = "restate"  # the default when it was written
    stored["times_canvas_alone"] = False
    assert run.manifest.model_dump(mode="json", exclude_unset=True) == stored

    report = build_report([run])
    assert Report.model_validate_json(report.model_dump_json()) == report
    framed = [line for line in lines if line.get("condition") == "gf-src" and "matched" in line]
    curves = [line["placements"]["base"]["raw"] for line in framed]
    assert part(report.tables["bias-variants"].records()[0], "raw", "token_raw") == approx(
        [
            fmean(value for curve in curves for value in curve[4:]),
            fmean(line["matched"]["token_raw"] for line in framed),
        ]
    )
    assert report.tables["bias-by-layer"].records()[3]["raw"] == approx(fmean(curve[3] for curve in curves))
    assert report.tables["projection"].records()[2]["x"] == approx(
        fmean(line["placements"]["base"]["point"][0] for line in framed)
    )
    assert report.tables["background"].records()[0]["range_upper"] == approx(1 - fmean(run.manifest.mu[4:]))


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("manifest.json", lambda data: data[:50], "manifest.json is damaged"),
        ("manifest.json", lambda data: b"[]", "no format_version"),
        ("manifest.json", lambda data: data.replace(b'"format_version": 1', b'"format_version": 2'), "Upgrade"),
        ("manifest.json", lambda data: data.replace(b'"mu"', b'"nu"'), "damaged. Cannot use this mu"),
        ("results-0001.jsonl", lambda data: b"{\n" + data, "Line 1 of .* is damaged"),
        ("results-0001.jsonl", lambda data: b'{"id": "x", "group": "x"}\n' + data, "Line 1 of .* is damaged"),
        ("results-0001.jsonl", lambda data: data.replace(b"\n", b"\r"), "Line 1 of .* is damaged"),
        ("results-0001.jsonl", lambda data: data + data, "repeats the row"),
    ],
)
def test_a_damaged_run_is_named(tmp_path, name, change, cause):
    folder = shutil.copytree(SAMPLE, tmp_path / "run")
    (folder / name).write_bytes(change((folder / name).read_bytes()))
    with pytest.raises(InputError, match=cause):
        read_run(folder)
