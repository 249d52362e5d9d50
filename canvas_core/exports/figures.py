"""Every measured chart of a dashboard as PDF and SVG, with a caption for each."""

import html
import io
import json
from collections.abc import Collection, Iterator, Mapping

import regex
from matplotlib import style

from canvas_core.exports import vector
from canvas_core.exports.html import Dashboard, Drawn
from canvas_core.exports.latex import breakable, floats_file
from canvas_core.figures.dashboards.page import Chart, charts_in
from canvas_core.tasks.questions.report.runs import ALL

# The files carry no date, so that the same runs give the same files.
_FORMATS = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
# The first of these pages repeats other pages' charts for every language, and the rest have no measured chart.
_LEFT_OUT = ("language", "questions", "papers")
_MOST_NAME_CHARS = 120


def file_names(charts: Collection[str]) -> list[str]:
    return [f"{name}.{kind}" for name in charts for kind in _FORMATS]


def figure_files(charts: Mapping[str, Chart]) -> Iterator[tuple[str, bytes]]:
    """The name and content of each chart's files, and last the captions."""
    for name, chart in charts.items():
        families = vector.families_for(json.dumps(chart.figure, ensure_ascii=False))
        with style.context(["default", vector.STYLE | {"font.family": families}]):
            figure = vector.drawn(chart.figure)
            for kind, metadata in _FORMATS.items():
                figure.savefig(saved := io.BytesIO(), format=kind, metadata=metadata)
                yield f"{name}.{kind}", saved.getvalue()
                # Both files get the first one's layout, which is most of the work.
                figure.set_layout_engine("none")
    if charts:
        captions = floats_file([_figure(name, chart) for name, chart in charts.items()])
        yield "figures.tex", captions.encode()


def named_charts(dashboard: Dashboard, only: Collection[str] = ()) -> dict[str, Chart]:
    """Each different chart once. One that two pages show is named after the later. `only` are keys of charts."""
    by_content = {
        json.dumps(chart.figure): (name, chart)
        for page in dashboard.pages
        if page.key not in _LEFT_OUT
        for name, chart in _charts(list(dashboard.views(page, language=ALL)))
        if chart.key in only or not only
    }
    named: dict[str, Chart] = {}
    for wanted, chart in by_content.values():
        name = stem = regex.sub(r"[^a-z0-9.]+", "-", wanted.lower()).strip("-")[:_MOST_NAME_CHARS]
        count = 1
        while name in named:
            name = f"{stem}-{(count := count + 1)}"
        named[name] = chart
    return named


def _charts(views: list[Drawn]) -> Iterator[tuple[str, Chart]]:
    """Yields one page's charts, each named by the page, the chart, and the value of each filter that it depends on."""
    found: dict[tuple[str, str], tuple[Chart, dict[str, str]]] = {}
    for drawn in views:
        for chart in charts_in(drawn.blocks):
            if chart.figure is not None and chart.source.kind == "measured":
                _, shared = found.get(same := (chart.key, json.dumps(chart.figure)), (chart, drawn.filters))
                found[same] = chart, {name: value for name, value in shared.items() if drawn.filters.get(name) == value}
    constant = set.intersection(*(set(drawn.filters.items()) for drawn in views))
    for chart, shared in found.values():
        values = (value for name, value in shared.items() if (name, value) not in constant)
        yield "-".join([views[0].page.key, chart.key, *values]), chart


def _figure(name: str, chart: Chart) -> str:
    about = html.unescape(regex.sub(r"<[^>]*>", "", chart.caption))
    caption = breakable(f"{chart.title}. {about} ({chart.source.line})", most=1000)
    return (
        f"\\begin{{figure}}[tp]\n\\centering\n\\includegraphics[width=\\columnwidth]{{{name}.pdf}}\n"
        f"\\caption{{{caption}}}\n\\label{{fig:{name}}}\n\\end{{figure}}\n"
    )
