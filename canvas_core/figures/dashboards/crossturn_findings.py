"""What a cross-turn run shows, in sentences that are computed from whatever rows it has."""

from collections.abc import Sequence

from canvas_core.conversation.turns import PLAIN, STEERED
from canvas_core.figures.dashboards.names import listed
from canvas_core.figures.dashboards.runs import CrossturnRun
from canvas_core.figures.dashboards.selection import FEWEST_QUESTIONS, direction, with_interval
from canvas_core.figures.markup.text import counted, escape
from canvas_core.study.table import TableRow
from canvas_core.tasks.crossturn.report import ours, paper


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
    said = []
    for method in run.labelled.methods:
        rows = run.rows(ours.steering, variant=method)
        said.append(_changes(run, rows, _doing(method), "fidelity"))
        if same := [f"{row['as_plain']:.0f}% in {row['direction']}" for row in rows if row["as_plain"] is not None]:
            said.append(f"The {escape(method)} reply is the plain one, letter for letter, for {listed(same)}.")
    return " ".join(said)


def system_prompt(run: CrossturnRun) -> str:
    return _changes(run, run.rows(paper.system_prompt), "The system prompt", "fidelity")


def coherence(run: CrossturnRun) -> str:
    said = []
    for method in run.labelled.methods:
        rows = run.rows(ours.coherence, variant=method)
        shares = [
            f"{_share(row, 'coherent')} of {escape(method)} and {plain['coherent']:.1f}% of plain replies in "
            f"{row['direction']}"
            for row in rows
            for plain in run.rows(ours.coherence, variant=PLAIN, direction=row["direction"])
        ]
        if shares:
            said += [_changes(run, rows, _doing(method), "coherence"), f"The coherent share is {'; '.join(shares)}."]
    return " ".join(said)


def copying(run: CrossturnRun) -> str:
    said = ["A reply that only copies the query counts as following it."]
    for variant in (PLAIN, *run.labelled.methods):
        if rows := run.rows(ours.coherence, variant=variant):
            shares = [f"{row['copies_query']:.0f}% in {row['direction']}" for row in rows]
            said.append(f"Of {escape(variant)} replies, {listed(shares)} do that.")
    return " ".join(said)


def lean(run: CrossturnRun, heading: str) -> str:
    rows = run.rows(ours.lean, direction=heading, replies=PLAIN)
    sides = [direction(row, "lean", run.conversations) for row in rows]
    return (
        f"In plain {heading} replies, the whole interval is on the query’s side in {sides.count('above')} of "
        f"{counted(len(rows), 'layer')}, and on the context’s in {sides.count('below')}. At the top layer the lean is "
        f"{with_interval(rows[-1], 'lean', 3)}."
    )


def _doing(method: str) -> str:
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
    too_few = run.conversations < FEWEST_QUESTIONS
    few = f" Under {FEWEST_QUESTIONS} conversations, no change is called clear." if too_few else ""
    return f"{what}: {'; '.join(parts)}.{few}" if parts else ""


def _share(row: TableRow, key: str) -> str:
    low, high = row[f"{key}_low"], row[f"{key}_high"]
    return f"<b>{row[key]:.1f}%</b>" + ("" if low is None else f" ({low:.1f} to {high:.1f})")
