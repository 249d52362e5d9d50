"""Opening a run folder, finished or not."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from canvas_core.bench.runs.format import BASE, FORMAT_VERSION, MANIFEST, RESULTS, Manifest, Record
from canvas_core.errors import InputError
from canvas_core.settings import explain


@dataclass(frozen=True)
class Run:
    folder: Path
    manifest: Manifest
    records: tuple[Record, ...]

    @property
    def finished(self) -> bool:
        return len(self.records) >= self.manifest.rows


def read_run(folder: str | os.PathLike[str]) -> Run:
    path = Path(folder).expanduser()
    manifest = read_manifest(path)
    return Run(path, manifest, tuple(read_records(path, manifest)))


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    try:
        saved = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{folder} is not a run folder: it has no {MANIFEST}.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"{path} is damaged: it is not JSON ({error}).") from None
    version = saved.get("format_version") if isinstance(saved, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{folder} is not a run folder: its {MANIFEST} has no format_version.")
    if version > FORMAT_VERSION:
        raise InputError(f"{folder} has format {version}, which a newer CANVAS Lab wrote. Upgrade to open it.")
    try:
        manifest = Manifest.model_validate(saved)
    except ValidationError as error:
        raise InputError(f"{path} is damaged. {explain(error)}") from None
    if len(manifest.mu) != manifest.model.layers:
        raise InputError(f"{path} is damaged: mu does not have one value per layer.")
    return manifest


def read_records(folder: Path, manifest: Manifest) -> Iterator[Record]:
    """Every whole row. A last line that was cut off while it was written is not one."""
    seen: set[str] = set()
    for path in sorted(folder.glob(RESULTS)):
        for number, line in _lines(path):
            record = parse_line(line)
            if record is None and not line.endswith(b"\n") and b"\r" not in line:
                continue
            if record is None or not _fits(record, manifest):
                raise InputError(
                    f"Line {number} of {path} is damaged. Delete that line, and resume the run to redo it."
                )
            if record.id in seen:
                raise InputError(f"Line {number} of {path} repeats the row {record.id!r}. Delete that line.")
            seen.add(record.id)
            yield record


def parse_line(line: bytes) -> Record | None:
    try:
        return Record.model_validate(json.loads(line))
    except ValueError:
        return None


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
