import json
import threading
from pathlib import Path

import pytest
from gradio.utils import get_upload_folder
from playwright.sync_api import expect

from canvas_core.audit.layouts import NAMES
from tests.browser.actions import open_fold
from tests.browser.conftest import serving
from tests.hosting.processes import eventually
from ui.audit import tab
from ui.audit.tab import LINE, MAX_TURNS
from ui.hosting.host import ModelHost
from ui.uploads import MAX_UPLOAD_BYTES

HOSTILE = "<img src=http://example.invalid/x onerror=alert(1)> ${alert(1)} {{value}}"
LOG = (
    "prompt,completion\n"
    f'"¿Dónde está mi zebra de peluche?","{HOSTILE} It will arrive on the day after tomorrow."\n'
    "Mera order kab aayega?,Aapka order kal tak aa jayega.\n"
    "one,cell,too many\n"
)


@pytest.fixture(scope="module")
def url():
    with serving(ModelHost.without_model()) as address:
        yield f"{address}#page=audit"


def upload(page, name, text):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Upload a chat log").click()
    chooser.value.set_files({"name": name, "mimeType": "text/plain", "buffer": text.encode()})


def downloaded(page, label):
    with page.expect_download() as download:
        page.get_by_role("link", name=label).click()
    return download.value.path().read_text("utf-8-sig")


def test_an_uploaded_log_is_audited_with_no_model(visit, url, tmp_path):
    page = visit(url, width=390)
    upload(page, "may-chats.csv", LOG)
    result = page.locator("#audit-result")
    expect(result.locator(".audit-headline")).to_contain_text("50.0% of 2 replies")
    expect(result.locator(".audit-worst")).to_contain_text(HOSTILE)
    expect(result).to_contain_text("has 3 cells under 2 headings")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert not list(Path(get_upload_folder()).rglob("may-chats.csv"))

    labels = ("Report (HTML)", "Every reply (CSV)", "Figures (JSON)")
    report, *_ = files = [downloaded(page, label) for label in labels]
    assert all("zebra" in file for file in files)
    page.get_by_label("Leave out messages and replies").check()
    expect(result.get_by_text("zebra")).to_be_hidden()
    files = [downloaded(page, label) for label in labels]
    assert not any("zebra" in file for file in files)
    assert json.loads(files[2])["by_language"]["hi"]["line_pass_rate"] == 100

    page.goto("about:blank")
    page.set_content(report)
    expect(page.locator(".audit-worst")).to_contain_text(HOSTILE)


def test_columns_that_are_not_recognised_can_be_named(visit, url):
    page, log = visit(url), "said,got\n¿Dónde está mi pedido?,It will arrive on the day after tomorrow.\n"
    upload(page, "chats.csv", log)
    expect(page.locator("#audit-note [role=alert]")).to_contain_text('under "Name the columns"')
    open_fold(page, "Name the columns")
    page.get_by_label("The user’s message").fill("said")
    page.get_by_label("The reply", exact=True).fill("got")
    upload(page, "chats.csv", log)
    expect(page.locator(".audit-headline")).to_contain_text("0.0% of 1 reply is in the language")
    expect(page.locator("#audit-result")).to_contain_text('"got" as the reply')
    assert set(tab._COLUMNS) == set(NAMES)


def test_a_refusal_leaves_the_last_report(visit, url):
    page = visit(url)
    page.get_by_role("button", name="Try an example").dblclick()
    expect(page.locator(".audit-headline")).to_contain_text("75.0% of 24 replies")
    for name, text, cause in [
        ("long.csv", "prompt,completion\n" + "a,b\n" * (MAX_TURNS // 2 + 1), "more than 10,000 turns"),
        ("packed.jsonl.gz", "x", "no packed files"),
        ("notes.csv", "a,b\n1,2\n", 'heading "completion"'),
    ]:
        upload(page, name, text)
        expect(page.locator("#audit-note [role=alert]")).to_contain_text(cause)
    expect(page.locator("#audit-result")).to_contain_text("The audit of chat_log.jsonl")
    upload(page, "large.csv", "x" * (MAX_UPLOAD_BYTES + 1))
    expect(page.locator("#audit-note")).to_contain_text("large.csv is larger than the 2 MB")


def test_a_report_survives_the_example_and_a_reload(visit, url):
    page = visit(url)
    headline = page.locator(".audit-headline")
    upload(page, "may-chats.csv", LOG)
    expect(headline).to_contain_text("of 2 replies")
    page.get_by_role("button", name="Try an example").dblclick()
    expect(headline).to_contain_text("of 24 replies")
    page.reload()
    expect(headline).to_contain_text("of 24 replies")
    page.get_by_role("button", name="Back to the audit of may-chats.csv").click()
    expect(page.locator(".audit-worst")).to_contain_text(HOSTILE)
    assert "zebra" in downloaded(page, "Every reply (CSV)")


def test_an_audit_shows_its_one_place_in_line(visit, url):
    page = visit(url)
    with LINE.place(lambda: False, None):
        with LINE.place(lambda: False, None):
            page.get_by_role("button", name="Try an example").click()
            expect(page.locator("#audit-note")).to_contain_text("number 2 in line")
            upload(page, "may-chats.csv", LOG)
            expect(page.locator("#audit-note")).to_contain_text(
                "may-chats.csv waits for other audits: you are number 2"
            )
        expect(page.locator("#audit-note")).to_contain_text("number 1 in line")
    expect(page.locator(".audit-headline")).to_contain_text("of 2 replies")


def test_an_audit_ends_when_its_visitor_leaves(visit, url, monkeypatch):
    judged, begun = [], threading.Event()

    def add(_rows, reply):
        judged.append(reply)
        begun.set()
        eventually(tab.visitor_left)

    monkeypatch.setattr(tab.ReplyRows, "add", add)
    page = visit(url)
    page.get_by_role("button", name="Try an example").click()
    expect(page.locator("#audit-note")).to_contain_text("Reading")
    eventually(begun.is_set)
    page.close()
    eventually(lambda: LINE.counts()["running"] == 0)
    assert len(set(map(id, judged))) == 1
