"""Charts of what happens inside one run's model, layer by layer: for all its questions, and for single ones."""

from collections.abc import Callable, Collection, Iterator
from functools import partial, wraps
from typing import Any

from canvas_core.figures.dashboards import charts, looks, names, paper
from canvas_core.figures.dashboards.looks import Look
from canvas_core.figures.dashboards.page import Chart, missing
from canvas_core.figures.dashboards.runs import QuestionRun
from canvas_core.figures.dashboards.selection import (
    bias_name,
    by_column,
    featured,
    no_anchors,
    offered,
    series_by,
    source,
)
from canvas_core.figures.markup.text import quoted, signed
from canvas_core.figures.style import COLOURS, colour_of, dash_of
from canvas_core.reports.papers import reported
from canvas_core.reports.statistics import spearman
from canvas_core.reports.table import Table, TableRow, keys, number, table
from canvas_core.tasks.questions.format import BASE, SOURCE, TARGET, Manifest, Point, Record
from canvas_core.tasks.questions.report import anchoring, chart_tables, movement
from canvas_core.tasks.questions.report.runs import BIAS, CANVAS, FRAMES, by_condition

_NOT_STEERED = "No row was steered."
_NO_PLANE = "The plane needs each question in both pure languages, and these rows lack them."
_NO_VALUE = "{} has no {} in any row."
_CURVES_EXPLAINED = "Above 0 leans to the source language. The band marks the layers that CANVAS steers."
_SAMPLED = f"At most {charts.MOST_POINTS} points are drawn; the CSV has all."
_MOST_CONDITIONS = 4


def _kept(draw: Callable[[QuestionRun, str], Chart | str]) -> Callable[[QuestionRun, str], Chart | str]:
    """Makes a chart be drawn once for each run and method, since it goes through every row and has no other filter."""

    @wraps(draw)
    def once(run: QuestionRun, method: str) -> Chart | str:
        return run.remembered((draw, method), partial(draw, run, method))

    return once


def over_layers(series: dict[Look, list[TableRow]], manifest: Manifest, title: str) -> charts.Figure:
    figure = charts.lines(series, "layer", "raw", "Layer", f"{title}, raw")
    return charts.mark_steered_layers(figure, manifest.first_layer, manifest.last_layer, height=320)


@_kept
def curves(run: QuestionRun, method: str) -> Chart | str:
    data = run.of(anchoring.bias_by_layer).where(variant=(BASE, method))
    if not data.rows:
        return missing(no_anchors([run]))
    series, drawn = {}, 0
    for place, (condition, rows) in enumerate(_main_conditions(data).items()):
        look, by_variant = looks.condition(condition).completed(place), by_column(rows, "variant")
        for variant, curve in by_variant.items():
            series[Look(f"{look.label}, {names.variant(variant)}", look.colour, dash=dash_of(variant))] = curve
        drawn += by_variant[BASE][0]["n"]
    figure = over_layers(series, run.manifest, bias_name([run]))
    about = f"{_CURVES_EXPLAINED} Each condition has one colour, before steering (Base) and after."
    return Chart("curves", "Layer by layer", source([run], [drawn]), data, figure, about)


def curves_of_methods(run: QuestionRun, method: str) -> Iterator[Chart]:
    """Draws the featured methods' curves together, in one chart for each condition, if several have any."""
    shown = [name for name in featured([run], method) if name in run.moved]
    if len(offered(shown)) < 2:
        return
    for place, (condition, rows) in enumerate(_main_conditions(run.of(anchoring.bias_by_layer)).items()):
        drawn = [row for row in rows if row["variant"] in (BASE, *shown)]
        figure = over_layers(series_by("variant", drawn), run.manifest, bias_name([run]))
        data = run.of(anchoring.bias_by_layer).where(condition=condition)
        title = f"The methods together, {names.condition(condition)}"
        yield Chart(f"methods-{place}", title, source([run], [rows[0]["n"]]), data, figure, _CURVES_EXPLAINED)


def with_curves(run: QuestionRun, method: str) -> tuple[str, list[str]]:
    """The method to draw, and a note if it is not the chosen one."""
    if method in run.moved or CANVAS not in run.moved:
        return method, []
    return CANVAS, [missing(f"{names.in_sentence(method)} has no curves of its own, so these are CANVAS’s.")]


