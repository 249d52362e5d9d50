"""Any of the papers' tables, as printed."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from canvas_core.figures.dashboards import paper
from canvas_core.figures.dashboards.blocks import Block, Page, section
from canvas_core.figures.dashboards.selection import named
from canvas_core.figures.dashboards.view import View
from canvas_core.figures.markup.tables import listing
from canvas_core.figures.markup.text import escape
from canvas_core.study.reported import ReportedTable, reported_tables
from canvas_core.study.table import Column, Table, TableRow, keys, table

_PAPERS = {"canvas": "CANVAS", "crossturn": "Cross-turn"}
_NOT_DIMENSIONS = ("paper", "table", "kind", "value", "printed")
_COLUMNS_THAT_FIT = 10


def _draw(view: View) -> Iterator[Block]:
    tables = {f"{each.paper}-{each.number}": each for each in reported_tables()}
    labels = {key: f"{_PAPERS[each.paper]} Table {each.number}: {each.title}" for key, each in tables.items()}
    key = view.choose("table", "Table", labels, default="canvas-2")
    printed = tables[key]
    yield section(escape(printed.title), escape(printed.description))
    markup = listing(_wide(printed))
    yield paper.chart(printed, key, f"Table {printed.number}", None, escape(f"{printed.citation}."), markup)


def _wide(printed: ReportedTable) -> Table:
    """From one number a line to a grid: the fullest of those that fit the page."""
    rows = [named([row])[0] if printed.paper == "canvas" else row for row in printed.rows]
    dimensions = [name for name in printed.columns if name not in _NOT_DIMENSIONS and len(_seen(rows, [name])) > 1]

    def waste(down: Sequence[str]) -> int:
        width = len(down) + len(_seen(rows, [name for name in dimensions if name not in down]))
        return width * len(_seen(rows, down)) + 20 * max(0, width - _COLUMNS_THAT_FIT)

    kinds = [name for name in dimensions if name != "measure"]
    down = min((each for size in range(len(kinds)) for each in combinations(kinds, size + 1)), key=waste, default=())
    across = [name for name in printed.columns if name not in down and (name in dimensions or name == "measure")]
    cells = {(_key(row, down), _key(row, across)): row["printed"].replace("-", "−") for row in rows}
    headings = _seen(rows, across)
    columns = [Column(name=str(each), heading=" ".join(filter(None, each))) for each in headings]
    lines = ([*line, *(cells.get((line, heading)) for heading in headings)] for line in _seen(rows, down))
    return table(printed.title, "", [*keys(*down), *columns], lines)


def _key(row: TableRow, names: Sequence[str]) -> tuple[str, ...]:
    return tuple(row[name] for name in names)


def _seen(rows: Sequence[TableRow], names: Sequence[str]) -> list[tuple[str, ...]]:
    return list(dict.fromkeys(_key(row, names) for row in rows))


PAGE = Page(key="papers", title="The papers’ tables", order=90, draw=_draw)
