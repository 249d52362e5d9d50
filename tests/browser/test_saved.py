"""`report --html` in Chromium with no server and no network."""

import csv
import json

import pytest
from playwright.sync_api import expect

from canvas_core.data_files import PRECOMPUTED
from canvas_core.figures.dashboards.pages import questions
from tests.browser.actions import check_images, downloaded, traces
from tests.browser.conftest import PATIENCE_MS
from tests.browser.test_results import drawn
from tests.exports.runs import TEXTS, report, sample, with_any_text
from tests.needs import shared_file
from tests.results.runs import with_many_methods
from tests.shipped import CODEMIXQA, CONVERSATIONS, fidelity


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    runs = sample(folder / "mine", 200, model="Small"), with_any_text(folder)
    tables = json.loads(report(*runs, "--tables", "gains-by-language", "--json", "--html", folder / "a.html"))["tables"]
    names = [column["name"] for column in tables["gains-by-language"]["columns"]]
    return folder / "a.html", [dict(zip(names, row, strict=True)) for row in tables["gains-by-language"]["rows"]]


@pytest.fixture
def opened(browser):
    """Any script error, dialog or request fails the test."""
    faults, context = [], browser.new_context(offline=True, viewport={"width": 390, "height": 800})

    def open_file(path, address=""):
        page = context.new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda asked: asked.url.startswith((path.as_uri(), "data:")) or faults.append(asked.url))
        page.goto(path.as_uri() + address)
        return page

    yield open_file
    context.close()
    assert faults == []


def test_every_page_of_the_file_draws_offline_and_fits_a_phone(saved, opened):
    page = opened(saved[0])
    for key in ("overview", "languages", "language", "models", "questions", "tables", "papers"):
        page.locator(f"nav.pages a[href*='page={key}']").last.click()
        drawn(page, key)
        expect(page.locator(".dashboard figure").first).to_be_visible()
        expect(page.locator("[role=alert], main img")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, key


def test_a_filter_gives_the_reports_figures_and_survives_a_reload(saved, opened):
    path, rows = saved
    page = opened(path, "#page=languages&run=gone")
    page.get_by_label("Score").select_option("correct")
    expect(page.locator("#chart-gain-by-language")).to_contain_text("Change in right answers")
    page.reload()
    wanted = sorted(row["correct_gain"] for row in rows if row["run"] == "Small" and row["variant"] == "canvas")
    assert sorted(traces(page, "chart-gain-by-language")["CANVAS"]["x"]) == wanted
    lines = downloaded(page, "#chart-gain-by-language [data-download]").path().read_text("utf-8-sig").splitlines()
    assert sorted(float(row["correct_gain"]) for row in csv.DictReader(lines) if row["variant"] == "canvas") == wanted
    name = "mine_gain-by-language"
    check_images(page, "#chart-gain-by-language", name, "The change from base", "Korean", "200 rows")


def test_the_questions_are_filtered_searched_and_paged_in_the_browser(saved, opened):
    page = opened(saved[0], "#page=questions")
    page.get_by_role("link", name="Next").click()
    expect(page.locator(".paging")).to_contain_text("Page 2 of 10")
    page.get_by_label("Language").select_option("ko")
    page.get_by_label("Outcome").select_option("recommended-fixed")
    (row,) = (r for r in saved[1] if (r["run"], r["variant"], r["language"]) == ("Small", "recommended", "ko"))
    expect(page.locator("#chart-questions h3")).to_have_text(f"{row['fixed']} of 200 questions")

    page.goto(f"{saved[0].as_uri()}#page=questions")
    page.get_by_label("Run", exact=True).select_option(index=1)
    expect(page.locator("#chart-questions h3")).to_have_text("60 of 60 questions")
    page.get_by_label("Search").press_sequentially("</SCRIPT>")
    expect(page.locator(".questions > li > div:first-child > bdi")).to_have_text([TEXTS[6]] * 6)


def test_of_many_methods_the_file_ranks_all_and_lists_the_chosen_one(opened, tmp_path):
    run = with_many_methods(tmp_path / "many", "Small", rows=200)
    report(run, "--tables", "runs", "--html", tmp_path / "a.html")
    rows = [json.loads(line) for line in (run / "results-0001.jsonl").read_bytes().splitlines()]
    page = opened(tmp_path / "a.html")
    page.get_by_label("Languages").select_option("ko")
    expect(page.locator("#headline")).to_contain_text("with Korean mixed in")
    assert len(traces(page, "chart-ranking")) == 12
    check_images(page, "#chart-ranking", "many_ko_ranking", "m9", "breaks 0.0%", "in Korean")

    page.goto(f"{(tmp_path / 'a.html').as_uri()}#page=questions&outcome=fixed")
    page.get_by_label("Method").select_option("m3")
    fixed = sum(row["answers"]["m3"]["correct"] > row["answers"]["base"]["correct"] for row in rows)
    expect(page.locator("#chart-questions h3")).to_have_text(f"{fixed} of 200 questions")
    labels = page.locator(".questions > li").first.locator(".reply small").all_text_contents()
    assert [label.split()[0] for label in labels] == ["Base", "CANVAS", "Recommended", "m3"]


def test_a_crossturn_file_opens_on_its_own_run(opened, tmp_path):
    report(PRECOMPUTED / CONVERSATIONS, "--html", tmp_path / "a.html", command="crossturn")
    page = opened(tmp_path / "a.html")
    gains = [fidelity(way, "steered") - fidelity(way, "plain") for way in ("EN→X", "X→EN")]
    assert traces(page, "chart-our-steering")["Steered"]["x"] == pytest.approx(gains, abs=0.05)
    expect(page.locator("nav.pages a")).to_have_text(["Conversations", "Tables", "The papers’ tables"])


def test_a_file_holds_no_question_that_its_run_left_out(monkeypatch, tmp_path):
    published = shared_file("codemixqa/pairs_with_tgt.jsonl")
    monkeypatch.setenv(questions.VARIABLE, str(published))
    run = CODEMIXQA
    first = json.loads((run / "results-0001.jsonl").read_bytes().splitlines()[0])["id"]
    (row,) = (row for row in map(json.loads, published.open("rb")) if row["uid"] == first)
    questions._published.cache_clear()
    try:
        report(run, "--html", tmp_path / "a.html")
    finally:
        questions._published.cache_clear()
    saved = (tmp_path / "a.html").read_text("utf-8")
    assert first in saved and " ".join(row["question_cs"].split()[:4]) not in saved
