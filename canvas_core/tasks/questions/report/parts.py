"""Sorting rows into the parts that each get a line of a table: by condition, by language or by any column."""

import math
import reprlib
from collections.abc import Callable, Iterator, Sequence

from canvas_core.errors import InputError
from canvas_core.files.lines import key_of
from canvas_core.request import composed
from canvas_core.study.report import grouped
from canvas_core.study.table import Cell, Column
from canvas_core.tasks.questions.data.columns import QUESTIONS
from canvas_core.tasks.questions.format import Record
from canvas_core.tasks.questions.report.labelled_runs import LabelledRun, Records, by_condition, by_language

Part = tuple[Sequence[Cell], Records]
Parts = Callable[[Records], Iterator[Part]]

BLANK = "(blank)"
_OWN_FIELDS = ("language", "condition", "split", "group", "id")
_TEXT_FIELDS = ("question", "source_question", "target_question")


def conditions(records: Records) -> Iterator[Part]:
    return (([name], part) for name, part in by_condition(records, total=True))


def languages(records: Records) -> Iterator[Part]:
    return (([name], part) for name, part in by_language(records))


def cells(records: Records) -> Iterator[Part]:
    for language, in_language in by_language(records):
        yield from (([language, condition], part) for condition, part in by_condition(in_language))


def values_of(column: str) -> Parts:
    """`column` is a heading of the question file, in any case and spacing."""

    def parts(records: Records) -> Iterator[Part]:
        # People type "Books" and "books" for one thing, but two ids are two rows.
        fold = str if QUESTIONS.field_of(column) else str.casefold
        alike = grouped(records, lambda record: fold(_cell(record, column) or BLANK)).values()
        found = {min(_cell(record, column) or BLANK for record in part): part for part in alike}
        return (([value], found[value]) for value in sorted(found, key=_in_order))

    return parts


def value_column(column: str) -> Column:
    return Column(name="value", heading=" ".join(column.split()) or "Value", role="key")


def check_column(column: str, runs: Sequence[LabelledRun]) -> None:
    """One run that has it is enough. The rows of the others are blank."""
    records = [record for run in runs for record in run.stored.records]
    if any(_cell(record, column) for record in records):
        return
    own = [name for name in _OWN_FIELDS if any(getattr(record, name) for record in records)]
    others = dict.fromkeys(name for record in records for name in record.columns)
    advice = (
        "If the file has it, `canvas bench score RUN --data FILE --out RUN2` adds it."
        if any(run.manifest.data.stores_text for run in runs)
        else "A run that stores no text keeps no other columns."
    )
    known = ", ".join([*own, *others][:30])
    raise InputError(f"No row has a value in the column {reprlib.repr(column)}. Choose from: {known}. {advice}")


def _cell(record: Record, column: str) -> str | None:
    field = QUESTIONS.field_of(column)
    if field in _OWN_FIELDS:
        return getattr(record, field)
    if field in _TEXT_FIELDS:
        return getattr(record.texts, field, None)
    if field == "answer":
        return "".join(record.texts.gold[:1]) if record.texts else None
    if (heading := composed(column).strip()) in record.columns:
        return record.columns[heading]
    return next((text for name, text in record.columns.items() if key_of(name) == key_of(heading) != ""), None)


def _in_order(value: str) -> tuple[bool, float, str]:
    """Numbers by their size, then words, then blanks."""
    try:
        size = float(value.removesuffix("%"))
    except ValueError:
        size = math.inf
    return value == BLANK, size if math.isfinite(size) else math.inf, value.casefold()
