"""What a cross-turn run shows, in sentences that are computed from whatever rows it has."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from canvas_core.conversation.turns import PLAIN, STEERED
from canvas_core.figures.markup.text import counted, escape
from canvas_core.study.table import Table
from canvas_core.tasks.crossturn.format import read_run
from canvas_core.tasks.crossturn.report import ours, paper
from canvas_core.tasks.crossturn.report.replies import ModelReplies, replies_by_model
from ui.results.names import listed
from ui.results.selection import FEWEST_QUESTIONS, Row, direction, with_interval

Builder = Callable[[Sequence[ModelReplies]], Table]


class Measured:
    """A run folder, with each of its tables computed once."""

    def __init__(self, folder: Path) -> None:
        self.run = read_run(folder)
        (self.replies,) = replies_by_model([self.run])
        self.model = self.run.manifest.model.name.rpartition("/")[2].removesuffix("-Instruct")
        self.conversations = len({record.conversation for record in self.run.records})
        self.table: Callable[[Builder], Table] = cache(lambda builder: builder([self.replies]))

    def rows(self, builder: Builder, **wanted: str) -> list[Row]:
        return [row for row in self.table(builder).records() if all(row[key] == wanted[key] for key in wanted)]

    @property
    def size(self) -> str:
        if self.run.finished:
            return counted(self.conversations, "conversation")
        return f"{self.conversations:,} of {counted(self.run.manifest.conversations, 'conversation')} (unfinished)"


def behaviour(run: Measured) -> str:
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


def steering(run: Measured) -> str:
    rows = run.rows(ours.steering, variant=STEERED)
    same = [f"{row['as_plain']:.0f}% in {row['direction']}" for row in rows if row["as_plain"] is not None]
    unchanged = f" The steered reply is the plain one, letter for letter, for {listed(same)}." if same else ""
    return _changes(run, rows, "Steering", "fidelity") + unchanged


def system_prompt(run: Measured) -> str:
    return _changes(run, run.rows(paper.system_prompt), "The system prompt", "fidelity")


def coherence(run: Measured) -> str:
    steered = run.rows(ours.coherence, variant=STEERED)
    shares = [
        f"{_share(row, 'coherent')} of steered and {plain['coherent']:.1f}% of plain replies in {row['direction']}"
        for row in steered
        for plain in run.rows(ours.coherence, variant=PLAIN, direction=row["direction"])
    ]
    changes = _changes(run, steered, "Steering", "coherence")
    return f"{changes} The coherent share is {'; '.join(shares)}." if shares else ""


def copying(run: Measured) -> str:
    said = ["A reply that only copies the query counts as following it."]
    for variant in (PLAIN, STEERED):
        if rows := run.rows(ours.coherence, variant=variant):
            shares = [f"{row['copies_query']:.0f}% in {row['direction']}" for row in rows]
            said.append(f"Of {variant} replies, {listed(shares)} do that.")
    return " ".join(said)


def lean(run: Measured, heading: str) -> str:
    rows = run.rows(ours.lean, direction=heading, replies=PLAIN)
    sides = [direction(row, "lean", run.conversations) for row in rows]
    return (
        f"In plain {heading} replies, the whole interval is on the query’s side in {sides.count('above')} of "
        f"{counted(len(rows), 'layer')}, and on the context’s in {sides.count('below')}. At the top layer the lean is "
        f"{with_interval(rows[-1], 'lean', 3)}."
    )


def _changes(run: Measured, rows: Sequence[Row], what: str, measure: str) -> str:
    verbs = {"above": f"<b>raises</b> {measure}", "below": f"<b>lowers</b> {measure}"}
    unclear = f"makes <b>no clear change</b> to {measure}"
    parts = [
        f"in {row['direction']} it {verbs.get(direction(row, 'change', run.conversations), unclear)}, "
        f"at {with_interval(row, 'change')} points"
        for row in rows
        if row["change"] is not None
    ]
    few = f" Under {FEWEST_QUESTIONS} conversations, no change is called clear." * (
        run.conversations < FEWEST_QUESTIONS
    )
    return f"{what}: {'; '.join(parts)}.{few}" if parts else ""


def _share(row: Row, key: str) -> str:
    low, high = row[f"{key}_low"], row[f"{key}_high"]
    return f"<b>{row[key]:.1f}%</b>" + ("" if low is None else f" ({low:.1f} to {high:.1f})")
