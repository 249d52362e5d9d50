"""Languages that people type in Latin letters instead of their own script. Each is one file of data."""

import re
import tomllib
import unicodedata
from collections.abc import Sequence
from functools import cache
from itertools import compress
from operator import ne
from typing import NamedTuple

import numpy as np
import regex

from canvas_core.data_files import ASSETS
from canvas_core.tagging.spelling import Floats

FOLDER = ASSETS / "tagging" / "romanised"
RAREST_SPELLING = 2e-6  # a frequency. Rarer ones are left to the spelling model


class Romanisation(NamedTuple):
    """One language's file. The README beside the files explains the fields."""

    words: str = ""
    cost: float = 2.5
    words_share: float = 0.8
    endings: str = ""
    habits: Sequence[tuple[float, str, str]] = ()
    unlisted: float = 0.5
    wordfreq: float = 0.0
    letters: str = ""
    sounds: Sequence[tuple[str, str]] = ()
    relative: str | None = None
    same_as: str | None = None
    telling: str = ""
    counts: str = ""  # from the file of the same name that ends in .counts

    def respelled(self, words: Sequence[str]) -> list[str]:
        """Spells words of the language's own script in Latin letters. A word with any other letter becomes ""."""
        letters = dict(pair.split("=") for pair in self.letters.split())
        text = unicodedata.normalize("NFC", "\n".join(words))
        text = regex.sub(rf"(?m)^.*[^{''.join(letters)}\n].*$", "", text).translate(str.maketrans(letters))
        for pattern, replacement in self.sounds:
            text = regex.sub(pattern, replacement, text)
        return text.split("\n")

    def typed(self, words: list[str], frequencies: Floats) -> tuple[list[str], Floats]:
        """Divides each word's frequency among its spellings. Habits add up, so one spelling may show several."""
        for share, pattern, replacement in self.habits:
            places = np.flatnonzero((share * frequencies > RAREST_SPELLING) | (share == 1))
            some = [words[place] for place in places.tolist()]
            changed = re.sub(pattern, replacement, "\n".join(some)).split("\n")  # one string is much faster than many
            if share == 1:
                words = changed
                continue
            differs = list(map(ne, some, changed))
            words = [*words, *compress(changed, differs)]
            frequencies = np.append(frequencies, share * frequencies[places[differs]])
            frequencies[places[differs]] *= 1 - share
        return "\n".join(words).lower().split("\n"), frequencies


@cache
def romanisations() -> dict[str, Romanisation]:
    counts = {path.stem: path.read_text(encoding="utf-8") for path in FOLDER.glob("*.counts")}
    return {
        path.stem: Romanisation(**tomllib.loads(path.read_text(encoding="utf-8")), counts=counts.get(path.stem, ""))
        for path in sorted(FOLDER.glob("*.toml"))
    }


def is_romanised(code: str, script: str) -> bool:
    return script == "Latin" and code in romanisations()


def twin_of(code: str, words: Sequence[str]) -> str:
    """Of the languages that share a list, gives the one with most telling words: "mulk" is Urdu, and "desh" Hindi."""
    twins = [code, *(other for other, entry in romanisations().items() if entry.same_as == code)]
    return max(twins, key=lambda twin: sum(map(_telling(twin).__contains__, words)))


@cache
def _telling(code: str) -> frozenset[str]:
    return frozenset(romanisations()[code].telling.split())
