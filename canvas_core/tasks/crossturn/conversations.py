"""A set of parallel conversations: reading it from the authors' files or a user's, and the rows that a plan builds."""

import hashlib
import json
import reprlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import regex
from pydantic import BaseModel, ValidationError

from canvas_core.conversation.turns import Role, Turn, check_turns, instruction, spoken
from canvas_core.data.question_file import cell_text
from canvas_core.data_files import ASSETS
from canvas_core.errors import InputError, check_whole_characters
from canvas_core.files import JSON_SUFFIXES, ColumnNames, Columns, key_of, read_lines
from canvas_core.files.lines import own_columns
from canvas_core.tagging import language_code
from canvas_core.tasks.crossturn import authors
from canvas_core.tasks.crossturn.authors import ID_CHARACTERS
from canvas_core.tasks.crossturn.conditions import LAST, Condition, Plan, all_pairs, length_of

MAX_TURNS = 200
MAX_CHARACTERS = 100_000
MAX_ANSWERS, MAX_ANSWER_CHARACTERS = 100, 200

_AUTHORS_ID = regex.compile(rf"([0-9a-f]{{{ID_CHARACTERS}}})(?:_([a-z]+)_full|_([a-z]+_to_[a-z]+))?")
_KEYS = {key_of(key): key for key in ("accepted_answers", "pass_criteria", "question_id", "target_question")}
_COLUMNS = Columns("messages", {"messages": ["messages", "conversation"]})
_NAMEABLE = Columns(
    "messages", {name: [name] for name in ("id", "language", "messages", "rubric", "pass_criteria", "accepted_answers")}
)
_ROLES: dict[str, Role] = {"user": "user", "assistant": "assistant", "system": "system", "developer": "system"}
_SHAPE = '{"id": "a", "language": "en", "messages": [{"role": "user", "content": "..."}]}'

EXAMPLES = "examples"
BUILT_IN = {EXAMPLES: "conversations.jsonl", "recall": "recall/test.jsonl", "recall-dev": "recall/dev.jsonl"}


class Version(NamedTuple):
    """One conversation in one condition."""

    id: str
    condition: Condition
    turns: tuple[Turn, ...]
    rubric: str | None
    passes_on_yes: bool
    by_authors: bool
    system: str | None = None  # its system turns, which are not among `turns`
    origin: dict[str, Any] | None = None  # what `canvas crossturn translate` said of it
    accepted: tuple[str, ...] = ()  # a reply that kept the context holds one of these


def read_versions(path: Path, columns: ColumnNames | None = None) -> Iterator[Version]:
    try:
        if path.suffix.lower() not in JSON_SUFFIXES:
            raise InputError(
                f"its name does not end in .jsonl or .json. Save it with one object per line, such as {_SHAPE}."
            )
        for line in read_lines(path, _NAMEABLE if columns else _COLUMNS, columns):
            try:
                yield _version(as_object(line.cells, "it"))
            except InputError as error:
                raise InputError(f"{line.place}: {error}") from None
    except InputError as error:
        raise InputError(f"Cannot read {path.name}: {error}") from None


def _version(line: dict[str, Any]) -> Version:
    line = {_KEYS.get(key_of(key), key): value for key, value in line.items()} | line
    by_authors = "question_id" in line and "conversation" in line
    if by_authors:
        name, condition = _authors_condition(_text(line, "question_id"))
    else:
        code = language_code(_text(line, "language"))
        name, condition = _text(line, "id"), Condition(code, code)
        if code == "und":
            raise InputError('The language cannot be "und". Name a language.')
    key, rubric = ("conversation", "target_question") if by_authors else ("messages", "rubric")
    if not isinstance(messages := line.get(key), list) or not messages:
        raise InputError(f'"{key}" must be a list of turns, as in {_SHAPE}.{_own(line, key)}')
    turns = tuple(
        _turn(message, number, condition.query if number == len(messages) else condition.context)
        for number, message in enumerate(messages, start=1)
    )
    check_turns(turns, MAX_TURNS, MAX_CHARACTERS)
    # The authors' turns stay exactly as their models read them.
    if not by_authors:
        turns = tuple(turn._replace(content=cell_text(turn.content, "a turn", "content")) for turn in turns)
    if not spoken(turns):
        raise InputError("It has only system turns. Add the user's message.")
    verdict = _text(line, "pass_criteria").upper() if line.get("pass_criteria") is not None else "YES"
    if verdict not in ("YES", "NO"):
        raise InputError('"pass_criteria" must be YES or NO.')
    criteria = _text(line, rubric) if line.get(rubric) else None
    origin = _origin(line.get("translation"))
    accepted = _accepted(line.get("accepted_answers"))
    return Version(
        name, condition, spoken(turns), criteria, verdict == "YES", by_authors, instruction(turns), origin, accepted
    )


