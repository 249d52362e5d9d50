"""The Mintaka question set: its file, the texts that count as right answers, and the mixed questions made from it."""

import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

import platformdirs
import regex
from pydantic import BaseModel, Field, ValidationError

from canvas_core.alignment import aligner
from canvas_core.alignment.encoder import Encoder
from canvas_core.data.downloads import fetch
from canvas_core.data.faults import find_faults
from canvas_core.data.mixed import FORMAT_VERSION, MixJob
from canvas_core.data.question_file import cell_text, first_keys
from canvas_core.data.rows import AS_WRITTEN, Row
from canvas_core.data.sets import QuestionSet, digest, select
from canvas_core.errors import InputError, check_whole_characters
from canvas_core.files import Columns, read_lines
from canvas_core.mixing.journal import Journal
from canvas_core.mixing.mixer import Mixer
from canvas_core.mixing.settings import FRAMES, Mixing
from canvas_core.study.settings import Study
from canvas_core.tagging.segments import fold, segment

_NUMBERS = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"),
    *("thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"),
)
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_ALSO = {"0": ("none", "never"), "1": ("once",), "2": ("twice",)}
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)

log = logging.getLogger(__name__)

NAME = "mintaka"
URL = (
    "https://raw.githubusercontent.com/amazon-science/mintaka/"
    "cbb87072c9e0c92a2baf585f1d67b5a9003081a0/data/mintaka_dev.json"
)
LANGUAGES = ("ar", "de", "es", "fr", "hi", "it", "ja", "pt")
# In Latin letters, a name that was kept cannot be told from one that both languages spell alike.
_OTHER_SCRIPT = ("ar", "hi", "ja")
_ENGLISH_WORD = regex.compile(r"(?![IVX]+$).{2,}")
_COLUMNS = Columns("question")
_FILE = "mintaka_dev.json"


class Entity(BaseModel):
    label: str | dict[str, str | None] | None = None  # later releases have one for each language


class MintakaAnswer(BaseModel):
    kind: str = Field(alias="answerType")
    values: list[Entity | str | bool | None] | None = Field(default=None, alias="answer")
    mention: str | None = None
    number: str | None = Field(default=None, alias="answerNum")


def right_answers(answer: MintakaAnswer, complexity: str) -> tuple[str, ...]:
    """Gives the texts that count as right, with the gold answer first. The typed mention is often not one of them."""
    texts = (" ".join(text.split()) for text in _right_answers(answer, complexity))
    return tuple(dict.fromkeys(filter(None, texts)))


def _right_answers(answer: MintakaAnswer, complexity: str) -> Iterator[str]:
    values, mention = [text for value in answer.values or () if (text := _text(value))], answer.mention or ""
    # The rest of a count lists the things counted. In other questions, the number only supports the answer.
    if complexity == "count" and answer.number is not None:
        yield from _number(answer.number)
    elif answer.kind == "boolean":
        yield from values or [mention]
    elif answer.kind == "date" and values:
        # A spreadsheet has turned many mentions into forms such as 20-Oct-56, so only the values are used.
        yield from (text for value in values for text in _date(value))
    elif answer.kind == "numerical":
        yield from (text for value in values if not value.startswith("Property:") for text in _number(value))
        yield mention
        yield from re.findall(r"^(\d[\d,]*) (?!hundred|thousand|[mb]illion)[a-z]+$", mention)
    else:
        yield from (", ".join(values), mention, *values)


def _text(value: Entity | str | bool | None) -> str | None:
    if isinstance(value, Entity):
        return value.label.get("en") if isinstance(value.label, dict) else value.label
    return ("Yes" if value else "No") if isinstance(value, bool) else value


def _number(text: str) -> Iterator[str]:
    yield text
    if re.fullmatch(r"[0-9]{1,2}", text):
        tens, ones = divmod(int(text), 10)
        yield _NUMBERS[int(text)] if tens < 2 else _TENS[tens - 2] + f"-{_NUMBERS[ones]}" * bool(ones)
        yield from _ALSO.get(text, ())


def _date(text: str) -> list[str]:
    if found := re.fullmatch(r"(\d+) BCE?", text):
        return [text, f"{found[1]} BC", f"{found[1]} BCE"]
    if found := re.fullmatch(r"(\d{4})-(\d\d)(?:-(\d\d))?", text):
        year, month, day = int(found[1]), int(found[2]), int(found[3] or 1)
        # A few have the day before the month.
        for order in ((month, day), (day, month)):
            with suppress(ValueError):
                when = date(year, *order)
                return _spellings(when) if found[3] else [f"{_MONTHS[when.month - 1]} {year}", text]
    return [text]


def _spellings(when: date) -> list[str]:
    month, day, year = _MONTHS[when.month - 1], when.day, when.year
    nth = f"{day}{'th' if day in (11, 12, 13) else {1: 'st', 2: 'nd', 3: 'rd'}.get(day % 10, 'th')}"
    orders = ((f"{name} {each}, {year}", f"{each} {name} {year}") for name in (month, month[:3]) for each in (day, nth))
    return [*(text for both in orders for text in both), f"{nth} of {month} {year}", when.isoformat()]


class _Entry(BaseModel):
    id: str
    question: str
    translations: dict[str, str | None]
    answer: MintakaAnswer
    category: str = ""
    complexity: str = Field(default="", alias="complexityType")


def download() -> Path:
    """Gives the path of Mintaka's dev file. It has no hash to check, since the commit in its address pins it."""
    return fetch("Mintaka", URL, _FILE, None)


