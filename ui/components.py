"""Gradio's components as every tab uses them: our own markup, its charts, and fields that the browser keeps."""

import json
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import quote

import gradio as gr
import plotly.graph_objects as go

from canvas_core.figures.markup.text import escape
from ui.hosting.events import INSTANT

# The page loads this copy of Plotly. Scripts cannot reach Gradio's, whose Plot component is too slow for many charts.
_PLOTLY = Path(str(files("plotly") / "package_data" / "plotly.min.js"))


def html(value: str = "", js_on_load: str | None = None, **options: Any) -> gr.HTML:
    """A component for our own markup, without Gradio's prose styles and click events."""
    return gr.HTML(value, apply_default_css=False, js_on_load=js_on_load, **options)


def chart(elem_id: str, figure: go.Figure, kind: str = "") -> str:
    """A chart as markup, which charts.js draws when it comes into view."""
    data = escape(figure.to_json()).replace("&quot;", '"')
    height = f'style="--height:{figure.layout.height}px"'
    return f"""<div class="chart {kind}" id="{elem_id}" {height} data-plot='{data}'></div>"""


def plotly_address() -> str:
    """Serves Plotly's script, and gives its address under the page's root."""
    gr.set_static_paths(_PLOTLY)
    return f"gradio_api/file={quote(_PLOTLY.resolve().as_posix())}"


def keep(page: gr.Blocks, part: str, fields: Mapping[str, Any]) -> None:
    """Has the browser keep the fields' values. They are stored under `part` and their names, so neither may change."""
    boxes, name = list(fields.values()), json.dumps(part)
    known = json.dumps({each: described(box) for each, box in fields.items()})
    page.load(None, None, boxes, js=f"() => window.canvasKept.restore({name}, {known})", **INSTANT)
    saving = f"(...values) => window.canvasKept.save({name}, values)"
    gr.on([box.change for box in boxes], None, boxes, js=saving, **INSTANT)


def described(field: Any) -> dict[str, Any]:
    """What the browser needs to tell whether a stored value still fits the field."""
    about: dict[str, Any] = {"default": "" if field.value is None else field.value}
    if isinstance(field, gr.Dropdown):
        about["choices"] = [value for _, value in field.choices]
    if isinstance(field, gr.Slider):
        about["range"] = [field.minimum, field.maximum]
    return about