def _accepted(given: Any) -> tuple[str, ...]:
    answers = [] if given in (None, "") else given if isinstance(given, list) else [given]
    if not all(isinstance(each, str) and each.strip() for each in answers):
        raise InputError('"accepted_answers" must be a list of texts, none of them empty, such as ["green", "grün"].')
    if len(answers) > MAX_ANSWERS or any(len(each) > MAX_ANSWER_CHARACTERS for each in answers):
        raise InputError(
            f'"accepted_answers" takes up to {MAX_ANSWERS} texts of up to {MAX_ANSWER_CHARACTERS} characters. '
            "Give only the fact itself."
        )
    return tuple(check_whole_characters(each, '"accepted_answers"').strip() for each in answers)


class _Origin(BaseModel):
    version: int
    source: str
    translator: str
    judge: str | None = None
    verified: bool
    corrected_turns: list[int]


def _origin(pairs: Any) -> dict[str, Any] | None:
    """Reads what `canvas crossturn translate` wrote under "translation". A user's own key of that name is ignored."""
    with suppress(ValidationError):
        return _Origin.model_validate(dict(pairs) if type(pairs) is tuple else None).model_dump(exclude_none=True)
    return None


def line_of(
    name: str, condition: Condition, turns: Sequence[Turn], rubric: str | None, passes_on_yes: bool, *, by_authors: bool
) -> dict[str, Any]:
    """Gives a conversation as a line of a file.

    The authors' keep their layout, so that runs do not store their text.
    """
    messages = [{"role": turn.role, "content": turn.content} for turn in turns]
    if by_authors and _AUTHORS_ID.fullmatch(name):
        ending = condition.name if condition.switches else f"{condition.query}_full"
        line = {"question_id": f"{name}_{ending}", "conversation": messages, "target_question": rubric}
    else:
        line = {"id": name, "language": condition.query, "messages": messages, "rubric": rubric}
    return {key: value for key, value in line.items() if value} | ({} if passes_on_yes else {"pass_criteria": "NO"})


def _authors_condition(question_id: str) -> tuple[str, Condition]:
    if not (found := _AUTHORS_ID.fullmatch(question_id)):
        raise InputError(f"{reprlib.repr(question_id)} is not one of the authors' ids. Write your own as {_SHAPE}.")
    return found[1], Condition.named(found[2] or found[3] or "en")


def _turn(message: Any, number: int, language: str) -> Turn:
    fields = as_object(message, f"turn {number}")
    role, content = str(fields.get("role")).strip().lower(), fields.get("content")
    if role not in _ROLES:
        raise InputError(
            f'The role of turn {number} must be "user", "assistant" or "system", not {reprlib.repr(role)}.'
        )
    if isinstance(content, list):  # the parts of a chat completions message
        parts = [dict(part).get("text") if isinstance(part, tuple) else part for part in content]
        content = "\n".join(map(str, parts)) if all(isinstance(part, str) for part in parts) else None
    if not isinstance(content, str):
        raise InputError(f'The "content" of turn {number} must be text.')
    return Turn(_ROLES[role], content, language)


def as_object(pairs: Any, what: str) -> dict[str, Any]:
    if not isinstance(pairs, tuple):
        raise InputError(f"{what.capitalize()} is not an object. Write it as in {_SHAPE}.")
    fields = {key.strip().lower(): value for key, value in pairs}
    if len(fields) < len(pairs):
        raise InputError(f"{what.capitalize()} has the same key twice. Remove one.")
    return fields


def _text(line: dict[str, Any], key: str) -> str:
    if not isinstance(value := line.get(key), str) or not value.strip():
        raise InputError(f'"{key}" is missing or is not text. A line looks like {_SHAPE}.{_own(line, key)}')
    return check_whole_characters(value, f'"{key}"').strip()


def _own(line: dict[str, Any], key: str) -> str:
    return f" {own_columns(line, key)}" if line and key not in line else ""


@dataclass
class Parallel:
    """One conversation in each of its languages, and in any switch condition that was given ready-made."""

    id: str
    length: int
    versions: dict[Condition, tuple[Turn, ...]] = field(default_factory=dict)
    rubric: str | None = None
    passes_on_yes: bool = True
    systems: dict[Condition, str] = field(default_factory=dict)  # of the versions that have a system turn
    origins: dict[Condition, dict[str, Any]] = field(default_factory=dict)  # of those that a model translated
    accepted: set[str] = field(default_factory=set)  # from all its lines: a fact counts in any language

    def turns(self, condition: Condition, switch_at: int = LAST) -> tuple[Turn, ...] | None:
        """Gives the turns in a condition, or None if a language is missing or the switch cannot come at `switch_at`."""
        index = switch_at - 1 if switch_at > 0 else self.length + switch_at
        if condition in self.versions and (not condition.switches or index == self.length - 1):
            return self.versions[condition]
        return self.joined(condition, index) if 0 < index < self.length else None

    def opening(self, condition: Condition) -> tuple[Turn, ...]:
        """The system turn, if there is one. It comes before any switch, so it is that of the context's version."""
        system = self.systems.get(condition) or self.systems.get(Condition(condition.context, condition.context))
        return (Turn("system", system),) if system else ()

    def joined(self, condition: Condition, index: int) -> tuple[Turn, ...] | None:
        before, after = (self.versions.get(Condition(code, code)) for code in condition)
        return before[:index] + after[index:] if before and after else None

    @property
    def conditions(self) -> set[Condition]:
        return set(self.versions) | all_pairs([each.query for each in self.versions if not each.switches])


