"""What ends a reading early: a file past a limit, or a caller that no longer wants it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from canvas_core.errors import InputError

MAX_FILE_BYTES = 100_000_000
# These are a spreadsheet's own limits, so that whatever one can save is within them.
MAX_ROWS, MAX_COLUMNS = 1_048_576, 16_384
# A workbook's empty cells count too: they take no room once packed, but as long to read as any other.
MAX_CELLS = 2_000_000
# This limits one record of a file that is read as a stream, which may itself be of any size. Pictures make some records
# this long.
MAX_RECORD_CHARS = 20_000_000

_UNWANTED: ContextVar[Callable[[], bool]] = ContextVar("unwanted", default=lambda: False)


def check_size(size: int, opening: str = "it has") -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"{opening} {size / 1e6:,.1f} MB; the limit is {MAX_FILE_BYTES / 1e6:.0f} MB. Split it.")


def too_many(things: str, limit: int) -> InputError:
    return InputError(
        f"it has more than {limit:,} {things}, counting empty ones; that is the limit. "
        "Copy the filled cells to a new file, or split it."
    )


class Abandoned(Exception):
    """Nobody waits for the result any more. Not an `InputError`, which would be taken for a fault of the file."""


@contextmanager
def until(unwanted: Callable[[], bool]) -> Iterator[None]:
    """Inside it, every reader raises `Abandoned` at the first row at which `unwanted` is true."""
    token = _UNWANTED.set(unwanted)
    try:
        yield
    finally:
        _UNWANTED.reset(token)


def check_wanted() -> None:
    if _UNWANTED.get()():
        raise Abandoned
