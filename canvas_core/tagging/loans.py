"""English words are in every other word list, because people insert them. This gives them back to English."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from canvas_core.tagging.likelihoods import ENGLISH_ENDINGS, Likelihoods
from canvas_core.tagging.spelling import Floats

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

# A word loses its claim to the other language when it is about as frequent in English, the more so when it is spelled
# like English.
OFFSET, SLOPE, SPELLING = 2.0, 0.4, 0.8
RARITY = 3e-7  # rarer English words are seldom inserted
NEVER_A_LOAN = 5e-4  # French "a" and German "was" are too frequent to have come from English
# Nats for English beside the languages whose speakers insert it most freely.
READINESS = {"id": 0.6, "ms": 0.6}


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
    inflected = sum(table.look_up([word + ending for word in words], "en") for ending in ENGLISH_ENDINGS)
    stems = [table.look_up([word.removesuffix(ending) for word in words], "en") for ending in ENGLISH_ENDINGS]
    return (np.max(stems, axis=0) > COMMON_STEM) | (inflected > INFLECTED_SHARE * table.look_up(words, "en"))


def never_loans(words: Sequence[str], code: str, table: Likelihoods) -> NDArray[np.bool_]:
    """The words that are a language's own, however English they look."""
    return naturalised(words, code, table) | (table.listed[table.row(code)] > NEVER_A_LOAN)


def claim_of_english(code: str, table: Likelihoods, odds: Floats, look: Floats) -> Floats:
    """Gives each word's evidence for being English, in nats.

    `odds` and `look` are the log-odds of `code` against English, by frequency and by spelling.
    """
    english = table.listed[table.row("en")]
    loan = np.logaddexp(0, -(OFFSET + SLOPE * odds + SPELLING * look)) * english / (english + RARITY)
    return loan + READINESS.get(code, 0)
