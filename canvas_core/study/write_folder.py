"""Writing a run folder so that a kill or a full disk, at any moment, costs only rows that can be redone."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from canvas_core.errors import InputError
from canvas_core.request import Checked
from canvas_core.study.format import MANIFEST, RESULTS, Stored
from canvas_core.study.read_folder import Kind
from canvas_core.tasks.questions.format import STUDY

log = logging.getLogger(__name__)

# Small enough for a repository or a Space without large-file storage.
MAX_RESULTS_BYTES = 8_000_000


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Keeps other runs out. The system drops the lock when its process dies, so none is ever stale."""
    # Not bound to a thread, because a server may resume a run's generator on any of its threads.
    lock = FileLock(folder / ".lock", blocking=False, thread_local=False)
    with _writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"Another run is writing to {folder}. Wait for it, or choose another --out.") from None
    try:
        yield
    finally:
        lock.release()


def check_resumable(folder: Path, settings: Checked, data_sha256: str, kind: Kind = STUDY) -> Any:
    """The folder's manifest, or None for a new run. Needs no model, so that a refusal need not wait for one."""
    if not (folder / MANIFEST).exists():
        if any(folder.glob(RESULTS)):
            raise InputError(f"{folder} has results but no {MANIFEST}. Choose another --out.")
        return None
    saved = kind.read_manifest(folder)
    _refuse_changes(folder, _flat(saved.settings), _flat(settings))
    _refuse_changes(folder, {"data hash": saved.data.sha256[:16]}, {"data hash": data_sha256[:16]})
    return saved


def warn_of_verbatim(folder: Path) -> None:
    log.warning(
        "%s was begun by a release that read this data differently, for instance without Unicode normalisation. "
        "It keeps the rows as they were read then. For today's reading, begin a new run.",
        folder,
    )


def begin(folder: Path, manifest: Any, kind: Kind = STUDY) -> set[str]:
    """Starts the run or resumes it, and returns the ids that it has. The folder must be claimed."""
    saved = check_resumable(folder, manifest.settings, manifest.data.sha256, kind)
    done: set[str] = set()
    if saved:
        before, now = ({f"model {name}": value for name, value in each.model} for each in (saved, manifest))
        if before.get("model template_date") is None:  # A run from before the date was fixed has none.
            now.pop("model template_date", None)
        _refuse_changes(folder, before, now)
        done = {record.id for record in kind.read_records(folder, saved)}
        more = [each for each in manifest.machines if each not in saved.machines and len(done) < saved.rows]
        manifest = saved.model_copy(update={"machines": (*saved.machines, *more)})
    with _writing(folder):
        for path in folder.glob(RESULTS):
            _mend_last_line(path, kind)
        if manifest != saved:
            draft = folder / f".{MANIFEST}"
            _write(draft, "wb", manifest.model_dump_json(indent=1).encode() + b"\n")
            draft.replace(folder / MANIFEST)
    return done


def append(folder: Path, records: Iterable[Stored]) -> None:
    with _writing(folder):
        number, size = 0, MAX_RESULTS_BYTES
        parts: dict[Path, list[bytes]] = {}
        for record in records:
            line = record.model_dump_json(exclude_defaults=True).encode() + b"\n"
            while size and size + len(line) > MAX_RESULTS_BYTES:
                number += 1
                path = folder / f"results-{number:04}.jsonl"
                size = path.stat().st_size if path.exists() else 0
            parts.setdefault(path, []).append(line)
            size += len(line)
        for path, lines in parts.items():
            _write(path, "ab", b"".join(lines))


def _write(path: Path, mode: str, data: bytes) -> None:
    with path.open(mode) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _mend_last_line(path: Path, kind: Kind) -> None:
    whole, newline, last = path.read_bytes().rpartition(b"\n")
    if last and kind.parse_line(last):
        _write(path, "ab", b"\n")
    elif last:
        os.truncate(path, len(whole) + len(newline))


def _flat(settings: Checked) -> dict[str, Any]:
    values = settings.model_dump(mode="json")
    return values.pop("steering", {}) | values


def _refuse_changes(folder: Path, before: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    changes = [
        f"{name} was {before.get(name)} and is now {new}" for name, new in now.items() if before.get(name) != new
    ]
    if changes:
        raise InputError(
            f"{folder} holds a run with other settings: {'; '.join(changes)}. Use those, or choose another --out."
        )


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror}. The rows written so far are kept; "
            "once that is put right, the same command finishes the run."
        ) from None
