"""A set of questions or of dialogs, by its name or its path."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from canvas_core.errors import InputError
from canvas_core.tasks.dialogs.files import DIALOGS, holds_dialogs, read_dialog_file
from canvas_core.tasks.questions.data import codemixqa
from canvas_core.tasks.questions.data.everyday import everyday_rows, word_order_rows
from canvas_core.tasks.questions.data.faults import find_faults
from canvas_core.tasks.questions.data.files import read_question_file
from canvas_core.tasks.questions.data.sets import QuestionSet, digest
from canvas_core.tasks.questions.rows import Row

NAMES = ("codemixqa", "everyday", "word-order", "dialogs")
# Manifests hold the hash of these fields, so a later field is hashed only in the rows that have it.
_HASHED = ("id", "question", "source_question", "target_question", "answers", "language", "condition", "group", "split")
_HASHED_IF_GIVEN = ("passage", "passage_id", "dialog")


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
    if data == "dialogs":
        return _dialogs("dialogs", DIALOGS, source)
    path = Path(data).expanduser()
    if not path.is_file():
        raise InputError(f"There is no file {path}. Give a question file, or one of: {', '.join(NAMES)}.")
    return _read(path, source)


def read_verbatim(questions: QuestionSet, source: str) -> QuestionSet:
    """The set with the rows that release 0.1.0 found in its file: see `read_lines`."""
    if questions.path is None:
        return questions
    then = _read(questions.path, source, verbatim=True)
    return replace(questions, rows=then.rows, faults=then.faults, sha256=then.sha256)


def _built_in(name: str, rows: list[Row], source: str) -> QuestionSet:
    return QuestionSet(name, rows, find_faults(rows, source), _rows_digest(rows, set()))


def _read(path: Path, source: str, verbatim: bool = False) -> QuestionSet:
    return _dialogs(path.name, path, source, verbatim) if holds_dialogs(path) else _from_file(path, source, verbatim)


def _dialogs(name: str, path: Path, source: str, verbatim: bool = False) -> QuestionSet:
    rows, unused = read_dialog_file(path, source, verbatim=verbatim)
    return QuestionSet(name, rows, {}, _rows_digest(rows, set()), unused_columns=unused, path=path)


def _from_file(path: Path, source: str, verbatim: bool = False) -> QuestionSet:
    file = read_question_file(path, verbatim=verbatim)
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
        unused_columns=tuple(name for name, used in file.headings.items() if name and not used and not published),
        path=path,
    )


def _require_english(name: str, source: str) -> None:
    if source != "en":
        raise InputError(f"The source language of {name} is English. Leave out --source.")


def _rows_digest(rows: Iterable[Row], mistranslated: set[str]) -> str:
    return digest(
        [*(getattr(row, name) for name in _HASHED), row.id in mistranslated]
        + [[name, value] for name in _HASHED_IF_GIVEN if (value := getattr(row, name))]
        for row in rows
    )
