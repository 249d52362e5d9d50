"""The dashboards in Chromium: start-up without a model, and each filter change, on the runs and on ten times the rows.

Run `python -m benchmarks.dashboards` on an idle machine. It exits with 1 if a target is missed.
"""

import json
import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil
import typer
from playwright.sync_api import Page, sync_playwright

from benchmarks.server import started
from canvas_core.figures.dashboards.render import pages
from canvas_core.study.format import MANIFEST, RESULTS
from canvas_core.study.run_folder import results_of
from ui.results.library import SHIPPED, Library

MOST_START_SECONDS = 10
MOST_OVERVIEW_SECONDS = 7
MOST_MILLISECONDS = {1: 300, 10: 1000}  # by how many times the rows
_OPTIONS_PER_FILTER = 3

# From the change until the charts on the screen are drawn.
_TIMED_CHANGE = """([name, value]) => new Promise((done) => {
    const [root, filter] = [document.querySelector(".dashboard"), document.getElementById(`filter-${name}`)];
    const began = performance.now();
    new MutationObserver((_, watch) => {
        if (root.ariaBusy !== "false") return;
        watch.disconnect();
        done(performance.now() - began);
    }).observe(root, {attributeFilter: ["aria-busy"]});
    filter.value = value;
    filter.dispatchEvent(new Event("change", {bubbles: true}));
})"""
_OTHER_OPTIONS = """(filters) => filters.map(
    (each) => [each.name, [...each.options].map((option) => option.value).filter((value) => value !== each.value)]
)"""


def multiplied(folder: Path, into: Path, times: int) -> None:
    """Each copy counts as new questions, which is what an interval's cost grows with."""
    into.mkdir()
    manifest = json.loads((folder / MANIFEST).read_bytes())
    (into / MANIFEST).write_text(json.dumps(manifest | {"rows": times * manifest["rows"]}))
    rows = [json.loads(line) for _, lines in results_of(folder) for line in lines.splitlines()]
    for copy in range(times):
        lines = (json.dumps(row | {key: f"{row[key]}/{copy}" for key in ("id", "group")}) for row in rows)
        (into / RESULTS.replace("*", f"-{copy:04}")).write_text("".join(f"{line}\n" for line in lines))


def changes(page: Page, url: str, server: psutil.Process, run: str) -> Iterator[tuple[float, str]]:
    for key in pages():
        page.goto(f"{url}#page={key}&run={run}")
        page.wait_for_selector(f".dashboard[aria-busy=false] .filters[data-page={key}]", state="attached")
        seconds_until_idle(server)
        # The run last, so that the other filters are timed on the one that was asked for.
        filters = sorted(page.locator(".filters select").evaluate_all(_OTHER_OPTIONS), key=lambda f: f[0] == "run")
        for name, values in filters:
            for value in values[-_OPTIONS_PER_FILTER:]:
                if page.locator(f"#filter-{name} option[value={json.dumps(value)}]").count():
                    yield page.evaluate(_TIMED_CHANGE, [name, value]), f"{key}, {name}={value}"
                    # The charts below the screen are drawn next.
                    page.wait_for_function("!document.querySelector('.dashboard .chart:not(.js-plotly-plot)')")


def seconds_until_idle(server: psutil.Process) -> float:
    began = time.perf_counter()
    while server.cpu_percent(0.3) > 20:
        pass
    return time.perf_counter() - began


def measure(page: Page, times: int, run: str, *flags: str) -> bool:
    began = time.perf_counter()
    with started(["-c", "from ui.launch import main; main()", "--no-model", *flags], "no-model") as server:
        url = str(server.http.base_url)
        page.goto(url)
        page.get_by_label("Your question").wait_for()
        up = time.perf_counter() - began
        page.locator("#tab-results-button").click()
        page.wait_for_selector(".dashboard[aria-busy=false]")
        first = time.perf_counter() - began - up
        page.wait_for_selector(".dashboard .notice", state="detached")
        whole = time.perf_counter() - began - up
        warming = seconds_until_idle(server.process)
        timed = sorted(changes(page, url, server.process, run))
        with_torch = any("libtorch" in mapped.path for mapped in server.process.memory_maps())
    page.goto("about:blank")
    print(f"{times} times the rows: the page is up in {up:.1f} s, {'with' if with_torch else 'without'} torch")
    print(f"  the first overview takes {first:.1f} s, and has every run in it after {whole:.1f} s")
    print(f"  the other tables take {warming:.0f} s more, in the background")
    print(f"  then {len(timed)} filter changes: median {median(ms for ms, _ in timed):.0f} ms")
    print(f"  slowest: {'; '.join(f'{ms:.0f} ms ({what})' for ms, what in timed[-3:])}")
    quick = timed[-1][0] <= MOST_MILLISECONDS[times] and first <= MOST_OVERVIEW_SECONDS
    return quick and not with_torch and (times > 1 or up <= MOST_START_SECONDS)


def main(run: str = "", tenfold: bool = True) -> None:
    """On the pages' default run, unless another is named. --no-tenfold leaves out the slower half."""
    run = run or Library().runs()[0].key
    with sync_playwright() as playwright, TemporaryDirectory() as scratch:
        browser = playwright.chromium.launch(executable_path=os.environ.get("CHROMIUM") or shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.set_default_timeout(300_000)
        met = [measure(page, 1, run)]
        if tenfold:
            for folder in SHIPPED.iterdir():
                multiplied(folder, Path(scratch) / f"{folder.name}-x10", 10)
            met.append(measure(page, 10, f"{run}-x10", "--runs", scratch))
    most = " and ".join(map(str, MOST_MILLISECONDS.values()))
    print(f"targets: up in {MOST_START_SECONDS} s; an overview in {MOST_OVERVIEW_SECONDS} s; changes in {most} ms")
    raise typer.Exit(not all(met))


if __name__ == "__main__":
    typer.run(main)
