"""Every part of the page, held to WCAG 2.2 AA by axe-core: light on a laptop, and dark on a phone."""

import pytest
from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import expect

from canvas_core import Request
from canvas_core.figures.dashboards.render import pages
from tests.browser.actions import finished, go_to, open_fold, traces
from tests.browser.conftest import PATIENCE_MS, serving
from tests.browser.test_results import drawn
from tests.browser.test_upload import questions, says, upload
from ui.hosting.host import ModelHost
from ui.hosting.model_list import ModelList
from ui.links import fragment
from ui.upload import study

WCAG_AA = {"runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"], "resultTypes": ["violations"]}
# axe leaves text in a chart undecided, since it cannot tell what is behind it.
CONTRASTS = """texts => texts.map((text) => {
    const colour = (css) => new axe.commons.color.Color().parseString(css);
    const style = getComputedStyle(text);
    return axe.commons.color.getContrast(colour(style.getPropertyValue("--card").trim()), colour(style.fill));
})"""
REQUEST = Request(
    question="Who wrote 햄릿?",
    source_question="Who wrote Hamlet?",
    target_question="누가 햄릿을 썼나요?",
    other_frame="누가 Hamlet을 썼나요?",
    gold="Shakespeare",
    max_new_tokens=2,
    rand=True,
    recommend=True,
)


@pytest.fixture(scope="module")
def url(tiny_lab):
    with serving(ModelHost(tiny_lab, model_list=ModelList.of(["small"], None, "sesame", public=True))) as address:
        yield address


def violations(page):
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE_SCRIPT)
        # A colour that is halfway through a fade is not the page's.
        page.add_style_tag(content="*, ::before, ::after { transition: none !important; }")
    found = []
    for scheme, width in (("dark", 390), ("light", 1366)):
        page.set_viewport_size({"width": width, "height": 768})
        page.emulate_media(color_scheme=scheme)
        expect(page.locator("body.dark")).to_have_count(int(scheme == "dark"))
        page.wait_for_function("document.documentElement.scrollWidth <= innerWidth")
        for rule in page.evaluate("options => axe.run(options).then(each => each.violations)", WCAG_AA):
            found += [
                f"{scheme}, {rule['id']}: {each['html'][:200]} {each['failureSummary']}" for each in rule["nodes"]
            ]
    return found


def test_the_check_finds_a_fault_and_the_login_screen_has_none(browser):
    with serving(ModelHost.without_model(), logins=[("ann", "secret")]) as address, browser.new_page() as page:
        page.set_default_timeout(PATIENCE_MS)
        page.goto(address)
        page.get_by_role("button", name="Login").wait_for()
        expect(page).to_have_title("Log in to CANVAS Lab")
        page.get_by_label("username").fill("ann")
        page.get_by_label("password").fill("wrong")
        page.get_by_role("button", name="Login").click()
        expect(page.get_by_text("Incorrect Credentials")).to_be_visible()
        assert violations(page) == []
        page.add_style_tag(content="h2 { color: #888 !important; background: #999; }")
        assert "color-contrast" in "".join(violations(page))


def test_ask_with_every_fold_and_view_open(visit, url):
    page = visit(url + fragment(REQUEST))
    finished(page)
    open_fold(page)
    page.locator("details.how").evaluate_all("all => all.forEach((each) => { each.open = true; })")
    for view, shown in (("sweep", "table"), ("lens", "table"), ("forms", ".asked")):
        page.locator(f"#{view}-button").click()
        expect(page.locator(f"#{view} {shown}").first).to_be_visible()
    for chart in ("canvas-lean", "to-source", "sweep-chart-1", "forms-chart-0"):
        traces(page, chart)
    assert violations(page) == []
    assert min(page.locator(":is(#bias, #forms) text").evaluate_all(CONTRASTS)) >= 4.5
    page.get_by_label("Your question").fill("Who wrote 파우스트?")
    expect(page.locator("#results[data-stale]")).to_be_visible()
    assert violations(page) == []


def test_a_conversation_with_its_replies_and_settings(visit, url):
    page = visit(f"{url}#page=conversation")
    page.get_by_role("button", name="A rainy weekend").click()
    open_fold(page, "Reply and steering settings")
    page.get_by_label("number input for Reply length").fill("2")
    page.locator("#reply").click()
    expect(page.locator("[data-replies=done]")).to_be_visible()
    traces(page, "reply-lean")
    assert violations(page) == []


def test_every_dashboard(visit, url):
    page, found = visit(f"{url}#page=overview"), {}
    for key in pages():
        page.evaluate("key => location.hash = `page=${key}`", key)
        drawn(page, key)
        if key == "questions":
            page.locator(".questions > li a").first.click()
            traces(page, "chart-curves")
        found[key] = violations(page)
    assert found == {key: [] for key in pages()}


def test_the_other_tabs_and_the_picker(visit, url, monkeypatch):
    monkeypatch.setattr(study, "ANSWER_TOKENS", 2)
    page, found = visit(f"{url}#page=own"), []
    for name in ("first.csv", "second.csv"):
        upload(page, name, [*questions(1), ["1601", "x"]])
        says(page, f"{name}: 2 of 2 rows, finished")
    upload(page, "wrong.csv", [["title"]])
    expect(page.locator("#upload-refusal [role=alert]")).to_be_visible()
    page.get_by_text("Delete…").dblclick()
    page.get_by_text("Delete…").click()
    expect(page.get_by_role("button", name="Open first.csv")).to_be_visible()
    page.get_by_label("Mix with").click()
    page.get_by_role("option", name="Hindi").click()
    found += violations(page)
    page.keyboard.press("Escape")

    go_to(page, "Audit a chat log")
    page.get_by_role("button", name="Try an example").click()
    expect(page.locator(".audit-headline")).to_be_visible()
    found += violations(page)

    go_to(page, "How it works")
    expect(page.locator(".stages")).to_be_visible()
    found += violations(page)

    go_to(page, "Glossary")
    open_fold(page, "Change model")
    expect(page.locator("#switch")).to_be_visible()
    assert found + violations(page) == []
