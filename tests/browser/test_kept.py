"""What a visitor has entered outlasts a reload, a lost connection, a restart and an ended login."""

import json
import threading
from pathlib import Path

import pytest
from playwright.sync_api import expect

from canvas_core import Request, Steering
from tests.browser.actions import finished, go_to, open_fold, question_box, run
from tests.browser.conftest import PATIENCE_MS, serving
from tests.browser.relay import relayed
from tests.results.runs import MARKUP
from ui.examples import examples
from ui.hosting.host import ModelHost
from ui.hosting.model_list import ModelList
from ui.links import fragment, methods_in, read_fragment

QUESTION = "Who wrote 오만과 편견?"
OPENING = examples()[0].question
TURNS = [f"¿Qué tal el tiempo? {MARKUP}", "Hace sol.", "And tomor"]
ENTERED = Request(
    question=QUESTION,
    target="ko",
    gold=MARKUP,
    max_new_tokens=3,
    overrides=[(0, 3, "target")],
    steering=Steering(alpha=0.5),
)
# The browser's storage after `enter_all`, as version 1 wrote it.
SAMPLE = json.loads((Path(__file__).parents[1] / "samples" / "kept-v1.json").read_text("utf-8"))


@pytest.fixture(scope="module")
def url(tiny_lab):
    # With a picker, the page asks for the model's status every few seconds.
    with serving(ModelHost(tiny_lab, model_list=ModelList(("one", "other")))) as address:
        yield address


def expect_turns(page, turns):
    boxes = page.locator(".turns textarea")
    expect(boxes).to_have_count(len(turns))
    assert [box.input_value() for box in boxes.all()] == turns


def enter_all(page):
    question_box(page).fill(QUESTION)
    page.locator("#words .word", has_text="Who").click()
    open_fold(page)
    page.get_by_role("checkbox", name="Thorough restate").check()
    page.get_by_label("Gold answer").fill(MARKUP)
    page.get_by_role("combobox", name="Target language").fill("Korean")
    page.get_by_role("option", name="Korean").click()
    page.get_by_label("number input for Answer length").fill("3")
    page.get_by_label("Fixed strength").fill("0,5")
    page.get_by_label("Recommended answer").uncheck()
    go_to(page, "Conversation")
    page.get_by_role("button", name="Write the reply myself").click()
    for box, text in zip(page.locator(".turns textarea").all(), TURNS, strict=True):
        box.fill(text)
    page.get_by_label("Language of turn 2").select_option("es")
    open_fold(page, "Reply and steering settings")
    page.get_by_label("number input for Reply length").fill("4")


def expect_all(page):
    go_to(page, "Conversation")
    expect_turns(page, TURNS)
    expect(page.get_by_label("Language of turn 2")).to_have_value("es")
    open_fold(page, "Reply and steering settings")
    expect(page.get_by_label("number input for Reply length")).to_have_value("4")
    go_to(page, "Ask")
    expect(page.locator("#words .overridden")).to_have_text(["Who"])
    run(page)
    link = page.locator(".share-link").get_attribute("href")
    assert (read_fragment(link).but(recommender=ENTERED.recommender), methods_in(link)) == (ENTERED, ("thorough",))


def reload_with(page, stored):
    page.evaluate("(all) => Object.entries(all).forEach((each) => sessionStorage.setItem(...each))", stored)
    page.reload()
    expect(page.locator("#status .status")).to_be_visible()


def test_everything_outlasts_a_reload_and_another_tab_has_its_own(visit, url):
    page = visit(url)
    enter_all(page)
    other = page.context.new_page()
    other.goto(url, timeout=PATIENCE_MS)
    expect(other.locator("#status .status")).to_be_visible()
    expect(question_box(other)).to_have_value(OPENING)
    question_box(other).fill("Another 질문")
    other.close()
    page.reload()
    expect_all(page)

    question_box(page).fill("Where is 서울?")
    page.reload()
    expect(page.locator("#notices")).to_contain_text("Kept but not used")


def test_version_1_opens_whole_and_damaged_or_newer_state_is_ignored(visit, url):
    page, keys = visit(url), [*SAMPLE, "canvas-lab:/::ask-result"]
    wrong = {"question": {"value": 3, "question": ""}, "target": {"value": "<b>", "question": ""}, "tokens": 9999}
    wrong |= {"corrections": {"value": "{", "question": ""}, "toString": {}, "earlier": [[3]], "later": []}
    for stored in (
        dict.fromkeys(keys, '{"version": 1, "val'),
        {key: json.dumps(json.loads(text) | {"version": 2}) for key, text in SAMPLE.items()},
        *(dict.fromkeys(keys, json.dumps({"version": 1, "value": value})) for value in (wrong, [None, wrong, 3])),
    ):
        reload_with(page, stored)
        go_to(page, "Conversation")
        expect_turns(page, [""])
        go_to(page, "Ask")
        expect(question_box(page)).to_have_value(OPENING)
        expect(page.locator("[data-state=stored]")).to_be_visible()
        question_box(page).fill(QUESTION)
        expect(page.locator("#words .word.target")).to_have_count(2)
    reload_with(page, SAMPLE)
    expect_all(page)


