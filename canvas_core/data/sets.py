"""A question set, and the rows of it that a study asks for."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from pathlib import Path

from canvas_core.data.faults import usable_part
from canvas_core.data.labels import labelled
from canvas_core.data.rows import Row
from canvas_core.errors import InputError
from canvas_core.study.format import DataUsed, RetrievalUsed
from canvas_core.study.settings import Study

_DEV_SPLITS = ("dev", "train", "validation")


@dataclass(frozen=True)
class QuestionSet:
    name: str
    rows: Sequence[Row]
    faults: Mapping[str, tuple[str, ...]]  # by row id
    sha256: str  # of the rows and not the file, so that saving it in another form changes nothing
    stores_text: bool = True  # whether a run may hold its questions and gold answers
    unused_columns: tuple[str, ...] = ()
    stores_answers: bool = True  # whether a run may hold the model's answers, which may quote them
    tasks: tuple[str, ...] = ()
    relabelled: bool = False  # whether `with_labels` made its labels
    retrieval: RetrievalUsed | None = None
    drafter: str | None = None
    completed: Mapping[str, Row] = field(default_factory=dict)  # by id: rows with their drafts and passages
    path: Path | None = field(default=None, compare=False)  # the file that it was read from

    @property
    def used(self) -> DataUsed:
        """What a manifest stores of the set. Other tasks, passages or drafts change its hash, so runs are not mixed."""
        search = self.retrieval and self.retrieval.model_dump(exclude={"corpus"})
        changes = [self.tasks, search, self.drafter, not self.stores_answers, *[self.labels] * self.relabelled]
        return DataUsed(
            name=self.name,
            sha256=digest([self.sha256, *changes]) if any(changes) else self.sha256,
            rows=len(self.rows),
            stores_text=self.stores_text,
            stores_answers=self.stores_answers,
            tasks=self.tasks,
            retrieval=self.retrieval,
            drafter=self.drafter,
            rows_sha256=self.sha256 if any(changes) else None,
        )

    @property
    def labels(self) -> tuple[str, ...]:
        return next((row.labels for row in self.rows if row.labels), ())

    @property
    def dev_rows(self) -> list[Row]:
        """The rows that may serve as examples, in a fixed shuffled order that is even over the languages."""
        rows = [row for row in self.rows if row.split in _DEV_SPLITS and row.answers]
        usable = filter(None, (usable_part(row, self.faults.get(row.id, ())) for row in rows))
        return balanced_sample(usable, len(rows), seed=0)

    def with_labels(self, names: Sequence[str] = ()) -> "QuestionSet":
        """Makes each row's answer a label. The labels are `names`, or else the gold answers."""
        return replace(self, rows=labelled(self.rows, names), relabelled=True)

    def for_tasks(self, tasks: Sequence[str]) -> "QuestionSet":
        present = sorted({str(row.condition) for row in self.rows if row.dialog})
        if missing := [task for task in tasks if task not in present]:
            known = f"It has: {', '.join(present)}." if present else "Only a set of dialogs has tasks."
            raise InputError(f"{self.name} has no task {missing[0]!r}. {known}")
        return replace(self, tasks=tuple(sorted(set(tasks))))


def select(questions: QuestionSet, study: Study) -> list[Row]:
    """Gives the study's rows. Those with one source question stand together, so that they share its answer."""
    rows = [row for row in questions.rows if not questions.tasks or row.condition in questions.tasks]
    if study.recommend and any(row.dialog for row in rows):
        raise InputError("The recommended answer restates one question, so it takes no dialogs. Leave out --recommend.")
    for name, wanted in (("split", [study.split] if study.split else []), ("language", study.languages)):
        present = {getattr(row, name) for row in rows} - {None}
        if missing := [value for value in wanted if value not in present]:
            known = f"It has: {', '.join(sorted(present))}." if present else f"It has no {name} column."
            raise InputError(f"{questions.name} has no row with the {name} {missing[0]!r}. {known}")
        rows = [row for row in rows if not wanted or getattr(row, name) in wanted]
    if study.limit:
        rows = balanced_sample(rows, study.limit, study.seed)
    # Rows are chosen and ordered as they were read, so that adding drafts or passages moves none.
    return [questions.completed.get(row.id, row) for row in sorted(rows, key=_place)]


def _place(row: Row) -> tuple[bool, str, str]:
    """Gives a sort key that shuffles whole questions and puts dev last, so that an unfinished run is a fair sample."""
    return row.split == "dev", digest([row.source_question or row.question]), row.target_question or ""


def balanced_sample(rows: Iterable[Row], size: int, seed: int) -> list[Row]:
    """Samples one row from each language and condition in turn. A larger sample contains every smaller one."""
    cells: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: digest([seed, row.id])):
        cells[row.language or "", row.condition or ""].append(row)
    languages, conditions = ({key[axis]: None for key in cells} for axis in (0, 1))
    across, down = ({name: index for index, name in enumerate(names)} for names in (languages, conditions))
    # The cells are visited along diagonals, so that a round which is cut short is still even over both.
    order = sorted(cells, key=lambda key: ((down[key[1]] - across[key[0]]) % len(down), across[key[0]]))
    return [row for turn in zip_longest(*(cells[key] for key in order)) for row in turn if row][:size]


def group_of(row: Row) -> str:
    """Gives the group that an interval counts the row in: its own, or else a hash of its source question."""
    return row.group or digest([row.source_question or row.question])[:12]


def digest(values: Iterable[object]) -> str:
    hashed = hashlib.sha256()
    for value in values:
        hashed.update(json.dumps(value).encode() + b"\n")
    return hashed.hexdigest()
