"""A language inflects its own words, but seldom names and fresh loans: "tropicales", but no "weekendes"."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from canvas_core.tagging.likelihoods import Likelihoods

INFLECTED_SHARE = 0.025  # of the word's own frequency
COMMON_STEM = 1e-5
SHORTEST = 5  # a shorter word plus an ending is too often another word
# The plural in -s is left out, because loans take it too.
_NATIVE_ENDINGS = {
    "de": ("en", "e", "n"),
    "es": ("es", "mente"),
    "fr": ("e", "es", "ement"),
    "nl": ("en", "e"),
    "pt": ("es", "mente"),
}
_ENGLISH_ENDINGS = ("s", "es", "ed", "ing", "ly")


def naturalised(words: Sequence[str], code: str, table: Likelihoods) -> NDArray[np.bool_]:
    """Which words take a language's own endings, in forms that English does not have."""
    inflected = np.zeros(len(words))
    for ending in _NATIVE_ENDINGS.get(code, ()):
        forms = [word + ending for word in words]
        inflected += np.maximum(table.look_up(forms, code) - table.look_up(forms, "en"), 0)
    long = np.array([len(word) >= SHORTEST for word in words])
    return long & (inflected > INFLECTED_SHARE * table.look_up(words, code))


def inflects_in_english(words: Sequence[str], table: Likelihoods) -> NDArray[np.bool_]:
    """Which words take an English ending, or are a common word with one: "Classics", but not "Jacksonville"."""
    inflected = sum(table.look_up([word + ending for word in words], "en") for ending in _ENGLISH_ENDINGS)
    stems = [table.look_up([word.removesuffix(ending) for word in words], "en") for ending in _ENGLISH_ENDINGS]
    return (np.max(stems, axis=0) > COMMON_STEM) | (inflected > INFLECTED_SHARE * table.look_up(words, "en"))
