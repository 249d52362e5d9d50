"""The overview's ranking, and the other pages, on runs with a dozen methods."""

import json
import re
from statistics import fmean

import pytest
from pytest import approx

from canvas_core.engine.presets import CARD_LANGUAGES, PRESETS
from canvas_core.figures.dashboards import names
from tests.exports.runs import sample
from tests.results.runs import METHODS, with_many_methods
from tests.results.test_pages import answered, body, charts, points
from ui.results.library import Library

DEFAULT, SECOND, *_ = PRESETS


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("many")
    sample(folder / "a-contrast", 320)
    with_many_methods(folder / "b-second", SECOND, rows=320)
    with_many_methods(folder / "c-default", DEFAULT)
    return folder


@pytest.fixture(scope="module")
def runs(folder):
    return Library(shipped=[folder]).runs()


def stored(run, languages=None):
    rows = map(json.loads, (run / "results-0001.jsonl").read_bytes().splitlines())
    return [row for row in rows if languages is None or row["language"] in languages]


def shares(rows):
    right = {name: sum(row["answers"][name]["correct"] for row in rows) for name in rows[0]["answers"]}
    source, _, base = (right.pop(name, None) for name in ("source", "target", "base"))
    if "source-prompted" in right:  # What the examples gain on the English question is no loss won back.
        right["prompt"] -= max(0, right.pop("source-prompted") - source)
    return {names.variant(name): 100 * (count - base) / (source - base) for name, count in right.items()}


def ranked(chart):
    return {trace["name"]: trace["x"][0] for trace in chart.figure["data"]}


def headline(runs, **address):
    return re.sub("<[^>]+>", "", re.search('id="headline">(.*?)</section>', body(runs, page="overview", **address))[1])


@pytest.mark.parametrize(
    ("language", "codes"),
    [("all", None), ("on-card", CARD_LANGUAGES[DEFAULT]), ("off-card", ("bn", "hi", "mr", "ur")), ("hi", ("hi",))],
)
def test_the_ranking_is_that_of_the_default_models_rows(runs, folder, language, codes):
    rows, drawn = stored(folder / "c-default", codes), charts(runs, page="overview", language=language)
    assert next(iter(drawn)) == "ranking" and drawn["ranking"].source.n.startswith(f"{len(rows)} rows")
    found = ranked(drawn["ranking"])
    assert found == approx(shares(rows)) and list(found.values()) == sorted(found.values(), reverse=True)
    assert ("Hindi" in drawn["ranking"].source.origin) == (language in ("off-card", "hi"))
    assert f"wins back {max(found.values()):.0f}% (" in headline(runs, language=language)


def test_each_line_says_what_it_breaks_and_costs(runs, folder):
    right = [row for row in stored(folder / "c-default") if row["answers"]["base"]["correct"]]
    breaks = 100 * fmean(not row["answers"]["canvas"]["correct"] for row in right)
    labels = charts(runs, page="overview")["ranking"].figure["layout"]["yaxis"]["ticktext"]
    assert labels[0] == "m9<br>breaks 0.0% · 2.8× time" and f"CANVAS<br>breaks {breaks:.1f}% · 1.0× time" in labels


def test_the_other_models_stand_beside_it_and_the_filters_choose_one(runs, folder):
    figure = charts(runs, page="overview")["ranking-by-model"].figure
    assert figure["layout"]["xaxis"]["ticktext"] == [run.model for run in runs]
    second = dict(zip(figure["layout"]["yaxis"]["ticktext"], (line[1] for line in figure["data"][0]["z"]), strict=True))
    assert second == approx(shares(stored(folder / "b-second")))
    for address in ({"model": runs[1].model}, {"run": "b-second"}):
        assert ranked(charts(runs, page="overview", **address)["ranking"]) == second


def test_the_headline_names_the_best_and_the_best_quick_method(runs):
    said = headline(runs)
    assert "m9 does best" in said and "is clearly ahead of the next, m8" in said and "the best is m2." in said


@pytest.mark.parametrize(
    ("copies", "wanted"),
    [
        ({"canvas": "source", "rand": "base"}, ["CANVAS does best", "100%", "It beats its control"]),
        ({"canvas": "base", "rand": "source"}, ["Rand does best", "It does worse than its control"]),
        ({"canvas": "base", "rand": "base"}, ["No method clearly helps", "does not clearly beat its control"]),
        ({"canvas": "source"}, ["was not run"]),
        ({"canvas": "source", "source": "base"}, ["That is no clear loss", "changes right answers by +"]),
        ({"canvas": "source", "source": None}, ["the loss is not known", "changes right answers by +"]),
    ],
)
def test_the_headline_follows_the_rows(tmp_path, copies, wanted):
    def edit(number, row):
        taken = {"base": "base", "source": "source"} | copies
        row["answers"] = {name: row["answers"][origin] for name, origin in taken.items() if origin}
        row["placements"] = {"base": row["placements"]["base"]}

    said = headline(Library([sample(tmp_path / "run", 400, edit)], shipped=()).runs())
    assert not [words for words in wanted if words not in said], said


