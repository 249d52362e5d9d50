"""A user's file of passages to search."""

import reprlib
from dataclasses import dataclass
from pathlib import Path

from canvas_core.data.question_file import PASSAGES, by_field
from canvas_core.data.sets import digest
from canvas_core.data_files import ASSETS
from canvas_core.errors import InputError
from canvas_core.files import ColumnNames, read_lines
from canvas_core.files.lines import own_columns
from canvas_core.request import MAX_PASSAGE_CHARS, check_text


@dataclass(frozen=True)
class Corpus:
    name: str
    passages: dict[str, str]  # by id

    @property
    def sha256(self) -> str:
        return digest(self.passages.items())


def load_corpus(name: str, columns: ColumnNames | None = None) -> Corpus:
    """Loads the passages in the file `name`. The name "dialogs" gives those that go with that built-in set."""
    built_in = name == "dialogs"
    path = ASSETS / "dialogs" / "passages.jsonl" if built_in else Path(name).expanduser()
    if not path.is_file():
        raise InputError(f"There is no file {path}. Give a file of passages, or: dialogs.")
    try:
        return Corpus(name if built_in else path.name, _passages(path, columns))
    except InputError as error:
        raise InputError(f"Cannot read {path.name}: {error}") from None


def _passages(path: Path, columns: ColumnNames | None) -> dict[str, str]:
    passages: dict[str, str] = {}
    headings: dict[str, str | None] = {}
    for line in read_lines(path, PASSAGES, columns):
        cells = by_field(line, headings, PASSAGES)
        if "text" not in headings.values():
            raise InputError(f'{line.place} has no key named "text". {own_columns(headings, "text")}')
        if not cells.get("text"):
            raise InputError(f'{line.place} has no text. A passage belongs in a column or key named "text".')
        name = cells["id"][0] if cells.get("id") else f"passage-{len(passages) + 1}"
        if name in passages:
            raise InputError(f"{line.place} repeats the id {reprlib.repr(name)}. Give each passage its own.")
        passages[name] = check_text(cells["text"][0], line.place, MAX_PASSAGE_CHARS)
    if not passages:
        raise InputError("it has no passages.")
    return passages
