"""How the page is served."""

import gradio as gr

from ui.page import look
from ui.results.uploads import MAX_UPLOAD_BYTES


def launch(page: gr.Blocks, host: str, port: int | None) -> None:
    """Starts serving and returns."""
    page.launch(
        server_name=host,
        server_port=port,
        prevent_thread_lock=True,
        footer_links=["api"],
        run_history=False,
        enable_monitoring=False,
        ssr_mode=False,
        max_file_size=MAX_UPLOAD_BYTES,
        **look(),
    )
