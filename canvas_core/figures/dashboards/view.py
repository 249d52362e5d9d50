"""One drawing of a page: the filters that its address gives, and the runs that this visitor may see."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlencode

from canvas_core.figures.dashboards.runs import AnyRun, CrossturnRun, QuestionRun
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
        live_address: Callable[[Request], str] | None = None,
        saved: bool = False,
    ) -> None:
        self.saved = saved  # into a file, which is about the given runs alone and has no server behind it
        self.live_address = live_address  # of a question on the live page, where there is one
        self.live_model: str | None = None  # the one that answers there, once it is loaded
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
        """`options` are labels by value, and the first is the default. `page` and `q` are taken as names."""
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
        """The address of this view with some filters changed or, as None, dropped; or of another page. Not escaped."""
        kept = {name: value for name, value in self.given.items() if page is None or name in _CARRIED}
        values = {"page": page or self.given.get("page")} | kept | changes
        return "#" + urlencode({name: value for name, value in values.items() if value is not None})