@dataclass(frozen=True)
class Conversations:
    name: str
    by_authors: bool
    items: dict[str, Parallel]

    @property
    def conditions(self) -> set[Condition]:
        return set().union(*(item.conditions for item in self.items.values()))

    @property
    def sha256(self) -> str:
        """A hash of what was read, which is the same for every form of the files and every order of their lines."""
        content: list[tuple[Any, ...]] = [
            (name, item.rubric, item.passes_on_yes, sorted(item.versions.items()), *sorted(item.systems.items()))
            for name, item in sorted(self.items.items())
        ]
        content += [(name, *sorted(item.accepted)) for name, item in sorted(self.items.items()) if item.accepted]
        return hashlib.sha256(json.dumps(content).encode()).hexdigest()


@dataclass(frozen=True)
class SwitchRow:
    conversation: Parallel
    condition: Condition
    switch_at: int | None  # None without a switch
    turns: tuple[Turn, ...]  # with the system turn first, if there is one

    @property
    def id(self) -> str:
        at = "" if self.switch_at in (None, LAST) else f"@{self.switch_at}"
        return f"{self.conversation.id}/{self.condition.name}{at}"


def load_conversations(data: str, columns: ColumnNames | None = None) -> Conversations:
    """Loads the conversations that `data` names: "crossturn", a built-in set, a JSONL file, or a folder of them."""
    items: dict[str, Parallel] = {}
    by_authors = False
    for path in _paths(data):
        for version in read_versions(path, columns):
            by_authors |= version.by_authors
            _add(items.setdefault(version.id, Parallel(version.id, len(version.turns))), version, path)
    if not items:
        raise InputError(f"{data} has no conversations.")
    for item in items.values():
        for condition in [each for each in item.versions if each.switches]:
            if item.versions[condition] == item.joined(condition, item.length - 1):
                del item.versions[condition]
    name = authors.NAME if by_authors else data if data in BUILT_IN else Path(data).expanduser().resolve().name
    return Conversations(name, by_authors, items)


def select(conversations: Conversations, plan: Plan) -> list[list[SwitchRow]]:
    """Each conversation's rows. The order is seeded, so any first part of a run is a fair, paired sample."""
    fitting = [item for item in conversations.items.values() if length_of(item.length) in plan.lengths]
    groups = [rows for item in in_seeded_order(fitting, plan.seed) if (rows := _rows(item, plan))]
    if not groups:
        raise InputError(
            "No conversation fits these --lengths, --conditions and --switch-at. A switch before the last turn "
            "needs each conversation whole in both languages."
        )
    return groups[: plan.limit]


def in_seeded_order(items: Iterable[Parallel], seed: int) -> list[Parallel]:
    return sorted(items, key=lambda item: hashlib.sha256(f"{seed}/{item.id}".encode()).digest())


def _rows(item: Parallel, plan: Plan) -> list[SwitchRow]:
    return [
        SwitchRow(item, condition, switch_at if condition.switches else None, item.opening(condition) + turns)
        for condition in map(Condition.named, plan.conditions)
        for switch_at in (plan.switch_at if condition.switches else (LAST,))
        if (turns := item.turns(condition, switch_at))
    ]


def _paths(data: str) -> list[Path]:
    if data in (authors.NAME, *BUILT_IN):
        return authors.download() if data == authors.NAME else [ASSETS / BUILT_IN[data]]
    path = Path(data).expanduser()
    if not path.is_dir():
        if not path.exists():
            raise InputError(
                f"There is no file or folder {data}. Give one, or one of: {authors.NAME}, {', '.join(BUILT_IN)}."
            )
        return [path]
    # The authors' repository, or its data folder, stands for the folder in it that has the conversations.
    folder = next(each for each in (path / "data" / "experiments", path / "experiments", path) if each.is_dir())
    return sorted(each for each in folder.glob("*.jsonl") if not each.name.startswith("."))


def _add(item: Parallel, version: Version, path: Path) -> None:
    about = f"In {path.name}, the conversation {reprlib.repr(item.id)}"
    if version.condition in item.versions:
        raise InputError(f"{about} comes a second time in {version.condition.label}. Give each its own id.")
    if len(version.turns) != item.length:
        raise InputError(
            f"{about} has {len(version.turns)} turns in {version.condition.label}, but {item.length} elsewhere. "
            "Its versions must match turn for turn."
        )
    item.versions[version.condition] = version.turns
    item.accepted.update(version.accepted)
    if version.system:
        item.systems[version.condition] = version.system
    if version.origin:
        item.origins[version.condition] = version.origin
    if version.rubric:
        if item.rubric and (item.rubric, item.passes_on_yes) != (version.rubric, version.passes_on_yes):
            raise InputError(f"{about} has two different rubrics. Give it one, on any of its lines.")
        item.rubric, item.passes_on_yes = version.rubric, version.passes_on_yes
