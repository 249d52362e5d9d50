"""A dashboard as one file. Every view is drawn beforehand, and `assets/standalone` shows the one that is chosen."""

import base64
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import urlencode

from plotly.io.json import to_json_plotly
from plotly.offline import get_plotlyjs

from canvas_core.figures.dashboards import charts, comparisons, names, render
from canvas_core.figures.dashboards.page import Beside, Block, Chart, Page, Source, View, charts_in, section
from canvas_core.figures.dashboards.runs import AnyRun, CrossturnRun, QuestionRun, shown
from canvas_core.figures.dashboards.selection import CORRECT, by_column, scored_source, series_by, source
from canvas_core.figures.markup.document import asset, document
from canvas_core.figures.markup.text import escape
from canvas_core.reports.table import Table, grouped, table_csv
from canvas_core.study.format import package_version
from canvas_core.tasks.crossturn.format import ConversationRun
from canvas_core.tasks.questions.format import Run
from canvas_core.tasks.questions.report.accuracy import ACCURACY, is_accuracy
from canvas_core.tasks.questions.report.runs import label_runs

# What each of these tables is divided by.
_CHARTED = {"against": "condition", "against-by-language": "language", "by-column": "value"}
_MOST_LINES = 20

_SCRIPTS = ("page/results.js", "page/images.js", "standalone/dashboard.js")


def draw(tables: Mapping[str, Table], view: View) -> Iterator[Block]:
    yield section("The report’s tables", "Small figures are 95% intervals. Table numbers are those of the papers.")
    origin = _origin(view)
    for key, table in tables.items():
        if key in _CHARTED:
            yield Beside(*_differences(key, table, view.runs))
        yield Chart(f"table-{key}", table.title, origin, table, caption=escape(table.note))


def _after_accuracy(table: Table, page: Page, view: View) -> Iterator[Block]:
    yield Chart(f"table-{ACCURACY}", table.title, _origin(view), table, caption=escape(table.note))
    yield from page.draw(view)


def _origin(view: View) -> Source:
    if view.runs:
        return source(view.runs, (len(run.stored.records) for run in view.runs))
    runs = view.crossturn_runs
    models = ", ".join(dict.fromkeys(run.model for run in runs))
    return Source("measured", names.listed([run.key for run in runs]), models, " + ".join(run.size for run in runs))


def _differences(key: str, table: Table, runs: Sequence[QuestionRun]) -> Iterator[Chart]:
    down = _CHARTED[key]
    for run, labelled in zip(runs, label_runs([run.stored for run in runs]), strict=True):
        if not (rows := (own := table.where(run=labelled.name)).records()):
            continue
        lines = list(by_column(rows, down))
        drawn = [row for row in rows if row[down] in lines[:_MOST_LINES]]
        rival = names.variant(rows[0]["against"])
        axis = f"{CORRECT.label} minus {rival}’s, points"
        figure = charts.intervals(series_by("variant", drawn), down, CORRECT.gain, axis)
        cut = f" Only the first {_MOST_LINES} of {len(lines):,} are drawn." if len(lines) > _MOST_LINES else ""
        name = f"{key}-{run.key}" if len(runs) > 1 else key
        yield Chart(name, table.title, scored_source([run]), own, figure, comparisons.INTERVALS + cut)


class Drawn(NamedTuple):
    page: Page
    filters: dict[str, str]  # in the order in which the page asks for them
    view: View
    blocks: list[Block]


