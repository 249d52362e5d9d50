"""The models side by side, the inside of one, and the sweeps and controls."""

from collections.abc import Iterator

from canvas_core.figures.dashboards import anchoring_charts, cases, charts, comparing, controls, names, paper, reasons
from canvas_core.figures.dashboards.blocks import Beside, Block, Chart, Page, charts_in, missing, section
from canvas_core.figures.dashboards.runs import QuestionRun
from canvas_core.figures.dashboards.selection import (
    bias_name,
    choose_method,
    choose_run,
    choose_score,
    conditions_explained,
    named,
    offered,
    placed_source,
    stacked,
    steered,
)
from canvas_core.figures.dashboards.view import View
from canvas_core.figures.markup.text import escape
from canvas_core.tasks.questions.format import BASE
from canvas_core.tasks.questions.report import anchoring, charted, gains


def _draw(view: View) -> Iterator[Block]:
    run, runs = choose_run(view)
    score, method = choose_score(view, run), choose_method(view, run)
    compared = [each for each in runs if each.plain or each is run]

    yield section("The models side by side", conditions_explained(compared))
    yield from comparing.cautioned(compared)
    scores = stacked(compared, charted.scores, variant=(BASE, *offered(steered(compared))))
    yield Beside(
        comparing.scores(scores, "run", compared, score, method, "How well each answers"),
        comparing.gain_by_run(compared, score, "The change from base", method=method),
    )
    cells = stacked(compared, gains.gains, variant=method)
    yield Beside(comparing.gain_map(cells, "run", compared, score, method), _bias_map(compared))
    yield from comparing.language_split(compared, "run", score, method)

    yield section(f"Inside {escape(run.label)}", "The filter at the top chooses the run.")
    yield comparing.tests(run)
    method, note = anchoring_charts.with_curves(run, method)
    yield from note
    yield Beside(anchoring_charts.curves(run, method), anchoring_charts.plane(run, method))
    if every := list(anchoring_charts.curves_of_methods(run, method)):
        yield Beside(*every)
    yield Beside(
        anchoring_charts.strength(run, method), anchoring_charts.alphas(run, method), anchoring_charts.etas(run, method)
    )
    yield Beside(anchoring_charts.recovery(run, method), anchoring_charts.reported_recovery())
    yield Beside(anchoring_charts.shift(run, method), *cases.first_fixed_and_broken(run, method))

    for part in (
        controls.sweeps(runs, score.without_judge),
        controls.pivot(runs, score.without_judge),
        controls.word_order(runs),
        controls.experts(compared),
        controls.cost([*view.timing_runs, *compared]),
    ):
        blocks = list(part)
        if not view.saved or any(chart.source.kind == "measured" for chart in charts_in(blocks)):
            yield from blocks


def _bias_map(compared: list[QuestionRun]) -> Chart | str:
    runs = [run for run in comparing.comparable(compared) if run.placed]
    table, title = stacked(runs, charted.bias_by_condition), bias_name(runs)
    if not table.rows:
        return missing(reasons.no_anchors(compared))
    figure = charts.heat_map(
        named(table, runs), "run", "condition", "anchor_bias", title, colours=paper.BIAS_COLOURS, specification="+.2f"
    )
    origins = dict.fromkeys(row["mu_from"] for row in stacked(runs, anchoring.background).records())
    scale = f"Normalised with μ from {escape(names.listed(list(origins)))}."
    return Chart("bias-map", title, placed_source(runs), table, figure, f"Before steering. {scale} {comparing.STARS}")


PAGE = Page(key="models", title="By model", order=30, draw=_draw)
