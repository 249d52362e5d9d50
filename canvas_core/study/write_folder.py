"""Writing a run folder so that a kill or a full disk, at any moment, costs only rows that can be redone."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from canvas_core.errors import InputError, MethodError, ModelError
from canvas_core.study.format import MANIFEST, RESULTS, BaseManifest, Stored
from canvas_core.study.read_folder import Kind
from canvas_core.study.run_files import is_zipped

# Small enough for a repository or a Space without large-file storage.
MAX_RESULTS_BYTES = 8_000_000
_OTHER_ROWS = (
    "Either the data has changed, or an earlier release read it differently. The run still opens, but it cannot go on "
    "with other rows. Give the data that it began with, or choose another --out."
)


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Keeps other runs out. The system drops the lock when its process dies, so none is ever stale."""
    if is_zipped(folder):
        raise InputError(f"{folder} is a ZIP file, which is only read. Unpack it, and give its folder.")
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


@contextmanager
def claimed_for_run(folder: Path) -> Iterator[None]:
    """A run that stops before its first row, and needs other flags, must not hold its folder against them."""
    with claimed(folder):
        try:
            yield
        except (ModelError, MethodError):
            if not any(folder.glob(RESULTS)):
                (folder / MANIFEST).unlink(missing_ok=True)
            raise


def check_resumable(folder: Path, kind: Kind[Any, Any], fields: Mapping[str, Any]) -> Any:
    """The folder's manifest, or None for a new run. `fields` are those of the new manifest that are known so far."""
    if not (folder / MANIFEST).exists():
        if any(folder.glob(RESULTS)):
            raise InputError(f"{folder} has results but no {MANIFEST}. Choose another --out.")
        return None
    saved = kind.read_manifest(folder)
    before, now = deciding(dict(saved)), deciding(fields)
    if changed := [name for name in now if before.get(name) != now[name]]:
        if reason := _outdated(saved, fields):
            raise InputError(f"{folder} still opens, but it cannot go on: {reason}. Choose another --out.")
        # The data's hash covers its additions too, but could not say which one changed.
        named = [name for name in changed if name != "data hash"] or changed
        changes = "; ".join(f"{name} was {before.get(name)} and is now {now[name]}" for name in named)
        advice = (
            _OTHER_ROWS if set(named) <= {"data hash", "the corpus hash"} else "Use those, or choose another --out."
        )
        raise InputError(f"{folder} holds a run with other settings: {changes}. {advice}")
    return saved


def _outdated(saved: BaseManifest, fields: Mapping[str, Any]) -> str | None:
    """What this release does otherwise than the one that began the run, which no flag can undo."""
    for name, now in fields.get("methods", {}).items():
        if (then := saved.methods.get(name)) and then.version and now.version and then.version != now.version:
            return f"it was begun with version {then.version} of {name!r}, and this release has version {now.version}"
    then_model, model = dict(saved.model), dict(fields.get("model", ()))
    if model.get("template_date") and model["name"] == then_model["name"] and not then_model.get("template_date"):
        return "its chat template was told the real date, and this release tells it a fixed one"
    return None


def deciding(fields: Mapping[str, Any]) -> dict[str, Any]:
    """All that decides a run's rows, among a manifest's `fields`, by the names that an error shows."""
    settings, data, search = fields["settings"].model_dump(mode="json"), fields["data"], fields["data"].retrieval
    found = settings.pop("steering", {}) | settings
    if not found.get("recommend"):
        found.pop("recommender", None)
    found |= {"--tasks": ",".join(data.tasks) or "all", "--no-text": not data.stores_answers}
    found |= {"the drafter": data.drafter, "the corpus hash": search and search.sha256[:16]}
    if search:
        found |= {"--top-k": search.top_k, "--query": search.query, "--embedder": search.embedder}
    found["data hash"] = data.sha256[:16]
    found |= {f"model {name}": value for name, value in fields.get("model", ())}
    if adapter := found.get("model adapter"):  # It is the same under any name.
        found["model adapter"] = adapter.sha256[:16]
    if "methods" in fields:
        found["--method"] = ", ".join(sorted(fields["methods"])) or "not given"
        for name, method in fields["methods"].items():
            found[f"the method {name!r}"] = f"{dict(sorted(method.settings.items()))} with hash {method.sha256[:16]}"
    if "judge" in fields:
        judge = fields["judge"]
        found |= {"judge": judge and judge.model, "judge extra_fields": judge and judge.extra_fields}
    return found


def begin(folder: Path, kind: Kind[Any, Any], manifest: BaseManifest) -> set[str]:
    """Starts the run or resumes it, and returns the ids that it has. The folder must be claimed."""
    done: set[str] = set()
    if saved := check_resumable(folder, kind, dict(manifest)):
        done = {record.id for record in kind.read_records(folder, saved)}
        more = [each for each in manifest.machines if each not in saved.machines and len(done) < saved.rows]
        manifest = saved.model_copy(update={"machines": (*saved.machines, *more)})
    with _writing(folder):
        for path in folder.glob(RESULTS):
            _mend_last_line(path, kind)
    if manifest != saved:
        write_manifest(folder, manifest)
    return done


def write_manifest(folder: Path, manifest: BaseManifest) -> None:
    rewrite(folder / MANIFEST, manifest.model_dump_json(indent=1).encode() + b"\n")


def rewrite(path: Path, data: bytes) -> None:
    """All at once, so that a kill leaves the old file or the new one."""
    with _writing(path.parent):
        draft = path.with_name(f".{path.name}")
        _write(draft, "wb", data)
        draft.replace(path)


def line_of(record: Stored) -> bytes:
    return record.model_dump_json(exclude_defaults=True).encode() + b"\n"


def append(folder: Path, records: Iterable[Stored]) -> None:
    with _writing(folder):
        number, size = 0, MAX_RESULTS_BYTES
        parts: dict[Path, list[bytes]] = {}
        for record in records:
            line = line_of(record)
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


def _mend_last_line(path: Path, kind: Kind[Any, Any]) -> None:
    whole, newline, last = path.read_bytes().rpartition(b"\n")
    if last and kind.parse_line(last):
        _write(path, "ab", b"\n")
    elif last:
        os.truncate(path, len(whole) + len(newline))


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror}. The rows written so far are kept; "
            "once that is put right, the same command finishes the run."
        ) from None
