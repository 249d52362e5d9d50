"""The dashboard of some runs with every setting of its filters, for the HTML file and the figures to draw from."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple
from urllib.parse import urlencode

from canvas_core.figures.dashboards import drawing, report_page
from canvas_core.figures.dashboards.blocks import Block, Page
from canvas_core.figures.dashboards.runs import AnyRun, CrossturnRun, QuestionRun, shown
from canvas_core.figures.dashboards.view import View
from canvas_core.study.report import grouped
from canvas_core.study.table import Table
from canvas_core.tasks.crossturn.format import Run as StoredCrossturn
from canvas_core.tasks.questions.format import Run


class Drawn(NamedTuple):
    page: Page
    filters: dict[str, str]  # in the order in which the page asks for them
    view: View
    blocks: list[Block]


class Dashboard:
    def __init__(self, runs: Sequence[Run | StoredCrossturn], tables: Mapping[str, Table]) -> None:
        """`tables` are the report on these runs."""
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
        self.tables_page = Page("tables", "Tables", 80, partial(report_page.draw, tables))
        found = drawing.pages()
        self.pages = [*(found[key] for key in _page_keys(self.runs)), self.tables_page, found["papers"]]

    def views(self, page: Page, **fixed: str) -> Iterator[Drawn]:
        """Of each filter, the default comes first."""
        view = View(urlencode({"page": page.key} | fixed), self.runs, saved=True)
        blocks = drawing.blocks_of(page, view)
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
    """Those that have something to show."""
    asked = [run for run in runs if isinstance(run, QuestionRun) and run.answered]
    if any(run.plain for run in asked):
        yield "overview"
    if asked:
        yield from ("languages", "language", "models", "questions")
    if any(run.manifest.data.retrieval or run.on_dialogs for run in asked):
        yield "tasks"
    if any(isinstance(run, CrossturnRun) and run.replies for run in runs):
        yield "conversations"
