"""Any of the papers' tables, as printed."""

from collections.abc import Iterator

from canvas_core.figures.dashboards import paper
from canvas_core.figures.dashboards.page import Block, Page, View, section
from canvas_core.figures.markup.document import listing
from canvas_core.figures.markup.text import escape
from canvas_core.reports.papers import reported_tables

_PAPERS = {"canvas": "CANVAS", "crossturn": "Cross-turn"}


def _draw(view: View) -> Iterator[Block]:
    tables = {f"{each.paper}-{each.number}": each for each in reported_tables()}
    labels = {key: f"{_PAPERS[each.paper]} Table {each.number}: {each.title}" for key, each in tables.items()}
    key = view.choose("table", "Table", labels, default="canvas-2")
    printed = tables[key]
    yield section(escape(printed.title), escape(paper.description(printed)))
    markup = listing(paper.as_printed(printed))
    yield paper.chart(printed, key, f"Table {printed.number}", None, escape(f"{printed.citation}."), markup)


PAGE = Page(key="papers", title="The papers’ tables", order=90, draw=_draw)
