"""Arrays that are slow to work out, kept in the user's cache folder."""

import hashlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any
from uuid import uuid4
from zipfile import BadZipFile

import numpy as np
import platformdirs


def cached_arrays(kind: str, key: str, make: Callable[[], Mapping[str, Any]]) -> Mapping[str, Any]:
    """Gives the arrays from `make`, through the cache. `key` must hold all that decides them.

    A cache that cannot be read or written only costs time.
    """
    path = platformdirs.user_cache_path("canvas-lab") / kind / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.npz"
    with suppress(OSError, ValueError, EOFError, BadZipFile), np.load(path) as saved:
        return dict(saved)
    arrays = make()
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(draft := path.with_stem(uuid4().hex), **arrays)
        draft.replace(path)
    return arrays
