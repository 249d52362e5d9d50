"""The pages without a browser: their numbers against the raw rows, their frames, and runs that are not ours."""

import csv
import html
import json
import re
import shutil
from collections import defaultdict
from dataclasses import replace
from itertools import chain
from statistics import fmean
from urllib.parse import urlencode

import pytest
from pytest import approx

from canvas_core.engine.presets import PRESETS
from canvas_core.figures.dashboards import names, render
from canvas_core.figures.dashboards.claims import Claim, Evidence, Finding
from canvas_core.figures.dashboards.page import View
from canvas_core.figures.dashboards.pages import questions
from canvas_core.figures.dashboards.runs import YOURS, QuestionRun
from canvas_core.reports.papers import reported, reported_tables
from canvas_core.reports.table import table_csv
from canvas_core.tasks.questions.report import TABLES
from tests.needs import shared_file
from tests.results.runs import MARKUP
from tests.shipped import CODEMIXQA, CONTRAST_MODEL, fidelity, manifests, raw_rows, run_on
from tests.shipped import CONTRAST as RUN
from ui.links import fragment, methods_in
from ui.results.library import Library


@pytest.fixture(scope="module")
def shipped():
    return Library().runs()


def answered(run=RUN, split="test"):
    return [row for row in raw_rows(run) if split in (None, row.get("split")) and "skipped" not in row]


def charts(runs, **address):
    view = View(urlencode(address), runs)
    return {chart.key: chart for chart in render.charts_in(render.blocks_of(render.page_of(view), view))}


def body(runs, **address):
    return render.drawn(View(urlencode(address), runs))["body"]


def points(chart, series):
    """An interval chart's values as they are drawn, by the label beside them."""
    (trace,) = (each for each in chart.figure["data"] if each["name"] == series)
    labels = chart.figure["layout"]["yaxis"]["ticktext"]
    return {labels[round(y)]: x for x, y in zip(trace["x"], trace["y"], strict=True)}


def means(rows, key, value):
    parts = defaultdict(list)
    for row in rows:
        parts[key(row)].append(value(row))
    return approx({name: fmean(values) for name, values in parts.items()}, abs=1e-4)


def language(row):
    return names.language(row["language"])


def gain(row, variant="canvas", score="f1"):
    return 100 * (row["answers"][variant][score] - row["answers"]["base"][score])


@pytest.mark.parametrize(("score", "rows", "split"), [("f1", "held-out", "test"), ("correct", "all", None)])
def test_scores_and_gains_by_language_are_those_of_the_rows(shipped, score, rows, split):
    drawn, raw = charts(shipped, page="languages", run=RUN, score=score, rows=rows), answered(split=split)
    for series, variant in (("CANVAS", "canvas"), ("Recommended", "recommended")):
        level = means(raw, language, lambda row, variant=variant: 100 * row["answers"][variant][score])
        change = means(raw, language, lambda row, variant=variant: gain(row, variant, score))
        assert points(drawn["scores-by-language"], series) == level
        assert points(drawn["gain-by-language"], series) == change
    assert drawn["gain-by-language"].source.n == f"{len(raw):,} rows"


@pytest.mark.parametrize(
    ("key", "value"), [("gain-map", gain), ("bias-map", lambda row: row["placements"]["base"]["upper_mean"])]
)
def test_each_cell_of_a_map_is_the_mean_of_its_rows(shipped, key, value):
    figure = charts(shipped, page="languages", run=RUN, score="f1")[key].figure
    down, across = (figure["layout"][axis]["ticktext"] for axis in ("yaxis", "xaxis"))
    cells = {(a, b): figure["data"][0]["z"][i][j] for i, a in enumerate(down) for j, b in enumerate(across)}
    assert cells == means(answered(), lambda row: (language(row), names.condition(row["condition"])), value)


def test_a_layer_curve_is_the_mean_of_its_rows(shipped):
    figure = charts(shipped, page="language", run=RUN, language="ko")["curves"].figure
    rows = [row for row in answered() if (row["language"], row["condition"]) == ("ko", "gf-tgt")]
    (trace,) = (each for each in figure["data"] if each["name"] == "GF-Tgt, CANVAS")
    layers = zip(*(row["placements"]["canvas"]["raw"] for row in rows), strict=True)
    assert trace["y"] == approx([fmean(layer) for layer in layers], abs=1e-4)


