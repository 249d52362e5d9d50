"""The studies on the server's disk: whose they are, how many may be kept, and when they go.

A browser makes up a secret key. A study's folder is named by that key's hash and by the time of the upload.
"""

import hashlib
import os
import shutil
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from weakref import WeakValueDictionary

import platformdirs
import regex
from pydantic import ValidationError

from canvas_core import InputError
from canvas_core.files import ColumnNames
from canvas_core.mixing.settings import named_language
from ui.upload.study import GIVEN, RECORD, Upload, UploadRecord

KEPT_HOURS = 6
MOST_PER_BROWSER = 10
MOST_STUDIES, MOST_BYTES = 500, 500_000_000

_SECONDS_BETWEEN_SWEEPS = 60
_KEY = regex.compile("[0-9a-f]{32}")
_FOLDER = regex.compile("(?P<owner>[0-9a-f]{64})-(?P<milliseconds>[0-9]{13})")
# One object for each folder, so that Stop reaches the study that runs.
_IN_USE: "WeakValueDictionary[Path, Upload]" = WeakValueDictionary()
_LOCK = threading.RLock()


def root() -> Path:
    return Path(os.environ.get("CANVAS_UPLOADS") or platformdirs.user_cache_path("canvas-lab") / "uploads").expanduser()


def add(
    key: object, path: Path, source: str = "en", languages: Sequence[str] = (), columns: ColumnNames | None = None
) -> Upload:
    """Adds a study of an uploaded file.

    The browser's other studies stop, and are kept. A refused file changes nothing.
    """
    if not (owner := _owner(key)):
        raise InputError("The page has not finished loading. Reload it, and upload the file again.")
    codes = tuple(dict.fromkeys(map(named_language, languages)))
    record = UploadRecord(
        name=path.name,
        source=named_language(source),
        languages=codes,
        columns=dict(columns or {}),
        ids_by_place=True,
        opened=time.time(),
    )
    read = record.read(path)
    with _LOCK:
        _check_room(key)
        number = max([time.time_ns() // 10**6, *(uploaded_at(each) + 1 for each in uploads_of(key))])
        folder = root() / f"{owner}-{number}"
        upload = Upload(folder, record)
        upload.take(read)
        try:
            folder.mkdir(mode=0o700, parents=True)
            (folder / GIVEN).mkdir()
            shutil.copyfile(path, folder / GIVEN / path.name)
            upload.note()
        except (OSError, InputError):
            shutil.rmtree(folder, ignore_errors=True)
            raise InputError("The server cannot write to its disk, so it cannot run a study just now.") from None
        _IN_USE[folder] = upload
    stop_others(key, upload)
    return _recent(upload)


def uploads_of(key: object) -> list[Upload]:
    """Gives a browser's studies, with the one that it opened last first. Their rows may not be read yet."""
    owner = _owner(key)
    folders = [folder for folder in root().glob(f"{owner}-*") if _is_kept(folder)] if owner else []
    return sorted(filter(None, map(_opened, folders)), key=lambda upload: -upload.record.opened)


def upload_of(key: object, number: object = None) -> Upload | None:
    """Gives a browser's study with its rows read: the one with this `number`, or else the one that it opened last."""
    if upload := next((each for each in uploads_of(key) if number in (None, str(uploaded_at(each)))), None):
        _recent(upload).load()
    return upload


def uploaded_at(upload: Upload) -> int:
    """Gives the time of the upload in milliseconds, which is also the study's number."""
    return int(upload.folder.name.rpartition("-")[2])


def stop_others(key: object, upload: Upload) -> None:
    """Stops the browser's other studies, since a browser has only one place in line."""
    for other in uploads_of(key):
        if other is not upload:
            other.stop()


def sweep() -> None:
    for folder in _folders():
        if not _is_kept(folder):
            if upload := _IN_USE.get(folder):
                upload.discard()
            shutil.rmtree(folder, ignore_errors=True)
            _recent.cache_clear()


@cache
def keep_sweeping() -> None:
    def forever() -> None:
        while True:
            with suppress(OSError):
                sweep()
            time.sleep(_SECONDS_BETWEEN_SWEEPS)

    threading.Thread(target=forever, name="sweep-uploads", daemon=True).start()


@lru_cache(maxsize=32)
def _recent(upload: Upload) -> Upload:
    """Holds the last few in memory. The others are read again when they are asked for."""
    return upload


def _owner(key: object) -> str | None:
    return hashlib.sha256(key.encode()).hexdigest() if isinstance(key, str) and _KEY.fullmatch(key) else None


def _folders() -> Iterator[Path]:
    """Yields the studies' folders and no others, since the operator may have named a place that holds other things."""
    return (folder for folder in root().glob("*") if _FOLDER.fullmatch(folder.name))


def _is_kept(folder: Path) -> bool:
    name = _FOLDER.fullmatch(folder.name)
    return name is not None and time.time() < int(name["milliseconds"]) / 1000 + 3600 * KEPT_HOURS


def _opened(folder: Path) -> Upload | None:
    """Opens a study's folder. Gives None if it is being deleted, or its record is damaged or a newer release's."""
    with _LOCK, suppress(OSError, ValidationError):
        record = UploadRecord.model_validate_json((folder / RECORD).read_bytes())
        return _IN_USE.setdefault(folder, Upload(folder, record))
    return None


def _check_room(key: object) -> None:
    """Raises if the browser or the server has no room for another study. Nothing is deleted early to make room."""
    if len(uploads_of(key)) >= MOST_PER_BROWSER:
        raise InputError(f"The server keeps {MOST_PER_BROWSER} studies for each browser. Delete one of yours first.")
    folders = list(_folders())
    if len(folders) >= MOST_STUDIES or sum(map(_size, folders)) >= MOST_BYTES:
        raise InputError("The server has no room for another study. Delete one of yours, or try again later.")


def _size(folder: Path) -> int:
    size = 0
    for path in folder.rglob("*"):
        with suppress(OSError):  # deleted or renamed meanwhile
            size += path.stat().st_size
    return size
