"""Reports and answers as CSV that a spreadsheet opens without running or converting any text."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import regex

from canvas_core.errors import InputError
from canvas_core.study.table import Cell, Report, Table
from canvas_core.tasks.questions.format import Run
from canvas_core.tasks.questions.report.labelled_runs import subjects_of

_FORMULA = regex.compile(r"\s*[=+\-@＝＋－＠']|[\t\r\n]")
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
# Digits with nothing around them but signs, an exponent, a month or a time of day.
_NUMBER_OR_DATE = regex.compile(rf"true|false|(?=.*\d)(?:\P{{L}}|(?:{_MONTHS})[a-z]*+|[ap]m|[et])++", regex.IGNORECASE)

_SCORES = ("f1", "exact_match", "correct", "tokens", "alpha", "gamma")
_ROW_HEADINGS = ("run", "id", "language", "condition", "faults", "skipped", "question", "gold", "rho")
_ANSWER_HEADINGS = ("variant", "answer", *_SCORES, "anchors", "anchor_bias", "eta", "answer_language", "other_language")


def as_text(cell: Cell) -> Cell:
    """An apostrophe goes before text that would be read as a formula, a number or a date."""
    risky = isinstance(cell, str) and (_FORMULA.match(cell) or _NUMBER_OR_DATE.fullmatch(cell.strip()))
    return f"'{cell}" if risky else cell


def table_csv(table: Table) -> bytes:
    return _csv([column.name for column in table.columns], table.rows)


def rows_csv(runs: Sequence[Run]) -> bytes:
    """One line per row and variant."""
    return _csv([*_ROW_HEADINGS, *_ANSWER_HEADINGS], _answers(runs))


def write_csv(folder: Path, report: Report, runs: Sequence[Run]) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for key, table in report.tables.items():
            (folder / f"{key}.csv").write_bytes(table_csv(table))
        (folder / "rows.csv").write_bytes(rows_csv(runs))
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. --csv takes a folder.") from None


def _answers(runs: Sequence[Run]) -> Iterator[list[Cell]]:
    for subject in subjects_of(runs):
        answered = {record.id: record.answers for record in subject.answered}
        for record in subject.run.records:
            texts = [record.texts.question, " | ".join(record.texts.gold)] if record.texts else ["", ""]
            about = [subject.label, record.id, record.language, record.condition, " ".join(record.faults)]
            shared: list[Cell] = [*about, record.skipped, *texts, record.rho]
            if record.skipped:
                yield [*shared, *[None] * len(_ANSWER_HEADINGS)]
            for variant, reply in answered.get(record.id, {}).items():
                place = record.placements.get(variant)
                bias: list[Cell] = [record.anchors, place.upper_mean, place.eta] if place else [None] * 3
                scores = (getattr(reply, name) for name in _SCORES)
                yield [*shared, variant, reply.text, *scores, *bias, reply.language, reply.other_language]


def _csv(headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> bytes:
    text = io.StringIO()
    # Text is always quoted, so that a spreadsheet which splits at semicolons cannot find a formula inside it.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(headings)
    writer.writerows(map(as_text, row) for row in rows)
    # Excel reads UTF-8 only after a byte-order mark.
    return text.getvalue().encode("utf-8-sig")
