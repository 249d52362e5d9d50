"""Copying slips show as a printed mean or difference that its cells no longer give.

Where a paper's own figures disagree beyond rounding, a test expects exactly that, and a note that says so.
"""

from statistics import fmean

import pytest
from pytest import approx

from canvas_core.reports.papers import reported, reported_tables
from tests.tasks.rounding import (
    CONDITIONS,
    FRAMES,
    Range,
    canvas,
    cell,
    crossturn,
    distinct,
    mean,
    noted,
    place,
    printed,
    unexplained,
    unrounded,
)

# Means

AVERAGED_OVER = {
    **{("canvas", number): "model" for number in (1, 3, 6, 7, 14, 17, 19, 22, 24, 26)},
    ("canvas", 11): "language",
    ("canvas", 12): "language",
    ("canvas", 25): "condition",
    ("crossturn", 3): "language",
}
# The printed means that are not the mean of their cells, each with what its cells give.
ODD_MEANS = {("canvas", 22): {"0.462": "0.502"}, ("canvas", 26): {"7.82": "7.845"}}


def test_no_table_with_means_goes_unchecked():
    with_means = {(table.paper, table.number) for table in reported_tables() if table.select(kind="mean")}
    assert with_means == set(AVERAGED_OVER)


@pytest.mark.parametrize(("paper", "number"), AVERAGED_OVER)
def test_printed_means_follow_from_their_cells(paper, number):
    table, over = reported(paper, number), AVERAGED_OVER[paper, number]

    def recompute(row):
        alike = table.select(**{column: value for column, value in place(row).items() if column != over})
        return mean(unrounded(other) for other in alike if other is not row)

    means = table.select(kind="mean", **{over: "all"})
    if number == 26:  # its gains have no cells per model, and are checked with the differences
        means = [row for row in means if row["measure"] == "f1"]
    assert means
    odd = [
        (row["printed"], f"{sum(found) / 2:.3f}") for row in means if not unrounded(row).meets(found := recompute(row))
    ]
    assert odd == list(ODD_MEANS.get((paper, number), {}).items())
    assert all(noted(table, *figures) for figures in odd)


# Differences and ratios


@pytest.mark.parametrize("number", [1, 6])
@pytest.mark.parametrize("measure", ["anchor_bias", "source_anchored"])
def test_a_gap_is_one_frame_minus_the_other(number, measure):
    def gap(row):
        source, target = (cell(canvas(number), model=row["model"], measure=measure, condition=c) for c in FRAMES)
        return source - target

    assert not unexplained(canvas(number).select(measure=f"{measure}_gap"), gap)


@pytest.mark.parametrize(("number", "odd"), [(1, {"Qwen3.6-35B-A3B -10.3"}), (6, set()), (13, set())])
def test_a_change_in_f1_is_against_the_source_question(number, odd):
    table = canvas(number)

    def change(row):
        source = cell(table, model=row["model"], variant="source")
        return cell(table, **place(row) | {"measure": "f1"}) - source

    assert unexplained(table.select(measure="f1_change"), change, "model printed") == odd


def test_the_note_on_table_1_has_the_drops_that_its_cells_give():
    def drop(model):
        mixed = canvas(1).value(model=model, condition="gf-tgt", measure="f1")
        return canvas(1).value(model=model, variant="source") - mixed

    average = fmean(drop(model) for model in distinct(canvas(1), "model") if model != "all")
    assert noted(canvas(1), "−10.3", f"give −{drop('Qwen3.6-35B-A3B'):.1f}", f"give −{average:.1f}")


def gain(table, measure="f1", **wanted):
    wanted["measure"] = measure
    return cell(table, **wanted | {"variant": "canvas"}) - cell(table, **wanted | {"variant": "base"})


@pytest.mark.parametrize(("number", "measure"), [(7, "f1"), (16, "f1"), (19, "f1"), (27, "f1"), (27, "accuracy")])
def test_a_gain_is_canvas_minus_base(number, measure):
    table = canvas(number)
    gains = table.select(measure=f"{measure}_gain")
    assert not unexplained(gains, lambda row: gain(table, **place(row) | {"measure": measure}), "printed")


@pytest.mark.parametrize(("number", "by"), [(2, "model"), (12, "language")])
def test_the_gains_by_condition_average_to_the_overall_gain(number, by):
    table = canvas(number)
    for name in distinct(table, by):
        by_condition = mean(cell(table, measure="f1_gain", condition=c, **{by: name}) for c in CONDITIONS)
        assert by_condition.meets(gain(table, **{by: name})), name


def test_the_dialog_gains_average_two_languages():
    languages = {"bilingual": ("id", "ha"), "trilingual": ("jv", "su")}

    def recompute(row):
        return mean(gain(canvas(3), "accuracy", model=row["model"], language=code) for code in languages[row["mix"]])

    assert not unexplained(canvas(3).select(measure="accuracy_gain"), recompute, "model mix")


