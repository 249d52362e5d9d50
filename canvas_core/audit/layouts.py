"""Which column or key holds what, in a log of no known layout. Where headings and values leave doubt, it asks."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any

import regex

from canvas_core.audit.known_layouts import known_layouts
from canvas_core.audit.messages import CONTENT, ROLE, ROLES, SYSTEM, Fields, Unclear, fields_of, first, label
from canvas_core.errors import InputError
from canvas_core.files import Columns, Unreadable, key_of

_CONVERSATIONS = ("conversation", "session", "chat", "thread", "conv", "convo", "dialog", "dialogue", "ticket", "case")
_TEXTS = ("message", "input", "query", "question", "prompt", "text", "msg", "utterance")
_REPLIES = ("response", "reply", "message", "output", "answer", "text")
# Each column's usual headings, as `key_of` spells them, in ranks. A heading of a higher rank wins.
_HEADINGS: dict[str, Sequence[Sequence[str]]] = {
    "messages": [("messages", "conversations", "conversation", "turns", "contents")],
    "prompt": [
        [who + what for who in ("user", "customer", "human") for what in _TEXTS],
        ["prompt"],
        ["instruction"],
        ("question", "query", "input", "message", "inputs", "inputtext", "request"),
        ("user", "human", "customer", "body"),
    ],
    "completion": [
        ["completion"],
        [who + what for who in ("bot", "assistant", "ai", "model", "llm", "agent", "chatbot") for what in _REPLIES],
        ("response", "reply", "output", "answer", "outputs", "outputtext", "responsetext"),
        ("assistant", "bot", "choices"),
    ],
    "system": [SYSTEM],
    "language": [("language", "lang")],
    "role": [ROLE],
    "content": [CONTENT],
    "conversation_id": [[name + end for end in ("id", "uuid", "key", "number", "no", "") for name in _CONVERSATIONS]],
    "timestamp": [
        ("turn", "turnindex", "turnnumber", "messageindex", "seq", "sequence", "position"),
        ("timestamp", "createdat", "created", "sentat", "starttime", "createtime", "datetime", "ts", "date", "time"),
    ],
}
NAMES = tuple(_HEADINGS)
KEYS = {name: [key for rank in ranks for key in rank] for name, ranks in _HEADINGS.items()}
_MEANINGS = {"prompt": "the user's message", "completion": "the reply", "content": "each turn's text"}
# A sentence, as against an id, a name, a status or a number.
_PROSE = regex.compile(r"\p{L}.*[?!。？！؟]|\p{L}\S*\s\S*\p{Ll}\S*\s+\p{Ll}|\p{Ll}\s\p{Ll}+\.|\p{Lo}.{6}\p{Lo}")
_DURATION = re.compile(r"\d{1,7}(\.\d+)?")  # "time" may be how long a reply took
_CLOCKS = ("%H:%M:%S", "%H:%M", "%I:%M:%S %p", "%I:%M %p")
_DAYS = ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%Y/%m/%d", "%Y-%m-%d", "%d/%m/%y", "%m/%d/%y")
_DAYS_IN_WORDS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d-%b-%Y", "%d-%b-%y")
_TIME_FORMATS = (None, *(f"{day} {clock}" for day in (*_DAYS, *_DAYS_IN_WORDS) for clock in _CLOCKS))


@dataclass
class LogLayout:
    """How the records with one set of keys are read."""

    keys: dict[str, str] = field(default_factory=dict)  # by the column's name, one of NAMES
    time_format: str | None = None  # None for numbers and ISO 8601
    newest_first: bool = False

    def cell(self, fields: Fields, name: str) -> Any:
        return fields.get(self.keys.get(name, " "))

    def time(self, fields: Fields) -> float | None:
        return _time(self.cell(fields, "timestamp"), self.time_format)


def column_names(given: Mapping[str, str]) -> dict[str, str]:
    """Returns the headings that --column gives, by the names in NAMES. A usual heading may stand for a name."""
    order = ("conversation_id", "prompt", *NAMES)
    named = {}
    for name, heading in given.items():
        if not (known := next((each for each in order if key_of(name) in (key_of(each), *KEYS[each])), None)):
            raise InputError(f"--column has no name {name!r}. Choose from: {', '.join(NAMES)}.")
        named[known] = heading.strip()
    return named


def table_columns(named: Mapping[str, str]) -> Columns:
    """Returns the names by which a table's row of headings is found: it has a reply, messages or roles."""

    def headings(*names: str) -> list[str]:
        given = [named[name] for name in names if named.get(name)]
        return [*(key for name in names for key in KEYS[name]), *given, *(each.split(".")[0] for each in given)]

    groups = {"prompt": headings("prompt", "content"), "language": headings("language")}
    known = (path for layout in known_layouts() for path in layout.paths["completion"].split("|"))
    replies = [
        *headings("completion", "messages", "role"),
        *(each for path in known for each in (path, path.split(".")[0])),
    ]
    return Columns("completion", groups | {"completion": replies})


