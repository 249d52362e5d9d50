"""What stands around the experiment: title, model status, examples and credits."""

from collections.abc import Sequence

from canvas_core.figures.markup.text import escape
from canvas_core.tagging import language_name
from ui.examples import PageExample
from ui.hosting.host import ModelHost


def title() -> str:
    return (
        '<div class="title"><h1>CANVAS <span>Lab</span></h1>'
        "<p>Mix two languages in one question, and see what the model makes of it.</p></div>"
    )


def login() -> str:
    """Gives the login screen's text, with its own title and style, since that screen has none of the page's."""
    return (
        '<title>Log in to CANVAS Lab</title><strong style="font-size:1.5em">CANVAS Lab</strong><br>'
        "Ask whoever runs this server for a name and a password."
    )


def account(name: str | None) -> str:
    # Several people may share a name, and Gradio would otherwise log them all out.
    link = '<a href="logout?all_session=false">Log out</a>'
    return f'<p class="hint account">Logged in as {escape(name)}. {link}</p>' if name else ""


def status(models: ModelHost) -> str:
    state, lab = models.state, models.lab
    if state == "loading":
        step = models.progress
        value = "" if step.fraction is None else f' value="{step.fraction:.3f}"'
        bar = f'<progress aria-label="Loading the model"{value}></progress>'
        return f'<div class="status loading"><span>{escape(step.message)}</span>{bar}</div>'
    if lab is None:
        kind = 'class="status absent"' if state == "no-model" else 'class="status failed" role="alert"'
        return f"<div {kind}><b>No model</b><span>{escape(models.failure or '')}</span></div>"
    info = lab.info
    remarks = _remark("not the first choice", info.passed_over) + _remark("quantised to fit", [info.quantize_reason])
    remarks += _remark("GPU not used", [info.unused_gpu]) + _remark("not switched", [models.switch_failure])
    return (
        f'<div class="status ready"><b>{escape(info.name)}</b>'
        f"<div><span>{escape(info.summary())}</span>{remarks}</div></div>"
    )


def _remark(summary: str, reasons: Sequence[str | None]) -> str:
    paragraphs = "".join(f"<p>{escape(reason)}</p>" for reason in reasons if reason)
    return paragraphs and f"<details><summary>{summary}</summary><div>{paragraphs}</div></details>"


def byline(model: str) -> str:
    """Names the model under its answers, since the status may name another model by the time they are read."""
    return f'<p class="hint byline">Written by {escape(model)}</p>'


def example_buttons(examples: Sequence[PageExample]) -> str:
    buttons = "".join(_example_button(number, example) for number, example in enumerate(examples))
    return f'<div class="examples" role="group" aria-label="Examples"><span>Try</span>{buttons}</div>'


def _example_button(number: int, example: PageExample) -> str:
    name = language_name(example.language)
    label = f"{name} words" if example.frame == "source" else name
    hint = f"{example.question}\n{'English' if example.frame == 'source' else name} grammar"
    badge = ""
    if example.effect:
        badge = f'<em class="{example.effect}">CANVAS can {example.effect} it</em>'
        hint += f"\nSeen on {example.seen_on}; other models may differ"
    return f'<button type="button" data-number="{number}" title="{escape(hint)}">{label}{badge}</button>'


def credits() -> str:
    return (
        '<p class="credits">CANVAS and anchor bias are from Park, Yoon, Jun and Lee, '
        '<a href="https://arxiv.org/abs/2606.19668" rel="noreferrer">Code-Switching Reveals Language Anchoring in '
        "Multilingual LLMs</a>. This is an independent implementation. Word frequencies are from wordfreq "
        "(Robyn Speer, CC BY-SA 4.0). The examples are model-written.</p>"
    )
