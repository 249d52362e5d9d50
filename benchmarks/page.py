"""What a question costs on the page, from the click until base and CANVAS stand in Chromium, against the library.

Run `python -m benchmarks.page` on an idle machine. The page has its default settings, with the recommended answer.
It exits with 1 if the target is missed.
"""

import os
import shutil
import statistics
import time

import typer
from playwright.sync_api import Page, sync_playwright

from canvas_core import Lab
from canvas_core.engine.presets import PRESETS
from ui.examples import examples
from ui.hosting.host import ModelHost
from ui.page import build
from ui.server import launch

MOST_RATIO = 1.2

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
    page.get_by_label("Your question").fill(question)
    page.wait_for_timeout(1000)
    seconds = page.evaluate(_RUN)
    page.wait_for_timeout(1000)
    return seconds


def in_library(lab: Lab, question: str) -> float:
    started = time.perf_counter()
    lab.compare(question)
    return time.perf_counter() - started


def main(model: str = next(iter(PRESETS)), dtype: str = "auto", rounds: int = 2) -> None:
    lab = Lab.load(model, dtype)
    lab.network.finish_packing()
    models = ModelHost(lab)
    server = build(models)
    launch(server, "127.0.0.1", None, models)
    questions = [example.question for example in examples()]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=os.environ.get("CHROMIUM") or shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.goto(str(server.local_url))
        on_page(page, questions[0])
        timed = [[*on_page(page, question), in_library(lab, question)] for question in questions * rounds]
    server.close()
    curves, answers, recommended, library = map(statistics.fmean, zip(*timed, strict=True))
    print(f"{lab.info.describe()}, {len(questions)} questions, {rounds} rounds")
    print(f"page: curves after {curves:.2f} s, answers after {answers:.2f} s, recommended after {recommended:.2f} s")
    print(f"library {library:.2f} s: the page takes {answers / library:.2f} times as long; the target is {MOST_RATIO}")
    raise typer.Exit(answers > MOST_RATIO * library)


if __name__ == "__main__":
    typer.run(main)
