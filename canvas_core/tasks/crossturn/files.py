"""Lines of conversation files: the authors', and a user's parallel conversations."""

import reprlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import regex
from pydantic import BaseModel, ValidationError

from canvas_core.conversation.turns import Role, Turn, check_turns, instruction, spoken
from canvas_core.errors import InputError, check_whole_characters
from canvas_core.files import JSON_SUFFIXES, Columns, key_of, read_lines
from canvas_core.tagging import language_code
from canvas_core.tasks.crossturn.authors import ID_CHARACTERS
from canvas_core.tasks.crossturn.conditions import Condition
from canvas_core.tasks.questions.data.files import cell_text

MAX_TURNS = 200
MAX_CHARACTERS = 100_000
MAX_ANSWERS, MAX_ANSWER_CHARACTERS = 100, 200

_AUTHORS_ID = regex.compile(rf"([0-9a-f]{{{ID_CHARACTERS}}})(?:_([a-z]+)_full|_([a-z]+_to_[a-z]+))?")
_KEYS = {key_of(key): key for key in ("accepted_answers", "pass_criteria", "question_id", "target_question")}
_COLUMNS = Columns("messages")
_ROLES: dict[str, Role] = {"user": "user", "assistant": "assistant", "system": "system", "developer": "system"}
_SHAPE = '{"id": "a", "language": "en", "messages": [{"role": "user", "content": "..."}]}'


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


def read_versions(path: Path) -> Iterator[Version]:
    try:
        if path.suffix.lower() not in JSON_SUFFIXES:
            raise InputError(
                f"its name does not end in .jsonl or .json. Save it with one object per line, such as {_SHAPE}."
            )
        for line in read_lines(path, _COLUMNS):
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
        raise InputError(f'"{key}" must be a list of turns, as in {_SHAPE}.')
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
    """A user's own key of that name is passed over, like any other."""
    with suppress(ValidationError):
        return _Origin.model_validate(dict(pairs) if type(pairs) is tuple else None).model_dump(exclude_none=True)
    return None


def line_of(
    name: str, condition: Condition, turns: Sequence[Turn], rubric: str | None, passes_on_yes: bool, *, by_authors: bool
) -> dict[str, Any]:
    """The authors' conversations keep their layout, by which a run knows not to store their text."""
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
        raise InputError(f'"{key}" is missing or is not text. A line looks like {_SHAPE}.')
    return check_whole_characters(value, f'"{key}"').strip()