@_kept
def strength(run: QuestionRun, method: str) -> Chart | str:
    data, series = _steered(run, method, "alpha")
    if not series:
        return missing(_NO_VALUE.format(names.in_sentence(method), "steering strength"))
    points = {look: [(row["rho"], row["alpha"]) for row in rows] for look, rows in series.items()}
    rho, alpha = zip(*(point for each in points.values() for point in each), strict=True)
    link = spearman(rho, alpha).value
    about = "" if link is None else f"Their rank correlation is <b>{signed(link)}</b>; the paper expects it below 0. "
    figure = charts.scatter(points, "Share of source tokens, ρ", "Steering strength, α")
    title = "Strength against the share of source tokens"
    return Chart("strength", title, source([run], [len(rho)]), data, figure, about + _SAMPLED)


@_kept
def alphas(run: QuestionRun, method: str) -> Chart | str:
    steering = run.manifest.settings.steering
    about = f"The schedule keeps α between {steering.alpha_min:g} and {steering.alpha_max:g}."
    if method != CANVAS:
        about = "α is what the method itself reports."
    elif steering.alpha is not None:
        about = "α is fixed."
    return _spread(run, method, "alpha", "How hard it steers", "Steering strength, α", about)


@_kept
def etas(run: QuestionRun, method: str) -> Chart | str:
    about = "η is the share of the way from the target anchor to the source anchor that steering covered."
    for row in run.rows(movement.movement, variant=method, condition="all"):
        about += f" Its mean is <b>{signed(row['eta'])}</b>, and it is above 0 in {row['toward_source']:.0f}% of rows."
    return _spread(run, method, "eta", "How far it moves", "Share of the way covered, η", about)


@_kept
def plane(run: QuestionRun, method: str) -> Chart | str:
    data = run.of(movement.projection)
    if not data.rows:
        return missing(no_anchors([run], _NO_PLANE))
    clouds = {looks.condition(name): movement.points_of(lines, BASE) for name, lines in by_condition(run.matched)}
    figure = charts.scatter(clouds, "Target ← along the pure questions → source", "Across them")
    drawn = sum(map(len, clouds.values()))
    for trace in figure["data"] if drawn > charts.MOST_POINTS / 2 else ():
        trace["marker"]["opacity"] = 0.22
    centres = {(row["condition"], row["variant"]): (row["x"], row["y"]) for row in data.records()}
    marks = [
        _arrow(start, centres[condition, method], colour_of(method))
        for (condition, variant), start in centres.items()
        if variant == BASE and (condition, method) in centres
    ]
    first = next(iter(centres))[0]
    marks += [_side_label(centres[first, side], side) for side in (SOURCE, TARGET) if (first, side) in centres]
    figure["layout"]["annotations"] = marks
    about = (
        "Points are unsteered questions. Each arrow takes a condition’s centre to where "
        f"{names.in_sentence(method)} moves it. "
        f"At most {charts.MOST_POINTS} points are drawn; the CSV has the centres."
    )
    return Chart("plane", "The movement in two dimensions", source([run], [drawn]), data, figure, about)


