"""A report's table as HTML."""

from collections.abc import Sequence

from canvas_core.figures.markup.text import escape
from canvas_core.study.table import Cell, Column, Table


def listing(table: Table) -> str:
    """An interval stands in its value's cell."""
    shown = [column for column in table.columns if column.role not in ("low", "high")]
    head = "".join(f'<th scope="col" class="is-{column.role}">{escape(column.heading)}</th>' for column in shown)
    rows = "".join(f"<tr>{_cells(table.columns, row)}</tr>" for row in table.rows)
    return (
        '<div class="scrolled" tabindex="0">'
        f'<table class="figures"><thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table></div>'
    )


def formatted(cell: Cell, specification: str = "") -> str:
    if cell is None or isinstance(cell, str):
        return "–" if cell is None else escape(cell)
    return format(cell, specification).replace("-", "−")


def _cells(columns: Sequence[Column], row: Sequence[Cell]) -> str:
    cells: list[tuple[str, str]] = []
    for index, (column, cell) in enumerate(zip(columns, row, strict=True)):
        if column.role == "low" and cell is not None:
            role, value = cells.pop()
            ends = " to ".join(formatted(end, column.format) for end in row[index : index + 2])
            cells.append((role, f"{value} <small>{ends}</small>"))
        elif column.role not in ("low", "high"):
            cells.append((column.role, formatted(cell, column.format)))
    return "".join(
        f'<td class="is-{role}" dir="{"ltr" if role == "value" else "auto"}">{text}</td>' for role, text in cells
    )
