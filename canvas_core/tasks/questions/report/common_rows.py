"""The rows that two runs have in common."""

from collections.abc import Callable, Hashable

from canvas_core.study.report import grouped
from canvas_core.tasks.questions.format import Record
from canvas_core.tasks.questions.report.labelled_runs import LabelledRun, Records

Pair = tuple[Record, Record]


def same_data(a: LabelledRun, b: LabelledRun) -> bool:
    first, second = (run.manifest.data.rows_sha256 or run.manifest.data.sha256 for run in (a, b))
    return first == second


def common_rows(a: LabelledRun, b: LabelledRun) -> list[Pair]:
    """In the order of the first run. An id alone says little across files, which all have a row-1."""
    ways: list[Callable[[Record], Hashable]] = [_by_place]
    if same_data(a, b):
        ways = [lambda record: record.id]
    elif a.manifest.data.stores_text and b.manifest.data.stores_text:
        ways = [lambda record: (record.id, _by_wording(record)), _by_wording, _by_source_question]
    partners: dict[str, Record] = {}
    for way in ways:
        taken = {record.id for record in partners.values()}
        ours = _alone([record for record in a.mixed if record.id not in partners], way)
        theirs = _alone([record for record in b.mixed if record.id not in taken], way)
        partners |= {ours[key].id: theirs[key] for key in ours.keys() & theirs.keys()}
    return [(record, partners[record.id]) for record in a.mixed if record.id in partners]


def _alone(records: Records, way: Callable[[Record], Hashable]) -> dict[Hashable, Record]:
    """Rows that it cannot tell apart are not paired by a guess."""
    return {key: alike[0] for key, alike in grouped(records, way).items() if len(alike) == 1}


def _by_place(record: Record) -> Hashable:
    return record.id, record.group, record.language, record.condition, record.choice


def _by_wording(record: Record) -> Hashable:
    texts = record.texts
    return (texts.question, frozenset(texts.gold), texts.options) if texts else object()


def _by_source_question(record: Record) -> Hashable:
    """The same question, mixed in the same way but with other words."""
    if not (record.texts and record.texts.source_question):
        return object()
    return record.texts.source_question, frozenset(record.texts.gold), record.language, record.condition
