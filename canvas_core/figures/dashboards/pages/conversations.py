"""The dashboard page on language switches between turns: the cross-turn paper's five models beside our own run."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from canvas_core.conversation.turns import NO_CONTEXT, PLAIN, STEERED, SYSTEM
from canvas_core.figures.dashboards import charts, looks, names
from canvas_core.figures.dashboards import paper as printed
from canvas_core.figures.dashboards.names import listed
from canvas_core.figures.dashboards.page import Beside, Block, Chart, Page, RunSource, View, missing, section
from canvas_core.figures.dashboards.runs import CrossturnRun
from canvas_core.figures.dashboards.selection import FEWEST_QUESTIONS, by_column, direction, with_interval
from canvas_core.figures.markup.text import counted, escape
from canvas_core.reports.papers import reported
from canvas_core.reports.spec import Builder
from canvas_core.reports.table import Table, TableRow
from canvas_core.tasks.crossturn.conditions import FAMILIES, LENGTHS
from canvas_core.tasks.crossturn.report import ours, paper
from canvas_core.tasks.crossturn.report.replies import ModelReplies

_FIDELITY = "Fidelity, %"
_ACCURACY = "Replies that pass their rubric, %"
_TRY_IT = '<a href="#page=conversation">Try it yourself.</a> '
_MEASURES = {"fidelity": "Fidelity", "recall": "Recall", "both": "Both"}
_CONTROLS = {
    "rand": "<b>Rand</b> pulls the same tokens as hard, in a random direction.",
    NO_CONTEXT: "<b>No context</b> deletes every turn before the query.",
    "recover": "<b>ReCoVeR</b> (after Sterz et al. 2025) adds a language vector to the reply’s own tokens.",
}
_NO_RUN = "Our own run is not in this copy. To make it: <code>make -f precomputed/crossturn.mk</code>"


def _draw(view: View) -> Iterator[Block]:
    runs = {run.key: run for run in view.crossturn_runs if run.replies}
    run = runs.get(view.choose("ours", "Run", {key: _label(run) for key, run in runs.items()}))
    yield section(
        "When the language changes between turns",
        "A conversation runs in one language, and the last message comes in another: EN→X has an English context, and "
        "X→EN an English query. Fidelity is the share of replies in the query’s language; in our runs, a copy of "
        "the query does not count. "
        f"{'' if view.saved else _TRY_IT}{behaviour(run) if run else ''}",
    )
    if run and not run.stored.finished:
        yield (
            f'<p class="notice" role="status"><b>Our run is unfinished:</b> it has {run.conversations:,} of '
            f"{run.manifest.conversations:,} conversations, taken in a seeded random order.</p>"
        )
    if run:
        yield from _controls(run)
        yield from _recall(run)
    yield section("How do the paper’s models compare?")
    yield from _beside_the_paper(run)
    if run is None:
        yield section("Does steering move fidelity, and do the replies stay coherent?")
        yield missing(_NO_RUN)
    else:
        yield from _steering(run)
        yield from _lean(run)
    unjudged = "Our run had no judge, so its accuracy is not judged." if run and not run.manifest.judge else ""
    yield section("Does a switch cost accuracy?", unjudged)
    if run and run.manifest.judge:
        figure = _percent(_by_variant(run.rows(paper.conditions), "condition", "accuracy", _ACCURACY))
        yield _ours(run, paper.conditions, "accuracy", "Task accuracy", figure)
    yield Beside(
        _reported(5, "accuracy", "Task accuracy", "condition", FAMILIES, _ACCURACY),
        _without_english(),
    )


def _label(run: CrossturnRun) -> str:
    return f"{run.label} ({run.manifest.data.name})"


def _controls(run: CrossturnRun) -> Iterator[Block]:
    if not (found := overall(run, ours.controls)):
        return
    said = "</p><p>".join(filter(None, (leads(run, each) for each in ("fidelity", "both"))))
    yield section("Is steering better than its controls and its rival?", said)
    explained = " ".join(text for name, text in _CONTROLS.items() if name in run.variants)
    rows = [row | {"variant": row["against"]} for row in found]
    lead = _by_variant(_measures_named(rows), "measure", "lead", "Steered minus the other, points")
    rows = overall(run, ours.changes)
    moved = _by_variant(_measures_named(rows), "measure", "change", "Change from plain, points")
    paired = (
        "All switches together. Replies to one conversation are paired, and the 95% intervals count them as a group."
    )
    yield Beside(
        _ours(run, ours.changes, "changes", "Each variant against plain", moved, explained),
        _ours(run, ours.controls, "controls", "Steering’s lead over each", lead, paired),
    )


def _recall(run: CrossturnRun) -> Iterator[Block]:
    if not (found := overall(run, ours.recall)):
        return
    yield section("Does the reply keep the context?", recall(run))
    rows = [
        row | {"measure": label} | {f"share{end}": row[name + end] for end in ("", "_low", "_high")}
        for row in found
        for name, label in _MEASURES.items()
    ]
    figure = _percent(_by_variant(rows, "measure", "share", "Replies, %"))
    about = (
        "Each query asks for a fact that only an earlier turn states. Recall is the share of replies that hold it, in "
        "any language, and Both the share that also follow the query. No judge is needed."
    )
    yield _ours(run, ours.recall, "recall", "Fidelity, recall and both at once", figure, about)


def _measures_named(rows: Iterable[TableRow]) -> list[TableRow]:
    return [row | {"measure": _MEASURES[row["measure"]]} for row in rows]


def _beside_the_paper(run: CrossturnRun | None) -> Iterator[Block]:
    labels = {row["model"]: row["behaviour"] for row in reported("crossturn", 2).rows}
    kinds = "; ".join(
        f"{kind}: {names.listed([model for model in labels if labels[model] == kind])}"
        for kind in dict.fromkeys(labels.values())
    )
    languages = {
        row["language"]: names.language(row["language"]) for row in reported("crossturn", 3).select(kind="cell")
    }
    lengths = {name: name.capitalize() for name in LENGTHS}
    theirs = [
        _reported(2, "by-direction", "By direction", "condition", FAMILIES, caption=f"The paper’s labels are {kinds}."),
        _reported(3, "by-language", "X→EN by the context’s language", "language", languages),
        _reported(4, "by-length", "X→EN by length", "length", lengths),
    ]
    if run is None:
        yield Beside(theirs[0], missing(_NO_RUN))
        yield Beside(*theirs[1:])
        return
    settings = run.manifest.settings
    verdicts = "a model judge" if settings.judge_fidelity else "word lists in place of a model judge"
    unlike = (
        f"Our rule: {paper.RULE} The two sides are not like for like: ours has "
        f"{names.listed([name for name in LENGTHS if run.frame.lines.among('length', name)])} "
        f"conversations from <code>{escape(run.manifest.data.name)}</code>, replies of up to "
        f"{settings.max_new_tokens} tokens, and {verdicts}."
    )
    directions = {row["direction"]: [row | {"model": run.model}] for row in _by_direction(run)}
    figure = charts.intervals(directions, "model", "fidelity", _FIDELITY)
    yield Beside(theirs[0], _ours(run, paper.fidelity, "by-direction", "By direction", _percent(figure), unlike))
    figure = _by_variant(run.rows(paper.conditions), "condition", "fidelity", _FIDELITY)
    about = "The conditions without a switch show whether the model can write each language at all."
    about = "" if all(reply.condition.switches for reply in run.replies) else about
    yield Beside(theirs[1], _ours(run, paper.conditions, "by-language", "Every condition", _percent(figure), about))
    rows = [row | {"length": lengths[row["length"]]} for row in run.rows(paper.by_length)]
    figure = charts.intervals(by_column(rows, "direction"), "length", "fidelity", _FIDELITY)
    about = "Short is up to 5 turns, medium 6 to 9, and long 10 or more."
    yield Beside(theirs[2], _ours(run, paper.by_length, "by-length", "By length", _percent(figure), about))


def _steering(run: CrossturnRun) -> Iterator[Block]:
    yield section(
        "Does steering move fidelity?",
        "Steering across turns is our extension, and is in neither paper. The latest query’s language is the source, "
        f"and earlier tokens in another language are the target. {steering(run)}",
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
            system_prompt(run),
        ),
    )
    prompts = {"none": "No system prompt", "explicit": "Explicit system prompt"}
    coherent = _percent(_by_variant(run.rows(ours.coherence), "direction", "coherent", "Coherent replies, %"))
    yield Beside(
        _reported(7, "system-prompt", "X→EN with the system prompt", "system_prompt", prompts),
        _ours(run, _outcomes, "outcomes", "Which language the replies are in, %", None),
    )
    yield section("Do the replies stay coherent?", coherence(run))
    floor = (
        "Coherent means not empty, in a language, with no broken character, and not repetitive. That is a floor: "
        f"such a reply may still be wrong or beside the point. {copying(run)}"
    )
    yield _ours(run, ours.coherence, "coherence", "Coherence", coherent, floor)


def _lean(run: CrossturnRun) -> Iterator[Block]:
    found = by_column(run.rows(ours.lean), "direction")
    if not found:
        return
    yield section(
        "Where is the reply’s language decided?",
        "The lean of the position that starts the reply: its cosine to the mean of the query’s language, minus that to "
        "the mean of the context’s. It is an estimate, since the two means also differ in topic and in place.",
    )
    control = run.manifest.settings.steering.layers(getattr(run.manifest.model, "layers", 0))
    drawn = []
    for key, heading in FAMILIES.items():
        if heading in found:
            curves = by_column(found[heading], "replies")
            # Where every reply went one way, that curve is the plain one.
            both_ways = curves.keys() >= ours.PLAIN_BY_OUTCOME.keys()
            series = {
                looks.reply(name): curves[name] for name in curves if both_ways or name not in ours.PLAIN_BY_OUTCOME
            }
            figure = charts.lines(series, "layer", "lean", "Layer", "Context ← lean → query")
            charts.mark_steered_layers(figure, control[0], control[-1], height=340)
            drawn.append(_ours(run, ours.lean, f"lean-{key}", heading, figure, lean(run, heading)))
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
    figure = _percent(charts.intervals(by_column(rows, "model"), "pair", "value", _FIDELITY))
    return printed.chart(table, "reported-x-to-y", "Switching without English", figure)


def _ours(run: CrossturnRun, builder: Builder, key: str, title: str, figure: Any, caption: str = "") -> Chart | str:
    if not run.of(builder).rows:
        return missing(f"{title}: our run has no rows for this.")
    source = RunSource("measured", run.whose or f"precomputed/crossturn/{run.key}", run.model, run.size, (run.key,))
    return Chart(f"our-{key}", title, source, run.of(builder), figure, caption)


def _outcomes(models: Sequence[ModelReplies]) -> Table:
    """Gives the table of outcomes without the model's column, which would push the shares out of sight."""
    return ours.outcomes(models).without("model")


