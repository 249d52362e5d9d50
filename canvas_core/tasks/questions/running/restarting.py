"""A run that stops before its first row, and needs other flags, must not hold its folder against them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from canvas_core.errors import ModelError
from canvas_core.study.format import MANIFEST, RESULTS


@contextmanager
def freed_on_failure(folder: Path) -> Iterator[None]:
    try:
        yield
    except ModelError:
        if not any(folder.glob(RESULTS)):
            (folder / MANIFEST).unlink(missing_ok=True)
        raise