def find_layout(sample: Sequence[Fields], named: Mapping[str, str]) -> LogLayout:
    """Works out the layout of `sample`, some records with the same keys. `named` has the headings that the user gave.

    An empty heading there means that there is no such column.
    """
    return _Search(sample, named).layout()


def is_prose(cell: Any) -> bool:
    if isinstance(cell, str):
        return bool(_PROSE.search(cell[:300])) or cell.startswith(("[{", '{"', "{'"))
    return isinstance(cell, list) or bool(fields_of(cell))


class _Search:
    def __init__(self, sample: Sequence[Fields], named: Mapping[str, str]) -> None:
        self.sample, self.named = sample, named
        self.values = {key: [row[key] for row in sample if row[key] not in (None, "")] for key in sample[0]}
        self.keys = {name: key_of(heading) for name, heading in named.items() if key_of(heading) in self.values}

    def layout(self) -> LogLayout:
        self._take("messages", self._holds_messages)
        for name, heading in self.named.items():
            inside_messages = name in ("role", "content") and {"messages", "prompt"} & {*self.keys, *self.values}
            if heading and name not in self.keys and not inside_messages:
                raise Unclear(f'has no "{heading}", which was named as the column {name}.', name)
        replies = self._present("completion")
        has_roles = any(self._holds_roles(key) for key in self._present("role"))
        has_replies = any(map(self._reads_well, replies)) or (replies and not self._present("content"))
        by_turn = "role" in self.keys or (has_roles and not has_replies)
        if "messages" not in self.keys and "completion" not in self.keys and by_turn:
            return self._of_turns()
        self._take("conversation_id", lambda key: not self._reads_well(key))
        self._take("system")
        self._take_text("completion", needed="messages" not in self.keys)
        if "messages" not in self.keys:
            if "completion" not in self.keys:
                if self._present("role") or any(map(self._holds_roles, self.values)):
                    raise Unclear("has a turn whose role is not user, assistant, system or tool.", "role")
                raise Unclear('has no "messages", "conversations" or "completion".', "completion")
            self._take("language")
        self._take_text("prompt", needed=not {"messages", "language"} & self.keys.keys())
        if not {"messages", "prompt", "language"} & self.keys.keys():
            raise Unclear('has no "prompt" or "language" beside its completion.', "prompt")
        return self._ordered()

    def _present(self, name: str, keys: Sequence[str] | None = None) -> list[str]:
        if name in self.named or name in self.keys:
            return [self.keys[name]] if name in self.keys else []
        return [key for key in keys or KEYS[name] if key in self.values and key not in self.keys.values()]

    def _take(self, name: str, fits: Callable[[str], Any] = bool, keys: Sequence[str] | None = None) -> None:
        if key := next(filter(fits, self._present(name, keys)), None):
            self.keys[name] = key

    def _take_text(self, name: str, *, needed: bool) -> None:
        """Chooses the column for a text by its values too, since a usual heading may stand over an id or a count."""
        if name in self.named or not (present := self._present(name)):
            return

        def varies(key: str) -> bool:
            return len(values := self.values[key]) < 3 or any(each != values[0] for each in values)

        fitting = [key for key in present if self._reads_well(key)]
        if name == "prompt" and any(map(varies, fitting)):
            fitting = list(filter(varies, fitting))
        tied = next((found for rank in _HEADINGS[name] if (found := [key for key in fitting if key in rank])), [])
        if len(tied) > 1 and any(self.values[key] != self.values[tied[0]] for key in tied):
            raise Unclear(f'has both "{tied[0]}" and "{tied[1]}", and either may be {_MEANINGS[name]}.', name)
        chosen = next(iter(tied), None) or next((key for key in present if self.values[key]), present[0])
        vague = name != "content" and chosen in _HEADINGS[name][-1]  # "user" is as often an id
        if not tied or vague or (name == "prompt" and not varies(chosen)):
            known = {*self.keys.values(), *KEYS["prompt"], *KEYS["completion"]}
            rival = any(self._reads_well(key) and varies(key) for key in self.values if key not in {*known, chosen})
            # Beside another column of sentences, "user" is doubted only if it has few different values.
            repeats = 2 * len(set(map(str, self.values[chosen]))) <= len(self.values[chosen])
            if (rival and (not tied or repeats)) or (vague and not tied and self.values[chosen]):
                if needed:
                    raise Unclear(f'has a "{chosen}" that does not look like {_MEANINGS[name]}.', name)
                return
        self.keys[name] = chosen

    def _reads_well(self, key: str) -> bool:
        values = self.values[key][:100]
        return 4 * sum(map(is_prose, values)) >= len(values) > 0

    def _holds_messages(self, key: str) -> bool:
        return any(isinstance(each, list) or str(each).lstrip().startswith("[") for each in self.values[key])

    def _holds_roles(self, key: str) -> bool:
        return any(isinstance(each, str) and len(each) < 30 and key_of(each) in ROLES for each in self.values[key])

    def _of_turns(self) -> LogLayout:
        """Works out the layout of a table with a row for each turn, including its conversations and their order."""
        self._take("role", self._holds_roles)
        self._take_text("content", needed=True)
        if "content" not in self.keys:
            raise Unclear('has a "role", but no "content".', "content")
        self._take("conversation_id", self.values.get)
        roles = [ROLES.get(key_of(label(row[self.keys["role"]]))) for row in self.sample]
        rows = [(row, role) for row, role in zip(self.sample, roles, strict=True) if role in ("user", "assistant")]
        if not {"conversation_id"} & {*self.keys, *self.named}:
            self._find_conversations(rows)
        layout = self._ordered()
        self._find_direction(layout, rows)
        return layout

    def _ordered(self) -> LogLayout:
        """Gives the layout, with the column that orders a conversation's rows if there is one."""
        numbers, times = _HEADINGS["timestamp"]
        # Turn numbers start again in each conversation, so they need its id.
        self._take("timestamp", self._gives_order, [*numbers, *times] if "conversation_id" in self.keys else times)
        if "timestamp" in self.keys and not self._gives_order(self.keys["timestamp"]):
            raise Unclear(f'has a "{self.named["timestamp"]}" that is neither a number nor a time.', "timestamp")
        return with_times(self.keys, self.values.get(self.keys.get("timestamp", " "), []))

    def _find_conversations(self, rows: Sequence[tuple[Fields, Any]]) -> None:
        """Looks for an id under another heading: a column that sorts the turns into groups which have both roles."""

        def answered(key: str | None) -> set[tuple[int, int]]:
            groups = _grouped(range(len(rows)), lambda at: label(rows[at][0].get(key or " ")))
            return {(a, b) for group in groups for a, b in pairwise(group) if rows[a][1] != rows[b][1] == "assistant"}

        def divides(key: str) -> bool:
            groups = _grouped(rows, lambda row: label(row[0][key]))
            whole = sum(len({role for _, role in group}) > 1 for group in groups)
            return len(groups) > 1 and 2 * whole >= len(groups) and all(label(row[key]) for row, _ in rows)

        others = {*self.keys.values(), *KEYS["language"], *KEYS["timestamp"]}
        found = [key for key in self.values if key not in others and divides(key)]
        if len(ids := [key for key in found if key.endswith("id")]) == 1:
            self.keys["conversation_id"] = ids[0]
        elif any(answered(key) != answered(None) for key in found):
            raise Unclear(
                "has turns of several conversations, and no column that is known as their id.", "conversation_id"
            )

    def _gives_order(self, key: str) -> bool:
        spelling, values = _time_format(self.values[key]), self.values[key]
        if key == "time" and "timestamp" not in self.named and any(_DURATION.fullmatch(label(each)) for each in values):
            return False
        return 2 * sum(_time(value, spelling) is not None for value in values) > len(values)

    def _find_direction(self, layout: LogLayout, rows: Sequence[tuple[Fields, Any]]) -> None:
        """Works out whether the file has the newest turn first, given that a user speaks before the assistant."""
        talks = _grouped(rows, lambda row: label(layout.cell(row[0], "conversation_id")))
        talks = [talk for talk in talks if len({role for _, role in talk}) > 1]

        def forward(newest_first: bool) -> int:
            timed = ([(layout.time(row), role) for row, role in talk] for talk in talks)
            return sum((roles := in_order(each, newest_first))[0] == "user" != roles[-1] for each in timed)

        falling = layout.newest_first
        as_it_is, backward = forward(False), forward(True)
        layout.newest_first = falling and backward >= as_it_is
        # A bot may greet first and a user have the last word, but not in nearly every conversation.
        if not falling and "timestamp" not in self.named and backward > as_it_is and backward >= 0.8 * len(talks):
            raise Unclear(
                "has each reply before its message, and no readable time that gives their order.", "timestamp"
            )


