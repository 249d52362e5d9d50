"""A chat log as conversations: OpenAI's messages, ShareGPT, and tables with a row for each reply or each turn."""

import reprlib
from collections import OrderedDict
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from canvas_core.audit.history import History
from canvas_core.audit.layouts import (
    KEYS,
    NAMES,
    Layout,
    column_names,
    find_layout,
    in_order,
    is_prose,
    label,
    table_columns,
)
from canvas_core.audit.messages import (
    CONTENT,
    ROLE,
    Fault,
    Fields,
    MessageReader,
    Role,
    Said,
    Unclear,
    decoded,
    fields_of,
    first,
)
from canvas_core.errors import InputError
from canvas_core.files import BadLine, Line, key_of, nfc, stream_lines
from canvas_core.files.json_values import rows_in
from canvas_core.files.lines import NoHeadings, look_like_headings
from canvas_core.measures.fidelity import Wanted, given_language

# The layout is judged by the log's opening, up to this many records or characters.
_SAMPLE_RECORDS, _SAMPLE_CHARS = 1_000, 300_000
_MOST_LAYOUTS = 1_000
# With a row for each turn, conversations may be interleaved. This much of them is held before the oldest is closed.
_OPEN_CHARS, _CHARS_OF_A_TURN = 10_000_000, 300
# What programs write in place of a reply that is missing.
_NO_VALUE = ("null", "NULL", "None", "NaN", "nan", "\\N", "undefined")


class Turn(NamedTuple):
    role: Role
    text: str
    place: str
    group: str = ""  # the value of the column that the report is split by


@dataclass(slots=True)
class Conversation:
    turns: list[Turn] = field(default_factory=list)  # the user's and the assistant's
    id: str = ""
    number: int = 0  # records that continue each other have the same
    language: Wanted | None = None  # where the log names the one that was wanted
    history: int = 0  # so many of its first turns are judged in other records
    unanswered: bool = False


@dataclass(slots=True)
class _Open:
    """A conversation whose turns are still being gathered."""

    layout: Layout
    timed: list[tuple[float | None, Turn]] = field(default_factory=list)


