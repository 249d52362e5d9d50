"""The papers' tables, which are stored as one number a line, as grids with headings in words."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import combinations

import regex

from canvas_core.figures.dashboards import names
from canvas_core.study.reported import Paper, ReportedTable, reported
from canvas_core.study.table import Cell, Column, Table, TableRow, table

_NOT_DIMENSIONS = ("paper", "table", "kind", "value", "printed")
_COLUMNS_THAT_FIT = 10
# Any other is its name, with spaces.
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
    """For a spreadsheet, which would take a printed “+0.5” for text."""
    return _grid(printed.paper, printed.number, numbers=True)


def description(printed: ReportedTable) -> str:
    """With the measures called as the grid's headings call them."""
    measures = {row["measure"] for row in printed.rows}
    coded = {name for name in measures if "_" in name or name in ("mu", "eta", "rho", "kappa")}
    return regex.sub(
        r"\w+", lambda word: f"“{_measure(word[0])}”" if word[0] in coded else word[0], printed.description
    )


@cache
def _grid(paper: Paper, number: int, *, numbers: bool) -> Table:
    """The fullest of the grids that fit the page."""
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
