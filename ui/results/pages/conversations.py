"""Language switches between turns: the cross-turn paper's five models beside our own run."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from canvas_core.conversation.turns import PLAIN, STEERED, SYSTEM
from canvas_core.data_files import PRECOMPUTED
from canvas_core.errors import InputError
from canvas_core.figures.markup.replies import NAMES
from canvas_core.figures.markup.text import escape
from canvas_core.figures.style import steered_band
from canvas_core.study.format import MANIFEST
from canvas_core.study.reported import reported
from canvas_core.study.table import Table
from canvas_core.tasks.crossturn.conditions import FAMILIES
from canvas_core.tasks.crossturn.report import ours, paper
from canvas_core.tasks.crossturn.report.replies import ModelReplies
from ui.results import charts, crossturn_findings, names
from ui.results import paper as printed
from ui.results.blocks import Beside, Block, Chart, Page, Source, missing, section
from ui.results.crossturn_findings import Builder, Measured
from ui.results.selection import Row, grouped
from ui.results.view import View

SHIPPED = PRECOMPUTED / "crossturn"

_FIDELITY = "Fidelity, %"
# The dashboards colour a series by its name.
_LOOKS = {
    PLAIN: "Base",
    SYSTEM: "Recommended",
    STEERED: "CANVAS",
    "plain, followed": "Source",
    "plain, stayed": "Target",
}
_NAMES = NAMES | {"plain, followed": "Plain, followed", "plain, stayed": "Plain, stayed"}
_NO_RUN = "Our own run is not in this copy. To make it: <code>make -f precomputed/crossturn.mk</code>"
_measured = cache(Measured)


def _draw(view: View) -> Iterator[Block]:
    run = _chosen_run(view)
    yield section(
        "When the language changes between turns",
        "A conversation runs in one language, and the last message comes in another: EN→X has an English context, and "
        "X→EN an English query. Fidelity is the share of replies in the query’s language. "
        f'<a href="#page=conversation">Try it yourself.</a> {crossturn_findings.behaviour(run) if run else ""}',
    )
    if run and not run.run.finished:
        yield (
            f'<p class="notice" role="status"><b>Our run is unfinished:</b> it has {run.conversations:,} of '
            f"{run.run.manifest.conversations:,} conversations, taken in a seeded random order.</p>"
        )
    yield from _beside_the_paper(run)
    if run is None:
        yield section("Does steering move fidelity, and do the replies stay coherent?")
        yield missing(_NO_RUN)
    else:
        yield from _steering(run)
        yield from _lean(run)
    unjudged = run is not None and not run.run.manifest.settings.judge
    yield section("Does a switch cost accuracy?", "Our run had no judge, so its accuracy is not judged." * unjudged)
    yield Beside(
        _reported(5, "accuracy", "Task accuracy", "condition", FAMILIES, "Replies that pass their rubric, %"),
        _without_english(),
    )


def _chosen_run(view: View) -> Measured | None:
    runs = {}
    for path in sorted(SHIPPED.glob(f"*/{MANIFEST}")):
        try:
            runs[path.parent.name] = _measured(path.parent)
        except InputError as error:
            view.notices.append(f"A run is left out. {error}".replace(str(path.parent), path.parent.name))
    options = {key: f"{run.model}, {run.size}" for key, run in runs.items() if run.replies.replies}
    return runs.get(view.choose("ours", "Our run", options))


def _beside_the_paper(run: Measured | None) -> Iterator[Block]:
    labels = {row["model"]: row["behaviour"] for row in reported("crossturn", 2).rows}
    kinds = "; ".join(
        f"{kind}: {names.listed([model for model in labels if labels[model] == kind])}"
        for kind in dict.fromkeys(labels.values())
    )
    languages = {
        row["language"]: names.language(row["language"]) for row in reported("crossturn", 3).select(kind="cell")
    }
    lengths = {name: name.capitalize() for name in ("short", "medium", "long")}
    theirs = [
        _reported(2, "by-direction", "By direction", "condition", FAMILIES, caption=f"The paper’s labels are {kinds}."),
        _reported(3, "by-language", "X→EN by the context’s language", "language", languages),
        _reported(4, "by-length", "X→EN by length", "length", lengths),
    ]
    if run is None:
        yield Beside(theirs[0], missing(_NO_RUN))
        yield Beside(*theirs[1:])
        return
    settings = run.run.manifest.settings
    unlike = (
        f"Our rule: {paper.RULE} The two sides are not like for like: ours has {names.listed(settings.lengths)} "
        f"conversations, replies of up to {settings.max_new_tokens} tokens, and word lists in place of a model judge."
    )
    directions = {row["direction"]: [row | {"model": run.model}] for row in _by_direction(run)}
    figure = charts.intervals(directions, "model", "fidelity", _FIDELITY)
    yield Beside(theirs[0], _ours(run, paper.fidelity, "by-direction", "By direction", _percent(figure), unlike))
    figure = _by_variant(run.rows(paper.conditions), "condition", "fidelity", _FIDELITY)
    about = "The conditions without a switch show whether the model can write each language at all."
    yield Beside(theirs[1], _ours(run, paper.conditions, "by-language", "Every condition", _percent(figure), about))
    rows = [row | {"length": lengths[row["length"]]} for row in run.rows(paper.by_length)]
    figure = charts.intervals(grouped(rows, "direction"), "length", "fidelity", _FIDELITY)
    about = "Short is up to 5 turns, medium 7 to 9, and long 11 or more."
    yield Beside(theirs[2], _ours(run, paper.by_length, "by-length", "By length", _percent(figure), about))


def _steering(run: Measured) -> Iterator[Block]:
    yield section(
        "Does steering move fidelity?",
        "Steering across turns is our extension, and is in neither paper. The latest query’s language is the source, "
        f"and earlier tokens in another language are the target. {crossturn_findings.steering(run)}",
    )
    axis = "Change in fidelity from plain, points"
    steered = _by_variant(run.rows(ours.steering), "direction", "change", axis)
    prompted = _by_variant(
        [row | {"variant": SYSTEM} for row in run.rows(paper.system_prompt)], "direction", "change", axis
    )
    yield Beside(
        _ours(run, ours.steering, "steering", "Steering", steered, "Each reply is paired with its plain one."),
        _ours(
            run,
            paper.system_prompt,
            "system-prompt",
            "The system prompt",
            prompted,
            crossturn_findings.system_prompt(run),
        ),
    )
    prompts = {"none": "No system prompt", "explicit": "Explicit system prompt"}
    coherent = _percent(_by_variant(run.rows(ours.coherence), "direction", "coherent", "Coherent replies, %"))
    yield Beside(
        _reported(7, "system-prompt", "X→EN with the system prompt", "system_prompt", prompts),
        _ours(run, _outcomes, "outcomes", "Which language the replies are in, %", None),
    )
    yield section("Do the replies stay coherent?", crossturn_findings.coherence(run))
    floor = (
        "Coherent means not empty, in a language, with no broken character, and not repetitive. That is a floor: "
        f"such a reply may still be wrong or beside the point. {crossturn_findings.copying(run)}"
    )
    yield _ours(run, ours.coherence, "coherence", "Coherence", coherent, floor)


def _lean(run: Measured) -> Iterator[Block]:
    found = grouped(run.rows(ours.lean), "direction")
    if not found:
        return
    yield section(
        "Where is the reply’s language decided?",
        "The lean of the position that starts the reply: its cosine to the mean of the query’s language, minus that to "
        "the mean of the context’s. It is an estimate, since the two means also differ in topic and in place.",
    )
    control = run.run.manifest.settings.steering.layers(getattr(run.run.manifest.model, "layers", 0))
    band, label = steered_band(control[0], control[-1])
    drawn = []
    for key, heading in FAMILIES.items():
        if heading in found:
            series = grouped(found[heading], "replies")
            # Where every reply went one way, that curve is the plain one.
            series = {name: rows for name, rows in series.items() if name in (PLAIN, STEERED) or len(series) > 3}
            figure = charts.lines(_styled(series), "layer", "lean", "Layer", "Context ← lean → query")
            figure["layout"] |= {"shapes": [band], "annotations": [label], "height": 340}
            drawn.append(
                _ours(run, ours.lean, f"lean-{key}", heading, _renamed(figure), crossturn_findings.lean(run, heading))
            )
    yield Beside(*drawn)


def _reported(
    number: int, key: str, title: str, by: str, labels: Mapping[str, str], axis: str = _FIDELITY, caption: str = ""
) -> Chart:
    table = reported("crossturn", number)
    series = {label: rows for value, label in labels.items() if (rows := table.select(kind="cell", **{by: value}))}
    figure = _percent(charts.intervals(series, "model", "value", axis))
    return printed.chart(table, f"reported-{key}", title, figure, escape(caption))


def _without_english() -> Chart:
    table = reported("crossturn", 6)
    rows = [
        row | {"pair": f"{row['context_language']}→{row['query_language']}".upper()}
        for row in table.select(measure="fidelity")
    ]
    figure = _percent(charts.intervals(grouped(rows, "model"), "pair", "value", _FIDELITY))
    return printed.chart(table, "reported-x-to-y", "Switching without English", figure)


def _ours(run: Measured, builder: Builder, key: str, title: str, figure: Any, caption: str = "") -> Chart | str:
    if not run.table(builder).rows:
        return missing(f"{title}: our run has no rows for this.")
    source = Source("measured", f"precomputed/crossturn/{run.run.folder.name}", run.model, run.size)
    return Chart(f"our-{key}", title, source, run.table(builder), figure, caption)


def _outcomes(models: Sequence[ModelReplies]) -> Table:
    """Without the model's column, which would push the shares out of sight."""
    whole = ours.outcomes(models)
    return whole.model_copy(update={"columns": whole.columns[1:], "rows": tuple(row[1:] for row in whole.rows)})


def _by_direction(run: Measured) -> Iterator[Row]:
    for row in run.rows(paper.fidelity):
        for key in ("en_to_x", "x_to_en"):
            yield {"direction": FAMILIES[key]} | {f"fidelity{end}": row[key + end] for end in ("", "_low", "_high")}


def _by_variant(rows: Iterable[Row], label: str, value: str, axis: str) -> charts.Figure:
    return _renamed(charts.intervals(_styled(grouped(rows, "variant")), label, value, axis))


def _styled(series: Mapping[str, list[Row]]) -> dict[str, list[Row]]:
    return {_LOOKS.get(name, name): rows for name, rows in series.items()}


def _renamed(figure: charts.Figure) -> charts.Figure:
    ours_by_look = {look: _NAMES[name] for name, look in _LOOKS.items()}
    for trace in figure["data"]:
        trace["name"] = ours_by_look.get(trace["name"], trace["name"])
    figure["layout"]["showlegend"] = True
    return figure


def _percent(figure: charts.Figure) -> charts.Figure:
    figure["layout"]["xaxis"] |= {"range": [-3, 103]}
    return figure


PAGE = Page(key="conversations", title="Conversations", order=60, draw=_draw)