class Log:
    """Reads a log, and keeps what the report says about the reading.

    `by` names a column or key whose value each turn keeps. `columns` has the headings of columns, by their names.
    """

    def __init__(
        self, path: Path, by: str | None = None, columns: Mapping[str, str] | None = None, only_last: bool = False
    ) -> None:
        self.path, self._by, self._only_last = path, key_of(by or ""), only_last
        self._named = column_names(columns or {})
        self._table = table_columns(self._named)
        role, content = ([key_of(self._named[name])] if self._named.get(name) else [] for name in ("role", "content"))
        self._reader = MessageReader((*role, *ROLE), (*content, *CONTENT))
        self._layouts: dict[tuple[str, ...], Layout | Fault] = {}
        self._history = History()
        self._columns: dict[str, dict[str, None]] = {}
        self.records = 0  # those that could be read
        self.advice = ""  # on the first record whose layout was not clear

    @property
    def conversation_count(self) -> int:
        return self._history.conversations

    @property
    def columns(self) -> dict[str, tuple[str, ...]]:
        """The headings that were read, by the columns' names."""
        return {name: tuple(self._columns[name]) for name in NAMES if name in self._columns}

    def conversations(self) -> Generator[Conversation | BadLine, None, None]:
        try:
            yield from self._gathered(self._sampled(self._records()))
        except NoHeadings as error:
            raise InputError(
                f"Cannot read {self.path.name}: {error} Or give {_flags('completion', 'prompt')}."
            ) from None
        except InputError as error:
            raise InputError(f"Cannot read {self.path.name}: {error}") from None

    def _records(self) -> Iterator[Line | BadLine]:
        """Yields objects and rows. Among several values, an array of messages without ids is one conversation."""
        lines = stream_lines(self.path, self._table)
        opening = list(islice(lines, 2))
        for line in chain(opening, lines):
            whole = len(opening) > 1 and isinstance(line, Line) and self._is_conversation(line.cells)
            for row in [line] if whole else rows_in(line, self._table):
                if isinstance(row, Line) and self._reader.are_messages(row.cells):
                    row = Line(row.place, (("messages", row.cells),))
                yield row

    def _is_conversation(self, value: Any) -> bool:
        return self._reader.are_messages(value) and first(fields_of(value[0]), KEYS["conversation_id"]) is None

    def _fields(self, record: Line) -> tuple[Fields, dict[str, str]]:
        """Returns a record's values and its headings, both under the keys that `key_of` gives."""
        if not (fields := fields_of(record.cells)):
            raise Fault("is not an object with keys.")
        cells = list(record.cells)
        # A proxy's log, or a batch's, keeps the messages inside "request" or "body".
        for name in filter(fields.get, ("request", "body")):
            taken = name in map(key_of, self._named.values()) or self._reader.are_messages([record.cells])
            if not taken and (inner := fields_of(request := decoded(fields.get(name)))):
                fields, cells = inner | {key: each for key, each in fields.items() if key != name}, [*request, *cells]
        for heading in self._named.values():
            outer, *path = heading.split(".")
            if path and key_of(heading) not in fields and key_of(outer) in fields_of(record.cells):
                value = fields_of(record.cells)[key_of(outer)]
                for key in path:
                    value = fields_of(decoded(value, any_json=True)).get(key_of(key))
                fields[key_of(heading)] = value
                cells.append((heading, value))
        return fields, {key_of(heading): heading for heading, _ in cells}

    def _sampled(self, records: Iterator[Line | BadLine]) -> Iterator[Line | BadLine]:
        """Finds the layouts of the first records, and then returns all the records."""
        opening: list[Line | BadLine] = []
        samples: dict[tuple[str, ...], list[Fields]] = {}
        size = 0
        for record in records:
            opening.append(record)
            with suppress(Fault):
                if isinstance(record, Line):
                    fields = self._fields(record)[0]
                    samples.setdefault(self._shape(fields), []).append(fields)
            if (size := size + len(str(record))) > _SAMPLE_CHARS or len(opening) == _SAMPLE_RECORDS:
                break
        self._layouts = {shape: self._found(sample) for shape, sample in samples.items()}
        return chain(opening, records)

    def _shape(self, fields: Fields) -> tuple[str, ...]:
        """Gives what records of one layout share: their keys, or for single turns only the key of their role."""
        role = next((key for key in self._reader.role if key in fields), None)
        return (role, "") if role and not fields.keys().isdisjoint(self._reader.content) else tuple(fields)

    def _found(self, sample: list[Fields]) -> Layout | Fault:
        blank = dict.fromkeys(key for row in sample for key in row)
        try:
            return find_layout([blank | row for row in sample], self._named)
        except Fault as fault:
            return fault

    def _layout(self, fields: Fields) -> Layout:
        layout = self._layouts.get(shape := self._shape(fields)) or self._found([fields])
        if isinstance(layout, Fault):
            raise layout.with_traceback(None)
        if len(self._layouts) < _MOST_LAYOUTS:
            self._layouts[shape] = layout
        return layout

    def _gathered(self, records: Iterable[Line | BadLine]) -> Iterator[Conversation | BadLine]:
        unfinished: OrderedDict[str, _Open] = OrderedDict()
        held = 0
        for record in records:
            if isinstance(record, BadLine):
                yield record
                continue
            try:
                fields, headings = self._fields(record)
                layout = self._layout(fields)
                name = nfc(label(layout.cell(fields, "conversation_id")))
                place, group = record.place, nfc(label(fields.get(self._by))) if self._by else ""
                if "role" in layout.keys:
                    cells = {"role": layout.cell(fields, "role"), "content": layout.cell(fields, "content")}
                    said, read = self._reader.turn(fields | cells), list(layout.keys)
                else:
                    whole, read = self._whole(fields, layout, name, place, group)
            except Fault as fault:
                if isinstance(fault, Unclear) and not self.advice:
                    self.advice = _advice(fault.name, list(headings.values()))
                yield BadLine(record.place, str(fault))
                continue
            self.records += 1
            for column in read:
                if heading := headings.get(layout.keys[column]):
                    self._columns.setdefault(column, {})[label(heading)] = None
            if "role" not in layout.keys:
                yield whole
            elif said:
                held += len(said[1]) + _CHARS_OF_A_TURN
                unfinished.setdefault(name, _Open(layout)).timed.append(
                    (layout.time(fields), Turn(*said, place, group))
                )
                unfinished.move_to_end(name)
                while held > _OPEN_CHARS:
                    name, oldest = unfinished.popitem(last=False)
                    held -= sum(len(turn.text) + _CHARS_OF_A_TURN for _, turn in oldest.timed)
                    yield self._closed(name, oldest)
        yield from (self._closed(name, each) for name, each in unfinished.items())

    def _closed(self, name: str, gathered: _Open) -> Conversation:
        turns = in_order(gathered.timed, gathered.layout.newest_first)
        group = next((turn.group for turn in reversed(turns) if turn.group), "")
        conversation = _conversation([turn._replace(group=turn.group or group) for turn in turns], name)
        # An id that was found by its values may as well be a request's, whose turns repeat those of the one before.
        key = gathered.layout.keys.get("conversation_id")
        sure = key in KEYS["conversation_id"] or "conversation_id" in self._named
        return self._counted(conversation, name if sure else "")

    def _counted(self, conversation: Conversation, name: str) -> Conversation:
        """Numbers a conversation, and marks the turns that are history."""
        if self._only_last:
            conversation.history, conversation.number = _last_reply(conversation), self._history.new_conversation()
        else:
            said = [turn[:2] for turn in conversation.turns]
            conversation.history, conversation.number = self._history.add(name, said)
        return conversation

    def _whole(
        self, fields: Fields, layout: Layout, name: str, place: str, group: str
    ) -> tuple[Conversation, list[str]]:
        """Returns the conversation in one record, and the names of the columns that gave it."""
        asked, reply, language, read = self._exchange(fields, layout)
        turns = [Turn(*each, place, group) for each in asked + reply]
        conversation = _conversation(turns, name or label(fields.get("id")))
        conversation.language = language
        if not reply:
            return self._counted(conversation, name), read + ["conversation_id"] * bool(name)
        # The earlier replies in a request have records of their own.
        before = len(conversation.turns) - sum(role != "tool" for role, _ in reply)
        conversation.history = max(before, _last_reply(conversation))
        conversation.number = self._history.new_conversation()
        return conversation, [*read, "completion"]

    def _exchange(self, fields: Fields, layout: Layout) -> tuple[list[Said], list[Said], Wanted | None, list[str]]:
        """Returns a record's messages, the reply beside them, the language that it names, and the columns read."""
        messages, prompt, completion = (layout.cell(fields, each) for each in ("messages", "prompt", "completion"))
        messages, language = decoded(messages, any_json=True), None
        if messages or not {"prompt", "language"} & layout.keys.keys():
            if not (messages and isinstance(messages, list)):
                key = layout.keys["messages"]
                raise Fault(f'has "{key}" that are not JSON.' if messages else f'has no turn in "{key}".')
            asked, read = self._reader.turns(messages), ["messages"]
        else:
            asked = self._reader.said(prompt, "user") if "prompt" in layout.keys else []
            read = ["prompt"] * bool(asked)
            is_text = [role for role, _ in asked] in ([], ["user"]) and not self._reader.are_messages(prompt)
            if is_text and (code := label(layout.cell(fields, "language"))):
                language, asked, read = _language(code), [each for each in asked if each[1]], [*read, "language"]
            elif not asked:
                raise Fault('has no "prompt" or "language" beside its completion.')
        # Beside messages that wait for no reply, a "response" is a status, their last reply again, or a further one.
        finished = bool(messages) and (not asked or asked[-1][0] == "assistant")
        if "completion" not in layout.keys or (finished and not is_prose(completion)):
            return asked, [], language, read
        reply = self._reader.said(None if completion in _NO_VALUE else completion, "assistant")
        latest = self._reader.said(prompt, "user") if finished and is_prose(prompt) else []
        if finished and reply[-1:] == asked[-1:] and set(latest) <= set(asked):
            return asked, [], language, read
        if asked and reply[: len(asked)] == asked:  # an agent's output repeats its input
            reply = reply[len(asked) :]
        return asked + latest, reply, language, read + ["prompt"] * bool(latest)


