"""From an address to a drawn page: finding the page, and putting the frame around it and around each chart."""

import pkgutil
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from importlib import import_module
from itertools import product
from typing import Any
from urllib.parse import urlencode

from canvas_core.errors import InputError
from canvas_core.figures.dashboards import pages as package
from canvas_core.figures.dashboards.page import (
    MAX_SEARCH_CHARS,
    Beside,
    Block,
    Chart,
    Filter,
    Page,
    RunSource,
    View,
    charts_in,
)
from canvas_core.figures.dashboards.runs import AnyRun
from canvas_core.figures.dashboards.selection import ROWS
from canvas_core.figures.markup.document import listing
from canvas_core.figures.markup.text import alert, caption, escape

_KINDS = {"reported": "Reported by the paper", "measured": "Measured here"}
_RUN_FILTERS = ("run", "data", "model", "language", "ours", "dialogs")


@cache
def pages() -> dict[str, Page]:
    modules = (import_module(f"{package.__name__}.{each.name}") for each in pkgutil.iter_modules(package.__path__))
    return {page.key: page for page in sorted((module.PAGE for module in modules), key=lambda page: page.order)}


def page_of(view: View) -> Page:
    first = next(iter(pages().values()))
    if (key := view.given.get("page", first.key)) not in pages():
        view.notices.append(f"There is no page “{key[:80]}”, so this shows the first one.")
    view.given["page"] = key if key in pages() else first.key
    return pages()[view.given["page"]]


def blocks_of(page: Page, view: View) -> list[Block]:
    return list(_blocks(page, view))


def _blocks(page: Page, view: View) -> Iterator[Block]:
    try:
        yield from page.draw(view)
    except InputError as error:
        yield alert(str(error))


def drawn(view: View) -> dict[str, Any]:
    """What the browser shows. The head is apart, so that a search box can stay while the rest is replaced."""
    page = page_of(view)
    blocks = blocks_of(page, view)
    notices = "".join(f'<p class="notice" role="status">{escape(notice)}</p>' for notice in view.notices)
    return {
        "head": head(page, view, pages().values()),
        "body": notices + "".join(map(markup, blocks)),
        "figures": {chart.key: chart.figure for chart in charts_in(blocks) if chart.figure is not None},
    }


def warming(runs: Sequence[AnyRun]) -> Iterator[Block]:
    """Draws every page for every run, a block at a time, so that no later change of a filter waits for a table."""
    for rows, page in product(ROWS, pages().values()):
        view = View(urlencode({"page": page.key, "rows": rows}), runs)
        yield from _blocks(page, view)
        for each in view.filters:
            for key in each.options if each.name in _RUN_FILTERS else ():
                yield from _blocks(page, View(view.link(None, **{each.name: key}), runs))


def head(current: Page, view: View, among: Iterable[Page]) -> str:
    """The links to the other pages, and the filters of one that has been drawn."""
    links = "".join(
        f'<a href="{escape(view.link(page.key))}" aria-current="{"page" if page is current else "false"}">'
        f"{escape(page.title)}</a>"
        for page in among
    )
    filters = "".join(map(_control, view.filters))
    return (
        f'<nav class="pages" aria-label="Results">{links}</nav>'
        f'<div class="filters" data-page="{current.key}">{filters}</div>'
    )


def _control(each: Filter) -> str:
    named = f'name="{each.name}" id="filter-{each.name}"'
    control = f'<input type="search" {named} value="{escape(each.value)}" maxlength="{MAX_SEARCH_CHARS}" dir="auto">'
    if each.options:
        options = "".join(
            f'<option value="{escape(value)}"{" selected" if value == each.value else ""}>{escape(label)}</option>'
            for value, label in each.options.items()
        )
        control = f"<select {named}>{options}</select>"
    return f'<div><label for="filter-{each.name}">{escape(each.label)}</label>{control}</div>'


def markup(block: Block) -> str:
    if isinstance(block, Beside):
        return f'<div class="beside">{"".join(map(markup, block.blocks))}</div>'
    return _framed(block) if isinstance(block, Chart) else block


def _framed(chart: Chart) -> str:
    source, key, title = chart.source, escape(chart.key), escape(chart.title)
    if chart.figure is None:
        body = chart.markup or listing(chart.data())
    else:
        body = f'<div class="chart" data-figure="{key}" role="img" aria-label="{title}"></div>'
    images = "".join(
        f'<button type="button" data-image="{kind.lower()}" aria-label="Save as {kind}: {title}">{kind}</button>'
        for kind in (() if chart.figure is None else ("PNG", "SVG"))
    )
    runs = source.runs if isinstance(source, RunSource) else ()
    named = escape(f"{len(runs)}-runs" if len(runs) > 1 else "".join(runs))
    return (
        f'<figure class="framed {source.kind}" id="chart-{key}" data-runs="{named}">'
        f'<header><h3>{title}</h3><span class="kind">{_KINDS[source.kind]}</span></header>'
        f"{body}{caption(chart.caption) if chart.caption else ''}"
        f"<figcaption><span>{escape(source.line)}</span>{images}"
        f'<button type="button" data-download="{key}" aria-label="Download CSV: {title}">CSV</button></figcaption>'
        "</figure>"
    )
