"""What some tests need from the machine. A user's run skips without it; CI must have it."""

import os
from pathlib import Path

import pytest

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


def require(present, reason):
    if present:
        return
    if os.environ.get("CI"):
        pytest.fail(f"CI must run this test, but {reason}")
    pytest.skip(reason)


def shared_file(name):
    """A public data file that the repository may not contain, from `../shared/data`."""
    path = SHARED_DATA / name
    require(path.exists(), f"it needs the public data file ../shared/data/{name}")
    return path
