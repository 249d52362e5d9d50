"""Loading a set of questions or of dialogs, by its name or its path."""

import os
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from canvas_core.data import cmu_qa, downloads, hinglish_top, mintaka
from canvas_core.data.answer_columns import names_type_or_options, option_columns
from canvas_core.data.dialogs import DIALOGS, holds_dialogs, read_dialog_file
from canvas_core.data.everyday import everyday_rows, word_order_rows
from canvas_core.data.faults import find_faults
from canvas_core.data.labels import with_declared_labels
from canvas_core.data.mixed import check_source, holds_only_pairs, read_parallel
from canvas_core.data.question_file import read_question_file
from canvas_core.data.rows import Row
from canvas_core.data.sets import QuestionSet, digest
from canvas_core.errors import InputError
from canvas_core.files import ColumnNames

NAMES = ("cmu-qa", "hinglish-top", "codemixqa", "everyday", "mintaka", "word-order", "dialogs")
_PUBLISHED = ((cmu_qa.PUBLICATION, cmu_qa.cmu_qa_rows), (hinglish_top.PUBLICATION, hinglish_top.hinglish_top_rows))
# Manifests hold the hash of these fields, so a later field is hashed only in the rows that have it.
_HASHED = ("id", "question", "source_question", "target_question", "answers", "language", "condition", "group", "split")
_HASHED_IF_GIVEN = ("passage", "passage_id", "dialog", "options")


def load_questions(data: str | os.PathLike[str], source: str = "en", columns: ColumnNames | None = None) -> QuestionSet:
    """Loads the set that `data` names: one of NAMES, or the path of a file. `source` is an ISO 639 code.

    `columns` has the file's headings where they are not ours, as in {"question": "cs_query"}. Mintaka's two frames are
    made for each study, by `mintaka.with_frames`.
    """
    if columns:
        return _from_file(_table(data), source, columns)
    if data == "everyday":
        return _built_in("everyday", everyday_rows(source), source)
    if data == "word-order":
        _require_english("word-order", source)
        return _built_in("word-order", word_order_rows(), source)
    if data == "codemixqa":
        _require_english("codemixqa", source)
        return _from_file(downloads.download_codemixqa(), source)
    if data == "dialogs":
        return _dialogs("dialogs", DIALOGS, source)
    for publication, rows_in in _PUBLISHED:
        if files := publication.files_in(data):
            _require_english(publication.name, source)
            return replace(_built_in(publication.name, rows_in(files), source), stores_text=False)
    if file := _mintaka_file(data):
        _require_english(mintaka.NAME, source)
        return mintaka.as_written(file)
    path = Path(data).expanduser()
    if not path.is_file():
        raise InputError(f"There is no file {path}. Give a question file, or one of: {', '.join(NAMES)}.")
    return _read(path, source)


def load_unmixed(
    data: str | os.PathLike[str], source: str, split: str | None = None, columns: ColumnNames | None = None
) -> list[Row]:
    """Source questions with whatever translations they have. `data` is the path of a file, or "mintaka"."""
    if not columns and (file := _mintaka_file(data)):
        rows = mintaka.read_pairs(file, source)
    elif (path := _table(data) if columns else Path(data).expanduser()).is_file():
        rows = read_parallel(path, columns)
        check_source(path.name, rows, source)
    else:
        raise InputError(f"There is no file {path}. Give a file of questions, or {mintaka.NAME}.")
    if not (chosen := [row for row in rows if not split or row.split == split.lower()]):
        present = ", ".join(sorted({row.split for row in rows if row.split})) or "none"
        raise InputError(f"{Path(data).name} has no row with the split {split!r}. Its splits: {present}.")
    return chosen


def is_unmixed(path: Path, columns: ColumnNames | None = None) -> bool:
    return bool(not columns and mintaka.file_in(path)) or holds_only_pairs(path, columns)


def with_ids(questions: QuestionSet, ids: Mapping[str, str]) -> QuestionSet:
    """Gives the set as it would be read if its file had these ids. `ids` has each row's new one, by its old one."""
    rows = [replace(row, id=ids[row.id]) for row in questions.rows]
    faults = {ids[name]: found for name, found in questions.faults.items()}
    mistranslated = {name for name, found in faults.items() if "wrong-language" in found}
    return replace(questions, rows=rows, faults=faults, sha256=_rows_digest(rows, mistranslated))


def _table(data: str | os.PathLike[str]) -> Path:
    """Gives the path of a file whose columns a user has named."""
    if data in NAMES:
        raise InputError(f"{data} is a built-in set, whose columns are known. Leave out --column, or give a file.")
    if not (path := Path(data).expanduser()).is_file():
        raise InputError(f"There is no file {path}. Give a question file.")
    return path


def _mintaka_file(data: str | os.PathLike[str]) -> Path | None:
    return mintaka.download() if data == mintaka.NAME else mintaka.file_in(Path(data).expanduser())


def _built_in(name: str, rows: list[Row], source: str) -> QuestionSet:
    return QuestionSet(name, rows, find_faults(rows, source), _rows_digest(rows, set()))


def _read(path: Path, source: str) -> QuestionSet:
    return _dialogs(path.name, path, source) if holds_dialogs(path) else _from_file(path, source)


def _dialogs(name: str, path: Path, source: str) -> QuestionSet:
    rows, unused = read_dialog_file(path, source)
    return QuestionSet(name, rows, {}, _rows_digest(rows, set()), unused_columns=unused, path=path)


def _from_file(path: Path, source: str, columns: ColumnNames | None = None) -> QuestionSet:
    try:
        file = read_question_file(path, columns)
    except InputError:
        if holds_only_pairs(path, columns):
            flags = [flag for pair in (columns or {}).items() for flag in ("--column", "=".join(pair))]
            raise InputError(
                f'{path.name} has source questions, but no mixed ones under "question". '
                f"Make them first: canvas mix {shlex.join([path.name, *flags])} --out mixed.jsonl"
            ) from None
        raise
    check_source(path.name, file.rows, source)
    if published := downloads.sha256_of(path) == downloads.CODEMIXQA_SHA256:
        _require_english("codemixqa", source)
    read = {heading for row in file.rows if row.options for heading in option_columns(row.columns)}
    others = (name for name, used in file.headings.items() if name and not used and not names_type_or_options(name))
    return QuestionSet(
        name="codemixqa" if published else path.name,
        rows=with_declared_labels(file.rows),
        faults=find_faults(file.rows, source, file.mistranslated),
        sha256=_rows_digest(file.rows, file.mistranslated),
        # An extract or a conversion of CodeMixQA is still its publisher's text.
        stores_text=not published and not {"pair_code", "original_index"} <= set(file.headings),
        unused_columns=tuple(name for name in others if name not in read and not published),
        path=path,
    )


def _require_english(name: str, source: str) -> None:
    if source != "en":
        raise InputError(f"The source language of {name} is English. Choose that. In a command, leave out --source.")


def _rows_digest(rows: Iterable[Row], mistranslated: set[str]) -> str:
    return digest(
        [*(getattr(row, name) for name in _HASHED), row.id in mistranslated]
        + [[name, value] for name in _HASHED_IF_GIVEN if (value := getattr(row, name))]
        for row in rows
    )
