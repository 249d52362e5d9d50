"""Arrays that are slow to work out, kept in the user's cache folder. Those that most people need ship with us."""

import hashlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4
from zipfile import BadZipFile

import numpy as np
import platformdirs

from canvas_core.data_files import ASSETS

SHIPPED = ASSETS / "cached"


def cached_arrays(kind: str, key: str, make: Callable[[], Mapping[str, Any]]) -> Mapping[str, Any]:
    """Gives the arrays from `make`, through the cache. `key` must hold all that decides them.

    A cache that cannot be read or written only costs time.
    """
    path = platformdirs.user_cache_path("canvas-lab") / _name(kind, key)
    if saved := shipped_arrays(kind, key) or _read(path):
        return saved
    arrays = make()
    with suppress(OSError):
        _write(path, arrays)
    return arrays


def shipped_arrays(kind: str, key: str) -> Mapping[str, Any] | None:
    return _read(SHIPPED / _name(kind, key))


def ship_arrays(kind: str, key: str, arrays: Mapping[str, Any]) -> Path:
    """Puts the arrays among the assets, where `cached_arrays` looks first."""
    _write(path := SHIPPED / _name(kind, key), arrays)
    return path


def _name(kind: str, key: str) -> Path:
    return Path(kind, f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.npz")


def _read(path: Path) -> Mapping[str, Any] | None:
    with suppress(OSError, ValueError, EOFError, BadZipFile), np.load(path) as saved:
        return dict(saved)
    return None


def _write(path: Path, arrays: Mapping[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(draft := path.with_stem(uuid4().hex), **arrays)
    draft.replace(path)
