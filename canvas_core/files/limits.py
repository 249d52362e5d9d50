"""How large a file may be."""

from canvas_core.errors import InputError

MAX_FILE_BYTES = 100_000_000
# These are a spreadsheet's own limits, so that whatever one can save is within them.
MAX_ROWS, MAX_COLUMNS = 1_048_576, 16_384
# A workbook's empty cells count too: they take no room once packed, but as long to read as any other.
MAX_CELLS = 2_000_000
# This limits one record of a file that is read as a stream, which may itself be of any size. Pictures make some records
# this long.
MAX_RECORD_CHARS = 20_000_000


def check_size(size: int, opening: str = "it has") -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"{opening} {size / 1e6:,.1f} MB; the limit is {MAX_FILE_BYTES / 1e6:.0f} MB. Split it.")


def too_many(things: str, limit: int) -> InputError:
    return InputError(
        f"it has more than {limit:,} {things}, counting empty ones; that is the limit. "
        "Copy the filled cells to a new file, or split it."
    )
