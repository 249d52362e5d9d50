"""Opening a run folder of any kind, finished or not."""

import json
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import ValidationError

from canvas_core.errors import InputError
from canvas_core.request import explain
from canvas_core.tasks.questions.format import BASE, FORMAT_VERSION, MANIFEST, RESULTS, Manifest, Record, Stored

_Manifest = TypeVar("_Manifest", bound=Stored)
_Record = TypeVar("_Record", bound=Stored)
# A manifest's "kind" is the command that made the run. Those of `canvas bench` have none.
_BENCH = "bench"


@dataclass(frozen=True)
class Kind(Generic[_Manifest, _Record]):
    """One kind of run. Its manifest has `model`, `data`, `settings`, `rows` and `machines`, and its rows an `id`."""

    name: str
    format_version: int
    manifest: type[_Manifest]
    record: type[_Record]
    fits: Callable[[_Record, _Manifest], bool]
    flaw: Callable[[_Manifest], str | None] = lambda _: None

    def read_manifest(self, folder: Path) -> _Manifest:
        path, saved = folder / MANIFEST, _saved_manifest(folder)
        if (name := saved.get("kind", _BENCH)) != self.name:
            raise InputError(
                f"{folder} holds a run of `canvas {name}`, not of `canvas {self.name}`. "
                f"Open it with `canvas {name} report`."
            )
        if (version := saved["format_version"]) > self.format_version:
            raise InputError(f"{folder} has format {version}, which a newer CANVAS Lab wrote. Upgrade to open it.")
        try:
            manifest = self.manifest.model_validate(saved)
        except ValidationError as error:
            raise InputError(f"{path} is damaged. {explain(error)}") from None
        if flaw := self.flaw(manifest):
            raise InputError(f"{path} is damaged: {flaw}.")
        return manifest

    def read_records(self, folder: Path, manifest: _Manifest) -> Iterator[_Record]:
        """Every whole row. A last line that was cut off while it was written is not one."""
        seen: set[str] = set()
        for path in sorted(folder.glob(RESULTS)):
            for number, line in _lines(path):
                record: Any = self.parse_line(line)
                if record is None and not line.endswith(b"\n") and b"\r" not in line:
                    continue
                if record is None or not self.fits(record, manifest):
                    raise InputError(
                        f"Line {number} of {path} is damaged. Delete that line, and resume the run to redo it."
                    )
                if record.id in seen:
                    raise InputError(f"Line {number} of {path} repeats the row {record.id!r}. Delete that line.")
                seen.add(record.id)
                yield record

    def parse_line(self, line: bytes) -> _Record | None:
        try:
            return self.record.model_validate(json.loads(line))
        except ValueError:
            return None


@dataclass(frozen=True)
class Run:
    folder: Path
    manifest: Manifest
    records: tuple[Record, ...]

    @property
    def finished(self) -> bool:
        return len(self.records) >= self.manifest.rows

    def in_split(self, split: str) -> "Run":
        kept = tuple(record for record in self.records if record.split == split.lower())
        if not kept:
            present = ", ".join(sorted({record.split for record in self.records if record.split})) or "none"
            raise InputError(f"{self.folder} has no row in the split {split!r}. Its splits: {present}.")
        rows = self.manifest.rows - (len(self.records) - len(kept))
        return Run(self.folder, self.manifest.model_copy(update={"rows": rows}), kept)


def read_run(folder: str | os.PathLike[str]) -> Run:
    path = Path(folder).expanduser()
    manifest = read_manifest(path)
    return Run(path, manifest, tuple(read_records(path, manifest)))


def _saved_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    try:
        saved = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{folder} is not a run folder: it has no {MANIFEST}.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"{path} is damaged: it is not JSON ({error}).") from None
    if not isinstance(saved, dict) or not isinstance(saved.get("format_version"), int):
        raise InputError(f"{folder} is not a run folder: its {MANIFEST} has no format_version.")
    return saved


def _flaw(manifest: Manifest) -> str | None:
    return None if len(manifest.mu) == manifest.model.layers else "mu does not have one value per layer"


def _fits(record: Record, manifest: Manifest) -> bool:
    if record.skipped:
        return True
    placed = not record.anchors or BASE in record.placements
    curves = all(len(placement.raw) == manifest.model.layers for placement in record.placements.values())
    return BASE in record.answers and placed and curves


def _lines(path: Path) -> Iterator[tuple[int, bytes]]:
    try:
        with path.open("rb") as file:
            yield from ((number, line) for number, line in enumerate(file, start=1) if line.strip())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


STUDY = Kind(_BENCH, FORMAT_VERSION, Manifest, Record, _fits, _flaw)
read_manifest, read_records = STUDY.read_manifest, STUDY.read_records
