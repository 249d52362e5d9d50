"""The views behind a click, in Chromium, against the API's own results."""

import pytest
from playwright.sync_api import expect
from pytest import approx

from canvas_core import Request
from tests.browser.actions import finished, traces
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