def test_the_sweeps_differences_follow_from_their_f1():
    def over(table, reference, **wanted):
        def f1(variant):
            return cell(table, variant=variant, measure="f1", **wanted)

        return lambda row: f1(row["variant"]) - f1(reference)

    taggers, schedules = canvas(25), canvas(26)
    over_paper = over(taggers, "tagger:paper", condition="all")
    assert not unexplained(taggers.select(measure="over_paper_tagger"), over_paper, "variant")
    assert not unexplained(schedules.select(measure="f1_gain"), over(schedules, "base", model="all"), "variant")


def test_the_cost_is_a_ratio_of_latencies():
    def ratio(row):
        base, steered = map(unrounded, canvas(19).select(model=row["model"], measure="latency_ms"))
        return steered / base

    assert unexplained(canvas(19).select(measure="latency_ratio"), ratio) == {"all"}
    base, steered = (row["value"] for row in canvas(19).select(model="all", measure="latency_ms"))
    assert noted(canvas(19), "1.13", f"{steered / base:.2f}")


def test_the_range_is_one_minus_mu():
    for row in canvas(10).select(measure="range"):
        assert row["value"] == approx(1 - canvas(10).value(model=row["model"], measure="mu"))


@pytest.mark.parametrize("pooling", ["", "token_"])
def test_normalised_bias_is_raw_bias_over_the_range(pooling):
    def recompute(row):
        raw = cell(canvas(20), **place(row) | {"measure": f"{pooling}raw"})
        return raw / cell(canvas(20), model=row["model"], measure="range")

    assert not unexplained(canvas(20).select(measure=f"{pooling}normalised"), recompute, "model condition")


