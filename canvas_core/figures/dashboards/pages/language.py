"""The dashboard page that shows one language, over every run."""

from collections.abc import Iterator, Sequence

from canvas_core.figures.dashboards import comparisons, layers, names, paper
from canvas_core.figures.dashboards.page import Beside, Block, Page, View, missing, section
from canvas_core.figures.dashboards.runs import QuestionRun
from canvas_core.figures.dashboards.selection import (
    F1,
    FEWEST_QUESTIONS,
    ScoreChoice,
    choose_method,
    choose_run,
    choose_score,
    compared,
    conditions_explained,
    direction,
    featured,
    no_change,
    offered,
    questions_in,
    stacked,
    steered,
    with_interval,
)
from canvas_core.figures.markup.text import chips, counted, escape
from canvas_core.reports.papers import reported
from canvas_core.reports.scores import differences
from canvas_core.reports.table import TableRow
from canvas_core.tasks.questions.format import UNSTEERED
from canvas_core.tasks.questions.report import chart_tables, gains

_VERBS = {"above": "helps", "below": "hurts", "unclear": "has no clear effect"}


def _draw(view: View) -> Iterator[Block]:
    measured = [code for run in view.runs for code in run.languages]
    options = {code: names.language(code) for code in sorted({*measured, *paper.languages()}, key=names.language)}
    # The default language is one in which the chosen run, or else the default run, has rows.
    ordered = sorted(view.runs, key=lambda run: run.key != view.given.get("run"))
    own = next((list(run.languages) for run in ordered if run.languages), [])
    code = view.choose("language", "Language", options, default=min(own, key=names.language, default=None))
    chosen, runs = choose_run(view)
    score, method, name = choose_score(view, chosen), choose_method(view, chosen), escape(options[code])
    runs = [run for run in runs if code in run.languages and (run.plain or run is chosen)]
    parts = [run.in_language(code) for run in runs]

    summary = " ".join(_summary(runs, chosen, code, score, method))
    yield section(f"Does {names.in_sentence(method)} help in {name}?", summary)
    yield from comparisons.cautioned(runs)
    if runs:
        variants = (*UNSTEERED, *offered(steered(runs)))
        scores = stacked(runs, chart_tables.scores_by_language, language=code, variant=variants)
        changes = stacked(runs, gains.gains_by_language, language=code)
        about = f"Source is the same question in the source language alone, and Target in {name} alone."
        yield Beside(
            comparisons.scores(scores, "run", parts, score, method, "How well each model answers", about),
            comparisons.changes(changes, "run", parts, score, method, "The change from base"),
        )
        yield from comparisons.language_split(runs, "run", score, method, language=code)

    yield section(escape(chosen.label), conditions_explained([chosen]))
    if code in chosen.languages:
        part, cells = chosen.in_language(code), stacked([chosen], gains.gains_by_cell, language=code)
        inside, note = layers.with_curves(part, method)
        yield Beside(
            comparisons.changes(cells, "condition", [part], score, method, "The change by condition"),
            layers.curves(part, inside),
        )
        yield from note
        if every := list(layers.curves_of_methods(part, method)):
            yield Beside(*every)
        outcomes = {"All": "all", f"Those that {names.variant(method)} fixed": "fixed", "Those that it broke": "broken"}
        links = {label: view.link("questions", language=code, outcome=each) for label, each in outcomes.items()}
        yield chips(links, "Read the questions")
    else:
        yield missing(f"This run has no rows in {name}.")
        links = {names.language(each): view.link(language=each) for each in chosen.languages}
        yield chips(dict(sorted(links.items())), "Its languages")

    yield section(f"{name} in the paper", "On CodeMixQA, averaged over much larger models.")
    yield Beside(*paper.in_language(code)) if code in paper.languages() else missing(f"The paper does not test {name}.")


def _summary(
    runs: Sequence[QuestionRun], chosen: QuestionRun, code: str, score: ScoreChoice, method: str
) -> Iterator[str]:
    if not runs:
        yield "It is not tested here."
    elif chosen not in runs:
        yield f"{escape(chosen.label)} has no rows in {escape(names.language(code))}, so these figures are other runs’."
    # One shipped run may stand in for another, but none stands in for a visitor's own.
    for run in [chosen] if chosen in runs else [] if chosen.whose else runs[:1]:
        said = [
            _verdict(run.in_language(code), row, score)
            for row in run.rows(gains.gains_by_language, language=code, variant=offered(featured([run], method)))
            if row.get(score.gain) is not None
        ]
        if said:
            yield f"For {escape(run.label)}, {' '.join(said)}"
        else:
            yield f"{escape(run.label)}: {no_change([run.in_language(code)])}"
    if code in paper.languages():
        before, after = (
            reported("canvas", 12).value(language=code, variant=v, measure="f1") for v in ("base", "canvas")
        )
        yield f"The paper reports that CANVAS takes F1 from {before:.2f} to {after:.2f} on its own models."


def _verdict(run: QuestionRun, row: TableRow, score: ScoreChoice) -> str:
    lines = compared(run, row["variant"], score)
    questions, changes = questions_in(lines), differences(lines, score.name).tolist()
    few = questions < FEWEST_QUESTIONS
    verb = "has too few questions to judge by" if few else _VERBS[direction(row, score.gain, questions)]
    better, worse = sum(change > 0 for change in changes), sum(change < 0 for change in changes)
    up, down = ("scoring higher", "lower") if score == F1 else ("fixed", "broken")
    return (
        f"{names.in_sentence(row['variant'])} <b>{verb}</b>: {with_interval(row, score.gain)} points in {score.noun}, "
        f"with {counted(better, 'answer')} {up} and {worse} {down}."
    )


PAGE = Page(key="language", title="One language", order=25, draw=_draw)
