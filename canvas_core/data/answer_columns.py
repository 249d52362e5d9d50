"""The columns that say what is right: aliases, options and the answer's type, as data sets spell them."""

import ast
import json
import reprlib
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import takewhile
from typing import Any

import regex

from canvas_core.errors import InputError
from canvas_core.files import key_of
from canvas_core.measures.choices import LETTERS, listed_options, right_letter
from canvas_core.measures.scores import ANSWER_TYPES, CHOICE, NUMBER, YES_NO

Cells = Iterable[tuple[str, str]]  # headings with their texts

_TYPE, _OPTIONS = key_of("answer_type"), ("options", "choices")
_ONE_OPTION = regex.compile(r"(?:option|choice)?([a-z])")
_TYPES = {key_of(name): name for name in ANSWER_TYPES} | {
    key_of(name): ours
    for ours, names in {
        CHOICE: ("multiple choice", "mcq"),
        NUMBER: ("numerical", "numeric"),
        YES_NO: ("boolean", "yes/no", "yesno"),
        # Mintaka's and SimpleQA's say what an answer is about, and Mintaka calls a count an entity too.
        None: ("entity", "string", "person", "place", "other"),
    }.items()
    for name in names
}
# The keys that hold answers in SQuAD's and TriviaQA's objects.
_KEYS = ("text", "value", "aliases")
_QUOTED = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|“[^”]*+”|‘[^’]*+’"""
_ITEM = rf"(?:np\.str_\()?(?P<item>{_QUOTED})\)?|(?P<item>-?\d++(?:\.\d++)?)|None|null|nan"
# JSON's and Python's lists, and NumPy's, which has no commas: Python itself would read ['a' 'b'] as ['ab'].
_LIST = rf"\[\s*+(?:(?:{_ITEM})\s*+,?\s*+)*+\]"
_WHOLE_NUMBER = regex.compile(r"-?\d+\.0")
_WHOLE_LIST = regex.compile(_LIST)
_LIST_IN_OBJECT = regex.compile(rf"""["'](?:{"|".join(_KEYS)})["']:\s*+(?:(?:array\()?{_LIST}|(?P<item>{_QUOTED}))""")


def answers_in(value: Any, *, aliases: bool) -> list[Any]:
    """Gives the answers that a cell holds, as one value, a list or an object.

    An answer's own text may hold a bar or be a list of numbers, so only `aliases` are split at those.
    """
    if isinstance(value, list):
        return [each for item in value for each in (answers_in(item, aliases=False) if _is_object(item) else [item])]
    if _is_object(value):
        return [each for key, item in value if key in _KEYS and item for each in answers_in(item, aliases=False)]
    if not isinstance(value, str):
        return [value]
    text = value.strip()
    if (found := _WHOLE_LIST.fullmatch(text)) and (aliases or regex.search(_QUOTED, text)):
        return [_unquoted(item) for item in found.captures("item")]
    if text.startswith(("{", "[{")) and (lists := list(_LIST_IN_OBJECT.finditer(text))):
        return [_unquoted(item) for found in lists for item in found.captures("item")]
    if aliases:
        return list(value.split("|"))
    # The text 2.0 may be a version, or the whole number 2 as pandas writes it, so both count.
    return [value, text.removesuffix(".0")] if _WHOLE_NUMBER.fullmatch(text) else [value]


def _is_object(value: Any) -> bool:
    return type(value) is tuple and any(key in _KEYS for key, _ in value)


def _unquoted(item: str) -> str:
    if item[0] not in "\"'“‘":
        return item.removesuffix(".0")
    for parse in (json.loads, ast.literal_eval):
        try:
            with warnings.catch_warnings(action="ignore"):  # about an escape that Python does not know
                return str(parse(item))
        except (ValueError, SyntaxError):
            continue
    return item[1:-1]


def names_type_or_options(heading: str) -> bool:
    return key_of(heading) in (_TYPE, *_OPTIONS)


def _written_type(cells: Cells) -> str | None:
    return next((key_of(text) for heading, text in cells if key_of(heading) == _TYPE), None)


def declared_type(cells: Cells) -> str | None:
    return _TYPES.get(_written_type(cells) or "")


def has_unknown_type(cells: Cells) -> bool:
    return _written_type(cells) not in (None, *_TYPES)


def option_columns(cells: Cells) -> dict[str, str]:
    """The cells of a row that has a column for each option: A, B, C, or option_a and so on."""
    by_letter = {letter: cell for cell in cells if (letter := _option_letter(cell[0]))}
    lettered = dict(by_letter[letter] for letter in takewhile(by_letter.__contains__, LETTERS))
    return lettered if len(lettered) > 1 else {}


@lru_cache(maxsize=1024)
def _option_letter(heading: str) -> str | None:
    return found[1].upper() if (found := _ONE_OPTION.fullmatch(key_of(heading))) else None


def options_in(cells: Sequence[tuple[str, str]], answers: Sequence[str]) -> tuple[str, ...]:
    """Gives a row's options, and raises if its gold answer names none of them, or could name two."""
    if (cell := next((text for heading, text in cells if key_of(heading) in _OPTIONS), None)) is None:
        options = tuple(" ".join(text.split()) for text in option_columns(cells).values())
        # Columns called A and B may be about something else.
        if not options or not any(right_letter(gold, options) for gold in answers):
            return ()
    elif not (options := _listed(cell)):
        return ()
    if not 2 <= len(options) <= len(LETTERS):
        raise InputError(
            f"A question has 2 to {len(LETTERS)} options, and this has {len(options)}. Put | between them."
        )
    if answers and not any(right_letter(gold, options) for gold in answers):
        last = LETTERS[len(options) - 1]
        raise InputError(f"The answer {reprlib.repr(answers[0])} is no option's text, nor a letter from A to {last}.")
    for gold in set(answers) & set(options):
        if (spelled := LETTERS[options.index(gold)]) != (letter := right_letter(gold, options)):
            other = options[LETTERS.index(str(letter))]
            raise InputError(
                f'The answer "{gold}" may be two options. Write "{spelled}. {gold}" or "{letter}. {other}".'
            )
    return options


def _listed(cell: str) -> tuple[str, ...]:
    """Reads options from a list, an object by letter, or a text with letters, bars or line breaks between them."""
    items = answers_in(cell, aliases=True)
    if cell.startswith("{") and len(items) == 1:
        with suppress(ValueError, SyntaxError, AttributeError, RecursionError):
            items = [str(option) for _, option in sorted(ast.literal_eval(cell).items())]
    lines = [" ".join(item.split()) for item in (cell.splitlines() if items == [cell] else items) if item.strip()]
    lettered = listed_options("\n".join(lines))
    return (
        lettered
        if lettered and len(lines) in (1, len(lettered)) and regex.match(r"\(?[Aa][.):]", lines[0])
        else tuple(lines)
    )
