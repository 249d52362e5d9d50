"""A file of dialogs (docs/reference.md) as rows: one for each question, and one for each topic."""

import reprlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, Field, ValidationError, field_validator, model_validator

from canvas_core.data.question_file import QUESTIONS, cell_text, first_keys, other_columns
from canvas_core.data.rows import KNOWLEDGE, QA, TOPIC, Dialog, DialogTurn, Row
from canvas_core.data_files import ASSETS
from canvas_core.errors import InputError
from canvas_core.files import Columns, key_of, read_lines
from canvas_core.measures.choices import LETTERS
from canvas_core.request import explain
from canvas_core.tagging import language_code

FORMAT_VERSION = 1
DIALOGS = ASSETS / "dialogs" / "dialogs.jsonl"
TOPIC_QUESTION = "What is the topic of this dialog?"


def _one_line(text: str) -> str:
    """Puts a text on one line, since a line break inside a turn or an option would read as the start of another."""
    return " ".join(cell_text(text, "a text", reprlib.repr(text)).split())


def _filled(text: str) -> str:
    if not text:
        raise InputError("A speaker, turn, question, option or answer is empty. Fill it in.")
    return text


_Optional = Annotated[str, AfterValidator(_one_line)] | None
_Text = Annotated[str, AfterValidator(_one_line), AfterValidator(_filled)]


class _Turn(BaseModel, extra="allow"):
    speaker: _Text
    text: _Text


class _Question(BaseModel, extra="allow"):
    question: _Text
    options: list[_Text] = Field(min_length=2, max_length=len(LETTERS))
    answer: _Text
    passage_id: _Optional = None

    @model_validator(mode="after")
    def _answerable(self) -> Self:
        if self.answer.upper() not in list(LETTERS[: len(self.options)]):
            last = LETTERS[len(self.options) - 1]
            raise InputError(f"The answer {reprlib.repr(self.answer)} is not a letter from A to {last}.")
        if len(set(self.options)) < len(self.options):
            raise InputError("Two options of a question are the same. Change one.")
        return self


class _Entry(BaseModel, extra="allow"):
    format_version: int = FORMAT_VERSION
    id: _Optional = None
    languages: list[str]
    turns: list[_Turn] = Field(min_length=1)
    questions: list[_Question] | None = None
    topic: _Optional = None
    split: _Optional = None

    @field_validator("format_version")
    @classmethod
    def _known(cls, version: int) -> int:
        if version > FORMAT_VERSION:
            raise InputError(f"It has format {version}, which a newer CANVAS Lab reads. Upgrade to open it.")
        return version

    @field_validator("languages")
    @classmethod
    def _codes(cls, names: list[str]) -> list[str]:
        codes = list(dict.fromkeys(language_code(name.strip()) for name in names))
        if len(codes) < 2:
            raise InputError('"languages" must list two or more, such as ["id", "en"].')
        return codes

    @model_validator(mode="after")
    def _asks(self) -> Self:
        if not self.questions and not self.topic:
            raise InputError('The dialog has neither "questions" nor a "topic". Give it one of them.')
        return self


_COLUMNS = Columns("turns")
_KEYS = {key_of(name): name for model in (_Entry, _Question, _Turn) for name in model.model_fields}


def holds_dialogs(path: Path) -> bool:
    """Whether a file's first row has turns. It never raises: a faulty file is left for its reader to report."""
    keys = first_keys(path, _COLUMNS)
    return "turns" in keys or ("turns" in map(key_of, keys) and "question" not in map(QUESTIONS.field_of, keys))


def read_dialog_file(path: Path, source: str) -> tuple[list[Row], tuple[str, ...]]:
    """Gives the rows of a file of dialogs, and the keys in it that are not used."""
    try:
        entries = _entries(path)
        rows = list(_rows(entries, source))
    except InputError as error:
        raise InputError(f"Cannot read {path.name}: {error}") from None
    parts = (part for entry in entries.values() for part in (entry, *entry.turns, *(entry.questions or ())))
    return rows, tuple(dict.fromkeys(key for part in parts for key in part.model_extra or ()))


def _entries(path: Path) -> dict[str, _Entry]:
    entries: dict[str, _Entry] = {}
    for line in read_lines(path, _COLUMNS):
        try:
            entry = _Entry.model_validate(_plain(tuple(line.cells), depth=4))
        except ValidationError as error:
            raise InputError(f"{line.place}: {explain(error)}") from None
        except InputError as error:
            raise InputError(f"{line.place}: {error}") from None
        if (name := entry.id or f"dialog-{len(entries) + 1}") in entries:
            raise InputError(f"{line.place} repeats the id {reprlib.repr(name)}. Give each dialog its own.")
        entries[name] = entry
    return entries


def _plain(value: Any, depth: int) -> Any:
    """Turns the reader's pairs into dicts with our spelling of their keys, and refuses a key that is given twice."""
    if isinstance(value, list) and depth:
        return [_plain(each, depth - 1) for each in value]
    if isinstance(value, tuple) and depth:
        if len(given := dict(value)) < len(value):
            raise InputError("A key is given twice. Remove one.")
        fields = {}
        for key, each in value:
            name = _KEYS.get(key_of(key), key)
            fields[key if name in given or name in fields else name] = _plain(each, depth - 1)
        return fields
    return value


def _rows(entries: dict[str, _Entry], source: str) -> Iterator[Row]:
    topics = sorted({entry.topic for entry in entries.values() if entry.topic})
    if len(topics) > len(LETTERS):
        raise InputError(f"it has {len(topics)} topics, and there are {len(LETTERS)} letters. Merge some.")
    if len(topics) == 1 and not any(entry.questions for entry in entries.values()):
        raise InputError("it has one topic and no questions, so there is nothing to choose between. Add either.")
    # The right letters go round within each topic, so that neither a topic nor the file favours one.
    by_topic = sorted((name for name in entries if entries[name].topic), key=lambda name: str(entries[name].topic))
    places = {name: index % len(topics) for index, name in enumerate(by_topic)}
    for name, entry in entries.items():
        for number, asked in enumerate(entry.questions or (), start=1):
            yield _row(name, str(number), entry, source, asked, KNOWLEDGE if asked.passage_id else QA)
        if entry.topic and len(topics) > 1:
            first = topics.index(entry.topic) - places[name]
            options = [*topics[first:], *topics[:first]]
            asked = _Question(question=TOPIC_QUESTION, options=options, answer=LETTERS[places[name]])
            yield _row(name, TOPIC, entry, source, asked, TOPIC)


def _row(name: str, part: str, entry: _Entry, source: str, asked: _Question, task: str) -> Row:
    turns = tuple(DialogTurn(turn.speaker, turn.text) for turn in entry.turns)
    right = asked.answer.upper()
    return Row(
        id=f"{name}/{part}",
        question=asked.question,
        answers=(asked.options[LETTERS.index(right)],),
        language=next(code for code in entry.languages if code != source),
        condition=task,
        group=name,
        split=entry.split.lower() if entry.split else None,
        passage_id=asked.passage_id or None,
        dialog=Dialog(tuple(entry.languages), turns, tuple(asked.options), right),
        columns=other_columns(((entry.model_extra or {}) | (asked.model_extra or {})).items()),
    )
