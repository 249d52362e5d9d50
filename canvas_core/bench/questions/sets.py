"""A question set by name or path, and the rows of it that a study asks for."""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import zip_longest
from pathlib import Path

from canvas_core.bench.everyday import everyday_rows, word_order_rows
from canvas_core.bench.questions import codemixqa
from canvas_core.bench.questions.faults import find_faults
from canvas_core.bench.questions.files import read_question_file
from canvas_core.bench.rows import Row
from canvas_core.bench.study import Study
from canvas_core.errors import InputError

NAMES = ("codemixqa", "everyday", "word-order")


@dataclass(frozen=True)
class QuestionSet:
    name: str
    rows: Sequence[Row]
    faults: Mapping[str, tuple[str, ...]]  # by row id
    sha256: str  # of the rows and not the file, so that saving it in another form changes nothing
    stores_text: bool = True  # whether a run may hold its questions and gold answers
    unused_columns: tuple[str, ...] = ()


def load_questions(data: str | os.PathLike[str], source: str = "en") -> QuestionSet:
    """`data` is one of NAMES or the path of a file. `source` is an ISO 639 code."""
    if data == "everyday":
        return _built_in("everyday", everyday_rows(source), source)
    if data == "word-order":
        _require_english("word-order", source)
        return _built_in("word-order", word_order_rows(), source)
    if data == "codemixqa":
        _require_english("codemixqa", source)
        return _from_file(codemixqa.download(), source)
    path = Path(data).expanduser()
    if not path.is_file():
        raise InputError(f"There is no file {path}. Give a question file, or one of: {', '.join(NAMES)}.")
    return _from_file(path, source)


def select(questions: QuestionSet, study: Study) -> list[Row]:
    """The study's rows. Those with one source question stand together, so that they share its answer."""
    rows = list(questions.rows)
    for name, wanted in (("split", [study.split] if study.split else []), ("language", study.languages)):
        present = {getattr(row, name) for row in rows} - {None}
        if missing := [value for value in wanted if value not in present]:
            known = f"It has: {', '.join(sorted(present))}." if present else f"It has no {name} column."
            raise InputError(f"{questions.name} has no row with the {name} {missing[0]!r}. {known}")
        rows = [row for row in rows if not wanted or getattr(row, name) in wanted]
    if study.limit:
        rows = balanced_sample(rows, study.limit, study.seed)
    return sorted(rows, key=_place)


def _place(row: Row) -> tuple[bool, str, str]:
    """Whole questions in no order, and dev last: an unfinished run is a fair sample of the held-out rows."""
    return row.split == "dev", _digest([row.source_question or row.question]), row.target_question or ""


def balanced_sample(rows: Iterable[Row], size: int, seed: int) -> list[Row]:
    """One row from each language and condition in turn. A larger sample contains every smaller one."""
    cells: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: _digest([seed, row.id])):
        cells[row.language or "", row.condition or ""].append(row)
    languages, conditions = ({key[axis]: None for key in cells} for axis in (0, 1))
    across, down = ({name: index for index, name in enumerate(names)} for names in (languages, conditions))
    # Along diagonals, so that a round which is cut short is still even over both.
    order = sorted(cells, key=lambda key: ((down[key[1]] - across[key[0]]) % len(down), across[key[0]]))
    return [row for turn in zip_longest(*(cells[key] for key in order)) for row in turn if row][:size]


def group_of(row: Row) -> str:
    """What the row is resampled by: its group, or else its source question."""
    return row.group or _digest([row.source_question or row.question])[:12]


def _built_in(name: str, rows: list[Row], source: str) -> QuestionSet:
    return QuestionSet(name, rows, find_faults(rows, source), _rows_digest(rows, set()))


def _from_file(path: Path, source: str) -> QuestionSet:
    file = read_question_file(path)
    with path.open("rb") as stream:
        published = hashlib.file_digest(stream, "sha256").hexdigest() == codemixqa.SHA256
    if published:
        _require_english("codemixqa", source)
    return QuestionSet(
        name="codemixqa" if published else path.name,
        rows=file.rows,
        faults=find_faults(file.rows, source, file.mistranslated),
        sha256=_rows_digest(file.rows, file.mistranslated),
        # An extract or a conversion of CodeMixQA is still its publisher's text.
        stores_text=not published and not {"pair_code", "original_index"} <= set(file.headings),
        unused_columns=tuple(name for name, field in file.headings.items() if name and not field and not published),
    )


def _require_english(name: str, source: str) -> None:
    if source != "en":
        raise InputError(f"The source language of {name} is English. Leave out --source.")


def _rows_digest(rows: Iterable[Row], mistranslated: set[str]) -> str:
    names = [field.name for field in fields(Row)]
    return _digest([*(getattr(row, name) for name in names), row.id in mistranslated] for row in rows)


def _digest(values: Iterable[object]) -> str:
    digest = hashlib.sha256()
    for value in values:
        digest.update(json.dumps(value).encode() + b"\n")
    return digest.hexdigest()
