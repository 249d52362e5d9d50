"""The page in Chromium. Where the answers matter, it has a real model."""

import json

import pytest
from playwright.sync_api import expect
from pytest import approx

from tests.browser.actions import answer, finished, open_fold, question_box, run, traces

pytestmark = pytest.mark.slow

QUESTION = "Germany의 수도는 어디인가요?"


def test_a_typed_question_fills_every_panel(visit, real_url, real_lab):
    expected = real_lab.compare(QUESTION, recommend=True)
    page = visit(real_url)
    expect(page.locator("#status")).to_contain_text(real_lab.info.name)

    question_box(page).clear()
    question_box(page).press_sequentially(QUESTION, delay=20)
    expect(page.locator("#words .word.target")).to_have_text(["의", "수도는", "어디인가요"])
    expect(page.locator("#words .word.source")).to_have_text(["Germany"])
    question_box(page).press("Enter")
    finished(page)

    expect(answer(page, "base")).to_have_text(expected.base.text)
    expect(answer(page, "canvas")).to_have_text(expected.canvas.text)
    expect(answer(page, "canvas").locator("mark").first).to_be_visible()
    expect(page.locator(".recommended .said")).to_have_text(expected.recommended.text)
    expect(page.locator(".recommended .why")).to_contain_text(expected.recommended.reason)
    expect(answer(page, "canvas")).to_be_in_viewport(ratio=1)
    expect(page.locator("#tokens .tokens")).to_have_text(QUESTION)
    expect(page.locator("#tokens .token.target")).to_have_count(9)
    expect(page.locator("#tokens")).to_contain_text("25 Korean")

    point = traces(page, "schedule")["This question"]
    assert (point["x"], point["y"]) == (approx([expected.gamma]), approx([expected.alpha]))
    expect(page.locator("#panels .formula")).to_have_text("α = clip(0.45 − 1.5 × (+0.100), 0.05, 0.75) = 0.301")
    expect(page.locator("#schedule-caption")).to_contain_text("ρ = 0.04")

    bias = expected.anchor_bias
    curves = traces(page, "bias")
    assert (curves["Base"]["y"], curves["CANVAS"]["y"]) == (approx(bias.base, abs=1e-4), approx(bias.canvas, abs=1e-4))
    expect(page.locator("#bias-caption")).to_contain_text("In-context estimate")
    expect(page.locator("#bias text")).to_contain_text(["steered", "↑ toward English", "↓ toward Korean"])
    assert traces(page, "to-source")["CANVAS"]["y"] == approx(bias.details["canvas"].to_source)
    assert traces(page, "to-target")["Base"]["y"] == approx(bias.details["base"].to_target)
    for variant in ("base", "canvas"):
        (heatmap,) = traces(page, f"{variant}-lean").values()
        assert heatmap["z"][-1] == approx([layer[-1] for layer in bias.details[variant].token_lean])

    with page.expect_download() as download:
        page.get_by_text("Download JSON").click()
    saved = json.loads(download.value.path().read_bytes())
    assert (saved["gamma"], saved["canvas"]["text"]) == (expected.gamma, expected.canvas.text)


def test_an_example_runs_with_its_counterparts_which_go_when_it_is_edited(visit, tiny_url):
    page = visit(tiny_url, width=390)
    page.locator("#examples").get_by_role("button", name="Urdu").click()
    finished(page)
    expect(page.locator("#bias-caption")).to_contain_text("Matched")
    expect(page.locator(".answer.canvas .score")).to_contain_text("F1")
    expect(page.locator("#tokens .tokens")).to_have_attribute("dir", "rtl")
    first, last = (token.bounding_box() for token in (page.locator(".token").first, page.locator(".token").last))
    assert (last["y"], -last["x"]) > (first["y"], -first["x"])
    traces(page, "canvas-lean")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    run(page, QUESTION)
    expect(page.locator("#bias-caption")).to_contain_text("In-context estimate")
    expect(page.locator(".score")).to_have_count(0)


def test_settings_and_clicked_tags_are_obeyed_and_travel_in_the_link(visit, tiny_url):
    page = visit(tiny_url)
    question_box(page).fill("Who wrote this book?")
    word = page.locator("#words .word", has_text="book")
    word.press("Enter")
    expect(word).to_contain_class("target")
    expect(word).to_be_focused()
    open_fold(page)
    page.get_by_label("Fixed strength").fill("0.6")
    page.get_by_label("number input for Answer length").fill("6")
    page.get_by_role("checkbox", name="Random direction").check()
    page.get_by_label("Recommended answer").uncheck()
    run(page)
    shown = page.locator(".answer-text").all_inner_texts()
    assert len(shown) == 3
    page.locator(".share-link").click()

    other = visit(page.url)
    finished(other)
    expect(question_box(other)).to_have_value("Who wrote this book?")
    expect(other.locator(".answer-text")).to_have_text(shown)
    expect(other.locator("#tokens .token.target")).to_have_text([" book"])
    expect(other.locator("#panels .formula")).to_contain_text("0.600, fixed")
    expect(other.locator(".recommended")).to_have_count(0)
    open_fold(other)
    other.locator("#reset").click()
    expect(other.get_by_label("Fixed strength")).to_have_value("")


def test_the_model_drafts_counterparts_that_can_be_edited(visit, real_url, real_lab):
    question = "What is the capital of Alemania?"
    page = visit(real_url)
    question_box(page).fill(question)
    open_fold(page)
    page.locator("#draft").click()
    expect(page.get_by_label("In the source language")).to_have_value(real_lab.draft_counterparts(question)[0])
    page.get_by_label("In the target language").fill("¿Cuál es la capital de Alemania?")
    run(page)
    expect(page.locator("#bias-caption")).to_contain_text("¿Cuál es la capital de Alemania?")


def test_markup_stays_text_everywhere(visit, tiny_url):
    text = '<img src=//a.invalid/x onerror=alert(1)> ![x](//a.invalid/y) {{value}} ${alert(2)} <a href="x">왜</a>'
    page = visit(tiny_url)
    open_fold(page)
    for label in ("In the source language", "In the target language", "Gold answer"):
        page.get_by_label(label).fill(text)
    run(page, text)
    page.locator("#lens-button").click()
    expect(page.locator("#lens table")).to_have_count(2)
    traces(page, "canvas-lean")
    expect(page.locator("#words .words")).to_have_text(text)
    expect(page.locator("#tokens .tokens")).to_have_text(text)
    expect(page.locator(".verdict")).to_contain_text(text)
    expect(page.locator("#bias-caption")).to_contain_text(text)
    expect(page.locator(":is(#words, #first-screen, #results) :is(img, a[href=x])")).to_have_count(0)


def test_bad_input_is_explained_and_kept_and_one_language_is_not_steered(visit, tiny_url):
    page = visit(tiny_url)
    question_box(page).clear()
    page.locator("#run").click()
    expect(page.locator("#answers .alert")).to_contain_text("empty")
    question_box(page).fill("a" * 2001)
    page.locator("#run").click()
    expect(page.locator("#answers .alert")).to_contain_text("the limit is 2,000")
    expect(question_box(page)).to_have_value("a" * 2001)

    run(page, "What is the capital of France?")
    expect(page.locator(".verdict")).to_contain_text("all English")
    expect(page.locator("#bias")).to_be_hidden()
    run(page, QUESTION)
    assert len(traces(page, "bias")) == 2
