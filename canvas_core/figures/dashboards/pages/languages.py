"""The dashboard page that shows one run, language by language."""

from collections.abc import Iterator

from canvas_core.figures.dashboards import charts, comparisons, names, paper
from canvas_core.figures.dashboards.page import Beside, Block, Chart, Page, View, missing, section
from canvas_core.figures.dashboards.runs import QuestionRun
from canvas_core.figures.dashboards.selection import (
    FEWEST_QUESTIONS,
    ScoreChoice,
    bias_name,
    choose_method,
    choose_run,
    choose_score,
    compared,
    conditions_explained,
    direction,
    featured,
    named,
    no_anchors,
    offered,
    placed_source,
    questions_in,
    stacked,
    steered,
)
from canvas_core.figures.markup.text import chips, escape
from canvas_core.tasks.questions.format import BASE
from canvas_core.tasks.questions.report import anchoring, chart_tables, gains

_VERBS = {"above": "helps", "below": "hurts"}


def _draw(view: View) -> Iterator[Block]:
    run, _ = choose_run(view)
    score, method, runs = choose_score(view, run), choose_method(view, run), [run]
    yield section(f"{escape(run.label)}, by language", " ".join(_summary(run, score, method)))
    yield from comparisons.cautioned(runs)
    scores = stacked(runs, chart_tables.scores_by_language, variant=(BASE, *offered(steered(runs))))
    changes = run.of(gains.gains_by_language)
    yield Beside(
        comparisons.scores(scores, "language", runs, score, method, "How well it answers"),
        comparisons.changes(changes, "language", runs, score, method, "The change from base"),
    )
    links = {names.language(code): view.link("language", language=code) for code in run.languages}
    yield chips(dict(sorted(links.items())), "One language")

    yield from comparisons.language_split(runs, "language", score, method)

    yield section("By language and condition", conditions_explained(runs))
    yield Beside(comparisons.gain_map(run.of(gains.gains_by_cell), "language", runs, score, method), _bias_map(run))
    yield section("The same in the paper", "On CodeMixQA, averaged over much larger models.")
    yield Beside(paper.gain_by_language(), paper.bias_by_language())


def _summary(run: QuestionRun, score: ScoreChoice, method: str) -> Iterator[str]:
    opening = f"In {score.noun}, "
    for variant in offered(featured([run], method)):
        sides: dict[str, list[str]] = {"above": [], "below": [], "unclear": [], "few": []}
        for row in run.rows(gains.gains_by_language, variant=variant):
            questions = questions_in(compared(run.in_language(row["language"]), variant, score))
            side = "few" if questions < FEWEST_QUESTIONS else direction(row, score.gain, questions)
            sides[side].append(names.language(row["language"]))
        if said := _by_side(sides):
            yield f"{opening}{names.in_sentence(variant)} {said}."
            opening = ""


def _by_side(sides: dict[str, list[str]]) -> str:
    """Says in which languages a method helps or hurts. One with too few questions is named as such, not as unclear."""
    listed = {side: escape(names.listed(sorted(found))) for side, found in sides.items() if found}
    parts = [f"{verb} in <b>{listed[side]}</b>" for side, verb in _VERBS.items() if side in listed]
    if "few" in listed:
        where = listed["few"] if len(listed) > 1 else "any one language"
        parts.append(f"has too few questions to judge by in {where} (under {FEWEST_QUESTIONS} source questions)")
    if "unclear" in listed:
        parts.append(f"has no clear effect in {'the rest' if parts else 'any language'}")
    return f"{', '.join(parts[:-1])}, and {parts[-1]}" if len(parts) > 1 else "".join(parts)


def _bias_map(run: QuestionRun) -> Chart | str:
    if not run.placed:
        return missing(no_anchors([run]))
    table, title = run.of(anchoring.bias_by_language), bias_name([run])
    figure = charts.heat_map(
        named(table), "language", "condition", "anchor_bias", title, colours=paper.BIAS_COLOURS, specification="+.2f"
    )
    about = "Before steering. Above 0 (blue) leans to the source language, and below 0 (orange) to the other."
    return Chart("bias-map", title, placed_source([run]), table, figure, about)


PAGE = Page(key="languages", title="By language", order=20, draw=_draw)