@_kept
def shift(run: QuestionRun, method: str) -> Chart | str:
    """Draws how far steering shifts the question at each layer (the paper's Figure 7)."""
    data = run.of(movement.shift_by_layer).where(variant=method)
    if not (rows := data.records()):
        return missing(_NOT_STEERED)
    about = "The change that steering makes at each steered layer. Above 0 is toward the source language. "
    if rows[0]["source_change"] is None:
        parts, axis = [(looks.variant(method), "bias_change", 1)], "Change in raw anchor bias"
        about += "This run is from before the two cosines were stored, so it has only their difference."
    else:
        parts = [
            (Look("Toward the source", COLOURS[SOURCE], "triangle-up", "solid"), "source_change", 1),
            (Look("Away from the target", COLOURS[TARGET], "square", "dash"), "target_change", -1),
        ]
        axis = "Change in cosine"
        about += (
            "One line is the rise in cosine to the source anchor, and the other the fall in cosine to the target’s."
        )
    series = {look: [row | {"shift": sign * row[column]} for row in rows] for look, column, sign in parts}
    figure = charts.lines(series, "layer", "shift", "Steered layer", axis, markers=True)
    figure["layout"]["xaxis"]["dtick"] = -(-len(rows) // 10)
    figure["layout"]["yaxis"]["rangemode"] = "tozero"
    return Chart("shift", "The shift by layer", source([run], [rows[0]["n"]]), data, figure, about)


def recovery(run: QuestionRun, method: str) -> Chart | str:
    data = run.of(movement.recovery_path).where(variant=featured([run], method))
    if not data.rows:
        return missing(_NOT_STEERED)
    rows = data.records()
    series = {row["variant"]: [{"r": r / 10, "value": row[f"s_{r / 10:.1f}"]} for r in range(11)] for row in rows}
    return Chart("recovery", "Cumulative recovery", source([run], [rows[0]["n"]]), data, _recovery(series), data.note)


def reported_recovery() -> Chart:
    rows = [row | {"r": float(row["position"])} for row in reported("canvas", 21).rows]
    return paper.chart(21, "reported-recovery", "Cumulative recovery", _recovery({CANVAS: rows}))


def _recovery(by_variant: dict[str, list[TableRow]]) -> charts.Figure:
    series = {looks.variant(name): rows for name, rows in by_variant.items()}
    return charts.lines(
        series, "r", "value", "Position in the steered layers, r", "Recovery so far, S(r)", markers=True
    )


def _spread(run: QuestionRun, method: str, measure: str, title: str, axis: str, about: str) -> Chart | str:
    data, series = _steered(run, method, measure)
    values = {look: [row[measure] for row in rows] for look, rows in series.items()}
    if not (count := sum(map(len, values.values()))):
        return missing(_NO_VALUE.format(names.in_sentence(method), axis.partition(",")[0].lower()))
    return Chart(measure, title, source([run], [count]), data, charts.histogram(values, axis), about)


def _steered(run: QuestionRun, method: str, measure: str) -> tuple[Table, dict[Look, list[TableRow]]]:
    """Gives the table of rows that the method steered, and by condition those of them that have the measure."""
    data = run.remembered((chart_tables.steered_rows, method), partial(chart_tables.steered_rows, run, method))
    parts = by_column((row for row in data.records() if row[measure] is not None), "condition")
    return data, {looks.condition(name): rows for name, rows in parts.items()}


def _main_conditions(data: Table) -> dict[str, list[TableRow]]:
    """The two frames, or else the first few conditions."""
    parts = by_column(data.records(), "condition")
    return {name: parts[name] for name in FRAMES if name in parts} or dict(list(parts.items())[:_MOST_CONDITIONS])


def _side_label(point: Point, side: str) -> dict[str, Any]:
    text = {"text": f"<b>{side.capitalize()}</b>", "font": {"color": COLOURS[side]}}
    return {"x": point[0], "y": point[1], "showarrow": False} | text


def _arrow(start: Point, end: Point, colour: str) -> dict[str, Any]:
    ends = {"x": end[0], "y": end[1], "ax": start[0], "ay": start[1], "axref": "x", "ayref": "y"}
    return ends | {"showarrow": True, "text": "", "arrowcolor": colour, "arrowwidth": 2.5, "arrowhead": 2}


def went(variant: str, before: bool, record: Record) -> bool:
    """Whether a variant turned base's answer: from right to wrong if `before` is True, and else from wrong to right."""
    reply = record.answers.get(variant)
    return reply is not None and (record.answers[BASE].correct, reply.correct) == (before, not before)


def row_curves(
    run: QuestionRun, record: Record, key: str, title: str, shown: Collection[str], about: str = ""
) -> Chart:
    """Draws one row's anchor bias by layer, for base and the `shown` variants."""
    rows = (
        [record.id, variant, layer, raw]
        for variant, placement in record.placements.items()
        if variant == BASE or variant in shown
        for layer, raw in enumerate(placement.raw)
    )
    data = table("Curves", "", [*keys("id", "variant", "layer"), number("raw", "Raw", "+.4f")], rows)
    axis = bias_name([run]) if record.anchors == run.anchors else "In-context estimate"
    figure = over_layers(series_by("variant", data), run.manifest, axis)
    return Chart(key, title, source([run], [1]), data, figure, f"{about}Above 0 leans to the source language.")


def first_fixed_and_broken(run: QuestionRun, method: str) -> Iterator[Chart]:
    """Draws the first question in the run that the method fixed and the first that it broke, so nobody picks them."""
    for key, verb, before in (("fixed-case", "fixed", False), ("broken-case", "broke", True)):
        moved = run.placed.of(method).known(BIAS)
        turned = moved.where((moved.before["correct"] == before) & (moved["correct"] == (not before)))
        for record in run.records_of(turned)[:1]:
            about = f"The first such row is {quoted(record.texts.question if record.texts else record.id)}. "
            if run.manifest.data.stores_answers:
                base, steered = (quoted(record.answers[name].text) for name in (BASE, method))
                about += f"The answer goes from {base} to {steered}. "
            yield row_curves(run, record, key, f"A question that {names.variant(method)} {verb}", [method], about)
