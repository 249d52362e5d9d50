import os
import shutil
from contextlib import contextmanager
from urllib.parse import urljoin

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


@pytest.fixture(scope="session")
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


@pytest.fixture(scope="module")
def tiny_url(tiny_lab):
    with serving(ModelHost(tiny_lab)) as url:
        yield url


@pytest.fixture(scope="session")
def spare_tabs():
    """Tabs that tests have left open. One that has the page's scripts compiled opens it for 60% of the cost."""
    return []


@contextmanager
def visits(browser, spare):
    faults, opened = [], []

    def open_page(url, width=1366):
        page = spare.pop() if spare else _new_tab(browser)
        page.set_viewport_size({"width": width, "height": 768})
        page.set_default_timeout(PATIENCE_MS)
        root = urljoin(url, "/")

        def check(request):
            if not request.url.startswith((root, "data:", "blob:")):
                faults.append(request.url)

        listeners = [("pageerror", lambda error: faults.append(error)), ("request", check)]
        listeners.append(("dialog", lambda dialog: faults.append(dialog)))
        for listener in listeners:
            page.on(*listener)
        opened.append((page, root, listeners))
        page.goto(url)
        expect(page.locator("#status .status")).to_be_visible()
        return page

    yield open_page
    for page, root, listeners in opened:
        if page.context.pages == [page] and page.reusable:
            for listener in listeners:
                page.remove_listener(*listener)
            spare.append(_as_new(page, root))
        else:
            page.context.close()
    assert faults == []


def _new_tab(browser):
    page = browser.new_context().new_page()
    page.reusable, add_init_script = True, page.add_init_script

    def add_for_good(*args, **options):
        page.reusable = False
        return add_init_script(*args, **options)

    page.add_init_script = add_for_good
    return page


def _as_new(page, root):
    """Takes from a tab all that the page or a test has left in it."""
    page.unroute_all(behavior="ignoreErrors")
    page.context.set_offline(False)
    page.context.clear_cookies()
    page.emulate_media(color_scheme="light")
    # An empty document of the same origin, where no script can write the storage again.
    page.route(f"{root}empty", lambda route: route.fulfill(content_type="text/html", body=""), times=1)
    page.goto(f"{root}empty")
    page.evaluate("sessionStorage.clear(); localStorage.clear()")
    page.mouse.move(0, 0)
    return page


@pytest.fixture
def visit(browser, spare_tabs):
    """Opens a URL as a new visitor. Any script error, dialog or request to another host fails the test."""
    with visits(browser, spare_tabs) as open_page:
        yield open_page


@pytest.fixture(scope="module")
def shared_visit(browser, spare_tabs):
    """The same, for a page that the tests of a module share."""
    with visits(browser, spare_tabs) as open_page:
        yield open_page
