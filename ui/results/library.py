"""The run folders behind the dashboards, and their tables, each computed once."""

import logging
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar

import regex

from canvas_core.data_files import PRECOMPUTED
from canvas_core.errors import InputError
from canvas_core.study.format import MANIFEST, RESULTS
from canvas_core.tagging import language_name
from canvas_core.tasks.questions.format import Run, read_run
from canvas_core.tasks.questions.report.labelled_runs import UNKNOWN, LabelledRun, Records, by_language, groups

log = logging.getLogger(__name__)

SHIPPED = PRECOMPUTED / "runs"
YOURS = "yours"  # the key of a visitor's upload
_DATA_NAMES = {"everyday": "everyday", "codemixqa": "CodeMixQA", "word-order": "word order"}
# The recommended answer was tuned on the dev split of these.
_TUNED_ON = ("everyday", "word-order")
_SIZE = regex.compile(r"(?<![\w.])(\d+(?:\.\d+)?)([MB])\b", regex.IGNORECASE)

_Result = TypeVar("_Result")


class Measured:
    """A run, or some of its rows."""

    def __init__(self, key: str, run: Run, whose: str = "", whole: "Measured | None" = None) -> None:
        self.key = key  # in addresses, and in the `run` column of its tables
        self.whose = whose  # what tells it from the runs that ship with the package
        self.stored = run
        self.labelled = LabelledRun(key, run)
        self.manifest = run.manifest
        self.whole = whole or self
        self._known: dict[Any, Any] = {}

    def of(self, builder: Callable[[Sequence[LabelledRun]], _Result]) -> _Result:
        """One of the report's tables, or anything else that is computed from labelled runs."""
        return self.remembered(builder, lambda: builder([self.labelled]))

    def remembered(self, key: Hashable, compute: Callable[[], _Result]) -> _Result:
        if key not in self._known:
            self._known[key] = compute()
        return self._known[key]

    @cached_property
    def tuned_on(self) -> bool:
        """Whether the recommended answer was tuned on some of these rows."""
        return self.manifest.data.name in _TUNED_ON and any(record.split == "dev" for record in self.labelled.answered)

    @property
    def all_held_out(self) -> bool:
        return self.manifest.data.name in _TUNED_ON and not self.tuned_on

    @cached_property
    def held_out(self) -> "Measured":
        return self._part(lambda record: record.split != "dev") if self.tuned_on else self

    def in_language(self, code: str) -> "Measured":
        return self.remembered(code, lambda: self._part(lambda record: (record.language or UNKNOWN) == code))

    @cached_property
    def placed(self) -> Records:
        return self.labelled.placed(self.labelled.mixed)

    @cached_property
    def questions(self) -> int:
        """The units that its intervals resample."""
        return len(set(groups(self.labelled.answered)))

    @cached_property
    def languages(self) -> dict[str, int]:
        """Each with its number of source questions."""
        return {code: len(set(groups(records))) for code, records in by_language(self.labelled.answered)}

    @property
    def model(self) -> str:
        return self.manifest.model.name.rpartition("/")[2].removesuffix("-Instruct")

    @property
    def data(self) -> str:
        """The questions, with whatever sets this run apart from a plain one on them."""
        settings, name = self.manifest.settings, self.manifest.data.name
        pivot = f"{language_name(settings.source)} source" * (settings.source != "en")
        apart = ", ".join(filter(None, [pivot, "sweep" * bool(settings.sweeps), self.whose]))
        return _DATA_NAMES.get(name, name) + f" ({apart})" * bool(apart)

    @property
    def label(self) -> str:
        return f"{self.model} on {self.data}"

    @property
    def plain(self) -> bool:
        """Not a sweep, a pivot or the word-order control, whose questions are already in another run."""
        settings = self.manifest.settings
        return not settings.sweeps and settings.source == "en" and self.manifest.data.name != "word-order"

    @property
    def progress(self) -> str:
        run = self.whole.stored
        return f"{len(run.records):,}{'' if run.finished else f' of {self.manifest.rows:,}'} rows"

    def _part(self, wanted: Callable[[Any], bool]) -> "Measured":
        run = self.stored
        part = Measured(self.key, replace(run, records=tuple(filter(wanted, run.records))), self.whose, self.whole)
        # Else a language without counterparts would fall back on the estimate, and be drawn beside matched figures.
        vars(part.labelled)["anchors"] = self.labelled.anchors
        return part


class Library:
    """The shipped runs and a researcher's own. They are read in the background, and then not again."""

    def __init__(self, folders: Sequence[Path] = (), shipped: Path = SHIPPED) -> None:
        self.damaged: list[str] = []
        self._runs: list[Measured] = []
        self._reader = threading.Thread(target=self._read, args=(shipped, folders), name="read-runs", daemon=True)
        self._reader.start()

    def runs(self) -> list[Measured]:
        self._reader.join()
        return self._runs

    def _read(self, shipped: Path, folders: Sequence[Path]) -> None:
        found = dict.fromkeys(_run_folders(shipped), True)
        for given in (Path(folder).expanduser() for folder in folders):
            # One that holds no run is tried as a run, so that it is named with the reason.
            found = dict.fromkeys(list(_run_folders(given)) or [given], False) | found
        for folder, ships in sorted(found.items(), key=lambda each: (not each[1], each[0])):
            try:
                self._runs.append(_shipped(folder) if ships else self._own(folder))
            except InputError as error:
                log.warning("Left out of the results: %s", error)
                # Visitors need not know where the server keeps its files.
                self.damaged.append(f"The run “{folder.name}” is left out. {error}".replace(str(folder), folder.name))
        self._runs.sort(key=_rank)

    def _own(self, folder: Path) -> Measured:
        key = folder.name
        while key == YOURS or any(key == each.key for each in self._runs):
            key += "+"
        return Measured(key, read_run(folder), whose=key)


@cache
def _shipped(folder: Path) -> Measured:
    return Measured(folder.name, read_run(folder))


def _run_folders(folder: Path) -> Iterator[Path]:
    """The folder itself if it is a run, or else the runs in it."""
    for pattern in ("", "*/"):
        if found := {path.parent.resolve() for name in (MANIFEST, RESULTS) for path in folder.glob(pattern + name)}:
            yield from found
            return


def _rank(run: Measured) -> tuple[Any, ...]:
    """Plain runs on `everyday` first, where small models get some answers right, and larger models before smaller."""
    size = _SIZE.search(run.model)
    parameters = float(size[1]) * (1000 if size[2] in "Bb" else 1) if size else 0
    return not run.plain, bool(run.whose), run.manifest.data.name != "everyday", run.data, -parameters
