"""A set of parallel conversations, and the rows that a plan builds from it."""

import hashlib
import json
import reprlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from canvas_core.conversation.turns import Turn
from canvas_core.data_files import ASSETS
from canvas_core.errors import InputError
from canvas_core.tasks.crossturn import authors
from canvas_core.tasks.crossturn.conditions import LAST, Condition, Plan, all_pairs, length_of
from canvas_core.tasks.crossturn.files import Version, read_versions

EXAMPLES = "examples"
BUILT_IN = {EXAMPLES: "conversations.jsonl", "recall": "recall/test.jsonl", "recall-dev": "recall/dev.jsonl"}


@dataclass
class Parallel:
    """One conversation in each of its languages, and in any switch condition that was given ready-made."""

    id: str
    length: int
    versions: dict[Condition, tuple[Turn, ...]] = field(default_factory=dict)
    rubric: str | None = None
    passes_on_yes: bool = True
    systems: dict[Condition, str] = field(default_factory=dict)  # of the versions that have a system turn
    origins: dict[Condition, dict[str, Any]] = field(default_factory=dict)  # of those that a model translated
    accepted: set[str] = field(default_factory=set)  # from all its lines: a fact counts in any language

    def turns(self, condition: Condition, switch_at: int = LAST) -> tuple[Turn, ...] | None:
        """None if it lacks a language, or a turn at `switch_at` with another before it."""
        index = switch_at - 1 if switch_at > 0 else self.length + switch_at
        if condition in self.versions and (not condition.switches or index == self.length - 1):
            return self.versions[condition]
        return self.joined(condition, index) if 0 < index < self.length else None

    def opening(self, condition: Condition) -> tuple[Turn, ...]:
        """The system turn, if there is one. It comes before any switch, so it is that of the context's version."""
        system = self.systems.get(condition) or self.systems.get(Condition(condition.context, condition.context))
        return (Turn("system", system),) if system else ()

    def joined(self, condition: Condition, index: int) -> tuple[Turn, ...] | None:
        before, after = (self.versions.get(Condition(code, code)) for code in condition)
        return before[:index] + after[index:] if before and after else None

    @property
    def conditions(self) -> set[Condition]:
        return set(self.versions) | all_pairs([each.query for each in self.versions if not each.switches])


@dataclass(frozen=True)
class Conversations:
    name: str
    by_authors: bool
    items: dict[str, Parallel]

    @property
    def conditions(self) -> set[Condition]:
        return set().union(*(item.conditions for item in self.items.values()))

    @property
    def sha256(self) -> str:
        """Of what was read, so it is the same for every form of the files and every order of their lines."""
        content: list[tuple[Any, ...]] = [
            (name, item.rubric, item.passes_on_yes, sorted(item.versions.items()), *sorted(item.systems.items()))
            for name, item in sorted(self.items.items())
        ]
        content += [(name, *sorted(item.accepted)) for name, item in sorted(self.items.items()) if item.accepted]
        return hashlib.sha256(json.dumps(content).encode()).hexdigest()


@dataclass(frozen=True)
class SwitchRow:
    conversation: Parallel
    condition: Condition
    switch_at: int | None  # None without a switch
    turns: tuple[Turn, ...]  # with the system turn first, if there is one

    @property
    def id(self) -> str:
        at = "" if self.switch_at in (None, LAST) else f"@{self.switch_at}"
        return f"{self.conversation.id}/{self.condition.name}{at}"


def load_conversations(data: str) -> Conversations:
    """`data` is "crossturn", a built-in set, a JSONL file, or a folder of them."""
    items: dict[str, Parallel] = {}
    by_authors = False
    for path in _paths(data):
        for version in read_versions(path):
            by_authors |= version.by_authors
            _add(items.setdefault(version.id, Parallel(version.id, len(version.turns))), version, path)
    if not items:
        raise InputError(f"{data} has no conversations.")
    for item in items.values():
        for condition in [each for each in item.versions if each.switches]:
            if item.versions[condition] == item.joined(condition, item.length - 1):
                del item.versions[condition]
    name = authors.NAME if by_authors else data if data in BUILT_IN else Path(data).expanduser().resolve().name
    return Conversations(name, by_authors, items)


def select(conversations: Conversations, plan: Plan) -> list[list[SwitchRow]]:
    """Each conversation's rows. The order is seeded, so any first part of a run is a fair, paired sample."""
    fitting = [item for item in conversations.items.values() if length_of(item.length) in plan.lengths]
    groups = [rows for item in in_seeded_order(fitting, plan.seed) if (rows := _rows(item, plan))]
    if not groups:
        raise InputError(
            "No conversation fits these --lengths, --conditions and --switch-at. A switch before the last turn "
            "needs each conversation whole in both languages."
        )
    return groups[: plan.limit]


def in_seeded_order(items: Iterable[Parallel], seed: int) -> list[Parallel]:
    return sorted(items, key=lambda item: hashlib.sha256(f"{seed}/{item.id}".encode()).digest())


def _rows(item: Parallel, plan: Plan) -> list[SwitchRow]:
    return [
        SwitchRow(item, condition, switch_at if condition.switches else None, item.opening(condition) + turns)
        for condition in map(Condition.named, plan.conditions)
        for switch_at in (plan.switch_at if condition.switches else (LAST,))
        if (turns := item.turns(condition, switch_at))
    ]


def _paths(data: str) -> list[Path]:
    if data in (authors.NAME, *BUILT_IN):
        return authors.download() if data == authors.NAME else [ASSETS / BUILT_IN[data]]
    path = Path(data).expanduser()
    if not path.is_dir():
        if not path.exists():
            raise InputError(
                f"There is no file or folder {data}. Give one, or one of: {authors.NAME}, {', '.join(BUILT_IN)}."
            )
        return [path]
    # The authors' repository, or its data folder, stands for the folder in it that has the conversations.
    folder = next(each for each in (path / "data" / "experiments", path / "experiments", path) if each.is_dir())
    return sorted(each for each in folder.glob("*.jsonl") if not each.name.startswith("."))


def _add(item: Parallel, version: Version, path: Path) -> None:
    about = f"In {path.name}, the conversation {reprlib.repr(item.id)}"
    if version.condition in item.versions:
        raise InputError(f"{about} comes a second time in {version.condition.label}. Give each its own id.")
    if len(version.turns) != item.length:
        raise InputError(
            f"{about} has {len(version.turns)} turns in {version.condition.label}, but {item.length} elsewhere. "
            "Its versions must match turn for turn."
        )
    item.versions[version.condition] = version.turns
    item.accepted.update(version.accepted)
    if version.system:
        item.systems[version.condition] = version.system
    if version.origin:
        item.origins[version.condition] = version.origin
    if version.rubric:
        if item.rubric and (item.rubric, item.passes_on_yes) != (version.rubric, version.passes_on_yes):
            raise InputError(f"{about} has two different rubrics. Give it one, on any of its lines.")
        item.rubric, item.passes_on_yes = version.rubric, version.passes_on_yes
