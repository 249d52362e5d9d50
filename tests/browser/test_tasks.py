import csv

import pytest
from playwright.sync_api import expect

from tests.browser.actions import answer, finished, open_fold, run, traces
from tests.browser.conftest import serving
from ui.hosting.host import ModelHost

QUESTION, PASSAGE = "What is the 수도 of Germany?", "<b>Bonn</b> was the capital.\nIt is no more."


@pytest.fixture(scope="module")
def url(tiny_lab):
    with serving(ModelHost(tiny_lab)) as address:
        yield address


def test_the_page_shows_our_runs_beside_the_papers_tables(visit, url):
    page = visit(f"{url}#page=tasks", width=390)
    for key in ("dialogs", "retrieval", "table-3", "table-27"):
        assert list(traces(page, f"chart-{key}")) == ["Base", "CANVAS"]
        expect(page.locator(f"#chart-{key} .kind")).to_contain_text("Reported" if "table" in key else "Measured")
    assert list(traces(page, "chart-xquad-recall")) == ["Pure", "Mixed"]
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    page.get_by_label("Dialog task").select_option("topic")
    expect(page.locator("#chart-dialogs h3")).to_have_text("Accuracy: topic")
    with page.expect_download() as download:
        page.locator("#chart-letters [data-download]").click()
    rows = list(csv.reader(download.value.path().read_text(encoding="utf-8-sig").splitlines()))
    assert rows[1] == ["right", "8", "8", "8", "8", "8", "0"]


def test_a_passage_reaches_the_model_and_travels_in_the_link(visit, url, tiny_lab):
    expected = tiny_lab.compare(QUESTION, passage=PASSAGE, max_new_tokens=4).canvas.text
    assert expected != tiny_lab.compare(QUESTION, max_new_tokens=4).canvas.text
    page = visit(f"{url}#v=1&q=Hi&max_new_tokens=4")
    finished(page)
    open_fold(page)
    page.get_by_label("Passage (optional)").fill(PASSAGE)
    run(page, QUESTION)
    assert answer(page, "canvas").text_content() == expected

    page.get_by_role("button", name="More options").click()
    expect(page.locator("#answers .passage")).to_contain_text("<b>Bonn</b> was the capital.")
    expect(page.locator(".in-use")).to_contain_text("Passage")
    page.get_by_role("button", name="Change", exact=True).click()
    expect(page.get_by_label("Passage (optional)")).to_be_in_viewport()

    opened = visit(url + page.locator(".share-link").get_attribute("href"))
    finished(opened)
    assert answer(opened, "canvas").text_content() == expected
    expect(opened.get_by_text("The model read the passage before the question")).to_be_visible()
    open_fold(opened)
    expect(opened.get_by_label("Passage (optional)")).to_have_value(PASSAGE)
