"""What a report is about: one model's replies, from run folders or from the authors' results."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from canvas_core.conversation.turns import PLAIN, STEERED, VARIANTS
from canvas_core.errors import InputError
from canvas_core.result import MethodInfo
from canvas_core.study.report import grouped
from canvas_core.tasks.crossturn.conditions import LAST, Condition, length_of
from canvas_core.tasks.crossturn.format import Answer, Run

# Runs that differ only in these are parts, or repeats, of one measurement.
_SELECTION = {"conditions", "switch_at", "variants", "prompt_baselines", "lengths", "limit", "seed", "keep_replies"}


class ScoredReply(NamedTuple):
    conversation: str
    turns: int
    condition: Condition
    switch_at: int | None
    variant: str
    repeat: int  # 1 for the first time that it was asked
    answer: Answer

    @property
    def row(self) -> tuple[str, Condition, int | None]:
        return self.conversation, self.condition, self.switch_at

    @property
    def length(self) -> str:
        return length_of(self.turns)


@dataclass
class ModelReplies:
    label: str
    replies: list[ScoredReply] = field(default_factory=list)
    faults: Counter[str] = field(default_factory=Counter)
    # The authors released verdicts, without the replies and so without our measures on them.
    measured: bool = True
    described: Mapping[str, MethodInfo] = field(default_factory=dict)  # the methods that were asked for by name

    @property
    def switch_at(self) -> int:
        """The switch that the tables are about: at the query as in the paper, or else the last that was run."""
        turns = {reply.switch_at for reply in self.replies if reply.switch_at}
        return LAST if LAST in turns else max(turns, default=LAST)

    @property
    def main(self) -> list[ScoredReply]:
        at = (None, self.switch_at)
        return [reply for reply in self.replies if reply.repeat == 1 and reply.switch_at in at]

    @property
    def variants(self) -> list[str]:
        found = dict.fromkeys(reply.variant for reply in self.replies)
        return [name for name in dict.fromkeys([*VARIANTS, *found]) if name in found]

    @property
    def methods(self) -> list[str]:
        """Our steering, and any method that was added."""
        return [name for name in self.variants if name == STEERED or name not in VARIANTS]

    def of(self, family: str, variant: str = PLAIN) -> list[ScoredReply]:
        return [reply for reply in self.main if (reply.condition.family, reply.variant) == (family, variant)]


def replies_by_model(runs: Sequence[Run]) -> list[ModelReplies]:
    if twice := [path for path, count in Counter(run.folder.resolve() for run in runs).items() if count > 1]:
        raise InputError(f"{twice[0]} is given twice. Consistency needs separate runs.")
    alike = grouped(runs, _measurement)
    names = Counter(group[0].manifest.model.name for group in alike.values())
    models: list[ModelReplies] = []
    for group in alike.values():
        name = group[0].manifest.model.name
        label = name if names[name] == 1 else f"{name} ({group[0].folder.resolve().name})"
        while any(model.label == label for model in models):
            label += "+"
        models.append(_pooled(label, group))
    return models


def _measurement(run: Run) -> str:
    """Equal for runs that are pooled. Two methods of one name are not repeats of each other."""
    how = run.manifest.settings.model_dump_json(exclude=_SELECTION)
    return how + run.manifest.model_dump_json(include={"model": True, "methods": True, "data": {"sha256"}})


def _pooled(label: str, runs: Sequence[Run]) -> ModelReplies:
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
