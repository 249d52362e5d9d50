"""What a question costs on the page in Chromium: its live curves, and its answers after a click on Run.

The curves are timed from the end of the pause in typing, against the clean and the steered pass alone. The answers are
timed against the library. Run `python -m benchmarks.page` on an idle machine. The page has its default settings, with
the recommended answer. It exits with 1 if a target is missed.
"""

import os
import shutil
import statistics
import time

import torch
import typer
from playwright.sync_api import Page, sync_playwright

from canvas_core import Lab, Request
from canvas_core.comparison import prepare
from canvas_core.engine.activations import Activations
from canvas_core.engine.prefill import clean_prefill, steered_prefill
from canvas_core.engine.presets import PRESETS
from ui.examples import examples
from ui.hosting.host import ModelHost
from ui.page import build
from ui.server import launch

MOST_RATIO = 1.2
MOST_LIVE_RATIO = 1.3

# Types the question, and resolves with the seconds from the request that follows the pause until its curve is painted.
_TYPE = """(question) => new Promise((resolve) => {
    performance.clearResourceTimings();
    const observer = new MutationObserver(() => {
        if (document.querySelector("#curve .subject bdi")?.textContent !== question) return;
        observer.disconnect();
        requestAnimationFrame(() => setTimeout(() => {
            const asked = performance.getEntriesByType("resource").find(({name}) => name.includes("component_server"));
            resolve((performance.now() - asked.startTime) / 1000);
        }));
    });
    observer.observe(document.querySelector("#curve"), {subtree: true, childList: true});
    const box = document.querySelector("#question :is(textarea, input)");
    box.value = question;
    box.dispatchEvent(new Event("input", {bubbles: true}));
})"""

# Resolves with the seconds from the click until the curves, both answers and the recommended one are there.
_RUN = """() => new Promise((resolve) => {
    document.querySelector("[data-state]")?.remove();
    const awaited = ["[data-state]", "[data-state] .verdict:not(:empty)", "[data-state=done]"];
    const started = performance.now(), seconds = [];
    const observer = new MutationObserver(() => {
        while (seconds.length < awaited.length && document.querySelector(awaited[seconds.length])) {
            seconds.push((performance.now() - started) / 1000);
        }
        if (seconds.length === awaited.length) resolve(observer.disconnect() ?? seconds);
    });
    observer.observe(document.body, {subtree: true, childList: true, attributes: true, characterData: true});
    document.querySelector("#run").click();
})"""


def on_page(page: Page, question: str) -> list[float]:
    live = page.evaluate(_TYPE, question)
    page.wait_for_timeout(1000)
    seconds = page.evaluate(_RUN)
    page.wait_for_timeout(1000)
    return [live, *seconds]


def in_library(lab: Lab, question: str) -> float:
    started = time.perf_counter()
    lab.compare(question)
    return time.perf_counter() - started


@torch.inference_mode()
def two_passes(lab: Lab, question: str) -> float:
    prepared = prepare(lab.network, Request(question=question, max_new_tokens=1))
    started = time.perf_counter()
    clean = clean_prefill(lab.network, [prepared.question.prompt], 1)
    edit = prepared.question.methods["canvas"](Activations(list(clean.states(0).values()), prepared.tags))
    steered_prefill(lab.network, clean, [0, 0], [None, edit])
    return time.perf_counter() - started


def main(model: str = next(iter(PRESETS)), dtype: str = "auto", rounds: int = 2, limit: int | None = None) -> None:
    lab = Lab.load(model, dtype)
    lab.network.finish_packing()
    models = ModelHost(lab)
    server = build(models)
    launch(server, "127.0.0.1", None, models)
    questions = [example.question for example in examples()][:limit]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=os.environ.get("CHROMIUM") or shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.goto(str(server.local_url))
        page.locator("#words .word").first.wait_for()
        on_page(page, "Who wrote 햄릿?")
        timed = [[*on_page(page, each), in_library(lab, each), two_passes(lab, each)] for each in questions * rounds]
    server.close()
    live, curves, answers, recommended, library, passes = map(statistics.fmean, zip(*timed, strict=True))
    print(f"{lab.info.describe()}, {len(questions)} questions, {rounds} rounds")
    print(f"live curves {live:.2f} s, two passes {passes:.2f} s: {live / passes:.2f}; the target is {MOST_LIVE_RATIO}")
    print(f"page: curves after {curves:.2f} s, answers after {answers:.2f} s, recommended after {recommended:.2f} s")
    print(f"library {library:.2f} s: the page takes {answers / library:.2f} times as long; the target is {MOST_RATIO}")
    raise typer.Exit(answers > MOST_RATIO * library or live > MOST_LIVE_RATIO * passes)


if __name__ == "__main__":
    typer.run(main)
