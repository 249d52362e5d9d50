"""The trace's panel in Chromium, against the API's own result."""

import re
import threading

import pytest
from playwright.sync_api import expect

from canvas_core import Request
from canvas_core.figures.trace import finding
from canvas_core.insight import phrases
from canvas_core.progress import Progress
from tests.browser.actions import finished, run
from ui.links import fragment

pytestmark = pytest.mark.slow

REQUEST = Request(
    question="What is the capital of মিশর?", source_question="What is the capital of Egypt?", max_new_tokens=8
)


def test_one_click_fills_the_map_and_another_question_takes_it_away(visit, real_url, real_lab):
    trace, page = real_lab.trace(REQUEST), visit(real_url + fragment(REQUEST), width=390)
    finished(page)
    page.locator("#trace-button").click()
    expect(page.locator("#trace .pending").first).to_be_visible()
    expect(page.locator("#trace .trace-finding")).to_have_text(re.sub("<.*?>", "", finding(trace)))
    expect(page.locator("#trace .trace-phrase")).to_have_text(["মিশর → Egypt"])
    expect(page.locator("#trace .mended")).to_have_count(sum(trace.mended[0]))
    expect(page.locator("#trace-stop")).to_be_disabled()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    run(page, "Who wrote 햄릿?")
    expect(page.locator("#trace .trace-map")).to_have_count(0)


def test_the_aligners_download_is_named_and_can_be_stopped(visit, real_url, monkeypatch):
    finish = threading.Event()

    def download(on_progress):
        on_progress(Progress("Downloading an aligner", 0.4))
        finish.wait()

    monkeypatch.setattr(phrases, "load_aligner", download)
    phrases._aligner.cache_clear()
    request = REQUEST.but(question="누가 Hamlet를 썼나요?", source_question="Who is the author of Hamlet?")
    page = visit(real_url + fragment(request))
    finished(page)
    try:
        page.locator("#trace-button").click()
        expect(page.locator("#trace")).to_contain_text("Downloading an aligner for the trace: 40%")
        page.locator("#trace-stop").click()
        expect(page.locator("#trace")).to_have_text("Stopped.")
    finally:
        finish.set()
