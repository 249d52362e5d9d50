"""What a visitor types on the live page is neither lost nor used for another question."""

import re

import pytest
from playwright.sync_api import expect

from canvas_core import Request
from tests.browser.actions import finished, go_to, open_fold, question_box, run
from tests.browser.conftest import serving
from ui.examples import examples
from ui.hosting.host import ModelHost
from ui.links import fragment, read_fragment

pytestmark = pytest.mark.slow

FIRST, SECOND = "Who wrote 오만과 편견?", "Where is 서울?"
GIVEN = {"In the source language": "Who wrote it?", "In the target language": "누가 썼나요?", "Gold answer": "Austen"}
LINKED = {"source_question": "Who wrote it?", "target_question": "누가 썼나요?", "gold": "Austen"}
CONTRAST = """(element) => {
    const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((value) => value / 255)
        .map((value) => value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4)
        .reduce((sum, value, index) => sum + value * [0.2126, 0.7152, 0.0722][index], 0.05);
    const fold = element.closest("#options > div");
    const ratio = light(getComputedStyle(element).color) / light(getComputedStyle(fold).backgroundColor);
    return Math.max(ratio, 1 / ratio);
}"""


@pytest.fixture(scope="module")
def url(tiny_lab):
    with serving(ModelHost(tiny_lab)) as address:
        yield address


def ask(page, question):
    question_box(page).fill(question)
    expect(page.locator("#words .words")).to_have_text(question)


def shown_request(page):
    return read_fragment(page.locator(".share-link").get_attribute("href"))


def expect_given(page):
    for label, text in GIVEN.items():
        expect(page.get_by_label(label)).to_have_value(text)


def test_counterparts_and_gold_count_only_for_their_own_question(visit, url):
    page = visit(url)
    ask(page, FIRST)
    open_fold(page)
    for label, text in GIVEN.items():
        page.get_by_label(label).fill(text)
    page.get_by_role("button", name="More options").click()
    run(page, SECOND)
    expect(page.locator("#bias-caption")).to_contain_text("In-context estimate")
    expect(page.locator(".score")).to_have_count(0)
    expect(page.locator("#notices")).to_contain_text("Kept but not used")
    expect_given(page)

    page.get_by_role("button", name="Use for this question").click()
    expect(page.locator("#notices .notice")).to_have_count(0)
    run(page)
    expect(page.locator("#bias-caption")).to_contain_text("Matched")
    assert shown_request(page).gold == "Austen"


def test_editing_a_links_question_erases_nothing_and_drops_its_address(visit, url):
    page = visit(url + fragment(Request(question=FIRST, max_new_tokens=2, **LINKED)))
    finished(page)
    open_fold(page)
    question_box(page).press_sequentially("x")
    expect(page.locator("#notices")).to_contain_text("Kept but not used")
    expect_given(page)
    page.get_by_label("Gold answer").fill("Korea")
    expect(page.locator("#notices .notice")).not_to_contain_text("Gold answer")
    run(page)
    assert (shown_request(page).gold, shown_request(page).source_question) == ("Korea", None)
    assert "Austen" not in page.url


def test_back_does_not_bring_a_copied_run_over_a_later_one(visit, url):
    page = visit(url + fragment(Request(question="Hi 안녕", max_new_tokens=2)))
    finished(page)
    run(page, FIRST)
    page.locator(".share-link").click()
    copied = page.url
    assert "Who" in copied
    # Two more entries in the history, so that the link is not the current one when the next question runs.
    for name in ("how", "ask"):
        page.locator(f"#tab-{name}-button").click()
        expect(page).to_have_url(re.compile(f"page={name}"))
    run(page, SECOND)
    page.go_back()
    page.go_back()
    expect(page).to_have_url(re.compile("q=Where"))
    expect(question_box(page)).to_have_value(SECOND)

    page.evaluate("(link) => { location.href = link; }", copied)
    expect(question_box(page)).to_have_value(FIRST)


def test_text_that_a_draft_or_an_example_replaces_can_be_put_back(visit, url, tiny_lab, monkeypatch):
    drafts = type(tiny_lab.draft_counterparts(FIRST))("Drafted?", "초안?")
    monkeypatch.setattr(type(tiny_lab), "draft_counterparts", lambda *_: drafts)
    page = visit(url)
    ask(page, FIRST)
    open_fold(page)
    source, passage = page.get_by_label("In the source language"), page.get_by_label("Passage (optional)")
    source.fill("Mine?")
    passage.fill("My passage.")
    page.locator("#draft").click()
    expect(source).to_have_value("Drafted?")
    page.locator("#examples").get_by_role("button", name="Urdu").click()
    finished(page)
    expect(passage).to_have_value("")

    page.get_by_role("button", name="Put it back").click()
    expect(passage).to_have_value("My passage.")
    expect(question_box(page)).to_have_value(FIRST)
    expect(page.get_by_label("Gold answer")).to_have_value("")
    page.get_by_role("button", name="Put it back").click()
    expect(source).to_have_value("Mine?")
    expect(page.locator("#notices .notice")).to_have_count(0)


