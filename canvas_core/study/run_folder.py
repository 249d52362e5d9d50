"""Run folders: opening one or its ZIP, finished or not, and writing one so that a kill or a full disk loses no row."""

import gzip
import io
import json
import lzma
import os
import zipfile
import zlib
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Final, Generic, TypeVar

from filelock import FileLock, Timeout
from pydantic import ValidationError

from canvas_core import migrations
from canvas_core.errors import InputError, MethodError, ModelError
from canvas_core.request import explain
from canvas_core.study.format import FORMAT_VERSION, GZIPPED, MANIFEST, RESULTS, BaseManifest, BaseRecord, Stored

# This is about 400,000 rows. A ZIP of a few megabytes can unpack to more than any memory.
MAX_UNPACKED_BYTES = 1_000_000_000
_DAMAGED = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, UnicodeDecodeError)

_Manifest = TypeVar("_Manifest", bound=BaseManifest)
_Record = TypeVar("_Record", bound=BaseRecord)
# A manifest's "kind" is the command that made the run. Those of `canvas bench` have none.
BENCH = "bench"
FROM_PYTHON: Final = "python"

# A results file stays small enough for a repository or a Space without large-file storage.
MAX_RESULTS_BYTES = 8_000_000
_OTHER_ROWS = (
    "Either the data has changed, or an earlier release read it differently. The run still opens, but it cannot go on "
    "with other rows. Give the data that it began with, or choose another --out."
)


def is_zipped(run: Path) -> bool:
    return run.is_file() and (run.suffix.lower() == ".zip" or zipfile.is_zipfile(run))


def run_files(run: Path, pattern: str) -> Iterator[tuple[Path, bytes]]:
    """The path and content of each file whose name fits `pattern`, in the order of their names."""
    try:
        if is_zipped(run):
            yield from _zipped_files(run, pattern)
        else:
            yield from ((path, path.read_bytes()) for path in sorted(run.glob(pattern)))
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or run}: {error.strerror or error}.") from None


def results_in(folder: Path) -> list[Path]:
    return sorted([*folder.glob(RESULTS), *folder.glob(GZIPPED)])


def results_of(run: Path) -> list[tuple[Path, bytes]]:
    """The path and the lines of each results file, gzipped or not, in the order of their names."""
    found, room = list(run_files(run, RESULTS)), MAX_UNPACKED_BYTES
    for path, content in run_files(run, GZIPPED):
        try:
            found.append((path, lines := gzip.GzipFile(fileobj=io.BytesIO(content)).read(room + 1)))
        except (OSError, *_DAMAGED) as error:
            raise InputError(f"{path} is not a whole gzip file ({error}). Download or copy it again.") from None
        if (room := room - len(lines)) < 0:
            raise InputError(
                f"{run} unpacks to more than {MAX_UNPACKED_BYTES / 1e6:,.0f} MB. Unpack {path.name} first."
            )
    return sorted(found, key=lambda each: each[0])


def _zipped_files(run: Path, pattern: str) -> Iterator[tuple[Path, bytes]]:
    try:
        with zipfile.ZipFile(run) as archive:
            # Windows PowerShell writes backslashes.
            members = {PurePosixPath(each.filename.replace("\\", "/")): each for each in archive.infolist()}
            folders = sorted(name.parent for name in members if name.name == MANIFEST)
            if len(folders) > 1:
                some = ", ".join(map(str, folders[:5]))
                raise InputError(f"{run} holds {len(folders)} runs, such as {some}. Unpack it, and give their folders.")
            names = sorted(name for name in members if name.parent in folders and name.match(pattern))
            if (size := sum(members[name].file_size for name in names)) > MAX_UNPACKED_BYTES:
                raise InputError(
                    f"{run} unpacks to {size / 1e6:,.0f} MB; the limit is {MAX_UNPACKED_BYTES / 1e6:,.0f} MB. "
                    "Unpack it, and give its folder."
                )
            for name in names:
                with archive.open(members[name]) as file:
                    # Read no more than the size that the file declares, whatever it holds.
                    yield run / name.name, file.read(members[name].file_size + 1)
    except _DAMAGED as error:
        raise InputError(f"{run} is not a whole ZIP file ({error}). Download or copy it again.") from None
    except RuntimeError:
        raise InputError(f"{run} has a password or an unusual compression. Unpack it, and give its folder.") from None


