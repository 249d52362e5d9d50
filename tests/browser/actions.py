from playwright.sync_api import expect


def question_box(page):
    return page.get_by_label("Your question")


def run(page, question=None):
    """Runs and waits for this run's end, not for the last one's."""
    if question is not None:
        question_box(page).fill(question)
    page.evaluate("document.querySelector('[data-state]')?.removeAttribute('data-state')")
    page.locator("#run").click()
    finished(page)


def finished(page):
    expect(page.locator("[data-state=done]")).to_be_visible()
    expect(page.locator(".share-link")).to_be_visible()


def answer(page, variant):
    return page.locator(f".answer.{variant} .answer-text")


def traces(page, chart):
    """A drawn chart's data, by trace name."""
    drawn = page.locator(f"#{chart} .js-plotly-plot")
    expect(drawn.locator(".main-svg").first).to_be_visible()
    return {trace.get("name"): trace for trace in drawn.evaluate("element => element.data")}


def open_fold(page, name):
    page.get_by_role("button", name=name).click()
