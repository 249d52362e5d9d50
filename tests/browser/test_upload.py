"""The tab "Your own questions": a study is never lost, and always says how it stands."""

import csv
import io
import re
import socket
import threading
import zipfile

import pytest
from playwright.sync_api import expect

from canvas_core.files import lines
from canvas_core.serving.admission import Admission
from canvas_core.study import run_folder
from tests.browser.actions import downloaded, go_to
from tests.browser.conftest import PATIENCE_MS, serving
from tests.browser.test_picker import log_in
from tests.hosting.processes import eventually
from tests.results.runs import MARKUP
from ui.hosting.host import ModelHost
from ui.upload import store, study, tab
from ui.uploads import MAX_UPLOAD_BYTES

HEADINGS = ["Question", "Answer"]


@pytest.fixture(autouse=True)
def short_answers(monkeypatch):
    monkeypatch.setattr(study, "ANSWER_TOKENS", 2)


@pytest.fixture(scope="module")
def models(tiny_lab):
    return ModelHost(tiny_lab, Admission(1, 2))


@pytest.fixture(scope="module")
def url(models):
    with serving(models) as address:
        yield f"{address}#page=own"


@pytest.fixture
def second_write(monkeypatch):
    """A study writes its first row, and then waits until this is set, or its visitor has left."""
    allowed, append = threading.Event(), run_folder.append

    def held(folder, records):
        eventually(lambda: allowed.is_set() or study.visitor_left() or not any(folder.glob("results-*")))
        append(folder, records)

    monkeypatch.setattr(run_folder, "append", held)
    yield allowed
    allowed.set()


def questions(count):
    return [HEADINGS, *([f"Who wrote 햄릿 {number}?", "Shakespeare"] for number in range(count))]


def upload(page, name, rows):
    text = io.StringIO()
    csv.writer(text, delimiter=";").writerows(rows)
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Upload a table and run it").click()
    chooser.value.set_files({"name": name, "mimeType": "text/csv", "buffer": text.getvalue().encode("utf-16")})


def says(page, text):
    expect(page.locator(".upload > [role=status]")).to_contain_text(text)


def download(page):
    with page.expect_download() as saved:
        page.get_by_role("button", name="Download the run").click()
    return saved.value


def test_an_upload_is_run_charted_and_downloaded_and_no_other_visitor_sees_it(visit, url):
    page = visit(url)
    upload(page, "mine.csv", [*questions(1), [MARKUP, "007"]])
    says(page, "2 of 2 rows, finished")
    page.route("**/component_server*/**", lambda route: route.abort())
    page.route("**/component_server*", lambda route: route.abort())
    page.get_by_role("button", name="Download the run").click()
    expect(page.locator("#upload-progress [role=alert]")).to_contain_text("Check your connection")
    page.unroute_all()
    saved = download(page)
    assert saved.suggested_filename == "canvas-run_mine.zip"
    assert "canvas-run/manifest.json" in zipfile.ZipFile(saved.path()).namelist()

    page.get_by_role("link", name="Question by question").click()
    expect(page.locator(".questions a").get_by_text(MARKUP, exact=True)).to_be_visible()
    page.reload()
    expect(page.locator(".questions a").get_by_text(MARKUP, exact=True)).to_be_visible()
    other = visit(page.url)
    expect(other.locator(".dashboard .notice")).to_contain_text("there is no “yours” here")
    expect(other.get_by_text(MARKUP)).to_have_count(0)
    expect(other.locator(".upload")).to_have_count(0)

    go_to(page, "Your own questions")
    store.upload_of(page.evaluate("canvasUploads.key()")).discard()
    page.get_by_role("button", name="Download the run").click()
    expect(page.locator("#upload-progress [role=alert]")).to_have_text("This run is no longer kept.")