@dataclass(frozen=True)
class Kind(Generic[_Manifest, _Record]):
    """One kind of run, and how its folders are read."""

    name: str
    manifest: type[_Manifest]
    record: type[_Record]
    fits: Callable[[_Record, _Manifest], bool]
    migrated: Callable[[_Record, _Manifest], _Record] = lambda record, _: record

    def read(self, folder: str | os.PathLike[str]) -> tuple[Path, _Manifest, tuple[_Record, ...]]:
        path = Path(folder).expanduser()
        manifest = self.read_manifest(path)
        return path, manifest, tuple(self.migrated(each, manifest) for each in self.read_records(path, manifest))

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
        """Yields every whole row. A last line that was cut off while it was written is skipped."""
        seen: set[str] = set()
        for path, content in results_of(folder):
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
    """Gives the name of the `Kind` of run that a folder holds."""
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
    """Like `claimed`, but removes the manifest if the model or a method fails before the first row is stored.

    The folder can then be used again with other flags.
    """
    with claimed(folder):
        try:
            yield
        except (ModelError, MethodError):
            if not results_in(folder):
                (folder / MANIFEST).unlink(missing_ok=True)
            raise


def check_resumable(folder: Path, kind: Kind[Any, Any], fields: Mapping[str, Any]) -> Any:
    """Gives the folder's manifest, or None for a new run, and raises if the folder holds a run with other settings.

    `fields` are those of the new manifest that are known so far.
    """
    if not (folder / MANIFEST).exists():
        if results_in(folder):
            raise InputError(f"{folder} has results but no {MANIFEST}. Choose another --out.")
        return None
    saved = kind.read_manifest(folder)
    before, now = deciding(dict(saved)), deciding(fields)
    if changed := [name for name in now if before.get(name) != now[name]]:
        if reason := migrations.why_outdated(saved, fields):
            raise InputError(f"{folder} still opens, but it cannot go on: {reason}. Choose another --out.")
        # The data's hash covers its additions too, but could not say which one changed.
        named = [name for name in changed if name != "data hash"] or changed
        changes = "; ".join(f"{name} was {before.get(name)} and is now {now[name]}" for name in named)
        advice = (
            _OTHER_ROWS if set(named) <= {"data hash", "the corpus hash"} else "Use those, or choose another --out."
        )
        raise InputError(f"{folder} holds a run with other settings: {changes}. {advice}")
    return saved


def deciding(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Picks from a manifest's `fields` all that decides a run's rows, under the names that an error shows."""
    settings, data, search = fields["settings"].model_dump(mode="json"), fields["data"], fields["data"].retrieval
    found = settings.pop("steering", {}) | settings
    if not found.get("recommend"):
        found.pop("recommender", None)
    elif "recommender_version" in fields:
        found["the recommender's version"] = fields["recommender_version"]
    found |= {"--tasks": ",".join(data.tasks) or "all", "--no-text": not data.stores_answers}
    found["--no-questions"] = data.stores_answers and not data.stores_text
    found |= {"the drafter": data.drafter, "the corpus hash": search and search.sha256[:16]}
    if search:
        found |= {"--top-k": search.top_k, "--query": search.query, "--embedder": search.embedder}
    found["data hash"] = data.sha256[:16]
    found |= {f"model {name}": value for name, value in fields.get("model", ())}
    if adapter := found.get("model adapter"):  # An adapter is the same under any name.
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
    """Replaces a file all at once, so that a kill leaves the old file or the new one."""
    with _writing(path.parent):
        draft = path.with_name(f".{path.name}")
        _write(draft, "wb", gzip.compress(data, mtime=0) if path.suffix == ".gz" else data)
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
                if not path.with_name(f"{path.name}.gz").exists():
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
