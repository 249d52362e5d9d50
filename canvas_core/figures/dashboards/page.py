"""A dashboard page: the filters that its address gives, and the blocks that it is made of."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal
from urllib.parse import parse_qsl, urlencode

from canvas_core.figures.dashboards.runs import AnyRun, CrossturnRun, QuestionRun
from canvas_core.reports.table import Table
from canvas_core.request import Request

MAX_SEARCH_CHARS = 200
# These follow the visitor from page to page.
_CARRIED = ("run", "rows", "score", "method")


@dataclass(frozen=True)
class Filter:
    name: str
    label: str
    value: str
    options: Mapping[str, str] = field(default_factory=dict)  # none for a search box


class View:
    def __init__(
        self,
        fragment: str = "",
        runs: Sequence[AnyRun] = (),
        live_address: Callable[[Request, Sequence[str]], str] | None = None,
        saved: bool = False,
    ) -> None:
        self.saved = saved  # whether it is drawn for a file, which is about the given runs alone and has no server
        self.live_address = live_address  # gives a question's address on the live page, where there is one
        self.live_model: str | None = None  # the model that answers on the live page, once it is loaded
        self.given = dict(parse_qsl(fragment.removeprefix("#")))
        asked = [run for run in runs if isinstance(run, QuestionRun) and not run.is_shipped_task]
        # A shipped run on tuning questions is there for its times alone.
        self.timing_runs = [run for run in asked if run.only_tuning and not run.whose]
        self.runs = [run for run in asked if run not in self.timing_runs]
        self.shipped_tasks = {run.key: run for run in runs if isinstance(run, QuestionRun) and run.is_shipped_task}
        self.crossturn_runs = [run for run in runs if isinstance(run, CrossturnRun)]
        self.filters: list[Filter] = []
        self.notices: list[str] = []

    def choose(self, name: str, label: str, options: Mapping[str, str], default: str | None = None) -> str:
        """Adds a filter and gives its value. `options` are labels by value, and by default the first is chosen.

        The names `page` and `q` are reserved.
        """
        value = default if default is not None and default in options else next(iter(options), "")
        if self.given.get(name, value) in options:
            value = self.given.get(name, value)
        elif options:
            self.notices.append(f"{label}: there is no “{self.given[name][:80]}” here, so this shows {options[value]}.")
        if options:
            self.filters.append(Filter(name, label, value, options))
        return value

    def search(self, name: str, label: str) -> str:
        self.filters.append(Filter(name, label, self.given.get(name, "")[:MAX_SEARCH_CHARS]))
        return self.filters[-1].value

    def link(self, page: str | None = None, **changes: str | None) -> str:
        """Gives the unescaped address of this view or of another `page`, with filters changed, or dropped if None."""
        kept = {name: value for name, value in self.given.items() if page is None or name in _CARRIED}
        values = {"page": page or self.given.get("page")} | kept | changes
        return "#" + urlencode({name: value for name, value in values.items() if value is not None})


@dataclass(frozen=True)
class Source:
    """Where a chart's figures come from: a paper or a run. One chart never holds both kinds."""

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
    """Gives the paragraph that stands where a chart would, and says why there is none."""
    return f'<p class="missing">{markup}</p>'
