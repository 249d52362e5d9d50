"""A whole cross-turn run: from conversations to a finished run folder, from wherever it was left."""

import time
from collections.abc import Generator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Protocol

from canvas_core.backends.provenance import Machine, ModelServed, ModelUsed
from canvas_core.conversation.turns import PLAIN, spoken
from canvas_core.measures.reply_language import reply_language
from canvas_core.study import write_folder
from canvas_core.study.format import DataUsed
from canvas_core.tasks.crossturn.conditions import ENGLISH, Plan
from canvas_core.tasks.crossturn.data import Conversations, SwitchRow, as_begun, select
from canvas_core.tasks.crossturn.format import CROSSTURN, Answer, Manifest, Record
from canvas_core.tasks.crossturn.judges import Judge
from canvas_core.tasks.crossturn.measures import measured

_NO_QUERY = "The last turn is not the user's, so there is no query to follow."


class Answerer(Protocol):
    @property
    def model(self) -> ModelUsed | ModelServed: ...

    machines: tuple[Machine, ...]
    window: int

    def answers(self, rows: Sequence[SwitchRow]) -> list[dict[str, Answer] | str]:
        """For each row, its variants' replies, or why the model cannot take it."""


def run_crossturn(
    model: Answerer, conversations: Conversations, plan: Plan, folder: Path, judge: Judge | None = None
) -> Generator[tuple[int, int], None, None]:
    """Yields the rows done and their total, at the start and after each write. Calling it again resumes."""
    conversations = as_begun(conversations, folder)
    groups = select(conversations, plan)
    total = sum(map(len, groups))
    data = DataUsed(
        name=conversations.name,
        sha256=conversations.sha256,
        rows=len(conversations.items),
        stores_text=plan.keep_replies,
    )
    manifest = Manifest(
        model=model.model, data=data, settings=plan, conversations=len(groups), rows=total, machines=model.machines
    )
    # English too, since a model may fall back on it whatever the conversation is in.
    candidates = {ENGLISH}.union(*conversations.conditions)
    with write_folder.claimed(folder):
        done = write_folder.begin(folder, manifest, CROSSTURN)
        left = [rows for group in groups if (rows := [row for row in group if row.id not in done])]
        yield total - sum(map(len, left)), total
        while left:
            rows = [row for group in left[: model.window] for row in group]
            write_folder.append(folder, _records(model, judge, rows, plan, candidates))
            del left[: model.window]
            yield total - sum(map(len, left)), total


def _records(
    model: Answerer, judge: Judge | None, rows: list[SwitchRow], plan: Plan, candidates: set[str]
) -> list[Record]:
    started = time.perf_counter()
    asked = [row for row in rows if row.turns[-1].role == "user"]
    said = dict(zip((row.id for row in asked), model.answers(asked), strict=True))
    replies = [
        (row, name, _measured(row, answers, name, candidates))
        for row in asked
        if isinstance(answers := said[row.id], dict)
        for name in plan.variants_of(row.condition)
    ]
    pairs = [(row, answer) for row, _, answer in replies]
    scored = judge.judged(pairs) if judge else [answer for _, answer in pairs]
    kept: dict[str, dict[str, Answer]] = {row.id: {} for row in rows}
    for (row, name, _), answer in zip(replies, scored, strict=True):
        kept[row.id][name] = answer if plan.keep_replies else answer.model_copy(update={"text": None})
    seconds = round((time.perf_counter() - started) / len(rows), 3)
    return [_record(row, said.get(row.id), kept[row.id], candidates, seconds) for row in rows]


def _measured(row: SwitchRow, answers: dict[str, Answer], name: str, candidates: set[str]) -> Answer:
    answer = measured(answers[name], row.turns, row.condition.query, candidates)
    return answer if name == PLAIN else answer.model_copy(update={"as_plain": answer.text == answers[PLAIN].text})


def _record(row: SwitchRow, said: object, answers: dict[str, Answer], candidates: set[str], seconds: float) -> Record:
    faults = {
        "no-query": said is None,
        "refused": isinstance(said, str),
        "role-order": any(a.role == b.role for a, b in pairwise(row.turns)),
        "query-language": reply_language(row.turns[-1].content, candidates) not in (row.condition.query, None),
    }
    return Record(
        id=row.id,
        conversation=row.conversation.id,
        context=row.condition.context,
        query=row.condition.query,
        turns=len(spoken(row.turns)),
        switch_at=row.switch_at,
        faults=tuple(name for name, found in faults.items() if found),
        skipped=_NO_QUERY if said is None else said if isinstance(said, str) else None,
        answers=answers,
        seconds=seconds,
    )
