"""The dashboards on a server that has no model."""

import csv
import re

import pytest
from playwright.sync_api import expect

from canvas_core.figures.dashboards.render import pages
from tests.browser.actions import answer, check_images, downloaded, go_to, open_fold, question_box, traces
from tests.browser.conftest import PATIENCE_MS, serving
from tests.exports.runs import sample
from tests.results.test_library import held_back
from tests.shipped import CONTRAST, CONTRAST_MODEL, run_on
from ui.examples import examples, stored_results
from ui.hosting.host import ModelHost

# The names of a map's columns that are hidden, or that reach past its edge.
UNNAMED_COLUMNS = """[...document.querySelectorAll(".dashboard .chart:has(.hm)")].flatMap((chart) => {
    const edges = chart.getBoundingClientRect();
    const inside = ({ left, right, width }) => width > 0 && left >= edges.left - 1 && right <= edges.right + 1;
    const shown = [...chart.querySelectorAll(".xtick text")].filter(
        (name) => name.checkVisibility({ opacityProperty: true }) && inside(name.getBoundingClientRect())
    );
    return chart.layout.xaxis.ticktext.filter((name) => !shown.some((each) => each.dataset.unformatted === name));
})"""


@pytest.fixture(scope="module")
def url():
    with serving(ModelHost.without_model()) as address:
        yield address


def drawn(page, key):
    expect(page.locator(f".dashboard[aria-busy=false] .filters[data-page={key}]")).to_be_attached()
    expect(page.locator(".dashboard .chart:not(.js-plotly-plot)")).to_have_count(0)


