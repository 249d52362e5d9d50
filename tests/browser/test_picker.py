"""Switching the model and logging in, as an operator and as a visitor."""

import threading

from playwright.sync_api import expect

from canvas_core import Lab
from tests.browser.actions import go_to, open_fold, run
from tests.browser.conftest import serving
from tests.hosting.processes import eventually
from ui.hosting.host import ModelHost
from ui.hosting.model_list import ModelList


def test_only_the_operator_switches_and_every_open_page_hears_of_it(visit, tiny_folder):
    first, second = str(tiny_folder()), str(tiny_folder("qwen2"))
    models = ModelHost(Lab.load(first), model_list=ModelList.of([second, "paper"], first, "sesame", public=True))
    with serving(models) as url:
        page, onlooker = visit(url), visit(url)
        run(onlooker, "Who wrote 오만과 편견?")
        go_to(onlooker, "Conversation")
        onlooker.get_by_label("Your message").fill("Who wrote it?")
        onlooker.locator("#reply").click()
        expect(onlooker.locator("[data-replies=done]")).to_be_visible()
        open_fold(page, "Change model")
        page.get_by_label("Model, and the memory it needs").click()
        expect(page.get_by_role("option", name="Qwen3.5-4B: about 9 GB, 4 GB as nf4")).to_be_visible()
        page.get_by_role("option", name=second).click()

        page.locator("#switch").click()
        expect(page.locator("#switch-note")).to_contain_text("not the operator's key")
        assert (models.state, models.lab.info.name) == ("ready", first)

        page.get_by_label("Operator key").fill("sesame")
        page.get_by_label("Operator key").press("Enter")
        for each in (page, onlooker):
            expect(each.locator("#status .ready")).to_contain_text(second)
        expect(onlooker.locator("#replies .byline")).to_have_text(f"Written by {first}")
        go_to(onlooker, "Ask")
        expect(onlooker.locator("#answers .byline")).to_have_text(f"Written by {first}")
        page.close()
        onlooker.close()


def test_a_failed_switch_says_why_in_the_picker_and_leaves_the_model_loaded(visit, tiny_lab, tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "t5"}')
    models = ModelHost(tiny_lab, model_list=ModelList((str(tmp_path),)))
    with serving(models) as url:
        page = visit(url)
        open_fold(page, "Change model")
        page.get_by_label("Model, and the memory it needs").click()
        page.get_by_role("option", name=tmp_path.name).click()
        page.locator("#switch").click()
        expect(page.locator("#switch-note [role=alert]")).to_contain_text("t5 is not a causal language model")
        assert models.lab is tiny_lab
        expect(page.get_by_role("link", name="Log out")).to_have_count(0)
        page.get_by_text("not switched").click()
        page.locator("#status details p").click(trial=True)  # nothing covers it
        page.close()


def log_in(page, url):
    page.goto(url)
    expect(page.get_by_text("CANVAS Lab", exact=True)).to_be_visible()
    page.get_by_label("username").fill("ann")
    page.get_by_label("password").fill("secret")
    page.get_by_role("button", name="Login").click()
    expect(page.locator("#status .ready")).to_be_visible()


def test_a_login_leads_to_the_page_and_out_again_and_a_public_page_has_no_picker(browser, tiny_lab):
    models = ModelHost(tiny_lab, model_list=ModelList.of([], None, None, public=True))
    with serving(models, logins=[("ann", "secret")]) as url, browser.new_page() as page, browser.new_page() as other:
        log_in(page, f"{url}#v=1&q=Who+wrote+%EC%98%A4%EB%A7%8C%3F&max_new_tokens=2")
        expect(page.locator("[data-state=done]")).to_be_visible()
        expect(page.locator("#picker")).to_have_count(0)

        log_in(other, url)
        page.get_by_role("link", name="Log out").click()
        expect(page.get_by_label("password")).to_be_visible()
        assert [each.request.get(f"{url}config").status for each in (page, other)] == [401, 200]


def test_logging_out_ends_a_reply_in_another_tab(browser, tiny_lab, monkeypatch):
    chat, ended = tiny_lab.stream_chat, threading.Event()

    def endless(*args, **options):
        first = next(iter(chat(*args, **options)))
        try:
            while not ended.wait(0.05):
                yield first
        finally:
            ended.set()

    monkeypatch.setattr(tiny_lab, "stream_chat", endless)
    models = ModelHost(tiny_lab)
    with serving(models, logins=[("ann", "secret")]) as url, browser.new_context() as window:
        page = window.new_page()
        log_in(page, url)
        go_to(page, "Conversation")
        page.get_by_label("Your message").fill("Who wrote 오만과 편견?")
        page.locator("#reply").click()
        eventually(lambda: models.admission.counts()["running"])
        expect(page.locator("#reply-stop")).to_be_enabled()
        assert not ended.is_set()

        # What the link does in any tab of this browser.
        window.request.get(url + page.get_by_role("link", name="Log out").get_attribute("href"))
        eventually(lambda: not models.admission.counts()["running"])
        expect(page.locator("#reply-stop")).to_be_disabled()
