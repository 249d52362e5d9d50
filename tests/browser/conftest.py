import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from canvas_core.methods.dictionary import dictionary
from tests.needs import require
from ui.hosting.host import ModelHost
from ui.page import build
from ui.server import launch

PATIENCE_MS = 90_000
# Chromium loads its address bar's two pages for every context, which costs a third of a visit. The flag replaces
# Playwright's own, so the features that Playwright turns off and that would reach a page or the network are here too.
_FEATURES_OFF = (
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,SpareRendererForSitePerProcess,AimEnabled,HttpsUpgrades,"
    "HttpsFirstBalancedModeAutoEnable,LensOverlay,MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,PaintHolding,"
    "PreconnectToSearch,AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose,ThirdPartyStoragePartitioning"
)


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    require(path, "it needs Chromium on PATH, or its path in $CHROMIUM")
    dictionary("en")  # Its first use takes longer than a page is waited for.
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[f"--disable-features={_FEATURES_OFF}"])


@contextmanager
def serving(models, runs=(), logins=(), port=None):
    page = build(models, runs)
    launch(page, "127.0.0.1", port, models, logins)
    try:
        yield page.local_url
    finally:
        page.close()


@pytest.fixture(scope="module")
def real_url(real_lab):
    with serving(ModelHost(real_lab)) as url:
        yield url


@pytest.fixture
def visit(browser):
    """Opens a URL. Any script error, dialog or request to another host fails the test."""
    faults, contexts = [], []

    def open_page(url, width=1366):
        contexts.append(browser.new_context(viewport={"width": width, "height": 768}))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        allowed = (url.partition("#")[0], "data:", "blob:")
        page.on("request", lambda request: request.url.startswith(allowed) or faults.append(request.url))
        page.goto(url)
        expect(page.locator("#status .status")).to_be_visible()
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []
