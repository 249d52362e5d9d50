"""Reading a user's question file as rows, and writing rows as a file that reads back the same."""

import csv
import io
import json
import reprlib
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import regex

from canvas_core.data.answer_columns import answers_in, declared_type, options_in
from canvas_core.data.rows import Row
from canvas_core.errors import InputError, check_whole_characters
from canvas_core.files import JSON_SUFFIXES, ColumnNames, Columns, Line, Unreadable, nfc, read_lines
from canvas_core.files.lines import own_columns
from canvas_core.files.renaming import by_own_name
from canvas_core.tagging import language_code

# Each field's own name, then its other names, among them those of the CANVAS authors' files.
COLUMNS = {
    "id": ("id", "uid"),
    "question": ("question", "question_cs"),
    "source_question": ("source_question", "question_en"),
    "target_question": ("target_question", "question_tgt"),
    "answer": ("answer", "gold", "gold_answer"),
    "aliases": ("aliases", "answers"),
    "language": ("language", "lang", "language_label"),
    "pair_code": ("pair_code",),
    "target_question_language": ("target_question_language", "tgt_lang"),
    "condition": ("condition", "cs_method"),
    "group": ("group", "original_index"),
    "split": ("split",),
    "passage": ("passage",),
    "passage_id": ("passage_id",),
}
QUESTIONS = Columns("question", COLUMNS)
# These columns only serve to find the row of headings, which may have source questions in place of mixed ones.
UNMIXED = Columns(
    "question", COLUMNS | {"question": COLUMNS["question"] + COLUMNS["source_question"], "source_question": ()}
)
# A user may name these two as well. They stay among a row's other columns.
_NAMEABLE = COLUMNS | {"answer_type": ("answer_type",), "options": ("options", "choices")}
PASSAGES = Columns("text", {"id": ("id", "passage_id"), "text": ("text", "passage", "context")})

_CONDITIONS = {"grammarforce-source": "gf-src", "grammarforce-target": "gf-tgt"}
_VARIETY = regex.compile(r"\(.*\)|\b(?:simplified|traditional)\b", regex.IGNORECASE)
_HALF_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}

SUFFIXES = (".jsonl", ".csv", ".tsv", ".xlsx")

_FIELDS = ("id", "question", "source_question", "target_question")
_LATER_FIELDS = ("language", "condition", "group", "split", "passage", "passage_id")
_FORMULA = regex.compile(r"[=+\-@＝＋－＠]")


@dataclass
class QuestionFile:
    rows: list[Row] = field(default_factory=list)
    # The ids of the rows whose target question is said to be in another language than the row's.
    mistranslated: set[str] = field(default_factory=set)
    headings: dict[str, str | None] = field(default_factory=dict)  # each with its field, if it has one


def read_question_file(path: Path, columns: ColumnNames | None = None, *, unmixed: bool = False) -> QuestionFile:
    """Reads a file's rows. In an `unmixed` file, source questions are enough, and translations may share an id."""
    found = QuestionFile()
    ids: set[str] = set()
    try:
        for line in question_lines(path, columns, unmixed=unmixed):
            if path.suffix.lower() not in JSON_SUFFIXES:
                line = _as_in_a_spreadsheet(line)
            cells = by_field(line, found.headings, QUESTIONS)
            others = other_columns((name, value) for name, value in line.cells if not found.headings[name])
            row = _row(cells, line.place, len(found.rows) + 1, others)
            if row.id in ids and not unmixed:
                raise InputError(f"{line.place} repeats the id {reprlib.repr(row.id)}. Give each row its own.")
            ids.add(row.id)
            found.rows.append(row)
            if _language(cells, "target_question_language", line.place) not in (None, row.language):
                found.mistranslated.add(row.id)
        if not any(row.question or (unmixed and row.source_question) for row in found.rows):
            has_others = any(name and not used for name, used in found.headings.items())
            advice = f" {own_columns(found.headings, 'question')}" if has_others else ""
            raise InputError(f'it has no questions. They belong in a column or key named "question".{advice}')
    except InputError as error:
        raise InputError(f"Cannot read {path.name}: {error}") from None
    return found


def question_lines(path: Path, columns: ColumnNames | None, *, unmixed: bool) -> Generator[Line, None, None]:
    if not columns:
        return read_lines(path, UNMIXED if unmixed else QUESTIONS)
    given = by_own_name(columns, Columns("question", _NAMEABLE))
    if not unmixed or given.get("question") or given.get("source_question") == "":
        return read_lines(path, Columns("question", _NAMEABLE), columns)
    if "source_question" in given or "question" in given:
        return read_lines(path, Columns("source_question", _NAMEABLE), columns)
    return read_lines(path, Columns("question", {**_NAMEABLE, **UNMIXED.names}), columns)


def _as_in_a_spreadsheet(line: Line) -> Line:
    """Makes messages say "row 12" for "line 12". The reader names a table's row by line only where the two agree."""
    return line._replace(place=line.place.replace("line", "row", 1)) if line.place.startswith("line") else line


