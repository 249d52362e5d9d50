"""The views behind a click, in Chromium, against the API's own results."""

import threading
import time

import pytest
from playwright.sync_api import expect
from pytest import approx

from canvas_core import Request
from canvas_core.engine import chunked_prefill
from canvas_core.progress import Abandoned, check_wanted
from tests.browser.actions import finished, open_fold, run, traces
from ui.links import fragment

pytestmark = pytest.mark.slow

REQUEST = Request(
    question="Japan کی currency کیا ہے؟",
    source_question="What is the currency of Japan?",
    target_question="جاپان کی کرنسی کیا ہے؟",
    other_frame="What is the کرنسی of جاپان?",
    max_new_tokens=8,
)


@pytest.fixture(scope="module")
def page(real_url, shared_visit):
    opened = shared_visit(real_url + fragment(REQUEST))
    finished(opened)
    return opened


def test_the_sweep_shows_each_alpha(page, real_lab):
    points = real_lab.sweep(**dict(REQUEST)).points
    page.locator("#sweep-button").click()
    expect(page.locator("#sweep .said").first).to_have_text(points[0].answer.text)
    expect(page.locator("#sweep .said").last).to_have_text(points[-1].answer.text)
    assert traces(page, "sweep-chart-0")["CANVAS"]["y"] == approx([point.probability for point in points])
    assert traces(page, "sweep-chart-1")["CANVAS"]["y"] == approx([point.anchor_bias for point in points])
    expect(page.locator("#sweep-chart-1 .g-ytitle")).to_contain_text("Normalised")


def test_the_lens_shows_both_sides_and_where_the_answers_part(page, real_lab):
    lens = real_lab.lens(**dict(REQUEST))
    page.locator("#lens-button").click()
    for name in ("base", "canvas"):
        cells = page.locator(f"#lens .side.{name} td")
        expect(cells).to_have_count(30 * len(lens.guesses[name][0]))
        expect(cells.last).to_have_text(lens.guesses[name][-1][-1].text.strip())
        expect(cells.last).to_have_class(lens.guesses[name][-1][-1].tag)
        parting = lens.answers[name][lens.parts_at]
        expect(page.locator(f"#lens .side.{name} .parting")).to_have_text(
            f"{parting.text.strip()}{parting.probability:.0%}"
        )


def test_the_four_forms_stand_side_by_side_above_their_paths(page, real_lab):
    forms = real_lab.forms(**dict(REQUEST))
    page.locator("#forms-button").click()
    expect(page.locator("#forms .asked")).to_have_text([form.question for _, form in forms])
    expect(page.locator("#forms .said")).to_have_text(
        [each.text for _, form in forms for each in form.answers.values()]
    )
    paths = traces(page, "forms-chart-0")
    assert paths["CANVAS, your question"]["y"] == approx(forms.mixed.paths["canvas"])
    assert paths["Base, other frame"]["y"] == approx(forms.other_frame.paths["base"])


@pytest.fixture
def endless_pass(monkeypatch):
    """Makes the next pass last until it is no longer wanted. The events are set when it begins and when it ends."""
    begun, ended = threading.Event(), threading.Event()

    def wait():
        if not begun.is_set():
            begun.set()
            try:
                while not ended.is_set():
                    check_wanted()
                    time.sleep(0.02)
            except Abandoned:
                ended.set()
                raise

    monkeypatch.setattr(chunked_prefill, "check_wanted", wait)
    yield begun, ended
    ended.set()


@pytest.mark.parametrize(
    ("button", "stop", "note"), [("#sweep-button", "#sweep-stop", "#sweep"), ("#draft", "#draft-stop", "#draft-note")]
)
def test_stop_ends_a_sweep_or_a_draft_under_way(page, endless_pass, button, stop, note):
    begun, ended = endless_pass
    if button == "#draft":
        open_fold(page)
    page.locator(button).click()
    assert begun.wait(60)
    page.locator(stop).click()
    expect(page.locator(note)).to_have_text("Stopped.")
    assert ended.is_set()


def test_another_question_does_not_wait_for_the_last_ones_sweep(page, endless_pass):
    begun, ended = endless_pass
    page.locator("#sweep-button").click()
    assert begun.wait(60)
    run(page, "Who wrote 햄릿?")
    assert ended.is_set()
    expect(page.locator("#sweep")).to_have_text("")
