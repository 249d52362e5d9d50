"""Single questions, layer by layer, as in the paper's Figures 8 and 9."""

from collections.abc import Collection, Iterator

from canvas_core.figures.dashboards import anchoring_charts, names
from canvas_core.figures.dashboards.blocks import Chart
from canvas_core.figures.dashboards.runs import QuestionRun
from canvas_core.figures.dashboards.selection import bias_name, series_by, source
from canvas_core.figures.markup.text import quoted
from canvas_core.study.table import keys, number, table
from canvas_core.tasks.questions.format import BASE, Record
from canvas_core.tasks.questions.report.labelled_runs import BIAS


def went(variant: str, before: bool, record: Record) -> bool:
    """Whether base was right, or wrong, as `before` says, and the variant is the opposite."""
    reply = record.answers.get(variant)
    return reply is not None and (record.answers[BASE].correct, reply.correct) == (before, not before)


def curves(run: QuestionRun, record: Record, key: str, title: str, shown: Collection[str], about: str = "") -> Chart:
    """Of base, and of the `shown` variants."""
    rows = (
        [record.id, variant, layer, raw]
        for variant, placement in record.placements.items()
        if variant == BASE or variant in shown
        for layer, raw in enumerate(placement.raw)
    )
    data = table("Curves", "", [*keys("id", "variant", "layer"), number("raw", "Raw", "+.4f")], rows)
    axis = bias_name([run]) if record.anchors == run.anchors else "In-context estimate"
    figure = anchoring_charts.over_layers(series_by("variant", data), run.manifest, axis)
    return Chart(key, title, source([run], [1]), data, figure, f"{about}Above 0 leans to the source language.")


def first_fixed_and_broken(run: QuestionRun, method: str) -> Iterator[Chart]:
    """The first in the run, so that nobody has picked them."""
    for key, verb, before in (("fixed-case", "fixed", False), ("broken-case", "broke", True)):
        moved = run.placed.of(method).known(BIAS)
        turned = moved.where((moved.before["correct"] == before) & (moved["correct"] == (not before)))
        for record in run.records_of(turned)[:1]:
            about = f"The first such row is {quoted(record.texts.question if record.texts else record.id)}. "
            if run.manifest.data.stores_answers:
                base, steered = (quoted(record.answers[name].text) for name in (BASE, method))
                about += f"The answer goes from {base} to {steered}. "
            yield curves(run, record, key, f"A question that {names.variant(method)} {verb}", [method], about)