def test_every_page_draws_and_fits_a_phone(visit, url):
    page = visit(url, width=390)
    go_to(page, "Results")
    for key, each in pages().items():
        page.locator("nav.pages").get_by_role("link", name=each.title, exact=True).click()
        drawn(page, key)
        expect(page.locator(".dashboard figure").first).to_be_visible()
        expect(page.locator(".dashboard [role=alert]")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, key
        assert page.evaluate(UNNAMED_COLUMNS) == [], key
    go_to(page, "How it works")
    expect(page.locator("#tab-how .stages > li")).to_have_count(5)


def test_a_filter_redraws_stays_in_the_address_and_decides_the_download(visit, url):
    page = visit(f"{url}#page=languages&run={run_on('everyday', 'es')}")
    before = traces(page, "chart-gain-by-language")["CANVAS"]["x"]
    page.get_by_label("Run", exact=True).select_option(CONTRAST)
    expect(page.locator("#chart-gain-by-language figcaption")).to_contain_text(f"{CONTRAST_MODEL} · n = 960 rows")
    after = traces(page, "chart-gain-by-language")["CANVAS"]["x"]
    assert after != before
    assert traces(visit(page.url), "chart-gain-by-language")["CANVAS"]["x"] == after

    with page.expect_download() as download:
        page.locator("#chart-gain-by-language [data-download]").click()
    rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    saved = [float(row["correct_gain"]) for row in rows if row["variant"] == "canvas"]
    assert sorted(saved) == pytest.approx(sorted(after))
    page.go_back()
    expect(page.locator("#chart-gain-by-language figcaption")).to_contain_text("Spanish source")
    drawn(page, "languages")
    page.context.set_offline(True)
    name = f"{page.get_by_label('Run', exact=True).input_value()}_gain-by-language"
    check_images(page, "#chart-gain-by-language", name, "The change from base", "Korean", "Measured here")


def test_typing_goes_on_while_earlier_letters_are_searched_for(visit, url):
    page = visit(f"{url}#page=questions&run={CONTRAST}")
    drawn(page, "questions")
    box, held = page.get_by_label("Search"), []
    page.route("**/component_server*/**", lambda route: held.append(route))
    page.route("**/component_server*", lambda route: held.append(route))
    box.press("c")
    # Each answer comes just after the next letter, as it does for anyone who types at the server's pace.
    for letter in "apital":
        for _ in range(PATIENCE_MS // 20):
            if held:
                break
            page.wait_for_timeout(20)
        assert held, "nothing was searched for"
        answer = held[0].fetch()
        page.keyboard.press(letter)
        held.pop(0).fulfill(response=answer)
        page.wait_for_timeout(100)
    page.unroute_all()
    expect(box).to_have_value("capital", timeout=1000)
    page.get_by_label("Language", exact=True).select_option("ko")
    expect(page).to_have_url(re.compile("language=ko.*search=capital$"))

    page.evaluate(f"location.hash = 'page=questions&run={CONTRAST}&search=river'")
    expect(box).to_have_value("river")
    expect(page.get_by_label("Language", exact=True)).to_have_value("all")
    page.go_back()
    expect(box).to_have_value("capital")


def test_a_csv_is_named_by_run_and_language_and_offline_it_says_why_there_is_none(visit, url):
    page, button = visit(f"{url}#page=language&run={CONTRAST}&language=ko"), "#chart-curves [data-download]"
    drawn(page, "language")
    page.context.set_offline(True)
    for _ in range(2):
        page.locator(button).click()
        expect(page.locator("#chart-curves [role=alert]")).to_contain_text("Check your connection")
    page.context.set_offline(False)
    assert downloaded(page, button).suggested_filename == f"{CONTRAST}_ko_curves.csv"
    expect(page.locator("#chart-curves [role=alert]")).to_have_count(0)


def test_a_filter_changed_offline_is_drawn_when_the_connection_is_back(visit, url):
    page = visit(f"{url}#page=language&run={CONTRAST}&language=ko")
    korean = traces(page, "chart-curves")
    drawn(page, "language")
    page.context.set_offline(True)
    page.get_by_label("Language", exact=True).select_option("ja")
    expect(page.locator(".dashboard-body [role=alert]")).to_contain_text("could not be drawn")
    page.context.set_offline(False)
    assert korean != traces(page, "chart-curves") == traces(visit(page.url), "chart-curves")


def test_a_question_is_found_opened_and_taken_to_the_live_page(visit, url):
    page = visit(f"{url}#page=questions&run={CONTRAST}&language=ko&outcome=fixed")
    drawn(page, "questions")
    asked = page.locator(".questions > li a").last.text_content()
    page.get_by_label("Search").press_sequentially(asked)
    expect(page.locator(".questions > li")).to_have_count(1)
    page.locator(".questions > li a").click()
    assert list(traces(page, "chart-curves")) == ["Base", "CANVAS", "Rand"]
    page.get_by_role("link", name="Ask it on the live page").click()
    expect(question_box(page)).to_be_visible()
    expect(question_box(page)).to_have_value(asked)


def test_the_chosen_method_goes_to_the_live_page_with_its_question(visit, url):
    page = visit(f"{url}#page=questions&run=everyday-MoE&method=translate")
    page.locator(".questions > li a").first.click()
    page.get_by_role("link", name="Ask it on the live page").click()
    open_fold(page)
    expect(page.get_by_role("checkbox", name="Translate", exact=True)).to_be_checked()


def test_the_overview_is_drawn_while_a_large_run_is_read_and_then_takes_it_in(visit, tmp_path, monkeypatch):
    (gate,) = held_back(monkeypatch, "large").values()
    with serving(ModelHost.without_model(), [sample(tmp_path / "large")]) as address:
        try:
            page = visit(f"{address}#page=overview")
            expect(page.locator(".dashboard .notice")).to_contain_text("not in these figures yet: large.")
            expect(page.locator("#chart-ranking .js-plotly-plot")).to_be_visible()
            expect(page.locator("#chart-runs")).not_to_contain_text("large")
        finally:
            gate.set()
        expect(page.locator("#chart-runs")).to_contain_text("large")
        expect(page.locator(".dashboard .notice")).to_have_count(0)


def test_without_a_model_an_example_shows_its_stored_result(visit, url):
    page, question = visit(url), examples()[0].question
    page.locator("#tab-ask .examples button").first.click()
    expect(page.locator(".notice.stored")).to_contain_text("Stored result")
    expect(answer(page, "canvas")).to_have_text(stored_results()[question].canvas.text)
    traces(page, "bias")
    check_images(page, "#bias", "bias", "CANVAS", "Layer")