def test_a_gold_answer_typed_before_any_question_belongs_to_the_first_that_is_run(visit, url):
    page = visit(url + fragment(Request(question=FIRST, max_new_tokens=2)))
    finished(page)
    question_box(page).clear()
    open_fold(page)
    page.get_by_label("Gold answer").fill("Ann")
    question_box(page).press_sequentially("Is 서울?")
    run(page)
    assert shown_request(page).gold == "Ann"
    run(page, SECOND)
    assert shown_request(page).gold is None


def test_putting_back_keeps_what_was_typed_since(visit, url):
    page = visit(url)
    open_fold(page)
    prompt, put_back = page.get_by_label("System prompt"), page.get_by_role("button", name="Put it back")
    prompt.fill("First")
    page.locator("#reset").click()
    expect(prompt).to_have_value("")
    prompt.fill("Second")
    for back in ("First", "Second"):
        put_back.click()
        expect(prompt).to_have_value(back)


def test_no_click_on_a_tag_waits_for_the_server(visit, url):
    page, held = visit(url + fragment(Request(question="Who wrote this book?", max_new_tokens=2))), []
    finished(page)
    expect(page.locator("#words .word.source")).to_have_count(4)
    page.route("**/gradio_api/run/**", lambda route: held.append(route))
    for word in ("Who", "book", "this", "this", "wrote", "wrote", "wrote"):
        page.locator("#words .word", has_text=word).click()
    run(page)
    assert shown_request(page).overrides == ((0, 3, "target"), (10, 14, "other"), (15, 19, "target"))

    assert held
    page.unroute("**/gradio_api/run/**")
    expect(page.locator("#words [title$='set by you']")).to_have_text(["Who", "this", "book"])


def test_a_tag_correction_outlasts_edits_around_its_word_and_goes_with_its_question(visit, url):
    page = visit(url)
    corrected = page.locator("#words .overridden")
    ask(page, "me gusta this pan de dulce")
    page.locator("#words .word", has_text="me").click()
    ask(page, "Hm, me gusta this pan de dulce!")
    expect(corrected).to_have_text(["me"])
    ask(page, "me and my friend want a 강아지")
    expect(corrected).to_have_count(0)
    run(page)
    assert shown_request(page).overrides == ()


def test_a_reload_after_copying_a_link_keeps_newer_typing(visit, url):
    page = visit(url + fragment(Request(question=FIRST, max_new_tokens=2)))
    finished(page)
    page.locator(".share-link").click()
    ask(page, SECOND)
    assert "q=Who" in page.url
    page.reload()
    expect(page.locator("#words .words")).to_have_text(SECOND)
    expect(page.locator("#answers[data-stale] .subject")).to_contain_text(FIRST)
    expect(page.locator("#notices .notice")).to_have_count(0)


def test_the_link_in_how_it_works_leaves_the_settings_alone(visit, url):
    page = visit(url + fragment(Request(question=FIRST, max_new_tokens=2, recommend=True, recommender="restate")))
    finished(page)
    go_to(page, "How it works")
    page.get_by_role("link", name="a real question").click()
    expect(page.locator("#answers .subject")).to_contain_text(examples()[0].question)
    finished(page)
    assert (shown_request(page).recommender, shown_request(page).max_new_tokens) == ("restate", 2)


def test_tabbing_past_a_dropdown_closes_its_list(visit, url):
    page = visit(url)
    open_fold(page)
    page.get_by_label("Source language", exact=True).focus()
    for label in ("Target language", "number input for Answer length"):
        expect(page.get_by_role("listbox")).to_have_count(1)
        page.keyboard.press("Tab")
        expect(page.get_by_label(label, exact=True)).to_be_focused()
    expect(page.get_by_role("listbox")).to_have_count(0)
    expect(page.get_by_label("Source language", exact=True)).to_have_value("English")
    expect(page.get_by_label("Target language", exact=True)).to_have_value("Detect it")


def test_settings_are_readable_on_a_phone_and_take_a_decimal_comma(visit, url):
    page = visit(url, width=390)
    ask(page, "اشرح لي machine learning بسرعة")
    expect(page.locator("#words .words")).to_have_css("direction", "rtl")
    expect(question_box(page)).to_have_css("direction", "rtl")
    open_fold(page)
    page.get_by_label("First layer").fill("top")
    page.locator("#run").click()
    expect(page.locator("#answers .alert")).to_contain_text("“First layer” must be a whole number")

    cut = "(all) => all.filter((each) => each.scrollWidth > each.clientWidth + 1).map((each) => each.innerText)"
    assert page.locator("#settings :is(.block, label, .label-text)").evaluate_all(cut) == []
    for theme in ("light", "dark"):
        page.evaluate("(dark) => document.body.classList.toggle('dark', dark)", theme == "dark")
        assert page.get_by_text("Percent, from the top").evaluate(CONTRAST) >= 4.5

    page.get_by_label("First layer").clear()
    page.get_by_label("Fixed strength").fill("0,5")
    for label in ("Response to the lean", "number input for Starting strength"):
        page.get_by_label(label).clear()
        page.get_by_label(label).press_sequentially("0,25")
    run(page)
    steering = shown_request(page).steering
    assert (steering.alpha, steering.slope, steering.alpha_base) == (0.5, 0.25, 0.25)
    expect(page.locator("#tokens .tokens")).to_have_css("direction", "rtl")
