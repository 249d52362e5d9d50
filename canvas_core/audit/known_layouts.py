"""What tracing tools and APIs export. Each layout is a line of paths in assets/log_layouts.csv.

Its cells hold paths as `value_at` takes them, with | between those to try in turn:

- `records`: where the records are, if they are nested. * stands for every item of a list.
- `has`: what marks a record as this tool's. Spaces separate conditions: a path that exists, or PATH=VALUE|VALUE.
- `only`: the conditions for a record to be a reply, where a path must be filled. The others are passed over.
- `prompt`, `completion`, `system`, `conversation_id`, `timestamp`: the columns.
- `pair`: the id that joins a request to its result, where each is a record of its own.

One tool may have several lines, the most telling first.
"""

import csv
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from canvas_core.audit.messages import (
    ABSENT,
    NO_VALUE,
    Fields,
    LogFault,
    MessageReader,
    decoded,
    fields_of,
    label,
    value_at,
)
from canvas_core.data_files import ASSETS
from canvas_core.files import BadLine, Line, key_of

COLUMNS = ("prompt", "completion", "system", "conversation_id", "timestamp")
# A line is passed over for a later one if it can read less of the log's opening than this.
_READABLE = 0.9
_MOST_UNPAIRED = 100_000  # two of OpenAI's largest batches
_EMPTY: tuple[Any, ...] = (ABSENT, None, "", (), [], *NO_VALUE)


class KnownLayout(NamedTuple):
    name: str
    records: str
    has: str
    only: str
    paths: Mapping[str, str]  # by the names in COLUMNS
    pair: str

    def marks(self, fields: Fields) -> bool:
        return _holds(self.has, fields, absent=(ABSENT,))

    def is_reply(self, fields: Fields) -> bool:
        return _holds(self.only, fields, absent=_EMPTY)

    def columns(self, fields: Fields) -> dict[str, tuple[str, Any]]:
        """Gives the path and the value of each column that a record fills."""
        filled = {name: found for name, paths in self.paths.items() if (found := _first_filled(paths, fields))}
        return {name: (path, decoded(value, any_json=True)) for name, (path, value) in filled.items()}

    def stamps(self, records: Iterable[Fields]) -> list[Any]:
        return [found[1] for fields in records if (found := _first_filled(self.paths["timestamp"], fields))]

    def paired(self, records: Iterable[Line | BadLine]) -> Iterator[Line | BadLine]:
        """Makes one record of each request and its result, in whatever order they come."""
        waiting: dict[str, tuple[str, Line]] = {}
        for record in records:
            fields = fields_of(record.cells) if isinstance(record, Line) else {}
            asks, answers = (_first_filled(self.paths[name], fields) for name in ("prompt", "completion"))
            if isinstance(record, BadLine) or not self.marks(fields) or (asks and answers):
                yield record
                continue
            half, name = "request" if asks else "result", label(value_at(fields, self.pair))
            other_half, other = waiting.pop(name, (half, None))
            if other and other_half != half:
                yield Line((other if asks else record).place, (*other.cells, *record.cells))
                continue
            if other:
                yield self._unpaired(half, other)
            waiting[name] = half, record
            if len(waiting) > _MOST_UNPAIRED:
                yield self._unpaired(*waiting.pop(next(iter(waiting))))
        yield from (self._unpaired(*each) for each in waiting.values())

    def _unpaired(self, half: str, record: Line) -> BadLine:
        advice = "Audit the file of requests and the file of results together."
        return BadLine(record.place, f'is a {half} whose "{self.pair}" has no other half. {advice}')


@cache
def known_layouts() -> list[KnownLayout]:
    with (ASSETS / "log_layouts.csv").open(encoding="utf-8", newline="") as file:
        return [KnownLayout(paths={name: row.pop(name) for name in COLUMNS}, **row) for row in csv.DictReader(file)]


def nested_records(line: Line) -> list[Line] | None:
    """Gives the records that a known layout keeps inside one JSON value, or None if this is no such value."""
    paths = _nesting().get(key_of(line.cells[0][0])) if type(line.cells) is tuple and line.cells else None
    if paths is None:
        return None
    values = [line.cells]
    for path in paths:
        lists = (value_at(fields_of(value), path) for value in values)
        values = [item for items in lists if isinstance(items, list) for item in items]
    return [Line(f"{line.place}, row {number}", value) for number, value in enumerate(values, start=1)]


@cache
def _nesting() -> dict[str, list[str]]:
    steps = (path.split(".*")[:-1] for layout in known_layouts() for path in layout.records.split("|") if path)
    return {key_of(paths[0]): [path.lstrip(".") for path in paths] for paths in steps}


def likeliest(
    sample: Sequence[Fields], named: Mapping[str, str], reader: MessageReader, *, must_read: bool
) -> KnownLayout | None:
    """Gives the line that fits a log's opening best, with the paths that the user `named` in place of its own.

    With `must_read`, marks alone are not enough, since a log of the user's own design may have such keys too.
    """
    read: list[tuple[int, KnownLayout]] = []
    for known in known_layouts():
        layout = known._replace(paths={name: named.get(name, path) for name, path in known.paths.items()})
        if marked := list(filter(layout.marks, sample)):
            verdicts = [_reads(layout, fields, reader) for fields in marked if layout.is_reply(fields)]
            if sum(verdicts) >= _READABLE * len(verdicts) > 0:
                return layout
            read.append((sum(verdicts), layout))
    count, best = max(read, key=lambda each: each[0], default=(0, None))
    return best if count or not must_read else None


def _reads(layout: KnownLayout, fields: Fields, reader: MessageReader) -> bool:
    with suppress(LogFault):
        values = {name: value for name, (_, value) in layout.columns(fields).items()}
        asked, _ = reader.said(values.get("prompt"), "user"), reader.said(values.get("completion"), "assistant")
        return any(role == "user" and text for role, text in asked)
    return False


def _first_filled(paths: str, fields: Fields) -> tuple[str, Any] | None:
    for path in filter(None, paths.split("|")):
        if (value := value_at(fields, path)) not in _EMPTY:
            return path, value
    return None


def _holds(conditions: str, fields: Fields, absent: Sequence[Any]) -> bool:
    def holds(paths: str, equals: str, values: str) -> bool:
        if not equals:
            return any(value_at(fields, path) not in absent for path in paths.split("|"))
        _, value = _first_filled(paths, fields) or ("", "")
        return label(value).lower() in values.split("|")

    return all(holds(*condition.partition("=")) for condition in conditions.split())
