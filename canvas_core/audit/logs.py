"""A chat log as conversations: a tool's export, lists of messages, or a table with a row for each reply or turn."""

import reprlib
from collections import OrderedDict
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from canvas_core.audit.history import History
from canvas_core.audit.known_layouts import COLUMNS, KnownLayout, likeliest, nested_records
from canvas_core.audit.layouts import (
    KEYS,
    NAMES,
    LogLayout,
    by_their_times,
    column_names,
    find_layout,
    in_order,
    is_prose,
    table_columns,
    with_times,
)
from canvas_core.audit.messages import (
    ABSENT,
    CONTENT,
    NO_VALUE,
    ROLE,
    Fields,
    LogFault,
    MessageReader,
    Role,
    Said,
    Unclear,
    decoded,
    fields_of,
    first,
    instruction_in,
    label,
    value_at,
)
from canvas_core.errors import InputError
from canvas_core.files import BadLine, Line, key_of, nfc, stream_lines
from canvas_core.files.json_values import rows_in
from canvas_core.files.lines import NoHeadings, look_like_headings
from canvas_core.tagging.wanted import Wanted, given_language

# The layout is judged by the log's opening, up to this many records or characters.
_SAMPLE_RECORDS, _SAMPLE_CHARS = 1_000, 300_000
_MOST_LAYOUTS = 1_000
# The rows of conversations may be interleaved. This much of them is held before the oldest is closed.
_OPEN_CHARS, _CHARS_OF_A_TURN = 10_000_000, 300
# Where tools keep a record's labels, such as its model, if not among its own keys.
_LABEL_PLACES = ("", "request.", "body.", "metadata.", "extra.metadata.", "attributes.")


class LogTurn(NamedTuple):
    role: Role
    text: str
    place: str
    group: str = ""  # the value of the column that the report is split by


@dataclass(slots=True)
class Conversation:
    turns: list[LogTurn] = field(default_factory=list)  # the user's and the assistant's
    id: str = ""
    number: int = 0  # records that continue each other have the same
    language: Wanted | None = None  # where the log names the one that was wanted
    history: int = 0  # so many of its first turns are judged in other records
    unanswered: bool = False
    system: str = ""  # its system turns, which are not among `turns`


@dataclass(slots=True)
class _Open:
    """A conversation whose turns are still being gathered."""

    layout: LogLayout
    timed: list[tuple[float | None, list[LogTurn]]] = field(default_factory=list)  # each row's time and turns

    @property
    def size(self) -> int:
        return sum(len(turn.text) + _CHARS_OF_A_TURN for _, turns in self.timed for turn in turns)


