from xml.etree import ElementTree

from matplotlib.image import imread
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


_CURVES = """lines => lines.map((line) => ({
    name: line.dataset.name, y: line.getAttribute("points").split(" ").map((point) => Number(point.split(",")[1])),
}))"""


def traces(page, chart):
    """A drawn chart's data, by trace name. The first screen's curve has four decimals."""
    if chart == "bias":
        expect(page.locator("#bias .curve")).to_be_visible()
        return {trace["name"]: trace for trace in page.locator("#bias polyline").evaluate_all(_CURVES)}
    page.locator(f"#{chart}").evaluate("chart => chart.dataset.plot && chart.scrollIntoView()")
    plot = page.locator(f"#{chart} .js-plotly-plot")
    expect(plot.locator(".main-svg").first).to_be_visible()
    return {trace.get("name"): trace for trace in plot.evaluate("element => element.data")}


def drawn(content):
    """Gradio sets new fields' values in the frame that first draws them. No person types sooner, but `fill` does."""
    expect(content).to_be_visible()
    content.evaluate("() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")


def go_to(page, name):
    tab = page.get_by_role("tab", name=name, exact=True)
    tab.click()
    drawn(page.locator(f"#{tab.get_attribute('aria-controls')} .block:visible").first)


def open_fold(page, name="More options"):
    button = page.get_by_role("button", name=name)
    if "open" not in button.get_attribute("class").split():
        button.click()
    drawn(page.locator(".gr-accordion", has=button).locator(".block:visible").first)


def downloaded(page, selector):
    with page.expect_download() as download:
        page.locator(selector).click()
    return download.value


def check_images(page, frame, name, *words):
    png, svg = (downloaded(page, f"{frame} [data-image={kind}]") for kind in ("png", "svg"))
    assert (png.suggested_filename, svg.suggested_filename) == (f"{name}.png", f"{name}.svg")
    pixels = imread(png.path(), format="png")
    assert pixels.shape[1] > 900 and pixels[0, 0].tolist() == [1, 1, 1, 1]
    assert (abs(pixels[..., :3] - [0, 0x99 / 255, 0x6F / 255]).max(axis=-1) < 0.02).any(), "CANVAS's colour"
    said = " ".join(ElementTree.parse(svg.path()).getroot().itertext())
    assert all(word in said for word in words)