def file_in(path: Path) -> Path | None:
    """Gives Mintaka's file if `path` is one in its layout or is the publisher's folder, and otherwise None."""
    if path.is_dir():
        return next((file for each in (path, path / "data") if (file := each / _FILE).is_file()), None)
    return path if {"translations", "complexityType"} <= first_keys(path, _COLUMNS) else None


def read_pairs(path: Path, source: str = "en") -> list[Row]:
    """One row for each question and each other language. Only the English ones have answers."""
    if source not in ("en", *LANGUAGES):
        raise InputError(f"Mintaka is not in that source language. Choose from: en, {', '.join(LANGUAGES)}.")
    rows: list[Row] = []
    for entry in _entries(path):
        texts = {"en": entry.question} | {code: entry.translations.get(code) for code in LANGUAGES}
        kinds = {"category": entry.category, "complexity": entry.complexity, "answer_type": entry.answer.kind}
        row = Row(
            id=entry.id,
            question="",
            source_question=_tidy(texts.pop(source)),
            answers=right_answers(entry.answer, entry.complexity) if source == "en" else (),
            group=entry.id,
            split="dev" if int(digest([entry.id]), 16) % 2 else "test",
            columns=tuple(kinds.items()),
        )
        rows += [replace(row, language=code, target_question=_tidy(text)) for code, text in texts.items() if text]
    return rows


def as_written(path: Path) -> QuestionSet:
    """The translations that keep English words. `with_frames` adds the rest of the set."""
    pairs = read_pairs(path)
    rows = [
        # There is no wording in the target language alone to compare it with.
        replace(_named(row, AS_WRITTEN), question=str(row.target_question), target_question=None)
        for row in pairs
        if row.language in _OTHER_SCRIPT and _latin_words(row.target_question) & _latin_words(row.source_question)
    ]
    # The hash covers all that decides the whole set, so that runs on different parts of it can be read together.
    content = ([row.id, row.source_question, row.target_question, row.answers] for row in pairs)
    return QuestionSet(NAME, rows, {}, digest([FORMAT_VERSION, aligner.VERSION, *content]), path=path)


def with_frames(questions: QuestionSet, study: Study) -> QuestionSet:
    """Adds Mintaka's GF-Src and GF-Tgt rows. Only those that the study selects are made, since aligning takes time."""
    if questions.name != NAME or questions.path is None:
        return questions
    pairs = {_named(row, frame).id: (row, frame) for row in read_pairs(questions.path) for frame in FRAMES}
    planned = {name: _named(*each) for name, each in pairs.items()}
    # A larger sample contains every smaller one. This one has a row of each language, however small the study's is.
    sample = study.but(limit=study.limit and max(study.limit, len(LANGUAGES) * (len(FRAMES) + 1)))
    mixer, made = None, dict[str, Row]()
    while wanted := [
        row.id
        for row in select(replace(questions, rows=[*questions.rows, *planned.values()]), sample)
        if row.id in planned and row.id not in made
    ]:
        mixer = mixer or Mixer(Mixing(), Encoder(), Journal(_alignments(), "the alignments"))
        job = MixJob(list(dict.fromkeys(pairs[name][0] for name in wanted)), mixer)
        for done, total in job.aligning():
            if done < total:
                log.info("Mixing Mintaka's questions: %s of %s.", f"{done:,}", f"{total:,}")
        made |= {row.id: row for row in job.outcome().rows}
        # A row that cannot be made gives its place in the sample to the next.
        for name in set(wanted) - made.keys():
            del planned[name]
    faults = find_faults(list(made.values()), "en")
    return replace(questions, rows=[*questions.rows, *made.values()], faults=faults)


def _alignments() -> Path:
    return platformdirs.user_cache_path("canvas-lab") / "mintaka-alignments.jsonl"


def _named(row: Row, condition: str) -> Row:
    return replace(row, id=f"{row.id}/{row.language}/{condition}", condition=condition)


def _entries(path: Path) -> Iterator[_Entry]:
    ids = set()
    try:
        for line in read_lines(path, _COLUMNS):
            try:
                entry = _Entry.model_validate(_plain(tuple(line.cells)))
            except ValidationError as error:
                where = ".".join(map(str, error.errors()[0]["loc"][:2]))
                raise InputError(f"{line.place} is not in Mintaka's layout: see its {where!r}.") from None
            if entry.id in ids:
                raise InputError(f"{line.place} repeats the id {entry.id[:40]!r}. Give each question its own.")
            ids.add(entry.id)
            yield entry
    except InputError as error:
        raise InputError(f"Cannot read {path.name}: {error}") from None


def _plain(value: Any, depth: int = 0) -> Any:
    """Turns objects, which the reader gives as tuples of pairs, into dicts."""
    if isinstance(value, tuple) and depth < 8:
        return {key: _plain(each, depth + 1) for key, each in value}
    if isinstance(value, list) and depth < 8:
        return [_plain(each, depth + 1) for each in value]
    return check_whole_characters(value, "a text") if isinstance(value, str) else value


def _tidy(text: str | None) -> str:
    """Cleans a text, and removes the quotation marks that a spreadsheet left around some whole translations."""
    text = cell_text(text, "", "")
    return text[1:-1] if regex.fullmatch(r'"[^"]+"', text) else text


def _latin_words(text: str | None) -> set[str]:
    if not regex.search("[A-Za-z]", text or ""):
        return set()
    return {fold(each.text) for each in segment(str(text)) if each.script == "Latin" and _ENGLISH_WORD.match(each.text)}
