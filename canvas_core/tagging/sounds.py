"""How alike two words sound, across scripts. An encoder knows few transliterated names, and this finds them."""

import unicodedata
from difflib import SequenceMatcher
from functools import lru_cache

import regex

# Consonants that transliteration confuses share a class. Vowels, h, w and y come and go, so they are left out.
_CLASSES = str.maketrans("bfvgqcxzjdlm", "pppkkkssstrn", "aeiouhwy")
_SOFT_C = regex.compile(r"c(?=[eiy]|h(?![lr]))")
# A letter's Unicode name begins with its sound: DEVANAGARI LETTER KA, ARABIC LETTER SEEN, CYRILLIC LETTER EM.
_NAMED = regex.compile(r"(?:LETTER|SEONG) (?:SMALL |FINAL |SSANG)?(?:E(?=[A-Z]$))?(CH|[A-Z])|A(N)USVARA")
_LEAST_ALIKE = 0.7
_TELLING_CONSONANTS = 4


@lru_cache(maxsize=4096)
def consonants(word: str) -> str:
    letters = unicodedata.normalize("NFD", word).replace("フ", "f")  # which Unicode calls HU
    names = (_NAMED.search(unicodedata.name(letter, "")) for letter in letters)
    sounds = _SOFT_C.sub("s", "".join(found[1] or found[2] for found in names if found).lower())
    return regex.sub(r"(.)\1+", r"\1", sounds.translate(_CLASSES))


def likeness(ours: str, theirs: str) -> float:
    """Gives how alike two results of `consonants` are, from 0 to 1. Short ones match by chance, so count for less."""
    shorter = min(len(ours), len(theirs))
    if shorter < 2 or (alike := SequenceMatcher(None, ours, theirs).ratio()) < _LEAST_ALIKE:
        return 0
    return alike**2 * min(1, shorter / _TELLING_CONSONANTS)