def test_the_sweep_and_the_pivot_are_those_of_the_rows(shipped):
    drawn = charts(shipped, page="models", score="f1")
    sweep, pivot = (
        next(run for run in shipped if run.key == key)
        for key in (run_on("everyday", sweeps=True), run_on("everyday", "es"))
    )
    spans, swept = points(drawn["span-sweep"], sweep.label), answered(sweep.key)
    assert len(spans) > 3
    assert spans == approx({span: fmean(gain(row, f"span:{span}") for row in swept) for span in spans}, abs=1e-4)
    base = fmean(100 * row["answers"]["base"]["f1"] for row in answered(pivot.key))
    assert f"{pivot.model} scores {base:.1f}" in drawn["pivot-gain"].caption


def test_an_english_only_model_is_shown_as_a_contrast_and_decides_nothing(shipped):
    def verdicts(runs):
        return re.findall(r'class="outcome \w+">([^<]+)', body(runs, page="overview"))

    (contrast,) = (run for run in shipped if run.key == RUN)
    shown, stated = body([contrast], page="overview"), f"{fmean(map(gain, answered())):+.1f}".replace("-", "−")
    assert f"for {CONTRAST_MODEL} on everyday, the change in F1 is <b>{stated}</b>" in shown
    assert "(English-only contrast)" in shown and set(verdicts([contrast])) == {"not tested here"}
    assert verdicts(shipped) == verdicts([run for run in shipped if run is not contrast])
    assert "borne out" in verdicts([as_multilingual(contrast)])


def as_multilingual(run):
    model = run.manifest.model.model_copy(update={"name": next(iter(PRESETS))})
    return QuestionRun("renamed", replace(run.stored, manifest=run.manifest.model_copy(update={"model": model})))


@pytest.mark.parametrize(("outcome", "change"), [("fixed", 100), ("broken", -100)])
def test_the_browser_lists_just_the_rows_that_match(shipped, outcome, change):
    found = charts(shipped, page="questions", run=RUN, outcome=outcome, condition="gf-src")["questions"].data()
    wanted = [row for row in answered() if row["condition"] == "gf-src" and gain(row, score="correct") == change]
    assert {row["id"] for row in found.records()} == {row["id"] for row in wanted} != set()


@pytest.mark.parametrize(
    ("sides", "units", "verdict"),
    [
        ((), 0, "not tested here"),
        (("above", "above"), 40, "borne out"),
        (("above", "unclear"), 40, "partly borne out"),
        (("above", "below"), 40, "mixed"),
        (("unclear", "below"), 40, "contradicted"),
        (("unclear",), 40, "no clear effect"),
        (("unclear",), 3, "too few rows"),
    ],
)
def test_a_verdict_counts_every_run(sides, units, verdict):
    evidence = tuple(Evidence("run", 100, 0.0, None, None, side, units) for side in sides)
    assert Finding(Claim("key", "", "", "", iter), evidence).verdict == verdict


def test_runs_too_small_to_decide_change_no_verdict_and_no_count(shipped, every_kind):
    small = [run for run in every_kind if run.questions < 10]
    assert sum(run.plain for run in small) > 1

    def said(runs):
        shown = body(runs, page="overview")
        verdicts = re.findall(r'class="outcome \w+">([^<]+)', shown)
        counts = re.findall(r"of \d+ runs?", shown)
        return [each.replace("too few rows", "not tested here") for each in verdicts], counts

    large = [as_multilingual(run) for run in shipped if run.key == RUN]
    verdicts, counts = said(large)
    assert "borne out" in verdicts and counts
    assert said([*large, *small]) == (verdicts, counts)
    assert "(too few to count)" in body([*large, *small], page="overview")


def test_one_language_speaks_of_a_visitors_own_run(shipped, every_kind):
    def headline(**address):
        return body([*shipped, *every_kind], page="language", **address).partition("</header>")[0]

    (own,) = (run for run in every_kind if run.key == "experts")
    opened = headline(run="experts")
    assert "in Chinese?" in opened and f"For {own.label}, CANVAS <b>has too few questions" in opened
    elsewhere = headline(run="experts", language="es")
    assert f"{own.label} has no rows in Spanish" in elsewhere
    assert not any(run.model in opened + elsewhere for run in shipped)


