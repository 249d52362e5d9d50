"""The whole page: its tabs and its look."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gradio as gr

from canvas_core.data_files import ASSETS
from canvas_core.figures.style import page_variables
from ui import picker, routes
from ui.audit import tab as audit
from ui.components import html, plotly_address
from ui.conversation import tab as conversation
from ui.hosting.events import INSTANT
from ui.hosting.host import ModelHost
from ui.live import tab as live
from ui.markup import glossary, how, masthead
from ui.results import tab as results
from ui.upload import tab as upload

_FILES = ASSETS / "page"
# System fonts, so that the page asks no other host for anything.
_THEME = gr.themes.Base(
    primary_hue="emerald",
    neutral_hue="slate",
    font=["ui-sans-serif", "system-ui", "sans-serif"],
    font_mono=["ui-monospace", "monospace"],
    radius_size="lg",
).set(
    button_primary_background_fill="*primary_700",
    button_primary_background_fill_hover="*primary_800",
    button_primary_background_fill_dark="*primary_700",
    button_primary_text_color="white",
    input_border_width="1px",
    input_border_color_focus="*primary_600",
    input_border_color_focus_dark="*primary_500",
)


def build(models: ModelHost, runs: Sequence[Path] = ()) -> gr.Blocks:
    """Builds the page. `runs` are run folders, or folders of them, that join the shipped ones in the results."""
    with gr.Blocks(title="CANVAS Lab", analytics_enabled=False, fill_width=True) as page:
        page.load(None, js="() => window.canvasConnection.watch()", **INSTANT)
        with gr.Row(elem_id="masthead"):
            gr.HTML(masthead.title(), apply_default_css=False)
            picker.build(page, models)
        with gr.Tabs(elem_id="tabs", overflow_behavior="wrap"):
            with _tab("ask", "Ask"):
                live.build(page, models)
            with _tab("conversation", "Conversation"):
                conversation.build(page, models)
            with _tab("results", "Results"):
                results.build(runs, models)
            # This tab is drawn at once, since a study goes on after a reload whichever tab is open.
            with _tab("own", "Your own questions", render_children=True):
                upload.build(models)
            with _tab("audit", "Audit a chat log"):
                audit.build()
            with _tab("how", "How it works"):
                html(how.explainer())
            with _tab("glossary", "Glossary"):
                html(glossary.explainer(), js_on_load="window.canvasGlossary(element);")
        page.load(None, js="() => window.canvasResults.follow()", **INSTANT)
        gr.HTML(masthead.credits(), apply_default_css=False)
        routes.register(models)
    return page


def look() -> dict[str, Any]:
    """The arguments of Gradio's `launch` that decide how the page looks."""
    return {
        "theme": _THEME,
        "css": page_variables() + _joined("*.css"),
        "head": f"""<meta name="plotly" content="{plotly_address()}"><script>{_joined("*.js")}</script>""",
        "favicon_path": _FILES / "icon.svg",
    }


def _tab(name: str, label: str, **options: Any) -> gr.Tab:
    """Makes a tab with the id that results.js finds it by, to keep its name in the address."""
    return gr.Tab(label, id=name, elem_id=f"tab-{name}", **options)


def _joined(pattern: str) -> str:
    """Joins the page's styles or scripts. The whole page's file comes first, so that the others can build on it."""
    files = sorted(_FILES.glob(pattern), key=lambda path: (path.stem != "page", path.name))
    return "\n".join(path.read_text("utf-8") for path in files)
