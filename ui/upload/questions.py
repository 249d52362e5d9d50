"""An uploaded file as questions, or as pairs that are still to be mixed, within the page's limits."""

from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import regex

from canvas_core import InputError
from canvas_core.data.faults import FAULTS, listed, places_by_fault, usable_part
from canvas_core.data.loader import is_unmixed, load_questions, load_unmixed, with_ids
from canvas_core.data.mixed import pairs_in
from canvas_core.data.question_file import question_lines
from canvas_core.data.rows import Row
from canvas_core.data.sets import QuestionSet
from canvas_core.files import ColumnNames
from canvas_core.files.renaming import parse_columns
from canvas_core.mixing.settings import FRAMES
from ui.uploads import MAX_UPLOAD_BYTES, check_cells

MAX_ROWS = 200
# More rows are read than a study takes, since "Mix with" may take one language out of many.
_MOST_ROWS_READ = 5_000
# A workbook is packed, and a small one can repeat a long text in every cell.
_MOST_CHARACTERS = MAX_UPLOAD_BYTES
_LONGEST_COLUMNS = 1_000
_BETWEEN_COLUMNS = regex.compile(r"[,;\s]++(?=\w++\s*+=)")  # a heading may have commas and spaces of its own
_ELSEWHERE = "Shorten it, or use “canvas {}” on your own machine."


def read_upload(
    path: Path, source: str, languages: Sequence[str], columns: ColumnNames, *, ids_by_place: bool
) -> QuestionSet | list[Row]:
    """Reads an upload's questions. With `languages`, or if none of them is mixed, it gives the pairs to mix instead."""
    check_cells(path)
    _check_extent(path, columns)
    if languages or is_unmixed(path, columns):
        rows = load_unmixed(path, source, columns=columns)
        ids = _ids_by_place(rows) if ids_by_place else {}
        return _pairs(path, [replace(row, id=ids.get(row.id, row.id)) for row in rows], source, languages)
    questions = _questions(path, source, columns)
    return with_ids(questions, _ids_by_place(questions.rows)) if ids_by_place else questions


def typed_columns(typed: object) -> dict[str, str]:
    """Reads the field "Columns", such as "question=my_text, answer=label"."""
    text = typed if isinstance(typed, str) else ""
    if len(text) > _LONGEST_COLUMNS:
        raise InputError(f"“Columns” has {len(text):,} characters; the limit is {_LONGEST_COLUMNS:,}. Shorten it.")
    return parse_columns(filter(None, _BETWEEN_COLUMNS.split(text.strip(" ,;"))))


def _ids_by_place(rows: Sequence[Row]) -> dict[str, str]:
    """Gives a row that has no id of its own the number that its file and the page show, so the download has it too."""
    places = ("-".join(regex.findall(r"\w+", row.place.partition("(")[0])) for row in rows)
    numbered = enumerate(zip(rows, places, strict=True), start=1)
    ids = {row.id: place if row.id == f"row-{number}" else row.id for number, (row, place) in numbered}
    return ids if len(set(ids.values())) == len(ids) else {name: name for name in ids}


def _check_extent(path: Path, columns: ColumnNames) -> None:
    """Refuses a file that is too long, before the loaders go through all of it. Other faults are left to them."""
    rows = characters = 0
    with suppress(InputError), closing(question_lines(path, columns, unmixed=True)) as lines:
        for line in islice(lines, _MOST_ROWS_READ + 1):
            rows += 1
            characters += sum(len(value) for _, value in line.cells if isinstance(value, str))
            if characters > _MOST_CHARACTERS:
                break
    if rows > _MOST_ROWS_READ:
        raise _too_many(path, f"more than {_MOST_ROWS_READ:,}")
    if characters > _MOST_CHARACTERS:
        raise InputError(
            f"{path.name} holds more than {_MOST_CHARACTERS:,} characters, which is all that the page takes. "
            + _ELSEWHERE.format("bench run")
        )


def _too_many(path: Path, rows: str) -> InputError:
    return InputError(f"{path.name} has {rows} rows; the page takes {MAX_ROWS}. {_ELSEWHERE.format('bench run')}")


def _questions(path: Path, source: str, columns: ColumnNames) -> QuestionSet:
    questions = load_questions(path, source, columns)
    if len(questions.rows) > MAX_ROWS:
        raise _too_many(path, f"{len(questions.rows):,}")
    if any(row.dialog for row in questions.rows):
        raise InputError(f"{path.name} holds dialogs, and the page runs only questions. “canvas bench run” runs both.")
    if not any(usable_part(row, questions.faults.get(row.id, ())) for row in questions.rows):
        faults = places_by_fault(questions.faults, {row.id: row.where for row in questions.rows})
        causes = "; ".join(f"{FAULTS[fault].meaning} in {listed(places)}" for fault, places in faults.items())
        raise InputError(f"No row of {path.name} can be run: {causes}.")
    return questions


def _pairs(path: Path, rows: Sequence[Row], source: str, languages: Sequence[str]) -> list[Row]:
    pairs = pairs_in(rows, source, languages, MAX_ROWS)
    if not languages and not any(row.target_question for row in pairs):
        raise InputError(f"{path.name} has no mixed questions and no translations. Choose a language under “Mix with”.")
    if len(pairs) * len(FRAMES) > MAX_ROWS:
        raise InputError(
            f"{path.name} would give over {MAX_ROWS} rows, which is all that the page takes: two for each question and "
            f"language. {_ELSEWHERE.format('mix')}"
        )
    return pairs