def _conversation(turns: list[Turn], name: str) -> Conversation:
    """Builds a conversation without its tools' turns. An empty reply before one of those was the tool's call."""
    spoken = [
        turn
        for turn, after in pairwise([*turns, None])
        if turn and turn.role != "tool" and (turn.text or not after or (turn.role, after.role) != ("assistant", "tool"))
    ]
    asked = next((at for at, turn in enumerate(turns) if turn.role == "user"), 0)
    return Conversation(spoken, name, unanswered=all(turn.role == "user" for turn in turns[asked:]))


def _last_reply(conversation: Conversation) -> int:
    return max((at for at, turn in enumerate(conversation.turns) if turn.role == "assistant"), default=0)


def _language(code: str) -> Wanted:
    try:
        return given_language(code)
    except InputError:
        raise Fault('names a language that is not known. Give a code such as "ko", or an English name.') from None


def _flags(*names: str) -> str:
    return " ".join(f"--column {name}=HEADING" for name in names)


def _advice(name: str, headings: list[str]) -> str:
    """Says how to name a column. The page leaves out a sentence that has a flag, so one without comes first."""
    own = f"Its columns are {', '.join(map(reprlib.repr, headings[:30]))}. " if look_like_headings(headings) else ""
    if name == "timestamp":
        return (
            f'{own}Put the oldest turn first, or add a column "timestamp" in ISO 8601. Or give {_flags(name)}; '
            "with no heading, the file's order is kept."
        )
    none = "; with no heading, the file is one conversation" * (name == "conversation_id")
    return f'{own}Rename the right one to "{name}". Or give {_flags(name)}{none}.'
