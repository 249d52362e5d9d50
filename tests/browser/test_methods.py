"""`canvas-app --method`, as a process, and the methods that a visitor adds, in Chromium."""

import sys

import pytest
from gradio_client import Client
from gradio_client.exceptions import AppError
from playwright.sync_api import expect
from pytest import approx

from canvas_core import Request
from canvas_core.methods import registry
from canvas_core.methods.catalogue import BUILT_IN
from tests.browser.actions import finished, open_fold, run, traces
from tests.browser.conftest import serving
from tests.hosting.processes import ROOT, running
from tests.ui.outside_methods import FILE
from ui.hosting.host import ModelHost
from ui.links import fragment, read_fragment

pytestmark = pytest.mark.slow

QUESTION = "Who wrote 오만과 편견?"
NAME = "<img src=//a.invalid/x> {{value}}"
WORKING = [f"{FILE}:halve,name={NAME}", f"{FILE}:polite"]


@pytest.fixture(scope="module")
def url(tiny_folder, tmp_path_factory):
    flags = [part for method in (*WORKING, f"{FILE}:too_deep") for part in ("--method", method)]
    command = [sys.executable, ROOT / "app.py", "--model", tiny_folder(), "--dtype", "float32", *flags]
    with running(command, tmp_path_factory.mktemp("page"), PYTHONPATH=str(ROOT)) as server:
        yield server.url


def test_each_method_gets_a_card_and_curves_below_base_and_canvas(visit, url, tiny_lab):
    curves = tiny_lab.compare(QUESTION, max_new_tokens=1, methods=WORKING).anchor_bias.details[NAME]
    page = visit(url)
    run(page, QUESTION)
    expect(page.locator("#answers .answer h2")).to_have_text(["Base", "CANVAS", NAME, "polite", "too_deep"])
    base, canvas, edited, chosen, failed = page.locator("#answers .answer").all()
    assert base.bounding_box()["y"] == canvas.bounding_box()["y"] < edited.bounding_box()["y"]
    expect(edited).to_contain_text("edits layer")
    expect(chosen).to_contain_text("It was asked <i>nicely</i>.")
    expect(failed).to_contain_text("It edits layer 500")

    assert len(traces(page, "bias")) == 3
    assert set(page.locator("#bias .name").all_text_contents()) == {"Base", "CANVAS", f"{NAME[:13]}…"}
    assert next(iter(traces(page, "to-source").values()))["y"] == approx(curves.to_source, abs=1e-4)
    (heatmap,) = traces(page, "method-lean-0").values()
    assert heatmap["z"][-1] == approx([layer[-1] for layer in curves.token_lean], abs=2e-3)
    expect(page.locator("#method-lean-1")).to_be_hidden()


def test_a_visitor_adds_built_in_methods_beside_the_operators_and_a_link_holds_them(visit, url, tiny_lab):
    page = visit(url, width=390)
    page.get_by_label("Your question").fill(QUESTION)
    open_fold(page)
    expect(page.locator("#methods label")).to_have_text(
        [about.label for name, about in BUILT_IN.items() if name != "canvas"]
    )
    added = [BUILT_IN[name].label for name in ("restate", "direction")]
    for label in added:
        page.get_by_role("checkbox", name=label, exact=True).check()
    page.locator("#run-methods").click()
    finished(page)
    expect(page.locator(".answer.base")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    link = page.locator(".share-link").get_attribute("href")
    assert read_fragment(link).recommender == "combined"

    page = visit(url + link)
    finished(page)
    titles = page.locator("#answers .answer h2").all_inner_texts()
    assert (titles[:2], set(titles[2:])) == (["Base", "CANVAS"], {NAME, "polite", "too_deep", *added})
    restated, unfitted = (page.locator("#answers .answer").nth(titles.index(label)) for label in added)
    expect(restated).to_contain_text(tiny_lab.compare(QUESTION, methods="restate").variants["restate"].reason)
    expect(unfitted).to_contain_text("has not learned from this one")


def test_an_added_method_that_edits_gets_its_curve_and_its_map(visit, tiny_lab, monkeypatch):
    row = Request(question=QUESTION, source_question="Who wrote it?", target_question="누가 썼나요?")
    fitted, label = tiny_lab.fit("direction", [row]), BUILT_IN["direction"].label
    find = registry._find
    monkeypatch.setattr(registry, "_find", lambda name: fitted if name == "direction" else find(name))
    curves = tiny_lab.compare(QUESTION, max_new_tokens=1, methods=fitted).anchor_bias.details["direction"]
    with serving(ModelHost(tiny_lab)) as address:
        page = visit(address + fragment(Request(question=QUESTION, max_new_tokens=2), ["direction"]))
        finished(page)
        assert list(traces(page, "bias")) == [label, "CANVAS", "Base"]
        assert traces(page, "to-source")[label]["y"] == approx(curves.to_source, abs=1e-4)
        traces(page, "method-lean-0")
        expect(page.locator("[id^=method-lean] .annotation-text")).to_have_text([label])
        page.close()


def test_the_route_gives_the_operators_methods_and_takes_none(url):
    client = Client(url, verbose=False)
    result = client.predict({"question": QUESTION, "max_new_tokens": 2}, api_name="/compare")
    assert list(result["variants"]) == ["base", "canvas", NAME, "polite"]
    assert list(result["method_errors"]) == ["too_deep"]
    with pytest.raises(AppError, match="methods"):
        client.predict({"question": QUESTION, "methods": [f"{FILE}:idle"]}, api_name="/compare")
    client.close()