class Log:
    """Reads a log, and keeps what the report says about the reading.

    `by` names a column or key whose value each turn keeps. `columns` has the headings of columns, by their names.
    `more` are further files of the same log.
    """

    def __init__(
        self,
        path: Path,
        by: str | None = None,
        columns: Mapping[str, str] | None = None,
        only_last: bool = False,
        more: Sequence[Path] = (),
    ) -> None:
        self.path, self._paths, self._by, self._only_last = path, (path, *more), by, only_last
        self._named = column_names(columns or {})
        self._table = table_columns(self._named)
        role, content = ([key_of(self._named[name])] if self._named.get(name) else [] for name in ("role", "content"))
        self._reader = MessageReader((*role, *ROLE), (*content, *CONTENT))
        self._layouts: dict[tuple[str, ...], LogLayout | LogFault] = {}
        self._known: KnownLayout | None = None
        self._of_known = LogLayout()  # reads the columns that it gives
        self._history = History()
        self._columns: dict[str, dict[str, None]] = {}
        self.records = 0  # those that could be read
        self.passed_over = 0  # the records of a known layout that are no replies, such as a tool's spans
        self.advice = ""  # on the first record whose layout was not clear

    @property
    def conversation_count(self) -> int:
        return self._history.conversations

    @property
    def layout_name(self) -> str:
        return self._known.name if self._known else ""

    @property
    def columns(self) -> dict[str, tuple[str, ...]]:
        """The headings that were read, by the columns' names."""
        return {name: tuple(self._columns[name]) for name in NAMES if name in self._columns}

    def conversations(self) -> Generator[Conversation | BadLine, None, None]:
        records = self._sampled(record for path in self._paths for record in self._placed(path))
        yield from self._gathered(self._known.paired(records) if self._known and self._known.pair else records)

    def _placed(self, path: Path) -> Iterator[Line | BadLine]:
        try:
            for record in self._records(path):
                yield record._replace(place=f"{record.place} of {label(path.name)}") if self._paths[1:] else record
        except InputError as error:
            advice = f" Or give {_flags('completion', 'prompt')}." * isinstance(error, NoHeadings)
            raise InputError(f"Cannot read {path.name}: {error}{advice * ('--column' not in str(error))}") from None

    def _records(self, path: Path) -> Iterator[Line | BadLine]:
        """Yields objects and rows. Among several values, an array of messages without ids is one conversation."""
        lines = stream_lines(path, self._table)
        opening = list(islice(lines, 2))
        for line in chain(opening, lines):
            if isinstance(line, Line) and (nested := nested_records(line)) is not None:
                yield from nested
                continue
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
            raise LogFault("is not an object with keys.")
        inner = {path: value for path in self._named.values() if (value := value_at(fields, path)) is not ABSENT}
        cells = [*record.cells, *((path, value) for path, value in inner.items() if key_of(path) not in fields)]
        return fields_of(tuple(cells)) if inner else fields, {key_of(heading): heading for heading, _ in cells}

    def _group(self, fields: Fields) -> str:
        values = (value_at(fields, place + self._by) for place in _LABEL_PLACES) if self._by else ()
        return nfc(next(filter(None, map(label, values)), ""))

    def _sampled(self, records: Iterator[Line | BadLine]) -> Iterator[Line | BadLine]:
        """Finds the layouts of the first records, and then returns all the records."""
        opening: list[Line | BadLine] = []
        samples: dict[tuple[str, ...], list[Fields]] = {}
        size = 0
        for record in records:
            opening.append(record)
            with suppress(LogFault):
                if isinstance(record, Line):
                    fields = self._fields(record)[0]
                    samples.setdefault(self._shape(fields), []).append(fields)
            if (size := size + len(str(record))) > _SAMPLE_CHARS or len(opening) == _SAMPLE_RECORDS:
                break
        self._layouts = {shape: self._found(sample) for shape, sample in samples.items()}
        if not self._named.keys() & {"messages", "language"}:
            understood = any(isinstance(layout, LogLayout) for layout in self._layouts.values())
            sample = [fields_of(record.cells) for record in opening if isinstance(record, Line)]
            self._known = likeliest(sample, self._named, self._reader, must_read=understood)
            if self._known:
                self._of_known = with_times({name: name for name in COLUMNS}, self._known.stamps(sample))
        return chain(opening, records)

    def _shape(self, fields: Fields) -> tuple[str, ...]:
        """Gives what records of one layout share: their keys, or for single turns only the key of their role."""
        role = next((key for key in self._reader.role if key in fields), None)
        return (role, "") if role and not fields.keys().isdisjoint(self._reader.content) else tuple(fields)

    def _found(self, sample: list[Fields]) -> LogLayout | LogFault:
        blank = dict.fromkeys(key for row in sample for key in row)
        try:
            return find_layout([blank | row for row in sample], self._named)
        except LogFault as fault:
            return fault

    def _layout(self, fields: Fields) -> LogLayout:
        layout = self._layouts.get(shape := self._shape(fields)) or self._found([fields])
        if isinstance(layout, LogFault):
            raise layout.with_traceback(None)
        if len(self._layouts) < _MOST_LAYOUTS:
            self._layouts[shape] = layout
        return layout

    def _gathered(self, records: Iterable[Line | BadLine]) -> Iterator[Conversation | BadLine]:
        """Yields each record that is a conversation, and gathers those that are a turn or an exchange of one."""
        unfinished: OrderedDict[tuple[str, bool], _Open] = OrderedDict()
        held = 0
        for record in records:
            read = record if isinstance(record, BadLine) else self._read(record)
            if isinstance(read, BadLine | Conversation):
                yield read
            elif read:
                name, part = read
                held += part.size
                key = name, "role" in part.layout.keys
                unfinished.setdefault(key, _Open(part.layout)).timed.extend(part.timed)
                unfinished.move_to_end(key)
                while held > _OPEN_CHARS:
                    (name, _), oldest = unfinished.popitem(last=False)
                    held -= oldest.size
                    yield self._closed(name, oldest)
        yield from (self._closed(name, each) for (name, _), each in unfinished.items())

    def _read(self, record: Line) -> Conversation | BadLine | tuple[str, _Open] | None:
        """Gives what one record is. A part of a conversation comes with that one's id."""
        headings: dict[str, str] = {}
        try:
            fields, headings = self._fields(record)
            place, group, own_id = record.place, self._group(fields), label(fields.get("id"))
            if self._known and self._known.marks(fields):
                if not self._known.is_reply(fields):
                    self.passed_over += 1
                    return None
                layout, found = self._of_known, self._known.columns(fields)
                if "prompt" not in found:
                    raise Unclear("has a reply without the user's message.", "prompt")
                fields, paths = ({name: each[at] for name, each in found.items()} for at in (1, 0))
            else:
                layout, paths = self._layout(fields), headings
            if "role" in layout.keys:
                turn = self._reader.turn(fields | {name: layout.cell(fields, name) for name in ("role", "content")})
                asked, reply, language, read = [turn] if turn else [], list[Said](), None, list(layout.keys)
            else:
                asked, reply, language, read = self._exchange(fields, layout)
        except LogFault as fault:
            if isinstance(fault, Unclear) and not self.advice:
                self.advice = _advice(fault.name, list(headings.values()))
            return BadLine(record.place, str(fault))
        self.records += 1
        name = nfc(label(layout.cell(fields, "conversation_id")))
        if system := instruction_in(layout.cell(fields, "system")):
            asked.insert(0, ("system", system))
        turns, time = [LogTurn(*each, place, group) for each in asked + reply], layout.time(fields)
        # A row with one message and its reply has no history but the earlier rows of its conversation.
        exchange = [turn.role for turn in turns if turn.role in ("user", "assistant")] == ["user", "assistant"]
        in_parts = "role" in layout.keys or bool(reply and exchange and name and time is not None and not language)
        read += ["completion"] * bool(reply) + ["timestamp"] * in_parts
        for column in read + ["conversation_id"] * bool(name and (in_parts or not reply)):
            if heading := paths.get(layout.keys.get(column, "")):
                self._columns.setdefault(column, {})[label(heading)] = None
        if in_parts:
            return (name, _Open(layout, [(time, turns)])) if turns else None
        conversation = _conversation(turns, name or own_id)
        conversation.language = language
        if not reply:
            return self._counted(conversation, name)
        # The earlier replies in a request have records of their own.
        before = len(conversation.turns) - sum(role in ("user", "assistant") for role, _ in reply)
        conversation.history = max(before, _last_reply(conversation))
        conversation.number = self._history.new_conversation()
        return conversation

    def _closed(self, name: str, gathered: _Open) -> Conversation:
        turns = list(chain.from_iterable(in_order(gathered.timed, gathered.layout.newest_first)))
        group = next((turn.group for turn in reversed(turns) if turn.group), "")
        conversation = _conversation([turn._replace(group=turn.group or group) for turn in turns], name)
        if "role" not in gathered.layout.keys:
            conversation.number = self._history.new_conversation()
            return conversation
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

    def _exchange(self, fields: Fields, layout: LogLayout) -> tuple[list[Said], list[Said], Wanted | None, list[str]]:
        """Returns a record's messages, the reply beside them, the language that it names, and the columns read."""
        messages, prompt, completion = (layout.cell(fields, each) for each in ("messages", "prompt", "completion"))
        messages, language = decoded(messages, any_json=True), None
        if messages or not {"prompt", "language"} & layout.keys.keys():
            if not (messages and isinstance(messages, list)):
                key = layout.keys["messages"]
                raise LogFault(f'has "{key}" that are not JSON.' if messages else f'has no turn in "{key}".')
            asked, read = self._reader.turns(by_their_times(messages)), ["messages"]
        else:
            asked = self._reader.said(prompt, "user") if "prompt" in layout.keys else []
            read = ["prompt"] * bool(_spoken(asked))
            is_text = [role for role, _ in _spoken(asked)] in ([], ["user"]) and not self._reader.are_messages(prompt)
            if is_text and (code := label(layout.cell(fields, "language"))):
                language, asked, read = _language(code), [each for each in asked if each[1]], [*read, "language"]
            elif not _spoken(asked):
                raise LogFault('has no "prompt" or "language" beside its completion.')
        # Beside messages that wait for no reply, a "response" is a status, their last reply again, or a further one.
        finished = bool(messages) and all(role == "assistant" for role, _ in _spoken(asked)[-1:])
        if "completion" not in layout.keys or (finished and not is_prose(completion)):
            return asked, [], language, read
        reply = self._reader.said(None if completion in NO_VALUE else completion, "assistant")
        latest = self._reader.said(prompt, "user") if finished and is_prose(prompt) else []
        if finished and reply[-1:] == asked[-1:] and set(_spoken(latest)) <= set(asked):
            return asked, [], language, read
        if (said := _spoken(asked)) and _spoken(reply)[: len(said)] == said:  # an agent's output repeats its input
            reply = _spoken(reply)[len(said) :]
        return asked + latest, reply, language, read + ["prompt"] * bool(latest)


def _spoken(said: list[Said]) -> list[Said]:
    return [each for each in said if each[0] != "system"]


def _conversation(turns: list[LogTurn], name: str) -> Conversation:
    """Builds a conversation without its tools' turns. An empty reply before one of those was the tool's call."""
    system = "\n\n".join(dict.fromkeys(turn.text for turn in turns if turn.role == "system" and turn.text))
    turns = [turn for turn in turns if turn.role != "system"]
    spoken = [
        turn
        for turn, after in pairwise([*turns, None])
        if turn and turn.role != "tool" and (turn.text or not after or (turn.role, after.role) != ("assistant", "tool"))
    ]
    asked = next((at for at, turn in enumerate(turns) if turn.role == "user"), 0)
    return Conversation(spoken, name, unanswered=all(turn.role == "user" for turn in turns[asked:]), system=system)


def _last_reply(conversation: Conversation) -> int:
    return max((at for at, turn in enumerate(conversation.turns) if turn.role == "assistant"), default=0)


def _language(code: str) -> Wanted:
    try:
        return given_language(code)
    except InputError:
        raise LogFault('names a language that is not known. Give a code such as "ko", or an English name.') from None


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