def test_a_new_upload_leaves_the_last_study_and_faulty_rows_have_the_sheets_numbers(visit, url):
    page = visit(url, width=390)
    upload(page, "first.csv", [["My questions"], *questions(1), [], ["1601", "x"], ["햄릿 a " * 500, "x"]])
    says(page, "first.csv: 3 of 3 rows, finished")
    expect(page.locator(".upload")).to_contain_text("Row 5: the question has no letters")
    expect(page.locator(".upload")).to_contain_text("Row 6: not run")

    upload(page, "long.csv", questions(201))
    expect(page.locator("#upload-refusal")).to_contain_text("the page takes 200")
    expect(page.locator("#upload-refusal")).not_to_contain_text("--")
    says(page, "first.csv: 3 of 3 rows, finished")

    upload(page, "second.csv", questions(1))
    says(page, "second.csv: 1 of 1 row, finished")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.get_by_role("button", name="Open first.csv").click()
    says(page, "first.csv: 3 of 3 rows, finished")
    saved = download(page)
    assert saved.suggested_filename == "canvas-run_first.zip"
    lines = csv.DictReader(io.StringIO(zipfile.ZipFile(saved.path()).read("canvas-run/rows.csv").decode("utf-8-sig")))
    assert {line["id"]: line["faults"] for line in lines} == {"row-3": "", "row-5": "no-words", "row-6": "refused"}

    page.get_by_text("Delete…").click()
    page.get_by_role("button", name="Delete it for good").click()
    says(page, "second.csv")
    assert [each.record.name for each in store.uploads_of(page.evaluate("canvasUploads.key()"))] == ["second.csv"]


