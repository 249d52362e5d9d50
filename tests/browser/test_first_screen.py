"""The first screen: what it opens on, how it follows typing and α, and that nothing old on it looks current."""

import pytest
from playwright.sync_api import expect
from pytest import approx

from canvas_core import Request
from canvas_core.serving.admission import Admission
from tests.browser.actions import finished, open_fold, question_box, run, traces
from tests.browser.conftest import serving
from ui.examples import examples, opening_result, opening_sweep
from ui.hosting.host import ModelHost
from ui.links import fragment

FIRST, SECOND = "Who wrote 오만과 편견?", "Where is 서울?"
REQUEST = Request(question=FIRST, gold="Austen", max_new_tokens=3)
MARKED_ROWS = "plots => plots.map((plot) => plot.layout.shapes?.find((shape) => shape.name === 'pointed')?.y0 + 0.5)"


@pytest.fixture(scope="module")
def line():
    return Admission()


@pytest.fixture(scope="module")
def url(tiny_lab, line):
    with serving(ModelHost(tiny_lab, line)) as address:
        yield address


@pytest.fixture(scope="module")
def opening(url, shared_visit):
    return shared_visit(url)


def curve(page):
    return traces(page, "bias")["CANVAS"]["y"]


def expect_stale(page, *parts):
    for part in ("#answers", "#curve", "#results"):
        expect(page.locator(f"{part}[data-stale]")).to_have_count(int(part in parts))


def test_the_page_opens_on_a_stored_example_that_fits_a_laptop_and_a_phone(opening):
    page, stored = opening, opening_result()
    expect(question_box(page)).to_have_value(stored.question)
    expect(page.locator("#words .words")).to_have_text(stored.question)
    expect(page.locator(".notice.stored")).to_contain_text(stored.model.name)
    expect(page.locator(".answer.canvas .score")).to_have_text(f"F1: {100 * stored.canvas.f1:.0f} of 100")
    expect(page.locator(".strength output")).to_have_text(f"α = {stored.alpha:.2f}")
    assert curve(page) == approx(stored.anchor_bias.canvas, abs=1e-4)
    expect_stale(page)
    page.evaluate("scrollTo(0, 0)")
    for part in ("#question", "#words", ".answer.base", ".answer.canvas", "#alpha", "#bias", ".notice.stored"):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
    expect(page.locator("#tab-ask .gr-accordion")).to_have_count(1)
    assert not set("γρηλ") & set("".join(page.locator("#first-screen, .panel-head").all_inner_texts()))
    expect(page.locator("#curve .formula")).to_be_hidden()

    page.set_viewport_size({"width": 390, "height": 768})
    page.wait_for_function("document.documentElement.scrollWidth <= 390")
    base, canvas, bias = (page.locator(part).bounding_box() for part in (".answer.base", ".answer.canvas", "#bias"))
    assert base["y"] == canvas["y"] < bias["y"]
    page.set_viewport_size({"width": 1366, "height": 768})


def test_the_stored_example_has_its_own_sweep_and_no_view_of_another_model(opening):
    page, point = opening, opening_sweep().points[2]
    page.get_by_label("Steering strength", exact=True).fill("0.2")
    expect(page.locator("#dragged .canvas .answer-text")).to_have_text(point.answer.text)
    expect(page.locator("#dragged .byline")).to_contain_text(opening_result().model.name)
    assert curve(page) == approx(point.raw, abs=1e-4)
    page.get_by_role("button", name="Back to 0.").click()
    for view in ("lens", "trace"):
        page.locator(f"#{view}-button").click()
        expect(page.locator(f"#{view} .alert")).to_contain_text("the model here is another")


def test_a_token_and_its_row_in_the_maps_mark_each_other(opening):
    page, tokens = opening, opening.locator("#tokens .token")
    traces(page, "canvas-lean")
    expect(page.locator(".token-map .js-plotly-plot .hm")).to_have_count(2)
    tokens.nth(3).hover()
    expect(page.locator("#base-lean .shapelayer path")).to_have_count(1)
    assert page.locator(".token-map .js-plotly-plot").evaluate_all(MARKED_ROWS) == [3, 3]
    area = page.locator("#base-lean .nsewdrag")
    area.hover(position={"x": 50, "y": area.bounding_box()["height"] - 4}, force=True)
    expect(tokens.last).to_contain_class("pointed")
    expect(page.locator(".token.pointed")).to_have_count(1)


