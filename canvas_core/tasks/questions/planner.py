"""The planner turns a row into what a backend is asked, or into the record that says why it is not run."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from canvas_core.data.faults import FAULTS, usable_part
from canvas_core.data.rows import Row
from canvas_core.data.sets import QuestionSet
from canvas_core.errors import InputError
from canvas_core.request import Request
from canvas_core.study.settings import Study
from canvas_core.tasks.questions.format import SOURCE, TARGET, Record
from canvas_core.tasks.questions.records import record_of

_Job = TypeVar("_Job")


class Posed(NamedTuple):
    request: Request
    around: tuple[str, str]  # what the user's message holds before and after the question
    options: tuple[str, ...] = ()  # for answering by likelihood
    examples: tuple[tuple[str, str], ...] | None = None  # for `prompt`, if the run has that method

    @property
    def counterparts(self) -> dict[str, str]:
        both = {SOURCE: self.request.source_question, TARGET: self.request.target_question}
        return {name: text for name, text in both.items() if text}

    @property
    def prompted_source(self) -> str | None:
        """The source question, if it is also to be answered after the examples."""
        return None if self.examples is None else self.request.source_question


@dataclass(frozen=True)
class Planner:
    questions: QuestionSet
    study: Study
    pose: Callable[[Row], Posed]

    def usable(self, row: Row) -> Row | None:
        return usable_part(row, self._faults(row))

    def plan(self, row: Row, prepare: Callable[[Row, Posed], _Job]) -> _Job | Record:
        if (usable := self.usable(row)) is None:
            return record_of(self.questions, row, skipped=f"{FAULTS[self._faults(row)[0]].meaning.capitalize()}.")
        try:
            return prepare(row, self.pose(usable))
        except InputError as error:
            return self.refused(row, str(error))

    def refused(self, row: Row, why: str) -> Record:
        return record_of(self.questions, row, faults=(*self._faults(row), "refused"), skipped=why)

    def _faults(self, row: Row) -> tuple[str, ...]:
        return self.questions.faults.get(row.id, ())
