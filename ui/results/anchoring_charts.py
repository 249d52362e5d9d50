"""Charts of what happens inside one run's model: where questions lie, and how steering moves them."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from canvas_core.figures.markup.text import signed
from canvas_core.figures.style import COLOURS, steered_band
from canvas_core.study.reported import reported
from canvas_core.study.statistics import spearman
from canvas_core.study.table import Table
from canvas_core.tasks.questions.format import BASE, SOURCE, TARGET, Manifest
from canvas_core.tasks.questions.report import anchoring, movement
from canvas_core.tasks.questions.report.labelled_runs import FRAMES, by_condition
from ui.results import charts, names, paper
from ui.results.blocks import Chart, missing
from ui.results.comparing import NO_ANCHORS
from ui.results.library import Measured
from ui.results.selection import Row, bias_name, grouped, named, source, stacked

_NOT_STEERED = "No row was steered."
_SAMPLED = f"At most {charts.MOST_POINTS} points are drawn; the CSV has all."
_MOST_CONDITIONS = 4


def _kept(draw: Callable[[Measured], Chart | str]) -> Callable[[Measured], Chart | str]:
    """These go through every row, and depend on no filter but the run."""

    @wraps(draw)
    def once(run: Measured) -> Chart | str:
        return run.remembered(draw, partial(draw, run))

    return once


def over_layers(series: dict[str, list[Row]], manifest: Manifest, title: str) -> charts.Figure:
    figure = charts.lines(series, "layer", "raw", "Layer", f"{title}, raw")
    for trace in figure["data"]:
        trace["line"]["dash"] = "dash" if "Base" in trace["name"] else "dot" if "Rand" in trace["name"] else "solid"
    band, label = steered_band(manifest.first_layer, manifest.last_layer)
    figure["layout"] |= {"shapes": [band], "annotations": [label], "height": 320}
    return figure


@_kept
def curves(run: Measured) -> Chart | str:
    data = stacked([run], anchoring.bias_by_layer, variant=(BASE, "canvas"))
    if not data.rows:
        return missing(NO_ANCHORS)
    present = list(grouped(data.records(), "condition"))
    shown = [frame for frame in FRAMES if frame in present] or present[:_MOST_CONDITIONS]
    rows = named(row for row in data.records() if row["condition"] in shown)
    series = grouped((row | {"name": f"{row['condition']}, {row['variant']}"} for row in rows), "name")
    figure = over_layers(series, run.manifest, bias_name([run]))
    drawn = sum(each[0]["n"] for each in series.values() if each[0]["variant"] == "Base")
    about = "Above 0 leans to the source language. Dashed lines are before steering, and solid ones after."
    return Chart("curves", "Layer by layer", source([run], [drawn]), data, figure, about)


@_kept
def strength(run: Measured) -> Chart | str:
    data, series = _steered(run)
    if not data.rows:
        return missing(_NOT_STEERED)
    points = {name: [(row["rho"], row["alpha"]) for row in rows] for name, rows in series.items()}
    rho, alpha = zip(*(point for each in points.values() for point in each), strict=True)
    link = spearman(rho, alpha).value
    about = "" if link is None else f"Their rank correlation is <b>{signed(link)}</b>; the paper expects it below 0. "
    figure = charts.scatter(points, "ρ, the share of source tokens", "α, the strength")
    return Chart("strength", "α against ρ", source([run], [len(data.rows)]), data, figure, about + _SAMPLED)


@_kept
def alphas(run: Measured) -> Chart | str:
    steering = run.manifest.settings.steering
    about = f"The schedule keeps α between {steering.alpha_min:g} and {steering.alpha_max:g}."
    return _spread(run, "alpha", "How hard it steers", "α", about if steering.alpha is None else "α is fixed.")


@_kept
def etas(run: Measured) -> Chart | str:
    about = "η is the share of the way from the target anchor to the source anchor that steering covered."
    rows: list[Row] = stacked([run], movement.movement, variant="canvas", condition="all").records()
    for row in rows:
        about += f" Its mean is <b>{signed(row['eta'])}</b>, and it is above 0 in {row['toward_source']:.0f}% of rows."
    return _spread(run, "eta", "How far it moves", "η", about)


@_kept
def plane(run: Measured) -> Chart | str:
    data = run.of(movement.projection)
    if not data.rows:
        return missing("The plane needs each question in both pure languages, and these rows lack them.")
    matched = [record for record in run.labelled.mixed if record.matched]
    clouds = {
        names.condition(condition): [point for record in records if (point := movement.point_of(record, BASE))]
        for condition, records in by_condition(matched)
    }
    figure = charts.scatter(clouds, "← target      along the two pure questions      source →", "Across them")
    for trace in figure["data"]:
        trace["marker"]["opacity"] = 0.22
    centres = {(row["condition"], row["variant"]): (row["x"], row["y"]) for row in data.records()}
    marks = [
        _mark(centres[condition, "canvas"], start=start)
        for (condition, variant), start in centres.items()
        if variant == BASE and (condition, "canvas") in centres
    ]
    first = next(iter(centres))[0]
    marks += [_mark(centres[first, side], side) for side in (SOURCE, TARGET) if (first, side) in centres]
    figure["layout"]["annotations"] = marks
    about = (
        "Points are unsteered questions. Each arrow takes a condition’s centre to where CANVAS moves it. "
        f"At most {charts.MOST_POINTS} points are drawn; the CSV has the centres."
    )
    drawn = sum(map(len, clouds.values()))
    return Chart("plane", "The movement in two dimensions", source([run], [drawn]), data, figure, about)


@_kept
def recovery(run: Measured) -> Chart | str:
    data = run.of(movement.recovery_path)
    if not data.rows:
        return missing(_NOT_STEERED)
    rows = named(data)
    series = {row["variant"]: [{"r": r / 10, "value": row[f"s_{r / 10:.1f}"]} for r in range(11)] for row in rows}
    return Chart("recovery", "Cumulative recovery", source([run], [rows[0]["n"]]), data, _recovery(series), data.note)


def reported_recovery() -> Chart:
    rows = [row | {"r": float(row["position"])} for row in reported("canvas", 21).rows]
    return paper.chart(21, "reported-recovery", "Cumulative recovery", _recovery({"CANVAS": rows}))


def _recovery(series: dict[str, list[Row]]) -> charts.Figure:
    return charts.lines(series, "r", "value", "r, the position in the steered layers", "S(r)", markers=True)


def _spread(run: Measured, measure: str, title: str, axis: str, about: str) -> Chart | str:
    data, series = _steered(run)
    values = {name: [row[measure] for row in rows if row[measure] is not None] for name, rows in series.items()}
    if not (count := sum(map(len, values.values()))):
        return missing(_NOT_STEERED)
    return Chart(measure, title, source([run], [count]), data, charts.histogram(values, axis), about)


def _steered(run: Measured) -> tuple[Table, dict[str, list[Row]]]:
    """Each steered row, and the same by condition."""
    data = run.of(movement.movement_by_row)
    return data, {names.condition(name): rows for name, rows in grouped(data.records(), "condition").items()}


def _mark(point: Any, side: str = "", start: Any = None) -> dict[str, Any]:
    """A pure language's name, or an arrow from `start`."""
    place = {"x": point[0], "y": point[1], "showarrow": start is not None}
    if start is None:
        return place | {"text": f"<b>{side.capitalize()}</b>", "font": {"color": COLOURS[side]}}
    tail = {"ax": start[0], "ay": start[1], "axref": "x", "ayref": "y"}
    return place | tail | {"text": "", "arrowcolor": COLOURS["canvas"], "arrowwidth": 2.5, "arrowhead": 2}