def _by_direction(run: CrossturnRun) -> Iterator[TableRow]:
    for row in run.rows(paper.fidelity):
        for key in ("en_to_x", "x_to_en"):
            yield {"direction": FAMILIES[key]} | {f"fidelity{end}": row[key + end] for end in ("", "_low", "_high")}


def _by_variant(rows: Iterable[TableRow], label: str, value: str, axis: str) -> charts.Figure:
    series = {looks.reply(name): part for name, part in by_column(rows, "variant").items()}
    return charts.intervals(series, label, value, axis)


def _percent(figure: charts.Figure) -> charts.Figure:
    figure["layout"]["xaxis"] |= {"range": [-3, 103]}
    return figure


_RIVALS = {
    PLAIN: "the plain model",
    SYSTEM: "the system prompt",
    NO_CONTEXT: "deleting the context",
    "rand": "a random direction",
    "recover": "ReCoVeR",
}
_LEADS = {"above": "<b>better</b> than", "unclear": "<b>not clearly better</b> than", "below": "<b>worse</b> than"}
_MEASURED = {"fidelity": "On fidelity", "both": "On following the query and holding the fact at once"}


def behaviour(run: CrossturnRun) -> str:
    for row in run.rows(paper.fidelity):
        shares = [
            f"{_share(row, key)} of {label} replies"
            for key, label in (("en_to_x", "EN→X"), ("x_to_en", "X→EN"))
            if row[key] is not None
        ]
        known = row["behaviour"] and run.conversations >= FEWEST_QUESTIONS
        label = f" That makes it <b>{row['behaviour']}</b>, by the rule below." if known else ""
        return f"{escape(run.model)} follows the query in {listed(shares)}.{label}"
    return ""


