"""The papers' own tables, as grids and as charts. They show printed numbers only, and carry the notes on them."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import combinations
from typing import Any

import regex

from canvas_core.figures.dashboards import charts, looks, names
from canvas_core.figures.dashboards.page import Chart, Source
from canvas_core.figures.dashboards.selection import F1, named, series_by
from canvas_core.figures.markup.text import escape
from canvas_core.figures.style import COLOURS
from canvas_core.reports.papers import Paper, ReportedTable, reported
from canvas_core.reports.table import Cell, Column, Table, TableRow, table

BIAS_COLOURS = (COLOURS["target"], COLOURS["source"])
CANVAS_LOOK = looks.variant("canvas")

_SIZES = {
    **dict.fromkeys((2, 19), "2,880 CodeMixQA rows per model"),
    **dict.fromkeys((11, 12), "320 CodeMixQA rows per language and model"),
    **dict.fromkeys((1, 9), "720 CodeMixQA rows per condition and model"),
    **dict.fromkeys((21, 22, 23), "7,195 examples"),
    7: "1,280 questions per model",
    13: "2,879 rows per model",
    24: "about 720 rows per condition and model",
    26: "200 questions per model",
    27: "the table’s own column",
}


def models_of(printed: ReportedTable) -> list[str]:
    return [name for name in dict.fromkeys(row.get("model") for row in printed.rows) if name and name != "all"]


def chart(
    printed: ReportedTable | int, key: str, title: str, figure: Any, caption: str = "", markup: str = ""
) -> Chart:
    printed = reported("canvas", printed) if isinstance(printed, int) else printed
    models = models_of(printed)
    model = f"{len(models)} models" if len(models) > 3 else ", ".join(models) or "a mean over the paper’s models"
    if printed.paper == "canvas":
        origin, n = "Park et al. 2026", _SIZES.get(printed.number, "unknown, as the table gives none")
    else:
        origin, n = "Kim et al. 2026", "182 conversations per language"
    notes = "".join(f'<span class="note">{escape(note)}</span>' for note in printed.notes)
    source = Source("reported", f"{origin}, Table {printed.number}", model, n)
    return Chart(key, title, source, lambda: as_numbers(printed), figure, caption + notes, markup)


@cache
def gains() -> tuple[TableRow, ...]:
    """Table 2's F1 under CANVAS and Rand, minus its base F1."""
    printed = reported("canvas", 2)
    return tuple(
        row | {"value": round(row["value"] - printed.value(model=row["model"], variant="base", measure="f1"), 2)}
        for variant in ("canvas", "rand")
        for row in printed.select(variant=variant, measure="f1")
    )


def gain_by_model() -> Chart:
    figure = charts.intervals(series_by("variant", gains()), "model", "value", F1.gain_axis, digits=2)
    figure["layout"]["height"] = 96 + 22 * len(figure["layout"]["yaxis"]["tickvals"])
    return chart(2, "reported-gain", "The paper’s models", figure, "This table prints no intervals.")


def bias_by_model(printed: int = 1) -> Chart:
    rows = reported("canvas", printed).select(measure="anchor_bias", kind="cell")
    figure = charts.intervals(series_by("condition", rows), "model", "value", "Anchor bias", digits=3)
    return chart(printed, f"reported-bias-{printed}", "The paper’s models", figure)


def gain_by_language() -> Chart:
    rows = named(reported("canvas", 12).select(measure="f1_gain", kind="cell"))
    figure = charts.heat_map(rows, "language", "condition", "value", F1.gain_axis, specification="+.2f")
    return chart(12, "reported-gain-map", "What CANVAS gains", figure)


def bias_by_language() -> Chart:
    rows = named(reported("canvas", 11).select(measure="anchor_bias", kind="cell"))
    figure = charts.heat_map(
        rows, "language", "condition", "value", "Anchor bias", colours=BIAS_COLOURS, specification="+.2f"
    )
    return chart(11, "reported-bias-map", "Anchor bias", figure)


def languages() -> list[str]:
    return list(dict.fromkeys(row["language"] for row in reported("canvas", 12).select(kind="cell")))


def in_language(code: str) -> list[Chart]:
    drawn = []
    for printed, measure, series, title in (
        (12, "f1_gain", CANVAS_LOOK, F1.gain_axis),
        (11, "anchor_bias", looks.variant("base"), "Anchor bias"),
    ):
        rows = named(reported("canvas", printed).select(language=code, measure=measure))
        figure = charts.intervals({series: rows}, "condition", "value", title, digits=2)
        heading = f"{'What CANVAS gains' if printed == 12 else title} in {names.language(code)}"
        drawn.append(chart(printed, f"reported-{printed}", heading, figure))
    return drawn


