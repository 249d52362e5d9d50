"""A run as the dashboards show it, with each of its tables computed once."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Generic, TypeVar

import regex

from canvas_core.data_files import PRECOMPUTED
from canvas_core.engine.presets import CARD_LANGUAGES
from canvas_core.figures.markup.text import counted
from canvas_core.study.read_folder import BaseRun
from canvas_core.study.report import Builder
from canvas_core.study.table import TableRow
from canvas_core.tagging import language_name
from canvas_core.tasks.crossturn import format as crossturn
from canvas_core.tasks.crossturn.report.replies import ModelReplies, replies_by_model
from canvas_core.tasks.questions.format import Record, Run
from canvas_core.tasks.questions.report.labelled_runs import (
    TUNED_ON,
    UNKNOWN,
    LabelledRun,
    Records,
    by_language,
    groups,
)
from canvas_core.tasks.questions.report.ranking import on_card

SHIPPED_TASKS = PRECOMPUTED / "tasks"
YOURS = "yours"  # the key of an upload's run in the results' addresses
_DATA_NAMES = {"codemixqa": "CodeMixQA", "mintaka": "Mintaka", "word-order": "word order"}

_Stored = TypeVar("_Stored", bound=BaseRun[Any, Any])
_Labelled = TypeVar("_Labelled")
_Result = TypeVar("_Result")


class ShownRun(Generic[_Stored, _Labelled]):
    def __init__(self, key: str, stored: _Stored, labelled: _Labelled, whose: str) -> None:
        self.key = key  # in addresses
        self.stored = stored
        self.labelled = labelled  # what its report's tables are built from
        self.whose = whose  # what tells it from the runs that ship with the package
        self.says_whose = True  # in its label
        self._known: dict[Hashable, Any] = {}

    @property
    def model(self) -> str:
        return regex.sub(r"-[Ii]nstruct$", "", self.stored.manifest.model.name.rpartition("/")[2])

    @property
    def english_only(self) -> bool:
        """By its model's card. Such a run is a contrast, and decides nothing about the paper."""
        return CARD_LANGUAGES.get(self.stored.manifest.model.name) == ("en",)

    def of(self, builder: Callable[[Sequence[_Labelled]], _Result]) -> _Result:
        """One of the report's tables, or anything else that is computed in that way."""
        return self.remembered(builder, lambda: builder([self.labelled]))

    def rows(self, builder: Builder[Sequence[_Labelled]], **wanted: str | Sequence[str]) -> list[TableRow]:
        return self.of(builder).where(**wanted).records()

    def remembered(self, key: Hashable, compute: Callable[[], _Result]) -> _Result:
        if key not in self._known:
            self._known[key] = compute()
        return self._known[key]


class CrossturnRun(ShownRun[crossturn.Run, ModelReplies]):
    def __init__(self, key: str, stored: crossturn.Run, whose: str = "") -> None:
        super().__init__(key, stored, replies_by_model([stored])[0], whose)
        self.manifest = stored.manifest
        self.conversations = len({record.conversation for record in stored.records})

    @property
    def size(self) -> str:
        if self.stored.finished:
            return counted(self.conversations, "conversation")
        return f"{self.conversations:,} of {counted(self.manifest.conversations, 'conversation')} (unfinished)"

    @property
    def label(self) -> str:
        return ", ".join(filter(None, [self.model, self.size, self.whose if self.says_whose else ""]))


class QuestionRun(ShownRun[Run, LabelledRun]):
    """A run of questions or dialogs, or some of its rows. Its key is in the `run` column of its tables."""

    def __init__(self, key: str, stored: Run, whose: str = "", whole: "QuestionRun | None" = None) -> None:
        super().__init__(key, stored, LabelledRun(key, stored, whole.labelled if whole else None), whose)
        self.manifest = stored.manifest
        self.whole = whole or self

    @property
    def is_shipped_task(self) -> bool:
        """These have a page of their own."""
        return not self.whose and self.stored.folder.parent.name == SHIPPED_TASKS.name

    @cached_property
    def tuned_on(self) -> bool:
        """Whether built-in methods were tuned on some of these rows."""
        return self.manifest.data.name in TUNED_ON and any(record.split == "dev" for record in self.labelled.answered)

    @property
    def all_held_out(self) -> bool:
        return self.manifest.data.name in TUNED_ON and not self.tuned_on

    @cached_property
    def held_out(self) -> "QuestionRun":
        """A run that has no such rows stays whole, and its name says what they are."""
        partly = self.tuned_on and not self.labelled.only_tuning
        return self._part(lambda record: record.split != "dev") if partly else self

    def in_language(self, code: str) -> "QuestionRun":
        return self.remembered(code, lambda: self._part(lambda record: (record.language or UNKNOWN) == code))

    def by_card(self, *, listed: bool) -> "QuestionRun":
        """The rows in the languages that its model's card lists, or in the others."""

        def part() -> QuestionRun:
            codes = {record.language for record in on_card(self.labelled)[not listed]}
            return self._part(lambda record: record.language in codes)

        return self.remembered((on_card, listed), part)

    @cached_property
    def on_dialogs(self) -> bool:
        return any(record.choice for record in self.stored.records)

    @cached_property
    def conditions(self) -> set[str | None]:
        return {record.condition for record in self.labelled.answered}

    @cached_property
    def moved(self) -> set[str]:
        """The variants with curves of their own. A method that only asks further questions has none."""
        return {name for record in self.labelled.answered for name in record.placements}

    @cached_property
    def placed(self) -> Records:
        return self.labelled.placed(self.labelled.mixed)

    @cached_property
    def questions(self) -> int:
        """The units that its intervals count."""
        return len(set(groups(self.labelled.answered)))

    @cached_property
    def languages(self) -> dict[str, int]:
        """Each with its number of source questions."""
        return {code: len(set(groups(records))) for code, records in by_language(self.labelled.answered)}

    @property
    def data(self) -> str:
        """The questions, with whatever sets this run apart from a plain one on them."""
        settings, name = self.manifest.settings, self.manifest.data.name
        pivot = "" if settings.source == "en" else f"{language_name(settings.source)} source"
        whose = self.whose if self.whole.says_whose else ""
        tuning = "tuning questions" if self.labelled.only_tuning else ""
        apart = ", ".join(filter(None, [pivot, "sweep" if settings.sweeps else "", tuning, whose]))
        return _DATA_NAMES.get(name, name) + (f" ({apart})" if apart else "")

    @property
    def label(self) -> str:
        return f"{self.model} on {self.data}"

    @property
    def plain(self) -> bool:
        """Not a sweep, a pivot or the word-order control, whose questions are already in another run.

        Nor a run on tuning questions alone.
        """
        settings = self.manifest.settings
        if self.labelled.only_tuning:
            return False
        return not settings.sweeps and settings.source == "en" and self.manifest.data.name != "word-order"

    @property
    def progress(self) -> str:
        run = self.whole.stored
        return f"{len(run.records):,}{'' if run.finished else f' of {self.manifest.rows:,}'} rows"

    def _part(self, wanted: Callable[[Record], bool]) -> "QuestionRun":
        records = tuple(filter(wanted, self.stored.records))
        return QuestionRun(self.key, replace(self.stored, records=records), self.whose, self.whole)


AnyRun = QuestionRun | CrossturnRun


def shown(stored: Run | crossturn.Run, key: str, whose: str = "") -> AnyRun:
    return QuestionRun(key, stored, whose) if isinstance(stored, Run) else CrossturnRun(key, stored, whose)