def test_the_steered_layers_are_the_top_30_percent():
    for row in canvas(2).select(measure="layers"):
        first, last = (canvas(2).value(model=row["model"], measure=name) for name in ("first_layer", "last_layer"))
        assert (first, last) == (row["value"] * 7 // 10, row["value"] - 1)


def test_routing_effects_have_the_sign_of_their_differences():
    effects = [row for row in canvas(4).rows if row["measure"].endswith("_d")]
    assert len(effects) == 12
    for row in effects:
        similarity = place(row) | {"measure": row["measure"].removesuffix("_d")}
        source, target = (canvas(4).value(**similarity | {"condition": frame}) for frame in FRAMES)
        assert (source > target) == (row["value"] > 0)


def test_the_two_subsets_of_table_16_make_up_the_whole():
    def values(**wanted):
        return [canvas(16).value(subset=subset, **wanted) for subset in ("all", "steered", "identity")]

    for count in ("fixed", "lost"):
        whole, steered, identity = values(measure=count)
        assert whole == steered + identity
    assert noted(canvas(16), f"{values(measure='fixed')[2]:.0f}", f"{values(measure='lost')[2]:.0f}")


def test_each_interval_holds_its_gain():
    for row in canvas(24).select(measure="f1_gain"):
        low, high = (canvas(24).value(**place(row) | {"measure": f"f1_gain_{end}"}) for end in ("low", "high"))
        assert low < row["value"] < high
        assert (low + high) / 2 == approx(row["value"], abs=0.1)


# Tables that repeat one another


def unlike(rows, other, **wanted):
    """The models of `rows` for which `other` prints another figure."""
    return unexplained(rows, lambda row: cell(other, model=row["model"], **wanted))


@pytest.mark.parametrize(("number", "variant"), [(19, "base"), (19, "canvas"), (17, "rand")])
def test_f1_is_repeated_from_table_2(number, variant):
    wanted = {"measure": "f1", "variant": variant}
    assert not unlike(canvas(number).select(kind="cell", **wanted), canvas(2), **wanted)


def test_table_17_agrees_with_table_2_on_one_model_only():
    rows = canvas(17).select(kind="cell", variant="span:30")
    agreeing = {row["model"] for row in rows} - unlike(rows, canvas(2), measure="f1", variant="canvas")
    assert agreeing == {"Qwen3.5-9B"}
    aya = {"model": "Aya-Expanse-8B", "measure": "f1"}
    figures = printed(canvas(2), variant="canvas", **aya), printed(canvas(17), variant="span:30", **aya)
    assert all(noted(canvas(number), *figures) for number in (2, 17, 24))


def test_table_24_agrees_with_table_2_on_one_cell_only():
    rows = canvas(24).select(kind="cell", measure="f1_gain")
    agreeing = [row for row in rows if unrounded(row).meets(cell(canvas(2), **place(row)))]
    assert [(row["model"], row["condition"]) for row in agreeing] == [("Qwen3.5-4B", "gf-src")]
    aya = {"model": "Aya-Expanse-8B", "condition": "gf-src", "measure": "f1_gain"}
    assert noted(canvas(24), printed(canvas(2), **aya), printed(canvas(24), **aya))


def test_the_spanish_tables_agree():
    for model in ("Qwen3.5-4B", "Qwen3.5-9B", "Qwen3.5-27B"):
        source, mixed = (cell(canvas(7), model=model, variant=variant) for variant in ("source", "base"))
        assert source.meets(cell(canvas(6), model=model, variant="source"))
        assert mixed.meets(mean(cell(canvas(6), model=model, condition=frame, measure="f1") for frame in FRAMES))


def test_anchor_bias_has_other_sizes_in_other_tables():
    bias = {"condition": "gf-tgt", "measure": "anchor_bias"}
    means = printed(canvas(1), model="all", **bias), printed(canvas(11), language="all", **bias)
    aya = {"model": "Aya-Expanse-8B", "condition": "gf-tgt"}
    of_aya = printed(canvas(1), measure="anchor_bias", **aya), printed(canvas(20), measure="normalised", **aya)
    assert all(noted(canvas(number), *means, *of_aya) for number in (9, 11, 20))
    for row in canvas(9).select(measure="anchor_bias"):
        assert not unrounded(row).meets(cell(canvas(11), language="all", **place(row)))


def test_tables_10_and_20_have_different_ranges():
    shared = [row for row in canvas(20).select(measure="range") if canvas(10).select(model=row["model"])]
    assert len(unlike(shared, canvas(10), measure="range")) == len(shared) == 6
    figures = [printed(canvas(number), model="Aya-Expanse-8B", measure="range") for number in (10, 20)]
    assert noted(canvas(10), *figures) and noted(canvas(20), *figures)


@pytest.mark.parametrize("variant", ["base", "canvas"])
def test_the_mean_over_languages_is_not_the_mean_over_models(variant):
    (languages,), (models,) = (canvas(n).select(kind="mean", measure="f1", variant=variant) for n in (12, 19))
    assert not unrounded(languages).meets(unrounded(models))
    assert noted(canvas(12), languages["printed"], models["printed"])


def test_the_main_tagger_is_a_hundredth_above_table_2():
    models = ("Qwen3.5-4B", "Llama3.1-8B", "Mistral-7B", "Aya-Expanse-8B")
    average = fmean(canvas(2).value(model=model, variant="canvas", measure="f1") for model in models)
    figures = printed(canvas(25), variant="tagger:paper", kind="mean"), f"{average:.2f}"
    assert figures == ("6.98", "6.97")
    assert noted(canvas(25), *figures)


def test_final_recovery_is_eta_summed_over_the_steered_layers():
    # Appendix H.12 gives these counts, and 10 for a model of 32 layers.
    counts = {"Qwen3-30B-A3B": 14, "Qwen3.5-27B": 19}

    def per_layer(row):
        count = counts.get(row["model"], 10)
        return cell(canvas(22), model=row["model"], position="1.0") / Range(count, count)

    assert not unexplained(canvas(18).select(measure="eta"), per_layer)
    for model in counts:
        first, last = (canvas(2).value(model=model, measure=name) for name in ("first_layer", "last_layer"))
        assert last - first + 1 == 15
    assert noted(canvas(22), "15 layers", "14 and 19")


def test_the_main_schedule_of_table_26_is_the_main_span_of_table_17():
    assert not unlike(canvas(26).select(kind="cell", variant="schedule:0.45/0.05/0.75"), canvas(17), variant="span:30")


def test_the_recovery_tables_have_one_mean():
    for row in canvas(22).select(model="all", measure="recovery"):
        assert row["value"] == canvas(21).value(position=row["position"])
    for row in canvas(23).select(condition="gf-src"):
        wanted = {"position": row["position"], "measure": row["measure"]}
        assert mean(map(unrounded, canvas(23).select(**wanted))).meets(cell(canvas(22), model="all", **wanted))


@pytest.mark.parametrize(("number", "wanted"), [(3, {"language": "all"}), (7, {"system_prompt": "none"})])
def test_fidelity_is_repeated_from_crossturn_table_2(number, wanted):
    assert not unlike(crossturn(number).select(**wanted), crossturn(2), condition="x_to_en")


def test_fidelity_by_length_averages_to_crossturn_table_2():
    conversations = {"short": 44, "medium": 99, "long": 39}

    def weighted(row):
        lengths = [name for name, count in conversations.items() for _ in range(count)]
        return mean(cell(crossturn(4), model=row["model"], length=name) for name in lengths)

    assert not unexplained(crossturn(2).select(condition="x_to_en"), weighted)