def test_each_refusal_is_in_our_words_and_takes_the_place_of_the_last(visit, url):
    page = visit(url)
    note, own = page.locator("#upload-refusal"), [["Typed text", "Gold label"], ["Who wrote 햄릿?", "Shakespeare"]]
    upload(page, "own.csv", own)
    expect(note).to_contain_text("Its columns are 'Typed text', 'Gold label'")
    expect(note).to_contain_text("question=HEADING (under “Columns”)")
    upload(page, "<i>large.csv", [["x" * 1000]] * (MAX_UPLOAD_BYTES // 2000 + 1))
    expect(note).to_have_text(re.compile(r"^\s*<i>large.csv is larger than the 2 MB that the page takes"))

    page.route("**/gradio_api/upload*", lambda route: route.abort())
    upload(page, "cut.csv", own)
    expect(note).to_have_text(re.compile(r"^\s*cut.csv did not arrive\. Check your connection"))
    expect(page.locator(".toast-body")).to_have_count(0)
    page.unroute_all()

    page.get_by_label("Columns").fill("question=typed text, answer = gold label")
    upload(page, "own.csv", own)
    says(page, "own.csv: 1 of 1 row, finished")
    expect(note).to_have_text("")

    page.get_by_label("Columns").fill("")
    upload(page, "pairs.csv", [["source_question", "target_question", "language"], [], ["1601", "1601년", "ko"]])
    expect(page.locator(".upload [role=alert]")).to_have_text(
        re.compile("No mixed question could be made: .* in row 3")
    )


def test_each_tab_downloads_the_study_and_the_rows_that_it_shows(visit, url, second_write):
    def questions_saved(page):
        rows = csv.DictReader(downloaded(page, "#chart-questions [data-download]").path().open(encoding="utf-8-sig"))
        return {row["question"] for row in rows}

    first = visit(url)
    upload(first, "first.csv", questions(3))
    says(first, "1 of 3 rows, running")
    first.get_by_role("link", name="Question by question").click()
    shown = first.locator(".questions a bdi").first.inner_text()
    second = first.context.new_page()
    second.goto(url)
    second_write.set()
    says(second, "first.csv: 3 of 3 rows, finished")
    upload(second, "second.csv", [HEADINGS, ["Who painted 모나리자?", "Leonardo"]])
    says(second, "second.csv: 1 of 1 row, finished")
    second.get_by_role("link", name="Question by question").click()
    assert questions_saved(second) == {"Who painted 모나리자?"}
    assert questions_saved(first) == {shown}

    first.reload()
    assert questions_saved(first) == {question for question, _ in questions(3)[1:]}
    store.upload_of(first.evaluate("canvasUploads.key()"), first.evaluate("canvasUploads.study()")).discard()
    first.locator("#chart-questions [data-download]").click()
    expect(first.locator(".not-saved")).to_contain_text("no longer has these figures")


def test_it_shows_its_place_in_line_then_its_first_row_and_says_that_it_is_stopping(visit, url, models, second_write):
    page = visit(url)
    with models.admission.place(lambda: False, None):
        with study.TURNS.place(lambda: False, None):
            with study.TURNS.place(lambda: False, None):
                upload(page, "mine.csv", questions(5))
                says(page, "yours is number 2 in line")
            says(page, "yours is number 1 in line")
        says(page, "Waiting for the model: you are number 1 in line")
        page.locator("#upload-stop").click()
        says(page, "0 of 5 rows, stopped")
        assert models.admission.counts()["waiting"] == 0
    page.locator("#upload-resume").dblclick()
    says(page, "1 of 5 rows, running")
    page.locator("#upload-stop").click()
    says(page, "1 of 5 rows, stopping")
    second_write.set()
    says(page, "3 of 5 rows, stopped")
    page.reload()
    says(page, "3 of 5 rows, stopped")
    page.locator("#upload-resume").click()
    says(page, "5 of 5 rows, finished")


def test_a_study_goes_on_by_itself_after_a_reload_and_a_lost_connection(visit, url, second_write):
    page = visit(url)
    upload(page, "mine.csv", questions(7))
    says(page, "1 of 7 rows, running")
    page.reload()
    says(page, "3 of 7 rows, running")
    page.context.set_offline(True)
    expect(page.locator("#upload-progress")).to_contain_text("may be out of date")
    page.context.set_offline(False)
    second_write.set()
    says(page, "7 of 7 rows, finished")
    expect(page.locator("#upload-progress")).not_to_contain_text("may be out of date")


def test_a_study_outlives_its_server_and_its_login(browser, models, second_write):
    with socket.create_server(("127.0.0.1", 0)) as free:
        options = {"logins": [("ann", "secret")], "port": free.getsockname()[1]}
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE_MS)
        with serving(models, **options) as address, context.new_page() as page:
            log_in(page, f"{address}#page=own")
            upload(page, "mine.csv", questions(7))
            says(page, "1 of 7 rows, running")
            left = store.upload_of(page.evaluate("canvasUploads.key()"))
            page.close()
            eventually(lambda: left.unattended)
        assert left.done == 3
        store._IN_USE.clear()
        second_write.set()
        with serving(models, **options) as address, context.new_page() as page:
            log_in(page, f"{address}#page=own")
            says(page, "mine.csv: 7 of 7 rows, finished")


def test_the_reading_ends_when_the_visitor_leaves(visit, url, monkeypatch):
    looks, check = [], lines.check_wanted

    def slowly():
        looks.append(1)
        eventually(tab.visitor_left)
        check()

    monkeypatch.setattr(lines, "check_wanted", slowly)
    page = visit(url)
    key = page.evaluate("canvasUploads.key()")
    ended, add = threading.Event(), store.add

    def adding(*given):
        try:
            add(*given)
        finally:
            ended.set()

    monkeypatch.setattr(store, "add", adding)
    upload(page, "mine.csv", questions(50))
    expect(page.locator("#upload-refusal")).to_have_text("Reading mine.csv…")
    eventually(lambda: looks)
    page.close()
    eventually(ended.is_set)
    assert (len(looks), store.uploads_of(key)) == (1, [])


def test_without_a_model_an_upload_is_refused_at_once(visit):
    with serving(ModelHost.without_model()) as address:
        page = visit(f"{address}#page=own")
        upload(page, "mine.csv", questions(1))
        expect(page.locator("#upload-refusal [role=alert]")).to_contain_text("started without a model")
        assert "--" not in page.locator("#status").inner_text()
        assert store.uploads_of(page.evaluate("canvasUploads.key()")) == []
        page.close()