class Dashboard:
    def __init__(self, runs: Sequence[Run | ConversationRun], tables: Mapping[str, Table]) -> None:
        """Sets up the dashboard of some runs. `tables` are the report on them."""
        self.runs: list[AnyRun] = []
        for folder, run in {run.folder.resolve(): run for run in runs}.items():
            key = folder.name.removesuffix(".zip")
            while any(other.key == key for other in self.runs):
                key += "+"
            self.runs.append(shown(run, key, whose=key))
            self.runs[-1].says_whose = False
        # A folder's name takes room in a figure, so it is there only where it tells two runs apart.
        for alike in grouped(self.runs, lambda run: run.label).values():
            for each in alike:
                each.says_whose = len(alike) > 1
        self.tables_page = Page("tables", "Tables", 80, partial(draw, tables))
        found = render.pages()
        self.pages = [*(found[key] for key in _page_keys(self.runs)), self.tables_page, found["papers"]]
        if any(is_accuracy(*each) for each in tables.items()) and self.pages[0] is not self.tables_page:
            self.pages[0] = replace(self.pages[0], draw=partial(_after_accuracy, tables[ACCURACY], self.pages[0]))

    def views(self, page: Page, **fixed: str) -> Iterator[Drawn]:
        """Draws a page for every combination of its filters' values, with each filter's default first."""
        view = View(urlencode({"page": page.key} | fixed), self.runs, saved=True)
        blocks = render.blocks_of(page, view)
        free = next((each for each in view.filters if each.name not in (*fixed, *page.browser_filters)), None)
        if free is None:
            yield Drawn(page, fixed, view, blocks)
            return
        for value in dict.fromkeys([free.value, *free.options]):
            yield from self.views(page, **fixed, **{free.name: value})

    @property
    def title(self) -> str:
        return ", ".join(run.key for run in self.runs)


def _page_keys(runs: Sequence[AnyRun]) -> Iterator[str]:
    """Yields the keys of the pages that have something to show for these runs."""
    asked = [run for run in runs if isinstance(run, QuestionRun) and run.answered]
    if any(run.ranks_methods for run in asked):
        yield "overview"
    if asked:
        yield from ("languages", "language", "models", "questions")
    if any(run.manifest.data.retrieval or run.on_dialogs for run in asked):
        yield "tasks"
    if any(isinstance(run, CrossturnRun) and run.replies for run in runs):
        yield "conversations"


def dashboard_html(dashboard: Dashboard) -> bytes:
    # Most charts are the same in many views, so each is stored once, as JSON that cannot end its script element.
    parts: dict[str, int] = {}

    def part(value: Any) -> int:
        text = json.dumps(value, ensure_ascii=False) if isinstance(value, str) else to_json_plotly(value)
        return parts.setdefault(text.replace("</", "<\\/").replace("<!", "\\u003c!"), len(parts))

    def stored(drawn: Drawn) -> dict[str, Any]:
        charts = list(charts_in(drawn.blocks))
        return {
            "filters": [("page", drawn.page.key), *drawn.filters.items()],
            "head": part(render.head(drawn.page, drawn.view, dashboard.pages)),
            "body": [part(render.markup(block)) for block in drawn.blocks],
            "figures": {chart.key: part(chart.figure) for chart in charts if chart.figure is not None},
            "tables": {chart.key: part(base64.b64encode(table_csv(chart.data())).decode()) for chart in charts},
        }

    views = [stored(drawn) for page in dashboard.pages for drawn in dashboard.views(page)]
    # The tables are also written out, for a mail program's preview, which runs no script.
    tables = "".join(map(render.markup, next(dashboard.views(dashboard.tables_page)).blocks))
    body = (
        f'<div class="title"><h1>CANVAS <span>Lab</span></h1><p>{escape(dashboard.title)} · '
        f"saved by version {escape(package_version('canvas-lab') or 'unknown')}</p></div>"
        '<div class="dashboard"><div class="dashboard-head"></div><div class="dashboard-body"><noscript>'
        f'<p class="notice">The charts need JavaScript.</p>{tables}</noscript></div></div>'
        f'<script type="application/json" id="views">{{"views":{to_json_plotly(views)},"parts":[{",".join(parts)}]}}'
        "</script>"
    )
    page = document(f"{dashboard.title} · CANVAS Lab", body, scripts=[get_plotlyjs(), *map(asset, _SCRIPTS)])
    return page.encode(errors="replace")