def test_the_curve_follows_typing_while_the_model_is_idle_and_the_old_answers_are_dimmed(visit, url, line, tiny_lab):
    page = visit(url)
    with line.place(lambda: False, None):
        with page.expect_response(lambda sent: "component_server" in sent.url and sent.json() == {"busy": True}):
            question_box(page).fill(FIRST)
        assert line.counts() == {"running": 1, "waiting": 0}
        expect_stale(page, "#answers", "#curve", "#results")
    for question in (FIRST, SECOND):
        question_box(page).fill(question)
        expect(page.locator("#curve .subject")).to_contain_text(question)
        expected = tiny_lab.compare(question, max_new_tokens=1)
        assert curve(page) == approx(expected.anchor_bias.canvas, abs=1e-4)
        expect(page.locator(".strength output")).to_have_text(f"α = {expected.alpha:.2f}")
    expect_stale(page, "#answers", "#results")
    expect(page.locator("#answers .subject")).to_contain_text(examples()[0].question)
    expect(page.locator("#answers").get_by_text("Out of date")).to_be_visible()

    question_box(page).fill("Where is Seoul?")
    expect(page.locator("#curve")).to_contain_text("all English")
    expect(page.locator("#alpha")).to_be_disabled()


def test_dragging_alpha_shows_each_answer_and_curve_from_one_sweep(visit, url, tiny_lab, monkeypatch):
    points, sweeps, sweep = tiny_lab.sweep(SECOND, max_new_tokens=3).points, [], type(tiny_lab).sweep
    monkeypatch.setattr(type(tiny_lab), "sweep", lambda *given: sweeps.append(given) or sweep(*given))
    page = visit(url + fragment(REQUEST))
    finished(page)
    question_box(page).fill(SECOND)
    expect(page.locator("#curve .subject")).to_contain_text(SECOND)
    for key, point in (("End", points[10]), ("ArrowLeft", points[9]), ("Home", points[0])):
        page.locator("#alpha").press(key)
        expect(page.locator("#dragged .subject")).to_contain_text(f"α = {point.alpha:g}")
        assert point.answer.text in page.locator("#dragged .canvas").text_content()
        assert curve(page) == approx(point.raw, abs=1e-4)
    expect(page.locator("#answers .verdict")).to_be_hidden()
    assert len(sweeps) == 1

    run(page, FIRST)
    expect(page.locator("#dragged")).to_be_hidden()
    expect(page.locator("#sweep :is(table, template)")).to_have_count(0)
    page.locator("#forms-button").click()
    expect(page.locator("#forms .alert")).to_contain_text("both counterparts")


def test_a_result_is_dimmed_while_the_form_differs_and_outlasts_a_reload(visit, url, line):
    page = visit(url + fragment(REQUEST))
    finished(page)
    expect_stale(page)
    said, drawn = page.locator("#answers").text_content(), curve(page)
    open_fold(page)
    page.get_by_label("Gold answer").fill("Brontë")
    expect_stale(page, "#answers", "#results")
    page.get_by_label("Gold answer").fill("Austen")
    expect_stale(page)

    with line.turn_alone():  # so that nothing can be run again
        page.reload()
        finished(page)
        expect_stale(page)
        assert (page.locator("#answers").text_content(), curve(page)) == (said, drawn)
        assert traces(page, "to-source")
    page.locator("#lens-button").click()
    expect(page.locator("#lens tbody th").first).to_contain_text("W")

    page.locator("#examples").get_by_role("button", name="Urdu").click()
    expect(page.locator("#answers .subject")).to_contain_text("currency")
    finished(page)
    expect_stale(page)
    page.get_by_role("button", name="Put it back").click()
    expect(question_box(page)).to_have_value(FIRST)
    expect_stale(page, "#answers", "#results")
