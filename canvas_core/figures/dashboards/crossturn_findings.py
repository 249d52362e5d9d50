"""What a cross-turn run shows, in sentences that are computed from whatever rows it has."""

from collections.abc import Sequence

from canvas_core.conversation.turns import NO_CONTEXT, PLAIN, STEERED, SYSTEM
from canvas_core.figures.dashboards.names import listed
from canvas_core.figures.dashboards.runs import CrossturnRun
from canvas_core.figures.dashboards.selection import FEWEST_QUESTIONS, direction, with_interval
from canvas_core.figures.markup.text import counted, escape
from canvas_core.reports.spec import Builder
from canvas_core.study.table import TableRow
from canvas_core.tasks.crossturn.report import ours, paper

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
