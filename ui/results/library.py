"""Finding and reading the run folders behind the dashboards."""

import gc
import logging
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from urllib.parse import unquote_plus

import regex

from canvas_core.data_files import PRECOMPUTED
from canvas_core.engine.presets import PRESETS
from canvas_core.errors import InputError
from canvas_core.figures.dashboards.runs import SHIPPED_TASKS, YOURS, AnyRun, CrossturnRun, shown
from canvas_core.study.format import GZIPPED, MANIFEST, RESULTS
from canvas_core.study.run_folder import kind_of
from canvas_core.tasks.crossturn import format as crossturn
from canvas_core.tasks.questions.format import Record, Run, read_manifest, read_records

log = logging.getLogger(__name__)

SHIPPED = PRECOMPUTED / "runs"
_ALL_SHIPPED = (SHIPPED, SHIPPED_TASKS, PRECOMPUTED / "crossturn")
_SIZE = regex.compile(r"(?<![\w.])(\d+(?:\.\d+)?)([MB])\b", regex.IGNORECASE)
# If the runs are all read within this time, a page is drawn once and not twice.
_SECONDS_FOR_ALL = 1.0
_SWITCH_SECONDS = sys.getswitchinterval()
_OF_A_RUN = (MANIFEST, RESULTS, GZIPPED)

_Item = TypeVar("_Item")


@contextmanager
def _in_the_background() -> Iterator[None]:
    """Turns off the garbage collector, which would spend most of the reading time on rows that all stay.

    It also hands over to the server's threads sooner. At Python's 5 ms, each short step of a request would wait.
    """
    gc.disable()
    sys.setswitchinterval(_SWITCH_SECONDS / 10)
    try:
        yield
    finally:
        sys.setswitchinterval(_SWITCH_SECONDS)
        gc.enable()


class _RunFolder(NamedTuple):
    folder: Path
    key: str
    whose: str = ""  # as in `ShownRun`

    def is_needed(self, address: str) -> bool:
        return not self.whose or self.key in address


class Library:
    """The shipped runs and a researcher's own. They are read in the background, and then not again."""

    def __init__(self, folders: Sequence[Path] = (), shipped: Sequence[Path] = _ALL_SHIPPED) -> None:
        self.damaged: list[str] = []
        self._done: list[tuple[_RunFolder, AnyRun]] = []  # in the order in which they were read
        self._unread = _listed(shipped, folders)
        self._wanted = ""
        self._drawings = 0
        self._changed = threading.Condition()
        threading.Thread(target=self._read, name="read-runs", daemon=True).start()

    def runs(self, first: int | None = None) -> list[AnyRun]:
        """Waits for all runs, or gives those that were read `first`."""
        with self._changed:
            self._changed.wait_for(lambda: first is not None or not self._unread)
            return sorted((run for _, run in self._done[:first]), key=_rank)

    def enough_for(self, address: str) -> tuple[int, list[str]]:
        """Waits for the shipped runs and those that `address` names. Gives how many to draw, and the others' keys."""
        self._wanted = wanted = unquote_plus(address)
        with self._changed:
            self._changed.wait_for(lambda: not self._unread, _SECONDS_FOR_ALL)
            self._changed.wait_for(lambda: not any(each.is_needed(wanted) for each in self._unread))
            if not self._unread:
                return len(self._done), []
            # The page is drawn again once all are read, so this drawing need not wait for the tables of large runs.
            needed = (place for place, (entry, _) in enumerate(self._done, 1) if entry.is_needed(wanted))
            count = max(needed, default=0)
            return count, [each.key for each in (*(entry for entry, _ in self._done[count:]), *self._unread)]

    @contextmanager
    def drawing(self) -> Iterator[None]:
        """Holds back the work in the background. Beside a busy thread, each of numpy's many short calls would wait."""
        with self._changed:
            self._drawings += 1
        try:
            yield
        finally:
            with self._changed:
                self._drawings -= 1
                self._changed.notify_all()

    def between_drawings(self, items: Iterable[_Item]) -> Iterator[_Item]:
        for item in items:
            yield item
            with self._changed:
                self._changed.wait_for(lambda: not self._drawings)

    @_in_the_background()
    def _read(self) -> None:
        while self._unread:
            entry = max(self._unread, key=lambda each: each.is_needed(self._wanted))
            read = []
            try:
                read = [(entry, _opened(entry, self.between_drawings) if entry.whose else _shipped(entry))]
            except Exception as error:  # or visitors would wait for this run for ever
                log.warning("Left out of the results: %s", error, exc_info=not isinstance(error, InputError))
                # Visitors need not know where the server keeps its files.
                name = entry.folder.name
                self.damaged.append(f"The run “{name}” is left out. {error}".replace(str(entry.folder), name))
            with self._changed:
                self._done += read
                self._unread.remove(entry)
                self._changed.notify_all()


def _opened(entry: _RunFolder, paced: Callable[[Iterable[Record]], Iterable[Record]] = iter) -> AnyRun:
    if kind_of(entry.folder) == crossturn.CROSSTURN.name:
        return shown(crossturn.read_run(entry.folder), entry.key, entry.whose)
    manifest = read_manifest(entry.folder)
    stored = Run(entry.folder, manifest, tuple(paced(read_records(entry.folder, manifest))))
    return shown(stored, entry.key, entry.whose)


_shipped = cache(_opened)


def _listed(shipped: Sequence[Path], folders: Sequence[Path]) -> list[_RunFolder]:
    ours = sorted({folder for parent in shipped for folder in _run_folders(parent)})
    given = (Path(folder).expanduser() for folder in folders)
    # A folder that holds no run is tried as a run, so that the error names it and says why.
    theirs = {folder for parent in given for folder in list(_run_folders(parent)) or [parent]}
    listed = [_RunFolder(folder, folder.name) for folder in ours]
    taken = {YOURS, *(folder.name for folder in ours if folder.parent.name != SHIPPED_TASKS.name)}
    for folder in sorted(theirs.difference(ours)):
        key = folder.name
        while key in taken:
            key += "+"
        taken.add(key)
        listed.append(_RunFolder(folder, key, whose=key))
    return listed


def _run_folders(folder: Path) -> Iterator[Path]:
    """The folder itself if it is a run, or else the runs in it."""
    for pattern in ("", "*/"):
        if found := {path.parent.resolve() for name in _OF_A_RUN for path in folder.glob(pattern + name)}:
            yield from found
            return


def _rank(run: AnyRun) -> tuple[Any, ...]:
    """Gives a run's sort key.

    A plain run on `everyday` with the default model is first, and larger models precede smaller.
    """
    size, name = _SIZE.search(run.model), run.manifest.model.name
    parameters = float(size[1]) * (1000 if size[2] in "Bb" else 1) if size else 0
    model = [*PRESETS, name].index(name), -parameters
    if isinstance(run, CrossturnRun):
        return True, bool(run.whose), run.english_only, (True, True, ""), model
    data = run.manifest.data.name != "everyday", not run.manifest.settings.counterpart_answers, run.data
    return not run.plain, bool(run.whose), run.english_only, data, model
