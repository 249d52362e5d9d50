"""A run as the dashboards show it, with each of its tables computed once."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any, Self, TypeVar

from canvas_core.data_files import PRECOMPUTED
from canvas_core.engine.presets import CARD_LANGUAGES
from canvas_core.figures.markup.text import counted
from canvas_core.reports.frame import Lines
from canvas_core.reports.spec import Builder
from canvas_core.reports.table import TableRow
from canvas_core.tagging import language_name
from canvas_core.tasks.crossturn import format as crossturn
from canvas_core.tasks.crossturn.report.replies import ModelReplies, replies_by_model
from canvas_core.tasks.questions.format import Manifest, Run
from canvas_core.tasks.questions.report.ranking import card_sides
from canvas_core.tasks.questions.report.runs import BIAS, TUNED_ON, UNKNOWN, LabelledRun, by_language

SHIPPED_TASKS = PRECOMPUTED / "tasks"
YOURS = "yours"  # the key of an upload's run in the results' addresses
_DATA_NAMES = {
    "cmu-qa": "typed questions (CMU QA)",
    "codemixqa": "CodeMixQA",
    "hinglish-top": "intents (Hinglish-TOP)",
    "mintaka": "Mintaka",
    "word-order": "word order",
}

_Result = TypeVar("_Result")


def short_name(model: str) -> str:
    return model.rpartition("/")[2].removesuffix("-Instruct").removesuffix("-instruct")


class ShownRun:
    """What the dashboards add to any run: its key, its owner, and the tables that have been computed for it."""

    manifest: Any

    def __init__(self, key: str, whose: str) -> None:
        self.key = key  # names the run in a page's address
        self.whose = whose  # what tells it from the runs that ship with the package
        self.says_whose = True  # whether its label shows `whose`
        self._known: dict[Hashable, Any] = {}

    @property
    def model(self) -> str:
        return short_name(self.manifest.model.name)

    @property
    def english_only(self) -> bool:
        """Whether its model's card lists only English.

        Such a run is a contrast, and decides nothing about the paper.
        """
        return CARD_LANGUAGES.get(self.manifest.model.name) == ("en",)

    def of(self, builder: Callable[[Sequence[Any]], _Result]) -> _Result:
        """Gives this run's table for a spec, or the result of any function of a list of runs. Each is computed once."""
        return self.remembered(builder, lambda: builder([self]))

    def rows(self, builder: Builder, **wanted: str | Sequence[str]) -> list[TableRow]:
        return self.of(builder).where(**wanted).records()

    def remembered(self, key: Hashable, compute: Callable[[], _Result]) -> _Result:
        if key not in self._known:
            self._known[key] = compute()
        return self._known[key]


class CrossturnRun(ShownRun, ModelReplies):
    def __init__(self, key: str, stored: crossturn.ConversationRun, whose: str = "") -> None:
        ShownRun.__init__(self, key, whose)
        ModelReplies.__init__(self, **vars(replies_by_model([stored])[0]))
        self.stored, self.manifest = stored, stored.manifest
        self.conversations = len({record.conversation for record in stored.records})

    @property
    def size(self) -> str:
        if self.stored.finished:
            return counted(self.conversations, "conversation")
        return f"{self.conversations:,} of {counted(self.manifest.conversations, 'conversation')} (unfinished)"

    @property
    def label(self) -> str:
        return ", ".join(filter(None, [self.model, self.size, self.whose if self.says_whose else ""]))


class QuestionRun(ShownRun, LabelledRun):
    """A run of questions or dialogs, or some of its rows. Its key is in the `run` column of its tables."""

    manifest: Manifest

    def __init__(self, key: str, stored: Run, whose: str = "", part: tuple[Self, Lines] | None = None) -> None:
        ShownRun.__init__(self, key, whose)
        LabelledRun.__init__(self, key, stored, part)

    @property
    def is_shipped_task(self) -> bool:
        """Whether this is one of the shipped runs of other tasks, which have a page of their own."""
        return not self.whose and self.stored.folder.parent.name == SHIPPED_TASKS.name

    @property
    def all_held_out(self) -> bool:
        return self.manifest.data.name in TUNED_ON and not self.tuned_on

    @cached_property
    def held_out(self) -> "QuestionRun":
        """The run without the rows that built-in methods were tuned on. If it has no others, it stays whole."""
        partly = self.tuned_on and not self.only_tuning
        return self._only(self.written.where(~self.written.holds("split", "dev"))) if partly else self

    def in_language(self, code: str) -> "QuestionRun":
        stored = (code, None, "") if code == UNKNOWN else (code,)
        return self.remembered(code, lambda: self._only(self.written.among("language", *stored)))

    def by_card(self, *, listed: bool) -> "QuestionRun":
        """The rows in the languages that its model's card lists, or in the others."""

        def part() -> QuestionRun:
            codes = card_sides(self, self.scored)[not listed].distinct("language")
            return self._only(self.written.among("language", *codes))

        return self.remembered((card_sides, listed), part)

    @cached_property
    def on_dialogs(self) -> bool:
        return bool(self.written.known("choice.right"))

    @cached_property
    def conditions(self) -> list[str | None]:
        return self.answered.distinct("condition")

    @cached_property
    def moved(self) -> set[str]:
        """The variants with curves of their own. A method that only asks further questions has none."""
        return {name for name in self.variants if self.answered.of(name).known(BIAS)}

    @cached_property
    def questions(self) -> int:
        """The number of source questions, which are the units that its intervals count."""
        return len(set(self.answered.groups))

    @cached_property
    def languages(self) -> dict[str, int]:
        """The number of source questions in each language."""
        return {code: len(set(lines.groups)) for code, lines in by_language(self.answered)}

    @property
    def data(self) -> str:
        """The name of its question set, with whatever sets this run apart from a plain one on that set."""
        settings, name = self.manifest.settings, self.manifest.data.name
        pivot = "" if settings.source == "en" else f"{language_name(settings.source)} source"
        whose = self.whose if self.whole.says_whose else ""
        tuning = "tuning questions" if self.only_tuning else ""
        kinds = ["sweep" * bool(settings.sweeps), "by likelihood" * settings.by_likelihood]
        apart = ", ".join(filter(None, [pivot, *kinds, tuning, whose]))
        return _DATA_NAMES.get(name, name) + (f" ({apart})" if apart else "")

    @property
    def label(self) -> str:
        return f"{self.model} on {self.data}"

    @property
    def plain(self) -> bool:
        """Whether it bears on the paper's claims, which are about written answers."""
        return self.ranks_methods and not self.manifest.settings.by_likelihood

    @property
    def ranks_methods(self) -> bool:
        """Whether this is an ordinary run, with English as its source and not on tuning questions alone.

        Sweeps and the word-order control are not, since their questions are already in another run.
        """
        settings = self.manifest.settings
        if self.only_tuning:
            return False
        return not settings.sweeps and settings.source == "en" and self.manifest.data.name != "word-order"

    @property
    def progress(self) -> str:
        run = self.stored
        return f"{len(run.records):,}{'' if run.finished else f' of {self.manifest.rows:,}'} rows"

    def _only(self, rows: Lines) -> "QuestionRun":
        return QuestionRun(self.key, self.stored, self.whose, (self.whole, rows))


AnyRun = QuestionRun | CrossturnRun


def shown(stored: Run | crossturn.ConversationRun, key: str, whose: str = "") -> AnyRun:
    return QuestionRun(key, stored, whose) if isinstance(stored, Run) else CrossturnRun(key, stored, whose)
