"""A page that is one file: it looks like the app, and opens with no server and no network."""

from collections.abc import Sequence

from canvas_core.data_files import ASSETS
from canvas_core.figures.markup.text import escape
from canvas_core.figures.style import page_variables

_STYLES = ("standalone/document.css", "page/page.css", "page/markup.css", "page/results.css")
# Whatever the file holds, the browser asks nobody for anything.
_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"
_THEME = 'document.body.classList.toggle("dark", matchMedia("(prefers-color-scheme: dark)").matches)'


def document(title: str, body: str, styles: Sequence[str] = (), scripts: Sequence[str] = ()) -> str:
    """`title` is text and `body` markup. `styles` and `scripts` are code, and the scripts run after the body."""
    css = "\n".join([page_variables(), *map(asset, _STYLES), *styles])
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{css}</style></head>\n"
        f"<body><script>{_THEME}</script><main>{body}</main>\n"
        f"{''.join(f'<script>{script}</script>' for script in scripts)}</body></html>\n"
    )


def asset(name: str) -> str:
    return (ASSETS / name).read_text("utf-8")