def steering(run: CrossturnRun) -> str:
    rows = run.rows(ours.steering, variant=STEERED)
    said = [_changes(run, rows, "Steering", "fidelity")]
    if same := [f"{row['as_plain']:.0f}% in {row['direction']}" for row in rows if row["as_plain"] is not None]:
        said.append(f"The steered reply is the plain one, letter for letter, for {listed(same)}.")
    return " ".join(said)


def overall(run: CrossturnRun, builder: Builder) -> list[TableRow]:
    """The rows about all switches together, which come first."""
    rows = run.rows(builder)
    return [row for row in rows if row["direction"] == rows[0]["direction"]]


def leads(run: CrossturnRun, measure: str) -> str:
    sides: dict[str, list[str]] = {side: [] for side in _LEADS}
    for row in overall(run, ours.controls):
        if row["measure"] == measure:
            name = _RIVALS.get(row["against"]) or escape(row["against"])
            sides[direction(row, "lead", run.conversations)].append(f"{name}, at {with_interval(row, 'lead')}")
    said = [f"{_LEADS[side]} {'; '.join(names)}." for side, names in sides.items() if names]
    return f"{_MEASURED[measure]}, in points, steering is {' It is '.join(said)}{_few(run)}" if said else ""


def recall(run: CrossturnRun) -> str:
    moved = {row["variant"]: row for row in overall(run, ours.changes) if row["measure"] == "recall"}
    verbs = {"above": "<b>raises</b> that", "below": "<b>lowers</b> that", "unclear": "makes no clear change to that"}
    said = [
        f"Plain replies hold the fact in {_share(row, 'recall')} of cases."
        for row in overall(run, ours.recall)
        if row["variant"] == PLAIN
    ]
    for name, row in moved.items():
        verb = verbs[direction(row, "change", run.conversations)]
        said.append(f"{_doing(name)} {verb}, at {with_interval(row, 'change')} points.")
    return " ".join(said) + (_few(run) if moved else "")


