"""The models side by side, the inside of one, and the sweeps and controls, which each need their own kind of run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from canvas_core.figures.dashboards import charts, comparisons, layers, looks, names, paper
from canvas_core.figures.dashboards.page import Beside, Block, Chart, Page, Source, View, charts_in, missing, section
from canvas_core.figures.dashboards.runs import QuestionRun
from canvas_core.figures.dashboards.selection import (
    F1,
    ScoreChoice,
    bias_name,
    by_column,
    choose_method,
    choose_run,
    choose_score,
    conditions_explained,
    named,
    no_anchors,
    offered,
    placed_source,
    scored_source,
    series_by,
    source,
    stacked,
    steered,
)
from canvas_core.figures.markup.text import escape
from canvas_core.reports.papers import reported
from canvas_core.reports.table import Table, TableRow
from canvas_core.tasks.questions.format import BASE
from canvas_core.tasks.questions.report import anchoring, chart_tables, controls, costs, gains
from canvas_core.tasks.questions.report.runs import BIAS


def _draw(view: View) -> Iterator[Block]:
    run, runs = choose_run(view)
    score, method = choose_score(view, run), choose_method(view, run)
    compared = [each for each in runs if each.plain or each is run]

    yield section("The models side by side", conditions_explained(compared))
    yield from comparisons.cautioned(compared)
    scores = stacked(compared, chart_tables.scores, variant=(BASE, *offered(steered(compared))))
    yield Beside(
        comparisons.scores(scores, "run", compared, score, method, "How well each answers"),
        comparisons.gain_by_run(compared, score, "The change from base", method=method),
    )
    cells = stacked(compared, gains.gains, variant=method)
    yield Beside(comparisons.gain_map(cells, "run", compared, score, method), _bias_map(compared))
    yield from comparisons.language_split(compared, "run", score, method)

    yield section(f"Inside {escape(run.label)}", "The filter at the top chooses the run.")
    yield comparisons.tests(run)
    method, note = layers.with_curves(run, method)
    yield from note
    yield Beside(layers.curves(run, method), layers.plane(run, method))
    if every := list(layers.curves_of_methods(run, method)):
        yield Beside(*every)
    yield Beside(layers.strength(run, method), layers.alphas(run, method), layers.etas(run, method))
    yield Beside(layers.recovery(run, method), layers.reported_recovery())
    yield Beside(layers.shift(run, method), *layers.first_fixed_and_broken(run, method))

    for part in (
        sweeps(runs, score.without_judge),
        pivot(runs, score.without_judge),
        word_order(runs),
        experts(compared),
        cost([*view.timing_runs, *compared]),
    ):
        blocks = list(part)
        if not view.saved or any(chart.source.kind == "measured" for chart in charts_in(blocks)):
            yield from blocks


def _bias_map(compared: list[QuestionRun]) -> Chart | str:
    runs = [run for run in comparisons.comparable(compared) if run.placed]
    table, title = stacked(runs, chart_tables.bias_by_condition), bias_name(runs)
    if not table.rows:
        return missing(no_anchors(compared))
    figure = charts.heat_map(
        named(table, runs), "run", "condition", "anchor_bias", title, colours=paper.BIAS_COLOURS, specification="+.2f"
    )
    origins = dict.fromkeys(row["mu_from"] for row in stacked(runs, anchoring.background).records())
    scale = f"Normalised with μ from {escape(names.listed(list(origins)))}.{comparisons.incomparable(compared)}"
    return Chart("bias-map", title, placed_source(runs), table, figure, f"Before steering. {scale} {comparisons.STARS}")


_SETTINGS = {"span": "Layers steered, %", "schedule": "Strength: usual / least / greatest", "tagger": "Tagger"}


def sweeps(runs: Sequence[QuestionRun], score: ScoreChoice) -> Iterator[Block]:
    yield section("Other settings", "Each sweep changes one thing in the paper’s settings.")
    for sweep, builder, title, number in (
        ("span", controls.span_sweep, "How many layers to steer", 17),
        ("schedule", controls.schedule_sweep, "How hard to steer", 26),
        ("tagger", controls.tagger_sweep, "The tagger", 25),
    ):
        ours: Chart | str = _untested(f"canvas bench sweep --over {sweep}")
        if having := [run for run in runs if run.of(builder).rows]:
            table = stacked(having, builder)
            figure = charts.intervals(_by_run(table, having), sweep, score.gain, score.gain_axis)
            figure["layout"]["yaxis"]["title"]["text"] = _SETTINGS[sweep]
            about = f"{comparisons.INTERVALS} The change is from base."
            ours = Chart(f"{sweep}-sweep", title, scored_source(having), table, figure, about)
        rows = [
            row | {sweep: names.variant(row["variant"].removeprefix(f"{sweep}:"))}
            for row in reported("canvas", number).select(kind="mean", measure="f1")
        ]
        figure = charts.intervals({"Mean of the models": rows}, sweep, "value", F1.axis, digits=2)
        figure["layout"]["yaxis"]["title"]["text"] = _SETTINGS[sweep]
        yield Beside(ours, paper.chart(number, f"reported-{sweep}", title, figure))


def pivot(runs: Sequence[QuestionRun], score: ScoreChoice) -> Iterator[Block]:
    yield section("Another source language", "The paper repeats its study with Spanish in the place of English.")
    pivots = [run for run in runs if run.manifest.settings.source != "en" and not run.manifest.settings.sweeps]
    untested, title = _untested("canvas bench run --data everyday --source es"), "What steering gains"
    ours = comparisons.gain_by_run(pivots, score, title, key="pivot-gain") if pivots else untested
    if isinstance(ours, Chart):
        ours = replace(ours, caption=f"{ours.caption} {_starting_points(pivots, score)}")
    rows = reported("canvas", 7).select(measure="f1_gain", kind="cell")
    figure = charts.intervals({paper.CANVAS_LOOK: rows}, "model", "value", F1.gain_axis, digits=2)
    yield Beside(ours, paper.chart(7, "reported-pivot", title, figure))
    if pivots:
        yield Beside(comparisons.bias_by_run(pivots, "Our runs", key="pivot-bias"), paper.bias_by_model(6))


def word_order(runs: Sequence[QuestionRun]) -> Iterator[Block]:
    yield section("Words against word order", "In English and Korean, with the pure questions at +1 and −1.")
    ours: Chart | str = _untested("canvas bench run --data word-order")
    title, axis = "Anchor bias by form", "Anchor bias, scaled"
    if having := [run for run in runs if run.of(anchoring.word_order).rows]:
        table = stacked(having, anchoring.word_order)
        figure = charts.intervals(_by_run(table, having), "condition", "scaled", axis, digits=3)
        ours = Chart("word-order", title, _counted(table, having, "n"), table, figure, comparisons.INTERVALS)
    rows = named(reported("canvas", 14).select(variant="base", kind="cell"))
    figure = charts.intervals(by_column(rows, "model"), "condition", "value", axis, digits=3)
    yield Beside(ours, paper.chart(14, "reported-word-order", title, figure))


def experts(runs: Sequence[QuestionRun]) -> Iterator[Block]:
    yield section(
        "Expert routing", "In a mixture of experts: does a question use the experts of its grammar’s language?"
    )
    ours: Chart | str = missing("Not tested here: no run is on a mixture-of-experts model with both counterparts.")
    title, axis = "Likeness of routing", "Cosine of expert shares"
    if having := [run for run in runs if run.of(anchoring.routing).rows]:
        table = stacked(having, anchoring.routing)
        rows = [row for row in named(table, having) if row["measure"] == "cosine"]
        series = {
            looks.condition(name): [
                {"line": f"{row['run']}, to the {row['against']}", "value": row[column]} for row in rows
            ]
            for name, column in (("gf-src", "gf_src"), ("gf-tgt", "gf_tgt"), ("all", "all"))
        }
        counts = (len(anchoring.routed(run)) for run in having)
        ours = Chart("routing", title, source(having, counts), table, _cosines(series, axis))
    rows = reported("canvas", 4).select(measure="cosine")
    series = series_by("condition", (row | {"line": f"{row['model']}\nto the {row['reference']}"} for row in rows))
    yield Beside(ours, paper.chart(4, "reported-routing", title, _cosines(series, axis)))
    if having:
        yield _routing_link(having)


def _routing_link(runs: Sequence[QuestionRun]) -> Chart:
    """Draws each question's routing bias against its anchor bias (the paper's Figure 5)."""
    clouds = {}
    for run in runs:
        lines = anchoring.routed(run)
        clouds[run.label] = list(zip(anchoring.routing_bias(lines, "cosine").tolist(), lines.values(BIAS), strict=True))
    figure = charts.scatter(clouds, "Routing bias", "Anchor bias")
    about = (
        "Each point is a question. Routing bias is the cosine of its expert shares to the source question’s, minus "
        f"that to the target question’s. At most {charts.MOST_POINTS} points are drawn; the CSV has the correlations."
    )
    data, origin = stacked(runs, anchoring.routing_link), source(runs, map(len, clouds.values()))
    return Chart("routing-link", "Routing bias against anchor bias", origin, data, figure, about)


def cost(runs: Sequence[QuestionRun]) -> Iterator[Block]:
    yield section("Cost", "The time to a CANVAS answer over the time to the base answer. At 1, steering is free.")
    ours: Chart | str = _untested("canvas bench run --timed 20")
    title, axis = "Time per answer", "CANVAS ÷ base"
    if timed := [run for run in runs if any(row["timed"] for row in run.rows(costs.cost))]:
        table = stacked(timed, costs.cost)
        rows = [row | {"n": row["timed"]} for row in named(table, timed)]
        about = "On the rows that were also asked one at a time."
        if any(row["canvas_timed"] == "beside base" for row in rows):
            about += (
                " For a run that timed CANVAS with base decoded beside it, as the CSV says, this is an upper bound."
            )
        if not all(run.whose for run in timed):
            about += " Go by the ratios: the milliseconds are those of the machine that made the run."
        figure = charts.mark_value(charts.intervals({paper.CANVAS_LOOK: rows}, "run", "ratio", axis, digits=2), 1)
        ours = Chart("cost", title, _counted(table, timed, "timed"), table, figure, about)
    rows = reported("canvas", 19).select(measure="latency_ratio", kind="cell")
    figure = charts.mark_value(charts.intervals({paper.CANVAS_LOOK: rows}, "model", "value", axis, digits=2), 1)
    yield Beside(ours, paper.chart(19, "reported-cost", title, figure))


def _starting_points(runs: Sequence[QuestionRun], score: ScoreChoice) -> str:
    """Says what each model scores unsteered, since one that cannot answer in the language shows no gain either."""
    by_run = by_column(stacked(runs, chart_tables.scores, variant="base").records(), "run")
    starts = (f"{escape(run.model)} scores {row[score.name]:.1f}" for run in runs for row in by_run.get(run.key, ()))
    return f"Before steering, out of 100: {'; '.join(starts)}."


def _untested(command: str) -> str:
    return missing(f"Not tested here. It takes a run of <code>{command}</code>.")


def _by_run(table: Table, runs: Sequence[QuestionRun]) -> dict[str, list[TableRow]]:
    rows = by_column(named(table), "run")
    return {run.label: rows[run.key] for run in runs}


def _counted(table: Table, runs: Sequence[QuestionRun], column: str) -> Source:
    return source(runs, (sum(row[column] for row in rows) for rows in _by_run(table, runs).values()))


def _cosines(series: dict[looks.Look, list[TableRow]], axis: str) -> charts.Figure:
    figure = charts.intervals(series, "line", "value", axis, digits=3)
    figure["layout"]["xaxis"]["rangemode"] = "normal"
    return figure


PAGE = Page(key="models", title="By model", order=30, draw=_draw)