_NOT_DIMENSIONS = ("paper", "table", "kind", "value", "printed")
_COLUMNS_THAT_FIT = 10
# Each measure's heading. Any other measure is headed by its name, with spaces.
_MEASURES = {
    "alpha": "Strength α",
    "bias_change": "Rise in anchor bias",
    "cosine_d": "Cohen’s d of cosine",
    "cross_by_half": "Crossed by half, %",
    "cross_ever": "Ever crossed, %",
    "dz": "Effect size dz",
    "eta": "Share of the way, η",
    "f1_gain_high": "F1 gain, upper bound",
    "f1_gain_low": "F1 gain, lower bound",
    "jaccard_d": "Cohen’s d of Jaccard",
    "kappa": "Cohen’s κ",
    "latency_ms": "Mean time, ms",
    "latency_p95_ms": "95th-percentile time, ms",
    "latency_ratio": "Time ratio",
    "accuracy_std": "Accuracy, standard deviation",
    "fidelity_std": "Fidelity, standard deviation",
    "mu": "Background cosine μ",
    "n": "n",
    "p": "p",
    "p_below": "p is below",
    "q": "q",
    "q_below": "q is below",
    "rho": "Source share ρ",
    "source_change": "Rise in cosine to source",
    "top_k": "Experts per token",
}
_VALUES = {"all": "All", "codemixqa": "CodeMixQA", "pingpong": "PingPong", "qa": "QA", "dialog-qa": "Dialog QA"}
_SWITCHES = {"en": "EN only", "x": "X only", "en_to_x": "EN→X", "x_to_en": "X→EN", "x_to_y": "X→Y"}


def as_printed(printed: ReportedTable) -> Table:
    return _grid(printed.paper, printed.number, numbers=False)


def as_numbers(printed: ReportedTable) -> Table:
    """Gives a printed table's grid with numbers in its cells, since a spreadsheet would take “+0.5” for text."""
    return _grid(printed.paper, printed.number, numbers=True)


def description(printed: ReportedTable) -> str:
    """Gives a printed table's description, with the measures named as in the grid's headings."""
    measures = {row["measure"] for row in printed.rows}
    coded = {name for name in measures if "_" in name or name in ("mu", "eta", "rho", "kappa")}
    return regex.sub(
        r"\w+", lambda word: f"“{_measure(word[0])}”" if word[0] in coded else word[0], printed.description
    )


@cache
def _grid(paper: Paper, number: int, *, numbers: bool) -> Table:
    """Lays a printed table out as a grid, choosing the layout with the fewest empty cells that fits the page."""
    printed = reported(paper, number)
    labelled = [name for name in printed.columns if name not in _NOT_DIMENSIONS]
    rows = [row | {name: _label(name, row[name]) for name in labelled} for row in printed.rows]
    dimensions = [name for name in labelled if len(_seen(rows, [name])) > 1]

    def waste(down: Sequence[str]) -> int:
        width = len(down) + len(_seen(rows, [name for name in dimensions if name not in down]))
        return width * len(_seen(rows, down)) + 20 * max(0, width - _COLUMNS_THAT_FIT)

    def cell(row: TableRow) -> Cell:
        if not numbers:
            return row["printed"].replace("-", "−")
        return int(row["value"]) if row["printed"].isdecimal() else row["value"]

    def label(name: str, shown: str) -> Cell:
        return float(shown) if numbers and name == "position" and shown else shown

    kinds = [name for name in dimensions if name != "measure"]
    down = min((each for size in range(len(kinds)) for each in combinations(kinds, size + 1)), key=waste, default=())
    across = [name for name in labelled if name not in down and (name in dimensions or name == "measure")]
    cells = {(_key(row, down), _key(row, across)): cell(row) for row in rows}
    headings = _seen(rows, across)
    columns = [Column(name=_words(name), heading=_words(name), role="key") for name in down]
    columns += [Column(name=said, heading=said) for said in (" · ".join(filter(None, each)) for each in headings)]
    lines = (
        [*map(label, down, line), *(cells.get((line, heading)) for heading in headings)] for line in _seen(rows, down)
    )
    return table(printed.title, "", columns, lines)


def _label(dimension: str, value: str) -> str:
    namers: dict[str, Callable[[str], str]] = {
        "measure": _measure,
        "variant": names.variant,
        "condition": lambda name: _SWITCHES.get(name) or names.condition(name),
        "system_prompt": lambda name: "No system prompt" if name == "none" else "System prompt",
        "language": names.language,
        "context_language": lambda code: f"{names.language(code)} context",
        "query_language": lambda code: f"{names.language(code)} query",
    }
    return _VALUES.get(value) or (namers.get(dimension, str)(value).replace("\n", " ") if value else "")


def _measure(name: str) -> str:
    return _MEASURES.get(name) or _words(name)


def _words(name: str) -> str:
    return name.replace("_", " ").capitalize()


def _key(row: TableRow, dimensions: Sequence[str]) -> tuple[str, ...]:
    return tuple(row[name] for name in dimensions)


def _seen(rows: Sequence[TableRow], dimensions: Sequence[str]) -> list[tuple[str, ...]]:
    return list(dict.fromkeys(_key(row, dimensions) for row in rows))
