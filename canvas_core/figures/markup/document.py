"""A report as HTML: its tables, and a page that is one file and opens with no server."""

from collections.abc import Iterator, Sequence

from canvas_core.data_files import ASSETS
from canvas_core.figures.columns import Folded, folded
from canvas_core.figures.markup.text import escape
from canvas_core.figures.style import page_variables
from canvas_core.reports.table import Cell, Table

_STYLES = ("standalone/document.css", "page/page.css", "page/markup.css", "page/results.css")
# Whatever the file holds, the browser asks nobody for anything.
_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"
_THEME = 'document.body.classList.toggle("dark", matchMedia("(prefers-color-scheme: dark)").matches)'


def listing(table: Table) -> str:
    """Gives a table as HTML, with each interval in its value's cell."""
    shown = folded(table)
    head = "".join(f'<th scope="col" class="is-{column.role}">{escape(column.heading)}</th>' for column, *_ in shown)
    rows = "".join(f"<tr>{''.join(cells)}</tr>" for cells in zip(*map(_cells, shown), strict=True))
    return (
        '<div class="scrolled" tabindex="0">'
        f'<table class="figures"><thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table></div>'
    )


def formatted(cell: Cell, specification: str = "") -> str:
    if cell is None or isinstance(cell, str):
        return "–" if cell is None else escape(cell)
    return format(cell, specification).replace("-", "−")


def _cells(shown: Folded) -> Iterator[str]:
    role, specification = shown.column.role, shown.column.format
    for cell, ends in zip(shown.cells, shown.intervals, strict=True):
        span = f" <small>{' to '.join(formatted(end, specification) for end in ends)}</small>" if ends else ""
        direction = "ltr" if role == "value" else "auto"
        yield f'<td class="is-{role}" dir="{direction}">{formatted(cell, specification)}{span}</td>'


def document(title: str, body: str, styles: Sequence[str] = (), scripts: Sequence[str] = ()) -> str:
    """Gives a whole HTML page. `title` is text and `body` markup. `styles` and `scripts` are code to include."""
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