def test_a_papers_table_downloads_as_a_grid_of_numbers_with_words_for_headings():
    for printed in reported_tables():
        key = f"{printed.paper}-{printed.number}"
        grid = charts([], page="papers", table=key)[key].data()
        head, *lines = csv.reader(table_csv(grid).decode("utf-8-sig").splitlines())
        assert len(set(head)) == len(head) and not re.search(r"\w_\w|'", ",".join([*head, *chain(*lines)])), key
        values = [at for at, column in enumerate(grid.columns) if column.role == "value"]
        found = sorted(float(line[at]) for line in lines for at in values if line[at])
        assert found == sorted(row["value"] for row in printed.rows), key
    rows = charts([], page="overview")["reported-gain"].data().records()
    first = next(row for row in rows if row["Model"] == "Llama3.2-1B")
    assert first["All · CANVAS · F1"] == reported("canvas", 2).value(
        model="Llama3.2-1B", variant="canvas", measure="f1"
    )


def test_no_title_is_a_number_from_the_papers_appendix(shipped):
    titles = [builder([]).title for builder in TABLES.values()]
    titles += [chart.title for chart in charts(shipped, page="models").values()]
    assert not re.search(r"\b[A-H]\.\d", " ".join(titles))


@pytest.mark.parametrize("page", render.pages())
def test_every_chart_names_its_source_and_its_axes_and_has_rows(shipped, page):
    drawn = charts(shipped, page=page)
    assert drawn
    for chart in drawn.values():
        assert all(vars(chart.source).values()) and chart.data().rows, chart.key
        ours = any(model in chart.source.model for model in ("MiniLM", *(run.model for run in shipped)))
        assert ours == (chart.source.kind == "measured"), chart.key
        if chart.figure:
            x, y = (chart.figure["layout"][axis] for axis in ("xaxis", "yaxis"))
            assert x["title"]["text"] and (y["title"]["text"] or y["ticktext"]), chart.key


def test_the_conversation_figures_are_those_of_the_rows(shipped):
    drawn = charts(shipped, page="conversations")
    for direction in ("EN→X", "X→EN"):
        plain, system, steered = (fidelity(direction, name) for name in ("plain", "system", "steered"))
        assert points(drawn["our-by-direction"], direction) == approx({"granite-3.3-2b": plain}, abs=0.01)
        assert points(drawn["our-steering"], "Steered")[direction] == approx(steered - plain, abs=0.01)
        assert points(drawn["our-system-prompt"], "System prompt")[direction] == approx(system - plain, abs=0.01)


def test_every_page_draws_every_kind_of_run_and_keeps_its_text_as_text(every_kind):
    for page in ("overview", "languages", "language", "models", "questions"):
        for run in every_kind:
            shown = json.dumps(render.drawn(View(urlencode({"page": page, "run": run.key}), every_kind)))
            assert 'role=\\"alert' not in shown and "<img" not in shown and "<b>mine" not in shown
    assert "&lt;img src=x" in body(every_kind, page="questions", run="bare", search=MARKUP[:10])
    controls = {"span-sweep", "schedule-sweep", "tagger-sweep", "pivot-gain", "word-order", "routing", "cost"}
    assert controls <= charts(every_kind, page="models").keys()


def test_the_link_to_the_live_page_says_when_another_model_answers_there(shipped):
    def card(model):
        view = View(urlencode({"page": "questions", "run": RUN, "row": answered()[0]["id"]}), shipped, fragment)
        view.live_model = model
        return render.drawn(view)["body"]

    assert f"from {CONTRAST_MODEL}. The live page asks another model, org/&lt;big&gt;," in card("org/<big>")
    assert "whichever model this server has" in card(None)
    same = card(manifests()[RUN].model.name)
    assert "Ask it on the live page" in same and "The live page asks" not in same


def test_the_link_to_the_live_page_carries_the_chosen_method(shipped):
    def linked(method):
        address = {"page": "questions", "run": "everyday-MoE", "row": answered("everyday-MoE")[0]["id"]}
        drawn = render.drawn(View(urlencode(address | {"method": method}), shipped, fragment))["body"]
        return methods_in(html.unescape(re.search('class="action" href="(.*?)"', drawn)[1])), "leaves out" in drawn

    assert linked("translate") == (("translate",), False)
    assert linked("canvas") == ((), False)
    assert linked("learned-mintaka") == ((), True)


