"""What a dashboard page is made of."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from canvas_core.figures.dashboards.view import View
from canvas_core.study.table import Table


@dataclass(frozen=True)
class Source:
    """Where a chart's figures come from. One chart never holds both kinds."""

    kind: Literal["reported", "measured"]
    origin: str  # the paper and its table, or the run and its data
    model: str
    n: str  # with its unit: "384 of 1,920 rows"

    @property
    def line(self) -> str:
        return f"{self.origin} · {self.model} · n = {self.n}"


@dataclass(frozen=True)
class RunSource(Source):
    runs: tuple[str, ...]  # their keys, which name the chart's files


@dataclass(frozen=True)
class Chart:
    key: str  # unique on its page: ends the names of its files, and its element is `#chart-KEY`
    title: str
    source: Source
    table: Table | Callable[[], Table]  # the download. A long one can be made only when it is asked for
    figure: Any = None  # from `charts`, or a `go.Figure`. Without one, the table is shown
    caption: str = ""  # markup
    markup: str = ""  # shown in place of a figure or the table

    def data(self) -> Table:
        return self.table if isinstance(self.table, Table) else self.table()


class Beside:
    """Blocks in one row, or one above the other on a narrow screen."""

    def __init__(self, *blocks: Chart | str) -> None:
        self.blocks = blocks


Block = Chart | Beside | str


@dataclass(frozen=True)
class Page:
    key: str
    title: str
    order: int  # its place among the pages: the overview is 10, and the paper's tables are 90
    draw: Callable[[View], Iterable[Block]]
    browser_filters: tuple[str, ...] = ()  # in a saved file, a script applies these to the list on the page


def charts_in(blocks: Iterable[Block]) -> Iterator[Chart]:
    for block in blocks:
        if isinstance(block, Beside):
            yield from charts_in(block.blocks)
        elif isinstance(block, Chart):
            yield block


def section(title: str, markup: str = "") -> str:
    """A heading, with a paragraph under it. Both are markup."""
    paragraph = f"<p>{markup}</p>" if markup else ""
    return f'<header class="section"><h2>{title}</h2>{paragraph}</header>'


def missing(markup: str) -> str:
    """Stands where a chart would, and says why there is none."""
    return f'<p class="missing">{markup}</p>'
