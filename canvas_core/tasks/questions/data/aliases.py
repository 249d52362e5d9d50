"""Several right answers in one cell, in the spellings that data sets and data frames give them."""

import ast
import json
import warnings
from typing import Any

import regex

# The keys that hold answers in SQuAD's and TriviaQA's objects.
_KEYS = ("text", "value", "aliases")
_QUOTED = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|“[^”]*+”|‘[^’]*+’"""
_ITEM = rf"(?:np\.str_\()?(?P<item>{_QUOTED})\)?|(?P<item>-?\d++(?:\.\d++)?)|None|null|nan"
# JSON's and Python's lists, and NumPy's, which has no commas: Python itself would read ['a' 'b'] as ['ab'].
_LIST = rf"\[\s*+(?:(?:{_ITEM})\s*+,?\s*+)*+\]"
_WHOLE_LIST = regex.compile(_LIST)
_LIST_IN_OBJECT = regex.compile(rf"""["'](?:{"|".join(_KEYS)})["']:\s*+(?:(?:array\()?{_LIST}|(?P<item>{_QUOTED}))""")


def answers_in(value: Any, *, aliases: bool) -> list[Any]:
    """An answer's own text may hold a bar or be a list of numbers, so only `aliases` are split at those."""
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
    # As text, 2.0 may be a version or the whole number that pandas wrote so.
    return [value, text.removesuffix(".0")] if regex.fullmatch(r"-?\d+\.0", text) else [value]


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
