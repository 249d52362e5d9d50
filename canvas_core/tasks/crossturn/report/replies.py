"""What a report is about: the frame of one model's replies, from run folders or from the authors' results."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from canvas_core.conversation.turns import PLAIN, STEERED, VARIANTS, outcome
from canvas_core.errors import InputError
from canvas_core.reports.frame import Frame, Lines, columns_of, objects
from canvas_core.reports.table import grouped
from canvas_core.result import MethodInfo
from canvas_core.tasks.crossturn.conditions import LAST, Condition, length_of
from canvas_core.tasks.crossturn.format import ConversationAnswer, ConversationRun
from canvas_core.tasks.crossturn.measures import is_coherent, is_copy, is_repetitive

# Runs that differ only in these are parts, or repeats, of one measurement.
_SELECTION = {"conditions", "switch_at", "variants", "prompt_baselines", "lengths", "limit", "seed", "keep_replies"}


class ScoredReply(NamedTuple):
    conversation: str
    turns: int
    condition: Condition
    switch_at: int | None
    variant: str
    repeat: int  # 1 for the first time that it was asked
    answer: ConversationAnswer


@dataclass(eq=False)
class ModelReplies:
    name: str
    replies: list[ScoredReply] = field(default_factory=list)
    faults: Counter[str] = field(default_factory=Counter)
    # The authors released verdicts, without the replies and so without our measures on them.
    measured: bool = True
    described: Mapping[str, MethodInfo] = field(default_factory=dict)  # the methods that were asked for by name

    @cached_property
    def frame(self) -> Frame:
        """The replies as a frame. A row is one conversation in one condition, and each repeat is a row of its own."""
        asked = objects((each.conversation, each.condition, each.switch_at, each.repeat) for each in self.replies)
        columns = columns_of([reply.answer for reply in self.replies], ConversationAnswer)
        columns |= {name: objects(map(read, self.replies)) for name, read in _COLUMNS.items()}
        return Frame(pd.DataFrame(columns, index=pd.factorize(asked)[0], dtype=object))

    @cached_property
    def switch_at(self) -> int:
        """The switch that the tables are about: at the query as in the paper, or else the last that was run."""
        turns = self.frame.lines.filled("switch_at").distinct("switch_at")
        return LAST if LAST in turns else max(turns, default=LAST)

    @cached_property
    def repeats(self) -> Lines:
        """The lines with that switch or with none, from every time that they were asked."""
        return self.frame.lines.among("switch_at", None, self.switch_at)

    @cached_property
    def main(self) -> Lines:
        return self.repeats.among("repeat", 1)

    @cached_property
    def plain(self) -> Lines:
        return self.main.among("variant", PLAIN)

    @cached_property
    def variants(self) -> list[str]:
        found = self.frame.lines.distinct("variant")
        return [name for name in dict.fromkeys([*VARIANTS, *found]) if name in found]

    @property
    def methods(self) -> list[str]:
        """Our steering, and any method that was added."""
        return [name for name in self.variants if name == STEERED or name not in VARIANTS]


def _fidelity(reply: ScoredReply) -> bool | None:
    """Whether a reply follows the query's language and is not a copy of the query, where that can be checked."""
    return reply.answer.followed and not is_copy(reply.answer.from_query)


def _outcome(reply: ScoredReply) -> str:
    went = outcome(reply.answer.language, reply.condition.query, reply.condition.context, empty=reply.answer.empty)
    return "copied" if went == "followed" and is_copy(reply.answer.from_query) else went


# The frame's columns beside those of an answer. A reply with None for a measure does not count toward its share.
_COLUMNS: dict[str, Callable[[ScoredReply], object]] = {
    "group": lambda reply: reply.conversation,
    "length": lambda reply: length_of(reply.turns),
    "condition": lambda reply: reply.condition,
    "family": lambda reply: reply.condition.family,
    "switch_at": lambda reply: reply.switch_at,
    "variant": lambda reply: reply.variant,
    "repeat": lambda reply: reply.repeat,
    "fidelity": _fidelity,
    "recall": lambda reply: reply.answer.recalled,
    "both": lambda reply: reply.answer.recalled and bool(_fidelity(reply)),
    "accuracy": lambda reply: reply.answer.passed,
    "outcome": _outcome,
    "coherent": lambda reply: is_coherent(reply.answer),
    "repetitive": lambda reply: is_repetitive(reply.answer.repetition),
    "copies_query": lambda reply: is_copy(reply.answer.from_query),
    "copies_context": lambda reply: is_copy(reply.answer.from_context),
}


def replies_by_model(runs: Sequence[ConversationRun]) -> list[ModelReplies]:
    if twice := [path for path, count in Counter(run.folder.resolve() for run in runs).items() if count > 1]:
        raise InputError(f"{twice[0]} is given twice. Consistency needs separate runs.")
    alike = grouped(runs, _measurement)
    names = Counter(group[0].manifest.model.name for group in alike.values())
    models: list[ModelReplies] = []
    for group in alike.values():
        name = group[0].manifest.model.name
        label = name if names[name] == 1 else f"{name} ({group[0].folder.resolve().name})"
        while any(model.name == label for model in models):
            label += "+"
        models.append(_pooled(label, group))
    return models


def _measurement(run: ConversationRun) -> str:
    """Gives a key that is equal for runs that are pooled. Runs with different methods of one name are kept apart."""
    how = run.manifest.settings.model_dump_json(exclude=_SELECTION)
    what: Any = {"model": True, "methods": {"__all__": {"name", "settings", "sha256", "fit"}}, "data": {"sha256"}}
    return how + run.manifest.model_dump_json(include=what)


def _pooled(label: str, runs: Sequence[ConversationRun]) -> ModelReplies:
    model = ModelReplies(label, described=runs[0].manifest.methods)
    asked: Counter[tuple[str, str]] = Counter()
    for record in {record.id: record for run in reversed(runs) for record in run.records}.values():
        model.faults.update(record.faults)
    for record in (record for run in runs for record in run.records):
        for variant, answer in record.answers.items():
            asked[record.id, variant] += 1
            about = (record.conversation, record.turns, record.condition, record.switch_at)
            model.replies.append(ScoredReply(*about, variant, asked[record.id, variant], answer))
    return model