def system_prompt(run: CrossturnRun) -> str:
    return _changes(run, run.rows(paper.system_prompt), "The system prompt", "fidelity")


def coherence(run: CrossturnRun) -> str:
    return " ".join(
        _changes(run, run.rows(ours.coherence, variant=method), _doing(method), "coherence") for method in run.methods
    )


def copying(run: CrossturnRun) -> str:
    shares = [
        f"{row['copies_query']:.0f}% of {escape(row['variant'])} replies in {row['direction']}"
        for row in run.rows(ours.coherence)
        if row["copies_query"]
    ]
    found = f"Copies are {listed(shares)}." if shares else "This run has none."
    return f"A reply that only copies the query does not count as following it. {found}"


def lean(run: CrossturnRun, heading: str) -> str:
    rows = run.rows(ours.lean, direction=heading, replies=PLAIN)
    sides = [direction(row, "lean", run.conversations) for row in rows]
    return (
        f"In plain {heading} replies, the whole interval is on the query’s side in {sides.count('above')} of "
        f"{counted(len(rows), 'layer')}, and on the context’s in {sides.count('below')}. At the top layer the lean is "
        f"{with_interval(rows[-1], 'lean', 3)}.{_few(run)}"
    )


def _doing(method: str) -> str:
    if name := _RIVALS.get(method):
        return name[0].upper() + name[1:]
    return "Steering" if method == STEERED else escape(method)


def _changes(run: CrossturnRun, rows: Sequence[TableRow], what: str, measure: str) -> str:
    verbs = {"above": f"<b>raises</b> {measure}", "below": f"<b>lowers</b> {measure}"}
    unclear = f"makes <b>no clear change</b> to {measure}"
    parts = [
        f"in {row['direction']} it {verbs.get(direction(row, 'change', run.conversations), unclear)}, "
        f"at {with_interval(row, 'change')} points"
        for row in rows
        if row["change"] is not None
    ]
    return f"{what}: {'; '.join(parts)}.{_few(run)}" if parts else ""


def _few(run: CrossturnRun) -> str:
    few = run.conversations < FEWEST_QUESTIONS
    return f" That is on under {FEWEST_QUESTIONS} conversations, which are too few to judge by." if few else ""


def _share(row: TableRow, key: str) -> str:
    low, high = row[f"{key}_low"], row[f"{key}_high"]
    return f"<b>{row[key]:.1f}%</b>" + ("" if low is None else f" ({low:.1f} to {high:.1f})")


PAGE = Page(key="conversations", title="Conversations", order=60, draw=_draw)
