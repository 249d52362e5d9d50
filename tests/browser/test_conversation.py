import pytest
from playwright.sync_api import expect

from canvas_core.conversation.chat import MAX_CHARACTERS, Chat
from canvas_core.conversation.turns import Turn
from tests.browser.actions import open_fold, traces
from tests.results.runs import MARKUP

TOKENS = 6


@pytest.fixture(scope="module")
def url(tiny_url):
    return f"{tiny_url}#page=conversation"


def contents(page):
    return page.locator(".turns textarea").evaluate_all("boxes => boxes.map((box) => box.value)")


def test_a_prepared_conversation_gets_three_replies_and_goes_on_with_the_chosen_one(visit, url, tiny_lab):
    page = visit(url)
    page.get_by_role("button", name="A rainy weekend").click()
    expect(page.locator(".turns option:checked")).to_have_text(
        ["Spanish (detected)", "Spanish (detected)", "English (detected)"]
    )
    page.get_by_label("Turn 2", exact=True).fill(f"Empieza por el barrio antiguo y sube al castillo. {MARKUP}")
    open_fold(page, "Reply and steering settings")
    page.get_by_label("number input for Reply length").fill(str(TOKENS))
    page.locator("#reply").click()
    expect(page.locator("[data-replies=done] .go-on")).to_have_count(3)

    said = contents(page)
    turns = tuple(map(Turn, ("user", "assistant", "user"), said))
    *_, expected = tiny_lab.stream_chat(Chat(turns=turns, max_new_tokens=TOKENS))
    for name, reply in expected.replies.items():
        assert page.locator(f".reply-{name} .answer-text").text_content() == reply.text
        expect(page.locator(f".reply-{name} .outcome.{reply.outcome}")).to_be_visible()
    expect(page.locator("#replies .verdict")).to_contain_text("switches from Spanish to English")
    assert traces(page, "reply-lean")["Steered"]["y"] == pytest.approx(expected.replies["steered"].lean)

    shown = page.locator("#replies").inner_text()
    page.reload()
    expect(page.locator("#replies")).to_have_text(shown, use_inner_text=True)
    assert traces(page, "reply-lean")["Steered"]["y"] == pytest.approx(expected.replies["steered"].lean)
    page.get_by_label("Your message").fill("Something else")
    page.reload()
    expect(page.locator(".replies-outdated [data-replies=done]")).to_be_visible()
    page.get_by_role("button", name="Undo").click()

    page.get_by_label("Go on with this: steered").click()
    assert contents(page) == [*said, expected.replies["steered"].text, ""]


def test_a_conversation_past_the_limit_is_refused_and_kept(visit, url):
    page, long = visit(url, width=390), "palabra " * (MAX_CHARACTERS // 8 + 1)
    page.get_by_label("Your message").fill(long)
    page.locator("#reply").click()
    expect(page.locator("#replies [role=alert]")).to_contain_text(f"the limit is {MAX_CHARACTERS:,}")
    assert contents(page) == [long]
    page.get_by_role("button", name="Start over").click()
    page.get_by_role("button", name="Undo").click()
    assert contents(page) == [long]
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_reply_that_never_reaches_the_model_leaves_no_old_replies(visit, url):
    page = visit(url)
    page.get_by_label("Your message").fill("What is the capital of Peru?")
    page.locator("#reply").click()
    expect(page.locator("#replies .go-on").first).to_be_visible()

    page.route("**/queue/join*", lambda route: route.fulfill(status=401, json={}))
    page.get_by_label("Your message").fill("And of Chile?")
    page.locator("#reply").click()
    expect(page.locator("#replies [role=alert]")).to_contain_text("There is no reply")
    assert contents(page) == ["And of Chile?"]

    page.unroute("**/queue/join*")
    page.locator("#reply").click()
    expect(page.locator("#replies .go-on").first).to_be_visible()


def test_text_that_undo_takes_away_can_be_had_again(visit, url):
    page = visit(url)
    undo, redo = (page.get_by_role("button", name=name) for name in ("Undo", "Redo"))
    page.get_by_role("button", name="A rainy weekend").click()
    loaded = contents(page)
    page.get_by_label("Turn 1", exact=True).fill("Hi")
    page.get_by_label("Your message").fill("My own words")
    mine = contents(page)
    expect(page.locator(".turns option:checked").first).to_have_text("Language")
    undo.click()
    assert contents(page) == ["Hi", *loaded[1:]]
    undo.click()
    assert contents(page) == loaded
    page.reload()
    redo.click()
    redo.click()
    assert contents(page) == mine

    undo.click()
    page.get_by_label("Your message").fill("Typed after Undo")
    undo.click()
    undo.click()
    assert contents(page) == mine


def test_the_dashboard_shows_our_run_beside_the_papers_models(visit, url):
    page = visit(url.replace("page=conversation", "page=conversations"), width=390)
    for key, kind in (("reported-by-direction", "Reported"), ("our-by-direction", "Measured")):
        page.locator(f"#chart-{key}").scroll_into_view_if_needed()
        assert list(traces(page, f"chart-{key}")) == ["EN→X", "X→EN"]
        expect(page.locator(f"#chart-{key} .kind")).to_contain_text(kind)
    expect(page.locator("#chart-our-steering")).to_contain_text("granite-3.3-2b")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