def first_keys(path: Path, columns: Columns) -> set[str]:
    """Gives the keys of a JSON file's first row, which show its kind. Any other file gives an empty set."""
    if path.suffix.lower() not in JSON_SUFFIXES:
        return set()
    try:
        with closing(read_lines(path, columns)) as lines:
            return {key for key, _ in next(lines).cells}
    except (InputError, StopIteration):
        return set()


def by_field(line: Line, headings: dict[str, str | None], columns: Columns) -> dict[str, list[str]]:
    """The texts of each field: none for an empty cell, and several only for answers."""
    cells: dict[str, list[str]] = {}
    for heading, value in line.cells:
        if heading not in headings:
            headings[heading] = columns.field_of(heading)
        if (name := headings[heading]) is None:
            continue
        if name in cells:
            twins = " and ".join(repr(other) for other, _ in line.cells if columns.field_of(other) == name)
            raise InputError(f"the columns {twins} both give the {name.replace('_', ' ')}. Rename or remove one.")
        values = _answers(value, name == "aliases") if name in ("answer", "aliases") else [value]
        cells[name] = [text for each in values if (text := cell_text(each, line.place, heading))]
        if name in ("split", "condition"):  # "test." or "ｔｅｓｔ" would be a split of its own
            cells[name] = [text.translate(_HALF_WIDTH).removesuffix(".") for text in cells[name]]
    return cells


def _answers(value: Any, aliases: bool) -> list[Any]:
    # A list inside a cell has escapes of its own, which can spell a letter apart from its accent.
    return [nfc(each) if isinstance(each, str) else each for each in answers_in(value, aliases=aliases)]


def cell_text(value: Any, place: str, heading: str) -> str:
    if isinstance(value, Unreadable):
        raise InputError(f"{place}, {heading!r}, holds {value.reason}. Format the column as text and type it again.")
    if isinstance(value, list | tuple):
        raise InputError(f"{place}, {heading!r}, holds a list or an object. It must be text.")
    # Pasted text brings no-break spaces, which look like spaces and are other tokens to a model.
    text = "" if value is None else str(value).replace("\xa0", " ").replace("\u202f", " ").strip()
    return text if text.isascii() else check_whole_characters(text, f"{place}, {heading!r},")


def other_columns(cells: Iterable[tuple[str, Any]]) -> tuple[tuple[str, str], ...]:
    """Gives the filled cells as the pairs of heading and text that `Row.columns` holds."""
    others = ((_as_heading(name), _as_text(value)) for name, value in cells)
    return tuple((name, text) for name, text in others if name and text)


def _as_text(value: Any) -> str:
    """Turns any cell of an unused column into text. No answer depends on it, so it never stops a run."""
    if isinstance(value, Unreadable):
        value = value.reason
    elif isinstance(value, list | tuple | dict):
        value = value and json.dumps(dict(value) if isinstance(value, tuple) else value, ensure_ascii=False)
    elif isinstance(value, bool):
        value = str(value).upper()  # as a spreadsheet shows it
    return cell_text((value or "").encode(errors="replace").decode(), "", "")


_as_heading = lru_cache(maxsize=1024)(_as_text)


def _row(cells: dict[str, list[str]], place: str, number: int, columns: tuple[tuple[str, str], ...]) -> Row:
    def one(name: str) -> str | None:
        return next(iter(cells.get(name, ())), None)

    languages = (_language(cells, name, place) for name in ("language", "pair_code", "target_question_language"))
    condition = "-".join((one("condition") or "").lower().replace("_", " ").split())
    answers = tuple(dict.fromkeys([*cells.get("answer", ()), *cells.get("aliases", ())]))
    try:
        options = options_in(columns, answers)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    return Row(
        id=one("id") or f"row-{number}",
        question=one("question") or "",
        source_question=one("source_question"),
        target_question=one("target_question"),
        answers=answers,
        language=next(filter(None, languages), None),
        condition=_CONDITIONS.get(condition, condition) or None,
        group=one("group"),
        split=(one("split") or "").lower() or None,
        passage=one("passage"),
        passage_id=one("passage_id"),
        options=options,
        answer_type=declared_type(columns),
        columns=columns,
        place=place,
    )


def _language(cells: dict[str, list[str]], name: str, place: str) -> str | None:
    if not cells.get(name):
        return None
    try:
        return _code(cells[name][0])
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


@lru_cache(maxsize=256)
def _code(label: str) -> str:
    """Gives a language's code. It also reads CodeMixQA's labels: "Chinese (Mandarin)", "kor-eng" and "esp-eng"."""
    name = _VARIETY.sub("", label).strip().removesuffix("-eng")
    return language_code("es" if name == "esp" else name)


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
    # A tab keeps a spreadsheet from running a formula. Our reader drops a tab, but would keep an apostrophe.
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