def test_a_link_wins_over_what_was_kept_which_can_be_put_back(visit, url):
    page = visit(url)
    page.evaluate("(link) => history.replaceState(null, '', link)", fragment(Request(question="Hi 안녕", seed=7)))
    reload_with(page, SAMPLE)
    finished(page)
    expect(question_box(page)).to_have_value("Hi 안녕")
    page.reload()
    finished(page)
    page.get_by_role("button", name="Put it back").click()
    expect_all(page)


def test_offline_the_page_says_so_keeps_what_is_typed_and_carries_on_without_a_reload(visit, url):
    page = visit(url)
    run(page, "Hi 안녕")
    go_to(page, "Conversation")
    page.get_by_label("Your message").fill("What is the capital of Peru?")
    with page.expect_event("requestfailed", lambda request: "/run/" in request.url):
        page.context.set_offline(True)
    expect(page.locator("#connection")).to_contain_text("connection to the server was lost")
    page.locator("#reply").click()
    expect(page.locator("#replies .alert")).to_have_text("There is no reply. The connection to the server was lost.")
    go_to(page, "Ask")
    question_box(page).fill(QUESTION)

    page.context.set_offline(False)
    expect(page.locator("#connection")).to_have_count(0)
    expect(page.locator("#words .words")).to_have_text(QUESTION)
    finished(page)
    go_to(page, "Conversation")
    page.locator("#reply").click()
    expect(page.locator("[data-replies=done]")).to_be_visible()


def test_when_the_server_dies_the_cards_stop_and_a_restart_loses_nothing(visit, url, tiny_lab, monkeypatch):
    released, stream = threading.Event(), ModelHost.stream_in_turn

    def held(*arguments):
        for item in stream(*arguments):
            yield item
            released.wait()

    with relayed(url) as relay, serving(ModelHost(tiny_lab)) as restarted:
        page = visit(relay.url)
        enter_all(page)
        page.get_by_label("Your message").fill("Typed before the end")
        monkeypatch.setattr(ModelHost, "stream_in_turn", held)
        try:
            for tab, button, cards in (("Conversation", "#reply", "#replies"), ("Ask", "#run", "#answers")):
                go_to(page, tab)
                page.locator(button).click()
                expect(page.locator(f"{cards} .writing").first).to_be_attached()
            relay.cut()
            for cards, stop in (("#answers", "#stop"), ("#replies", "#reply-stop")):
                expect(page.locator(f"{cards} .alert")).to_contain_text("connection to the server was lost")
                expect(page.locator(stop)).to_be_disabled()
            expect(page.locator(".writing")).to_have_count(0)
        finally:
            released.set()

        go_to(page, "Conversation")
        page.get_by_label("Your message").fill(TURNS[-1])
        relay.lead_to(restarted)
        expect(page.locator("#connection")).to_contain_text("the page was reloaded")
        expect_all(page)
        page.close()


def test_an_ended_login_is_told_and_the_work_is_kept_for_that_name(browser, tiny_lab):
    def log_in(name):
        page.get_by_label("username").fill(name)
        page.get_by_label("password").fill("secret")
        page.get_by_label("password").press("Enter")
        expect(page.locator("#status")).to_contain_text(f"Logged in as {name}")

    logins = [("ann", "secret"), ("bo", "secret")]
    with serving(ModelHost(tiny_lab), logins=logins) as address, browser.new_context() as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.goto(address)
        log_in("ann")
        context.clear_cookies()
        question_box(page).fill(QUESTION)
        expect(page.locator("#connection")).to_contain_text("Your login has ended")
        page.locator("#run").click()
        expect(page.locator("#answers .alert")).to_have_text("There is no answer. Your login has ended.")
        page.get_by_role("button", name="Log in again").click()
        log_in("bo")
        expect(question_box(page)).to_have_value(OPENING)
        page.get_by_role("link", name="Log out").click()
        log_in("ann")
        expect(question_box(page)).to_have_value(QUESTION)


def test_a_browser_that_cannot_keep_the_text_is_not_reloaded(visit, url):
    with relayed(url) as relay:
        page = visit(relay.url)
        page.evaluate("() => { Storage.prototype.setItem = () => { throw new DOMException('full'); }; }")
        relay.cut()
        question_box(page).fill(QUESTION)
        expect(page.locator("#connection")).to_contain_text("could not keep what you typed")
        page.evaluate("() => { window.gradio_config.app_id = 0; }")
        relay.lead_to(url)
        expect(page.get_by_role("button", name="Reload")).to_be_visible()
        expect(question_box(page)).to_have_value(QUESTION)
        page.close()
