"""Gradio's components as every tab sets them up."""

from typing import Any

import gradio as gr


def html(value: str = "", js_on_load: str | None = None, **options: Any) -> gr.HTML:
    """A component for our own markup, without Gradio's prose styles and click events."""
    return gr.HTML(value, apply_default_css=False, js_on_load=js_on_load, **options)


def plot(elem_id: str) -> gr.Plot:
    return gr.Plot(show_label=False, container=False, elem_id=elem_id, elem_classes="chart")