@pytest.mark.parametrize(
    ("key", "said"),
    [
        ("experts", 'is not in the ranking below. <a href="#page=overview&amp;run=yours">'),
        ("bare", "is left out of the ranking. These rows have no gold answers"),
        ("pivot", "is left out of the ranking. Its source language is not English."),
    ],
)
def test_the_overview_says_where_it_leaves_an_upload_out(shipped, every_kind, key, said):
    upload = QuestionRun(YOURS, next(run.stored for run in every_kind if run.key == key), whose="your upload")
    drawn = body([*shipped, upload], page="overview")
    assert f"Your upload {said}" in drawn and "Your upload counts in no verdict." in drawn
    assert bool(re.search("Left out for lack of both counterparts: [^<]*your upload", drawn)) == (key == "bare")
    # Once it is the one that is ranked, there is nothing to say.
    assert ("Your upload is" in body([*shipped, upload], page="overview", run=YOURS)) == (key != "experts")


def test_without_runs_the_papers_figures_still_show():
    assert {chart.source.kind for key, chart in charts([], page="overview").items() if key != "claims"} == {"reported"}
    assert "There is no run" in body([], page="languages")


def test_an_address_that_names_nothing_says_so(shipped):
    assert "There is no page “&lt;x&gt;”" in body(shipped, page="<x>")
    assert "there is no “gone” here" in body(shipped, page="languages", run="gone")
    assert "has no row “nope”" in body(shipped, page="questions", row="nope", at="9" * 30)


def test_a_damaged_run_is_named_and_the_others_load(added_runs, tmp_path):
    for name in ("good", "torn"):
        shutil.copytree(added_runs / "pivot", tmp_path / "runs" / name)
    (tmp_path / "runs" / "torn" / "manifest.json").write_text("{")
    library = Library([tmp_path / "runs", tmp_path / "absent"], shipped=())
    assert [run.key for run in library.runs()] == ["good"]
    assert ["absent" in library.damaged[0], "torn" in library.damaged[1]] == [True, True]
    assert str(tmp_path) not in "".join(library.damaged)


def test_codemixqas_questions_show_only_once_its_file_is_given(monkeypatch, tmp_path):
    path = shared_file("codemixqa/pairs_with_tgt.jsonl")
    (run,) = Library([CODEMIXQA], shipped=()).runs()
    record = run.records_of(run.answered)[0]
    (published,) = (row for row in map(json.loads, path.open("rb")) if row["uid"] == record.id)
    try:
        for given, question in ((tmp_path / "absent.jsonl", None), (path, published["question_cs"].strip())):
            monkeypatch.setenv(questions.VARIABLE, str(given))
            questions._published.cache_clear()
            assert getattr(questions.row_of(record), "question", None) == question
    finally:
        questions._published.cache_clear()


def test_a_list_says_which_texts_its_run_left_out(shipped, monkeypatch):
    monkeypatch.setattr(questions, "_published", dict)
    hints = ("stores no questions", questions.VARIABLE, "scored but not kept")
    for runs, address, expected in (
        (shipped, {"run": RUN}, [False, False, False]),
        (shipped, {"run": "codemixqa-2B"}, [True, True, True]),
        (shipped, {"run": "mintaka-2B"}, [True, False, False]),
        (Library([CODEMIXQA], shipped=()).runs(), {}, [True, True, False]),
    ):
        page = body(runs, page="questions", **address)
        assert [hint in page for hint in hints] == expected


def test_the_charts_split_a_gain_by_the_answers_language_and_show_the_two_sided_p(shipped):
    def foreign(row):
        worse = min((row["answers"][name] for name in ("base", "canvas")), key=lambda reply: reply["f1"])
        return gain(row) * worse["other_language"]

    chart = charts(shipped, page="languages", run=RUN, score="f1")["canvas-split"]
    assert points(chart, "Answered in another language") == means(answered(), language, foreign)
    assert points(chart, "The rest") == means(answered(), language, lambda row: gain(row) - foreign(row))
    total = charts(shipped, page="models", run=RUN)["significance"].data().records()[0]
    assert total["f1_gain"] < 0 and total["p"] > 0.99 and total["p_two_sided"] < 0.05
    # A run without source answers is neither drawn nor named in that chart.
    runs = [*(run for run in shipped if run.key == RUN), *Library([CODEMIXQA], shipped=()).runs()]
    drawn = charts(runs, page="models")
    assert "CodeMixQA" in drawn["gain-by-run"].source.origin and "CodeMixQA" not in drawn["mixing-split"].source.origin
