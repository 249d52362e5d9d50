"""The ranking of methods and the split of their gains, on made-up rows whose figures can be worked out on paper."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from canvas_core.engine.presets import CARD_LANGUAGES, PRESETS
from canvas_core.reports.statistics import ratio_interval
from canvas_core.result import FitInfo, MethodInfo
from canvas_core.tagging import language_code
from canvas_core.tasks.questions.report import build_report
from tests.tasks.test_report import part, record, reply, rows, run_of


def answered(number, more=(), **right):
    return record(number, answers={name: reply(float(each)) for name, each in right.items()}, **dict(more))


def forty(language=lambda number: "ko", model="model"):
    """Source gets 36 right and base 16. `good` fixes 12 and breaks 2, and `bad` breaks 4."""
    return run_of(
        *(
            answered(
                n, {"language": language(n)}, source=n < 36, base=n < 16, bad=4 <= n < 16, good=2 <= n < 28, same=n < 16
            )
            for n in range(40)
        ),
        model=model,
    )


def test_methods_come_in_order_of_the_share_that_they_win_back():
    good, same, bad = found = rows("ranking", forty())
    assert [part(row, "variant", "subset", "won_back") for row in found] == [
        ["good", "all", 50],
        ["same", "all", 0],
        ["bad", "all", -20],
    ]
    assert part(good, "n", "base_correct", "correct", "loss", "correct_gain") == [40, 40, 65, 50, 25]
    assert part(good, "breaks", "fixes") == [12.5, 50] and part(bad, "breaks", "fixes") == [25, 0]
    assert 0 < good["won_back_low"] < 50 < good["won_back_high"] < 100
    assert bad["won_back_low"] < -20 < 0 < bad["won_back_high"] < 10, "four broken answers may be chance"
    assert part(same, "won_back_low", "timed", "cost") == [None, 0, None]


def test_the_shares_interval_on_many_questions_is_a_paired_bootstraps():
    generator = np.random.default_rng(1)
    losses = generator.integers(0, 6, 600)
    gains = generator.binomial(losses, 0.4)
    expected = stats.bootstrap(
        (gains, losses), lambda a, b, axis: a.sum(axis) / b.sum(axis), paired=True, n_resamples=2000, rng=0
    ).confidence_interval
    # Five copies of each row tell no more than one.
    found = ratio_interval(np.repeat(gains, 5), np.repeat(losses, 5), np.repeat(np.arange(600), 5))
    assert found == approx((gains.sum() / losses.sum(), *expected), abs=0.005)


@pytest.mark.parametrize("lost", [0, 2, -10])
def test_without_a_clear_loss_there_is_no_share_and_the_gain_decides(lost):
    run = run_of(*(answered(n, source=n < 20 + lost, base=n < 20, less=n < 21, most=n < 30) for n in range(40)))
    assert [part(row, "variant", "won_back", "no_share", "correct_gain") for row in rows("ranking", run)] == [
        ["most", None, "no clear loss", 25],
        ["less", None, "no clear loss", 2.5],
    ]


def test_the_share_is_from_the_rows_with_a_source_answer():
    without = [answered(f"x{n}", base=False, good=True) for n in range(10)]
    (alone,) = rows("ranking", run_of(*without))
    assert part(alone, "won_back", "no_share", "correct_gain", "breaks") == [None, "no source answers", 100, None]
    good = rows("ranking", run_of(*forty().records, *without))[0]
    assert part(good, "n", "n_loss", "won_back", "correct_gain") == [50, 40, 50, 40]


def test_a_cost_is_a_ratio_of_totals_on_the_same_rows():
    def timed(number, comparison, **times):
        answers = {name: reply(1, alone_ms=ms) for name, ms in times.items()}
        return record(number, answers=answers, comparison_ms=comparison)

    run = run_of(
        timed(1, 200, base=100, canvas=150, slow=500),
        timed(2, 600, base=300, canvas=350, slow=300),
        timed(3, 9000, base=1000, canvas=1000, slow=None),
        timed(4, None, base=None, canvas=None, slow=None),
    )
    found = {r["variant"]: part(r, "timed", "cost", "cost_canvas", "cost_comparison") for r in rows("ranking", run)}
    assert found == {"slow": [2, 2, 1.6, 1], "canvas": approx([3, 15 / 14, 1, 15 / 98])}


def test_an_untimed_run_takes_its_costs_from_another_run_of_its_model_and_tuning_rows_are_not_ranked():
    def timing(folder, ms, model="model"):
        answers = {"base": reply(0, alone_ms=100), "good": reply(1, alone_ms=ms), "bad": reply(1, alone_ms=ms)}
        run = run_of(*(record(n, answers=answers, split="dev") for n in range(3)), model=model, folder=folder)
        methods = {"bad": MethodInfo(name="bad", settings={"strength": 2}, sha256="")}
        data = run.manifest.data.model_copy(update={"name": "everyday"})
        return replace(run, manifest=run.manifest.model_copy(update={"methods": methods, "data": data}))

    tables = build_report([timing("other", 900, "another"), forty(), timing("latency", 250)]).tables
    found = [part(row, "run", "variant", "timed", "cost", "timed_in") for row in tables["ranking"].records()]
    assert found == [
        ["model", "good", 3, 2.5, "latency"],
        *(["model", name, 0, None, None] for name in ("same", "bad")),
    ]
    assert "latency is not ranked" in tables["ranking"].note and tables["cautions"].where(about="tuning").rows


@pytest.mark.parametrize(("name", "cautions"), [("cmu-qa", 1), ("hinglish-top", 1), ("everyday", 1), ("mine.csv", 0)])
def test_dev_rows_among_the_test_rows_of_a_set_that_was_tuned_on_get_a_caution(name, cautions):
    run = run_of(*(answered(n, {"split": ("dev", "test")[n % 2]}, base=0, learned=1) for n in range(4)))
    run = replace(
        run, manifest=run.manifest.model_copy(update={"data": run.manifest.data.model_copy(update={"name": name})})
    )
    for each, expected in ((run, cautions), (run.in_split("test"), 0)):
        assert sum(row["about"] == "tuning" for row in rows("cautions", each)) == expected


def test_languages_are_divided_by_the_models_card_and_by_each_fit():
    def fitted(name, *languages):
        fit = FitInfo(model="m", revision=None, data=None, data_sha256="", rows=1, languages=languages)
        return MethodInfo(name=name, settings={}, sha256="", fit=fit)

    run = forty(lambda number: ("ko", "de", "hi", "und")[number % 4], model=next(iter(PRESETS)))
    methods = {"good": fitted("good", "hi"), "bad": fitted("bad")}
    run = replace(run, manifest=run.manifest.model_copy(update={"methods": methods}))
    found = {(row["subset"], row["variant"]): part(row, "n", "correct_gain") for row in rows("ranking", run)}
    assert {subset: figures for (subset, variant), figures in found.items() if variant == "good"} == {
        "all": [40, 25],
        "on-card": [20, 20],
        "off-card": [10, 30],
        "in-fit": [10, 30],
        "out-of-fit": [20, 20],
    }
    assert [subset for subset, variant in found if variant == "bad"] == ["all", "on-card", "off-card"]
    by_language = {r["language"]: r["correct_gain"] for r in rows("ranking-by-language", run) if r["variant"] == "good"}
    assert by_language == {"de": 20, "hi": 30, "ko": 20, "und": 30}


def test_every_default_model_has_its_cards_languages():
    assert PRESETS.keys() <= CARD_LANGUAGES.keys()
    assert all(language_code(code) == code for codes in CARD_LANGUAGES.values() for code in codes)


def test_a_gain_is_split_into_language_length_and_the_rest():
    def said(right, tokens=2, foreign=False, finish="stop"):
        return reply(right, tokens=tokens, other_language=foreign, finish=finish, exact_match=right and tokens == 2)

    pairs = [
        (said(0, 24, foreign=True, finish="length"), said(1)),  # language comes first
        (said(0, foreign=True), said(1)),
        (said(0, foreign=True), said(1)),
        (said(1), said(0, foreign=True)),
        (said(0, 24, finish="length"), said(1)),  # length
        (said(0), said(1, 7)),
        (said(1, 12), said(0, 6)),
        (said(0), said(1, 6)),  # the rest: not five more, not twice as many, and a wrong answer that was only long
        (said(0, 10), said(1, 19)),
        (said(0, 20), said(1)),
    ]
    run = run_of(*(record(n, answers={"base": base, "new": new}) for n, (base, new) in enumerate(pairs)))
    (row,) = rows("gain-split", run)
    assert [row[f"correct_gain{name}"] for name in ("", "_language", "_length", "_rest")] == [60, 20, 10, 30]
    assert row["correct_gain_rest_low"] < 30 < row["correct_gain_rest_high"]
    assert part(row, "base_exact_match", "exact_match", "exact_match_gain") == [10, 50, 40]
    assert part(row, "base_tokens", "tokens") == [10, 5]
    assert rows("language-split", run)[0]["correct_gain_language"] == 20


def test_without_the_answers_languages_a_gain_is_not_split():
    run = forty()
    data = run.manifest.data.model_copy(update={"stores_answers": False})
    row = rows("gain-split", replace(run, manifest=run.manifest.model_copy(update={"data": data})))[1]
    assert part(row, "variant", "correct_gain", "correct_gain_length", "correct_gain_rest") == ["good", 25, None, None]


def test_any_method_can_be_set_against_every_other():
    found = build_report([forty()], ["against"], against="good").tables["against"].where(condition="all").records()
    assert {row["variant"]: row["correct_gain"] for row in found} == {"bad": -35, "same": -25, "base": -25}
    assert all(row["correct_gain_low"] < row["correct_gain"] < row["correct_gain_high"] < 0 for row in found)
