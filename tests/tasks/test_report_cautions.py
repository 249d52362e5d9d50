"""Figures that would mislead alone, and what stands beside them."""

import csv
import io
from dataclasses import replace

from pytest import approx

from canvas_core.measures.scores import RULES
from canvas_core.reports.statistics import change_p
from canvas_core.tasks.questions.format import STUDY
from canvas_core.tasks.questions.report import build_report
from canvas_core.tasks.questions.report.rows_csv import rows_csv
from tests.tasks.test_report import part, record, reply, rows, run_of


def changed(run, **fields):
    return replace(run, manifest=run.manifest.model_copy(update=fields))


def cautions(run):
    table = build_report([run], ["cautions"]).tables.get("cautions")
    return {row["about"]: row["caution"] for row in table.records()} if table else {}


def colours(stores_answers=True):
    """As a run stored them before it stored languages, and as they are then read."""
    black, white, chinese = reply(1, text="black"), reply(0, text="white"), reply(0, text="黑色")
    said = [(chinese, black), (chinese, black), (black, white), (black, chinese), (chinese, white)]
    answers = [{"source": black, "base": base, "canvas": canvas} for base, canvas in said]
    run = run_of(*(record(name, language="zh", answers=each) for name, each in enumerate(answers)))
    run = changed(run, data=run.manifest.data.model_copy(update={"stores_answers": stores_answers}))
    return replace(run, records=tuple(STUDY.migrated(each, run.manifest) for each in run.records))


def test_a_clear_loss_has_a_small_two_sided_p():
    total = rows("significance", run_of(*(record(name, 1, name / 10) for name in range(8))))[0]
    p = change_p([10 * name - 100 for name in range(8)], range(8), two_sided=True)
    assert p < 0.02 and part(total, "p", "q", "p_two_sided", "q_two_sided") == approx([1, 1, p, p])


def test_losses_and_gains_are_split_by_the_language_of_the_worse_answer():
    run = colours()
    loss, gain = (row for row in rows("language-split", run) if row["condition"] == "all")
    assert part(loss, "variant", "against", "f1_gain", "f1_gain_language", "f1_gain_rest") == [
        "base",
        "source",
        -60,
        -60,
        0,
    ]
    assert part(gain, "other_before", "other_after", "correct_gain_language", "correct_gain_rest") == [60, 20, 20, -20]
    assert part(rows("gains", run)[0], "f1_gain", "f1_gain_language", "f1_gain_rest") == [0, 20, -20]
    assert part(rows("unsteered", run)[0], "mixed_change_language", "mixed_change_rest") == [-60, 0]
    assert part(rows("frames", run)[0], "f1_change_language", "f1_change_rest") == [-60, 0]
    written = list(csv.DictReader(io.StringIO(rows_csv([run]).decode("utf-8-sig"))))
    assert [row["answer_language"] for row in written[:3]] == ["en", "zh", "en"]


def test_an_old_run_without_text_says_that_its_languages_are_not_known():
    run = colours(stores_answers=False)
    assert part(rows("gains", run)[0], "f1_gain", "f1_gain_language", "f1_gain_rest") == [0, None, None]
    assert rows("answers", run)[0]["other_language"] is None
    assert "not known" in cautions(run)["languages"] and "earlier rules" in cautions(run)["scores"]


def test_a_run_that_steered_nothing_says_why():
    same = {"base": reply(1), "canvas": reply(1)}
    run = run_of(*(record(name, rho=rho, answers=same) for name, rho in enumerate([1, 1, 0])))
    assert "2 are all English, 1 is without a word of English" in cautions(run)["steering"]
    assert "Nothing was steered" in build_report([run], ["gains"]).tables["gains"].note
    assert (
        cautions(changed(run_of(record(1, answers={"base": reply(1, alpha=0.4, other_language=False)})), scoring=RULES))
        == {}
    )


def test_mu_is_named_and_another_languages_is_a_caution():
    run = run_of(record(1))
    run = changed(run, settings=run.manifest.settings.but(source="ru"))
    assert "μ from English questions, not Russian" in cautions(run)["mu"]
    assert part(rows("background", run)[0], "mu_language", "mu_from") == ["en", "everyday's English questions"]
    own = changed(run, mu_language="ru", mu_questions=12)
    assert (
        "mu" not in cautions(own) and rows("background", own)[0]["mu_from"] == "12 of the run's own Russian questions"
    )


def test_no_table_has_an_interval_of_zero_width():
    run = run_of(*(record(name, condition=("gf-src", "gf-tgt")[name % 2]) for name in range(12)))
    ends = [
        (row[name], row[name.removesuffix("low") + "high"])
        for table in build_report([run]).tables.values()
        for row in table.records()
        for name in row
        if name.endswith("_low") and row[name] is not None
    ]
    assert len(ends) > 20 and all(low < high for low, high in ends)
