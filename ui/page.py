"""The whole page: its parts, its look and how it is served."""

import gradio as gr

from canvas_core.data_files import ASSETS
from ui import routes
from ui.events import INSTANT
from ui.figures.style import colour_variables
from ui.host import ModelHost
from ui.live import tab
from ui.markup import frame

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


def build(models: ModelHost) -> gr.Blocks:
    with gr.Blocks(title="CANVAS Lab", analytics_enabled=False, fill_width=True) as page:
        with gr.Row(elem_id="masthead"):
            gr.HTML(frame.title(), apply_default_css=False)
            status = gr.HTML(elem_id="status", apply_default_css=False)
        tab.build(page, models)
        gr.HTML(frame.credits(), apply_default_css=False)
        routes.register(models)

        clock = gr.Timer(0.5)

        def poll() -> tuple[str, gr.Timer]:
            settled = models.settled.is_set()
            return frame.status(models), gr.Timer(active=not settled)

        gr.on([page.load, clock.tick], poll, None, [status, clock], **INSTANT)
    return page


def launch(page: gr.Blocks, host: str, port: int | None) -> None:
    """Starts serving and returns."""
    page.launch(
        server_name=host,
        server_port=port,
        prevent_thread_lock=True,
        theme=_THEME,
        css=colour_variables() + _joined("*.css"),
        head=f"<script>{_joined('*.js')}</script>",
        favicon_path=_FILES / "icon.svg",
        footer_links=["api"],
        run_history=False,
        enable_monitoring=False,
        ssr_mode=False,
        # Nothing is uploaded, but the upload route is always there.
        max_file_size=1,
    )


def _joined(pattern: str) -> str:
    """The whole page's file first, so that each part's can build on it."""
    files = sorted(_FILES.glob(pattern), key=lambda path: (path.stem != "page", path.name))
    return "\n".join(path.read_text("utf-8") for path in files)
