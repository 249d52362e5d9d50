"""Finding and reading the run folders behind the dashboards."""

import gc
import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import regex

from canvas_core.data_files import PRECOMPUTED
from canvas_core.engine.presets import PRESETS
from canvas_core.errors import InputError
from canvas_core.figures.dashboards.runs import SHIPPED_TASKS, YOURS, AnyRun, CrossturnRun, QuestionRun, shown
from canvas_core.study.format import MANIFEST, RESULTS
from canvas_core.study.run_folder import kind_of
from canvas_core.tasks.crossturn import format as crossturn
from canvas_core.tasks.questions.format import read_run

log = logging.getLogger(__name__)

SHIPPED = PRECOMPUTED / "runs"
_ALL_SHIPPED = (SHIPPED, SHIPPED_TASKS, PRECOMPUTED / "crossturn")
_SIZE = regex.compile(r"(?<![\w.])(\d+(?:\.\d+)?)([MB])\b", regex.IGNORECASE)


@contextmanager
def _without_collections() -> Iterator[None]:
    """Turns the garbage collector off. It would spend most of the reading time on rows that all stay."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


class Library:
    """The shipped runs and a researcher's own. They are read in the background, and then not again."""

    def __init__(self, folders: Sequence[Path] = (), shipped: Sequence[Path] = _ALL_SHIPPED) -> None:
        self.damaged: list[str] = []
        self._runs: list[AnyRun] = []
        self._reader = threading.Thread(target=self._read, args=(shipped, folders), name="read-runs", daemon=True)
        self._reader.start()

    def runs(self) -> list[AnyRun]:
        self._reader.join()
        return self._runs

    @_without_collections()
    def _read(self, shipped: Sequence[Path], folders: Sequence[Path]) -> None:
        found = {folder: True for parent in shipped for folder in _run_folders(parent)}
        for given in (Path(folder).expanduser() for folder in folders):
            # A folder that holds no run is tried as a run, so that the error names it and says why.
            found = dict.fromkeys(list(_run_folders(given)) or [given], False) | found
        for folder, ships in sorted(found.items(), key=lambda each: (not each[1], each[0])):
            try:
                self._runs.append(_shipped(folder) if ships else self._added(folder))
            except InputError as error:
                log.warning("Left out of the results: %s", error)
                # Visitors need not know where the server keeps its files.
                self.damaged.append(f"The run “{folder.name}” is left out. {error}".replace(str(folder), folder.name))
        self._runs.sort(key=_rank)

    def _added(self, folder: Path) -> AnyRun:
        taken = {YOURS, *(run.key for run in self._runs if not (isinstance(run, QuestionRun) and run.is_shipped_task))}
        key = folder.name
        while key in taken:
            key += "+"
        return _opened(folder, key, whose=key)


def _opened(folder: Path, key: str, whose: str = "") -> AnyRun:
    read = crossturn.read_run if kind_of(folder) == crossturn.CROSSTURN.name else read_run
    return shown(read(folder), key, whose)


@cache
def _shipped(folder: Path) -> AnyRun:
    return _opened(folder, folder.name)


def _run_folders(folder: Path) -> Iterator[Path]:
    """The folder itself if it is a run, or else the runs in it."""
    for pattern in ("", "*/"):
        if found := {path.parent.resolve() for name in (MANIFEST, RESULTS) for path in folder.glob(pattern + name)}:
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
