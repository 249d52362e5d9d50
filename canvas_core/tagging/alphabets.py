"""Which letters each language has, where several languages share a script."""

import tomllib
from collections.abc import Sequence
from functools import cache

import numpy as np
import regex
from numpy.typing import NDArray

from canvas_core.data_files import ASSETS
from canvas_core.tagging.catalogue import UNDETERMINED

# Modifier letters, such as the ʻ of Uzbek and the Arabic tatweel, are closer to punctuation.
_LETTER = regex.compile(r"[\p{Ll}\p{Lo}]")


def lacks_letters(words: Sequence[str], script: str, codes: Sequence[str]) -> NDArray[np.bool_]:
    """[language, word]: whether a folded word has a letter that the language does not use. "und" has them all."""
    lacking = np.zeros((len(codes), len(words)), dtype=bool)
    if script not in _alphabets():
        return lacking
    alphabets = _alphabets()[script]
    shared = alphabets["shared"]
    rare = frozenset(filter(_LETTER.match, set("".join(words)) - shared))
    columns: dict[frozenset[str], list[int]] = {}
    for column, word in enumerate(words if rare else ()):
        if not rare.isdisjoint(word):
            columns.setdefault(rare.intersection(word), []).append(column)
    for letters, alike in columns.items():
        lacks = [code != UNDETERMINED and not letters <= alphabets.get(code, shared) for code in codes]
        lacking[:, alike] = np.array(lacks)[:, None]
    return lacking


@cache
def _alphabets() -> dict[str, dict[str, frozenset[str]]]:
    tables = tomllib.loads((ASSETS / "tagging" / "alphabets.toml").read_text(encoding="utf-8"))
    return {script: {code: frozenset(letters) for code, letters in table.items()} for script, table in tables.items()}
