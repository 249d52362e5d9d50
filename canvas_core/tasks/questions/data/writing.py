"""Rows as a question file that reads back the same."""

import csv
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import regex

from canvas_core.errors import InputError
from canvas_core.tasks.questions.rows import Row

SUFFIXES = (".jsonl", ".csv", ".tsv", ".xlsx")

_FIELDS = ("id", "question", "source_question", "target_question")
_LATER_FIELDS = ("language", "condition", "group", "split", "passage", "passage_id")
_FORMULA = regex.compile(r"[=+\-@＝＋－＠]")


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"--out names a file that ends in one of {', '.join(SUFFIXES)}, unlike {path.name!r}.")


def question_file(rows: Sequence[Row], suffix: str) -> bytes:
    lines = list(map(_line, rows))
    if suffix.lower() == ".jsonl":
        return "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines).encode()
    headings = list(dict.fromkeys(heading for line in lines for heading in line))
    cells = [headings, *([_cell(line.get(heading, "")) for heading in headings] for line in lines)]
    return (
        _workbook(cells) if suffix.lower() == ".xlsx" else _delimited(cells, "," if suffix.lower() == ".csv" else "\t")
    )


def _line(row: Row) -> dict[str, Any]:
    answers = {"answer": next(iter(row.answers), None), "aliases": list(row.answers[1:])}
    first, later = ({name: getattr(row, name) for name in names} for names in (_FIELDS, _LATER_FIELDS))
    return {heading: value for heading, value in (first | answers | later | dict(row.columns)).items() if value}


def _cell(value: str | list[str]) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _delimited(cells: list[list[str]], delimiter: str) -> bytes:
    text = io.StringIO()
    # A tab keeps a spreadsheet from running a formula. Our reader drops it, as it would not an apostrophe.
    guarded = (["\t" * bool(_FORMULA.match(cell)) + cell for cell in line] for line in cells)
    csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_ALL).writerows(guarded)
    return text.getvalue().encode("utf-8-sig")


def _workbook(cells: list[list[str]]) -> bytes:
    from openpyxl import Workbook
    from openpyxl.utils.exceptions import IllegalCharacterError

    book, packed = Workbook(), io.BytesIO()
    try:
        for row, line in enumerate(cells, start=1):
            for column, cell in enumerate(line, start=1):
                book.worksheets[0].cell(row, column, cell).data_type = "s"
    except IllegalCharacterError:
        raise InputError(
            f"Row {row} has a control character, which no workbook can hold. Write a .jsonl file."
        ) from None
    book.save(packed)
    return packed.getvalue()
