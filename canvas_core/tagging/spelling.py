"""How a language spells: which letters it has, and how likely a word is that its list does not have."""

import tomllib
from collections.abc import Sequence
from functools import cache

import numpy as np
import regex
from numpy.typing import NDArray

from canvas_core.data_files import ASSETS
from canvas_core.tagging.catalogue import UNDETERMINED

Floats = NDArray[np.float64]

ORDER = 4
SMOOTHING = 12.0  # pseudo-counts given to the next shorter context
UNSEEN_CHARACTER = 1e-4
# Counts live in a hashed table, so that a model is built in milliseconds and read by plain indexing.
_TABLE_BITS = 19
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
# Modifier letters, such as the ʻ of Uzbek and the Arabic tatweel, are closer to punctuation.
_LETTER = regex.compile(r"[\p{Ll}\p{Lo}]")


class Ngrams:
    """The table slot of every n-gram of some words. Spaces mark each word's start and end."""

    def __init__(self, words: Sequence[str]) -> None:
        padding = " " * (ORDER - 1)
        text = padding + padding.join(words) + " "
        characters = np.frombuffer(text.encode("utf-32-le"), dtype=np.uint32).astype(np.uint64)
        is_letter = characters != ord(" ")
        self.positions = np.flatnonzero(is_letter | np.roll(is_letter, 1))  # each letter and each word's end
        lengths = np.fromiter(map(len, words), dtype=np.int64, count=len(words)) + 1
        self.word_starts = np.cumsum(lengths) - lengths
        self.slots = []  # [order][position of the n-gram's last character]
        hashes = np.zeros_like(characters)
        for _ in range(ORDER):
            hashes = np.roll(hashes ^ (hashes >> np.uint64(29)), 1)
            hashes ^= characters
            hashes *= _MULTIPLIER
            self.slots.append((hashes >> np.uint64(64 - _TABLE_BITS)).view(np.int64))


class SpellingModel:
    def __init__(self, words: Sequence[str]) -> None:
        ngrams = Ngrams(words)
        self.counts = np.zeros(1 << _TABLE_BITS, dtype=np.int32)
        for slots in ngrams.slots:
            np.add.at(self.counts, slots[ngrams.positions], np.int32(1))
        # The contexts of a first letter are nothing but padding, and occur once a word.
        self.counts[[slots[ORDER - 2] for slots in ngrams.slots[:-1]]] = len(words)
        self.total = len(ngrams.positions)


def log_probabilities(models: Sequence[SpellingModel], words: Sequence[str]) -> Floats:
    """Gives each word's log-probability under each model, [model, word].

    Each order is smoothed toward the one below.
    """
    ngrams = Ngrams(words)
    probability: Floats | float = UNSEEN_CHARACTER
    contexts = np.array([[model.total] for model in models], dtype=np.float32)
    for slots in ngrams.slots:
        counts = np.array([model.counts[slots] for model in models], dtype=np.float32)
        # A hash collision can make an n-gram look more common than its own context.
        seen = np.minimum(counts[:, ngrams.positions], contexts)
        probability = (seen + SMOOTHING * probability) / (contexts + SMOOTHING)
        contexts = counts[:, ngrams.positions - 1]
    return np.add.reduceat(np.log(probability), ngrams.word_starts, axis=1, dtype=np.float64)


def lacks_letters(words: Sequence[str], script: str, codes: Sequence[str]) -> NDArray[np.bool_]:
    """Says, by [language, word], whether a folded word has a letter that the language lacks. "und" lacks none."""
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
