"""`canvas-app --method`, as a process, in Chromium."""

import sys

import pytest
from gradio_client import Client
from gradio_client.exceptions import AppError
from playwright.sync_api import expect
from pytest import approx

from tests.browser.actions import run, traces
from tests.hosting.processes import ROOT, running
from tests.ui.outside_methods import FILE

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
    expect(page.locator("#bias .legendtext")).to_have_text(["Base", "CANVAS", NAME])
    assert next(iter(traces(page, "to-source").values()))["y"] == approx(curves.to_source, abs=1e-4)
    (heatmap,) = traces(page, "method-lean-0").values()
    assert heatmap["z"][-1] == approx([layer[-1] for layer in curves.token_lean], abs=2e-3)
    expect(page.locator("#method-lean-1")).to_be_hidden()


def test_the_route_gives_the_operators_methods_and_takes_none(url):
    client = Client(url, verbose=False)
    result = client.predict({"question": QUESTION, "max_new_tokens": 2}, api_name="/compare")
    assert list(result["variants"]) == ["base", "canvas", NAME, "polite"]
    assert list(result["method_errors"]) == ["too_deep"]
    with pytest.raises(AppError, match="methods"):
        client.predict({"question": QUESTION, "methods": [f"{FILE}:idle"]}, api_name="/compare")
    client.close()
