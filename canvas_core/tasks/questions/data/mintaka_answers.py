"""A Mintaka answer as the texts that count as right. The typed mention is often not one of them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date

from pydantic import BaseModel, Field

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


class Entity(BaseModel):
    label: str | dict[str, str | None] | None = None  # later releases have one for each language


class Answer(BaseModel):
    kind: str = Field(alias="answerType")
    values: list[Entity | str | bool | None] | None = Field(default=None, alias="answer")
    mention: str | None = None
    number: str | None = Field(default=None, alias="answerNum")


def right_answers(answer: Answer, complexity: str) -> tuple[str, ...]:
    """The gold answer first."""
    texts = (" ".join(text.split()) for text in _right_answers(answer, complexity))
    return tuple(dict.fromkeys(filter(None, texts)))


def _right_answers(answer: Answer, complexity: str) -> Iterator[str]:
    values, mention = [text for value in answer.values or () if (text := _text(value))], answer.mention or ""
    # The rest of a count lists the things counted. In other questions, the number only supports the answer.
    if complexity == "count" and answer.number is not None:
        yield from _number(answer.number)
    elif answer.kind == "boolean":
        yield from values or [mention]
    elif answer.kind == "date" and values:
        # A spreadsheet has turned many mentions into such as 20-Oct-56.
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