def test_a_run_on_tuning_questions_lends_its_times_and_is_judged_on_nothing_else(tmp_path):
    def untimed(number, row):
        for reply in row["answers"].values():
            reply.pop("alone_ms", None)

    def timed(number, row):
        row["split"] = "dev"
        for name, reply in row["answers"].items():
            reply["alone_ms"] = 100 if name == "base" else 170

    sample(tmp_path / "accuracy", 240, untimed, model=DEFAULT)
    sample(tmp_path / "latency", 220, timed, model=DEFAULT)
    runs = Library(shipped=[tmp_path]).runs()
    for rows in ("held-out", "all"):
        drawn = charts(runs, page="overview", run="latency", rows=rows)
        assert all(label.endswith("1.7× time") for label in drawn["ranking"].figure["layout"]["yaxis"]["ticktext"])
        assert "another run of this model, on everyday (tuning questions)" in drawn["ranking"].caption
        assert drawn["ranking"].source.runs == ("accuracy",) and "ranking-by-model" not in drawn
        assert [row["claim"] for row in drawn["claims"].data().records() if "tuning" in str(row["run"])] == ["cost"]
    assert "It has 240 of 1,920 rows" in headline(runs)
    drawn = charts(runs, page="models")
    assert (drawn["cost"].source.runs, drawn["gain-by-run"].source.runs) == (("latency",), ("accuracy",))
    own = Library([tmp_path / "latency"], shipped=()).runs()
    assert "ranking" not in charts(own, page="overview") and "gain-by-language" in charts(own, page="languages")


def test_a_run_by_likelihood_is_ranked_but_borrows_no_times_and_bears_on_no_claim(tmp_path):
    def timed(number, row):
        for reply in row["answers"].values():
            reply["alone_ms"] = 100

    def untimed(number, row):
        for reply in row["answers"].values():
            reply.pop("alone_ms", None)

    sample(tmp_path / "written", 240, timed, model=DEFAULT)
    path = sample(tmp_path / "chosen", 240, untimed, model=DEFAULT) / "manifest.json"
    manifest = json.loads(path.read_bytes())
    manifest["settings"]["answer_by"] = "likelihood"
    path.write_text(json.dumps(manifest))
    drawn = charts(Library(shipped=[tmp_path]).runs(), page="overview", run="chosen")
    assert drawn["ranking"].source.runs == ("chosen",) and "None of these rows was timed." in drawn["ranking"].caption
    assert drawn["gain-by-run"].source.runs == ("written",) and "gain-split" not in drawn
    judged = {row["run"] for row in drawn["claims"].data().records()} - {None}
    assert judged and not any("likelihood" in run for run in judged)


def test_a_few_questions_get_no_verdict(tmp_path):
    assert "too few to rank by" in headline(Library([sample(tmp_path / "run", 60)], shipped=()).runs())


@pytest.mark.parametrize(("page", "key"), [("languages", "gain-by-language"), ("models", "gain-by-run")])
def test_of_many_methods_a_chart_draws_the_usual_ones_and_the_chosen_one(runs, page, key):
    chart = charts(runs[1:], page=page, method="m7")[key]
    assert [trace["name"] for trace in chart.figure["data"]] == ["CANVAS", "Rand", "Recommended", "m7"]
    assert points(chart, "m7") and {row["variant"] for row in chart.data().records()} >= set(METHODS)


def test_a_method_without_curves_says_whose_are_drawn(runs):
    assert "m7 has no curves of its own" in body(runs[1:], page="models", method="m7")
    assert "has no curves of its own" not in body(runs[1:], page="models")


def test_the_questions_show_and_search_only_the_answers_that_are_listed(runs):
    listed = body(runs, page="questions", method="m7", search="by m7")
    assert "said by m7" in listed and "said by m8" not in listed
    assert "No question matches" in body(runs, page="questions", method="m7", search="by m8")


def test_the_shipped_ranking_opens_with_the_typed_questions_and_is_that_of_the_stored_rows():
    shipped = Library().runs()
    assert ranked(charts(shipped, page="overview")["ranking"]) == approx(shares(answered("cmu-qa-2B")))
    easy = charts(shipped, page="overview", run=shipped[0].key)["ranking"]
    assert ranked(easy) == approx(shares(answered(shipped[0].key)))


def test_a_caution_that_several_runs_share_is_given_once():
    (labels,) = re.findall(r"<b>([^<]*)</b> People typed these", body(Library().runs(), page="overview"))
    assert all(model in labels for model in ("granite-3.3-2b", "granite-3.1-1b-a400m", "SmolLM3-3B"))


def test_a_run_with_an_earlier_version_of_a_method_says_so():
    shipped = Library().runs()
    assert "earlier version" not in headline(shipped)
    said = (headline(shipped, run=f"everyday-{model}") for model in ("1.7B", "2B", "MoE", "SmolLM3"))
    assert ["earlier version than today’s of" in each for each in said] == [False, False, False, True]


def test_the_best_quick_method_is_not_named_as_if_the_untimed_ones_were_slow():
    assert "Ahead of it, but not timed: Recommended and Learned edit." in headline(Library().runs(), run="everyday-2B")