def in_order(timed: Sequence[tuple[float | None, Any]], newest_first: bool) -> list[Any]:
    """The turns by their times, or in the file's direction if one has none."""
    turns = list(reversed(timed) if newest_first else timed)
    if all(time is not None for time, _ in turns):
        turns.sort(key=lambda each: each[0] or 0)
    return [turn for _, turn in turns]


def with_times(keys: dict[str, str], stamps: Sequence[Any]) -> LogLayout:
    """Gives a layout with the format and the direction of some of its time stamps."""
    spelling = _time_format(stamps)
    return LogLayout(keys, spelling, _is_falling(_time(stamp, spelling) for stamp in stamps))


def _time_format(stamps: Sequence[Any]) -> str | None:
    """Returns the format that fits best. Swapping day and month would keep the order within a conversation."""
    fitting = [each for each in _TIME_FORMATS if any(_time(stamp, each) is not None for stamp in stamps[:3])]
    return max(fitting, key=lambda each: sum(_time(stamp, each) is not None for stamp in stamps), default=None)


def by_their_times(messages: list[Any]) -> list[Any]:
    """Puts one record's messages in order, if each has a time stamp."""
    stamps = _HEADINGS["timestamp"][1][:-1]  # "time" may be how long a reply took
    if first(fields_of(messages[0]), stamps) is None:
        return messages
    times = [_time(first(fields_of(message), stamps), None) for message in messages]
    return messages if None in times else in_order(list(zip(times, messages, strict=True)), _is_falling(times))


def _is_falling(times: Iterable[float | None]) -> bool:
    return sum((a > b) - (a < b) for a, b in pairwise(time for time in times if time is not None)) > 0


def _grouped(items: Sequence[Any], key: Callable[[Any], str]) -> list[list[Any]]:
    groups: dict[str, list[Any]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def _time(cell: Any, spelling: str | None) -> float | None:
    text = cell.stored if isinstance(cell, Unreadable) else label(cell)
    if spelling is None and re.fullmatch(r"\d+(\.\d+)?", text):
        return float(text)
    with suppress(ValueError, OverflowError):
        text = text.removesuffix(" UTC")
        time = datetime.strptime(text.replace(",", ""), spelling) if spelling else datetime.fromisoformat(text)
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    return None
