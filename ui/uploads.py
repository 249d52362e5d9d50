"""What every tab that takes a file shares: the limits, the file's arrival, and errors in the page's words."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import regex

from canvas_core import InputError
from canvas_core.files.workbook import check_workbook

MAX_UPLOAD_BYTES = 2_000_000
# The limit on a workbook's cells counts empty ones too, since every visitor waits while they are read.
MAX_CELLS = 100_000

_SENTENCE_END = regex.compile(r"(?<=\.) (?=\p{Lu})")
_FOR_A_TERMINAL = regex.compile(r"(?<![\w'\"-])--[a-z]|same command")


def note_for(row_id: str) -> str:
    """Gives the `js_on_load` of the note that says how an upload stands, whose button is in the row `row_id`."""
    return f'window.canvasUploads.note(props, "#{row_id}", {MAX_UPLOAD_BYTES});'


@contextmanager
def received(given: object) -> Iterator[Path]:
    """The file of an upload event, deleted afterwards. Gradio has checked that it is in its upload folder."""
    path = Path(given["path"]) if isinstance(given, dict) else None
    if path is None or not path.is_file():
        raise InputError("The file did not arrive. Upload it again.")
    try:
        yield path
    finally:
        with suppress(OSError):
            path.unlink()
            path.parent.rmdir()


def check_cells(path: Path) -> None:
    try:
        if path.suffix.lower() == ".xlsx":
            check_workbook(path, MAX_CELLS)
    except InputError as error:
        raise InputError(f"Cannot read {path.name}: {error}") from None


def for_the_page(message: str) -> str:
    """Drops the advice in an error that is meant for the command line, which a visitor does not have."""
    cause, *advice = _SENTENCE_END.split(message)
    return " ".join([cause, *(sentence for sentence in advice if not _FOR_A_TERMINAL.search(sentence))])
