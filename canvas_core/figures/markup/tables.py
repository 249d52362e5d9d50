"""A report's table as HTML."""

from collections.abc import Iterator

from canvas_core.figures.columns import Folded, folded
from canvas_core.figures.markup.text import escape
from canvas_core.study.table import Cell, Table


def listing(table: Table) -> str:
    """An interval stands in its value's cell."""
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
