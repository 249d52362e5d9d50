"""Opening a run folder of any kind, or its ZIP, finished or not."""

import io
import json
import os
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final, Generic, TypeVar

from pydantic import ValidationError

from canvas_core import migrations
from canvas_core.errors import InputError
from canvas_core.request import explain
from canvas_core.study.format import FORMAT_VERSION, MANIFEST, RESULTS, BaseManifest, BaseRecord
from canvas_core.study.run_files import run_files

_Manifest = TypeVar("_Manifest", bound=BaseManifest)
_Record = TypeVar("_Record", bound=BaseRecord)
# A manifest's "kind" is the command that made the run. Those of `canvas bench` have none.
BENCH = "bench"
FROM_PYTHON: Final = "python"


@dataclass(frozen=True)
class Kind(Generic[_Manifest, _Record]):
    """One kind of run, and how its folders are read."""

    name: str
    manifest: type[_Manifest]
    record: type[_Record]
    fits: Callable[[_Record, _Manifest], bool]

    def read(self, folder: str | os.PathLike[str]) -> tuple[Path, _Manifest, tuple[_Record, ...]]:
        path = Path(folder).expanduser()
        manifest = self.read_manifest(path)
        return path, manifest, tuple(self.read_records(path, manifest))

    def read_manifest(self, folder: Path) -> _Manifest:
        path, saved = folder / MANIFEST, _saved_manifest(folder)
        if (name := saved.get("kind", BENCH)) != self.name:
            if FROM_PYTHON in (name, self.name):
                raise InputError(f"{folder} holds a run of another task. Open it with `canvas_core.open_run`.")
            raise InputError(
                f"{folder} holds a run of `canvas {name}`, not of `canvas {self.name}`. "
                f"Open it with `canvas {name} report`."
            )
        if (version := saved["format_version"]) > FORMAT_VERSION:
            raise InputError(f"{folder} has format {version}, which a newer CANVAS Lab wrote. Upgrade to open it.")
        try:
            manifest = self.manifest.model_validate(migrations.manifest(saved))
        except ValidationError as error:
            raise InputError(f"{path} is damaged. {explain(error)}") from None
        if flaw := manifest.flaw():
            raise InputError(f"{path} is damaged: {flaw}.")
        return manifest

    def read_records(self, folder: Path, manifest: _Manifest) -> Iterator[_Record]:
        """Every whole row. A last line that was cut off while it was written is not one."""
        seen: set[str] = set()
        for path, content in run_files(folder, RESULTS):
            for number, line in _lines(content):
                record = self.parse_line(line)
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
            return self.record.model_validate_json(line.removeprefix(BOM_UTF8))
        except ValueError:
            return None


@dataclass(frozen=True)
class BaseRun(Generic[_Manifest, _Record]):
    folder: Path
    manifest: _Manifest
    records: tuple[_Record, ...]

    @property
    def finished(self) -> bool:
        return len(self.records) >= self.manifest.rows


def kind_of(folder: Path) -> str:
    """The name of its `Kind`."""
    return _saved_manifest(folder).get("kind", BENCH)


def _saved_manifest(folder: Path) -> dict[str, Any]:
    if not (found := list(run_files(folder, MANIFEST))):
        raise InputError(f"{folder} is not a run folder: it has no {MANIFEST}.")
    ((path, content),) = found
    try:
        saved = json.loads(content)
    except ValueError as error:
        raise InputError(f"{path} is damaged: it is not JSON ({error}).") from None
    if not isinstance(saved, dict) or not isinstance(saved.get("format_version"), int):
        raise InputError(f"{folder} is not a run folder: its {MANIFEST} has no format_version.")
    return saved


def _lines(content: bytes) -> Iterator[tuple[int, bytes]]:
    return ((number, line) for number, line in enumerate(io.BytesIO(content), start=1) if line.strip())
