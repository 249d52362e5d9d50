"""Our figures beside a paper's, number by number."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import regex

from canvas_core.reports.statistics import Estimate
from canvas_core.reports.table import Cell, Column, Table, TableRow, estimated, grouped, keys, number, table
from canvas_core.tasks.crossturn import format as crossturn_format
from canvas_core.tasks.crossturn import report as crossturn_report
from canvas_core.tasks.crossturn.conditions import ENGLISH, FAMILIES, Condition
from canvas_core.tasks.crossturn.report.replies import replies_by_model
from canvas_core.tasks.questions.format import read_run
from canvas_core.tasks.questions.report import build_report
from canvas_core.tasks.reproduction.catalogue import CatalogueEntry

# These columns of a reported row do not say which number it is.
_NOT_DIMENSIONS = ("paper", "table", "model", "architecture", "behaviour", "kind", "value", "printed")
_SAME_MODEL, _PAPER = number("same_model", "Paper, same model", ",g"), number("paper", "Paper", ",g")
_RANGE = [number("lowest", "Paper, lowest", ",g"), number("highest", "Paper, highest", ",g")]


def report_on(entry: CatalogueEntry, folders: Sequence[Path]) -> tuple[Sequence[Any], dict[str, Table]]:
    """The runs, with the entry's own tables and those that `beside` reads."""
    wanted = [*entry.tables, *tables_for(entry)]
    if entry.is_crossturn:
        turns = [crossturn_format.read_run(folder) for folder in folders]
        return turns, crossturn_report.build_report(replies_by_model(turns), wanted).tables
    runs = [read_run(folder) for folder in folders]
    return runs, build_report(runs, wanted).tables


def tables_for(entry: CatalogueEntry) -> list[str]:
    return list(dict.fromkeys(term.split(".")[0] for rule in entry.ours.values() for term in rule.split(" - ")))


def beside(entry: CatalogueEntry, tables: Mapping[str, Table], model: str, data: str) -> Table:
    """Builds the table of our figures beside the paper's. `tables` are the report on one model's runs."""
    printed = entry.reported
    assert printed is not None
    dimensions = [name for name in printed.columns if name not in _NOT_DIMENSIONS]
    rows: list[list[Cell]] = []
    for place, theirs in grouped(printed.rows, lambda row: tuple(row[name] for name in dimensions)).items():
        if rule := _rule(entry, theirs[0]):
            ours = _ours(rule, _with_our_names(theirs[0]), tables)
            rows.append([*(each or None for each in place), *map(_rounded, ours), *_theirs(theirs, model)])
    columns = [*keys(*dimensions), *estimated("ours", "Ours", ",g"), _SAME_MODEL, _PAPER, *_RANGE]
    note = f"Ours is {model} on {data}, measured here. The rest is as reported by {printed.citation}."
    if any(row[-1] is not None for row in rows):
        note += " Lowest and highest are over its models, and Paper is their mean where it prints one."
    found = table(
        f"{entry.title}: ours beside the paper’s",
        " ".join(filter(None, [note, entry.missing, *printed.notes])),
        columns,
        rows,
    )
    return found.without(*(column.name for at, column in enumerate(columns) if _says_nothing(column, at, rows)))


def _rule(entry: CatalogueEntry, row: TableRow) -> str | None:
    for selector, rule in entry.ours.items():
        measure, wanted = _parsed(selector)
        if measure == row["measure"] and all(row[name] == value for name, value in wanted.items()):
            return rule
    return None


def _parsed(text: str) -> tuple[str, dict[str, str]]:
    first, *rest = text.split()
    return first, {name: value for name, _, value in (each.partition("=") for each in rest)}


def _with_our_names(row: TableRow) -> TableRow:
    if row["paper"] == "canvas":
        return row | {"setting": row.get("variant", "").partition(":")[2]}
    other = row.get("language") or ENGLISH
    context, _, query = row["condition"].partition("_to_")
    sides: dict[str, Any] = {
        "en": ENGLISH,
        "x": row.get("context_language", other),
        "y": row.get("query_language", other),
    }
    return row | {
        "direction": FAMILIES[row["condition"]],
        "pair": Condition(sides[context], sides[query or context]).label,
    }


def _ours(rule: str, row: TableRow, tables: Mapping[str, Table]) -> Estimate:
    first, *rest = (_looked_up(term.format_map(row), row, tables) for term in rule.split(" - "))
    if not rest:
        return first
    return Estimate() if first.value is None or rest[0].value is None else Estimate(first.value - rest[0].value)


def _looked_up(term: str, row: TableRow, tables: Mapping[str, Table]) -> Estimate:
    target, named = _parsed(term)
    key, _, column = target.partition(".")
    if key not in tables:
        return Estimate()
    own = (each.name for each in tables[key].columns if each.role == "key" and each.name not in ("model", "measure"))
    found = tables[key].where(**{name: row[name] for name in own if row.get(name)} | named).records()
    if not found:
        return Estimate()
    (match,) = found
    return Estimate(match[column], match.get(f"{column}_low"), match.get(f"{column}_high"))


def _theirs(rows: Sequence[TableRow], model: str) -> list[Cell]:
    by_model = {row.get("model", "all"): row["value"] for row in rows}
    overall = by_model.pop("all", None)
    same = next((value for name, value in by_model.items() if _plain(name) == _plain(model)), None)
    if len(rows) == 1:
        return [same, rows[0]["value"], None, None]
    return [same, overall, min(by_model.values()), max(by_model.values())]


def _plain(model: str) -> str:
    """Simplifies a model's name, so that meta-llama/Llama-3.1-8B-Instruct matches the paper's Llama3.1-8B."""
    return regex.sub(r".*/|-instruct|-v0\.1|[^a-z0-9]", "", model.lower().replace("+", "plus"))


def _rounded(value: float | None) -> float | None:
    """Rounds a value to about the digits that the papers print."""
    return value and (round(value, 2) if abs(value) >= 1 else float(f"{value:.3g}"))


def _says_nothing(column: Column, at: int, rows: Sequence[Sequence[Cell]]) -> bool:
    cells = {row[at] for row in rows}
    if column.role == "key":
        return len(cells) == 1 and column.name != "measure"
    return cells == {None} and column.name != "ours"
