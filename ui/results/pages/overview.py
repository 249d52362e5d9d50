"""The findings in brief."""

from collections.abc import Iterator

from canvas_core.bench.report import overview
from ui.results.blocks import Block, Chart, Page, Source
from ui.results.view import View


def _draw(view: View) -> Iterator[Block]:
    for run in view.runs:
        yield Chart(run.key, run.label, Source("measured", run.key, run.model, run.progress), run.of(overview.answers))


PAGE = Page(key="overview", title="Overview", order=10, draw=_draw)
