"""How people type in chat, which word lists made from edited text understate."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache

import numpy as np

from canvas_core.data_files import ASSETS
from canvas_core.tagging.spelling import Floats

RESPELLED_WORDS = 5_000  # the most frequent
CHAT_WORD = 2e-4  # added to the frequency of each word in assets/tagging/chat

_SLANG = ASSETS / "tagging" / "chat"
# Indonesian and Malay chat drops the first vowel of common words, or all of them.
_NO_VOWELS = [(0.005, r"(?m)^(.[^aeiou\n]*)[aeiou]", r"\1"), (0.03, r"\B[aeiou]", "")]
# By list: a share of each word's frequency, and the substitution that it goes to.
_RESPELLINGS = {
    "es": [
        (0.01, r"qu(?=[eiéí])|c(?=[aouáóúlr])", "k"),  # kiero
        (0.02, r"(?<=[aií])d(?=os?\b)", ""),  # cansao
        (0.01, r"\bh", ""),  # aces
        (0.005, r"v", "b"),
        (0.005, r"b", "v"),
        (0.01, r"z|c(?=[eiéí])", "s"),
        (0.005, r"ll", "y"),
    ],
    "id": _NO_VOWELS,
    "ms": _NO_VOWELS,
}
# Writers of these drop some accents and keep others.
_ACCENTS_DROPPED = {"es": 0.3, "pt": 0.1, "fr": 0.05}
# Writers of these type a whole text with accents or without.
_ALL_ACCENTS_DROPPED = {"vi": 0.5} | dict.fromkeys(("cs", "hu", "lt", "lv", "pl", "ro", "sh", "sk", "sl", "tr"), 0.3)
_UNACCENTED = {
    code: unicodedata.normalize("NFD", chr(code))[0] for code in (*range(0xC0, 0x250), *range(0x1E00, 0x1F00))
} | str.maketrans("đıł", "dil")

_STRETCH = re.compile(r"(.)\1{2,}|(.)\2$")
# Laughter is typed carelessly, so each kind is read as one spelling.
_LAUGHTER = {
    "jajaja": re.compile(r"(?=(?:[^j]*j){3})[jaeiskh]+"),
    "hahaha": re.compile(r"(?=(?:[^h]*h){3})[hae]+"),
    "wkwk": re.compile(r"(?=(?:[^w]*w){2})(?=.*k)[wkao]+"),
}


def chat_spellings(
    name: str, words: list[str], frequencies: Floats, *, slang: bool
) -> Iterator[tuple[list[str], Floats]]:
    """Further entries for one of wordfreq's lists, with their frequencies."""
    words, frequencies = words[:RESPELLED_WORDS], frequencies[:RESPELLED_WORDS]
    text = "\n".join(words)  # one string is much faster than many
    styles = [(share, re.sub(pattern, typed, text)) for share, pattern, typed in _RESPELLINGS.get(name, [])]
    if name in _ACCENTS_DROPPED:
        styles.append((_ACCENTS_DROPPED[name], text.translate(_UNACCENTED)))
    for share, respelled in styles:
        typed = respelled.split("\n")
        changed = [index for index, word in enumerate(words) if typed[index] != word]
        yield [typed[index] for index in changed], share * frequencies[changed]
    if slang and has_slang(name):
        typed = (_SLANG / f"{name}.txt").read_text(encoding="utf-8").split()
        yield typed, np.full(len(typed), CHAT_WORD)


def unaccented_spellings(name: str, words: list[str], frequencies: Floats) -> tuple[list[str], Floats] | None:
    """Further entries for a text that is typed without any accents, in the languages where that is common."""
    if name not in _ALL_ACCENTS_DROPPED:
        return None
    accented = [index for index, word in enumerate(words[: 2 * RESPELLED_WORDS]) if not word.isascii()]
    typed = "\n".join(words[index] for index in accented).translate(_UNACCENTED).split("\n")
    return typed, _ALL_ACCENTS_DROPPED[name] * frequencies[accented]


@cache
def has_slang(name: str) -> bool:
    return (_SLANG / f"{name}.txt").exists()


def plainer_forms(word: str) -> list[str]:
    """What a stretched word or a laugh may stand for: "goooal" for "goal" or "gooal"."""
    forms = [laugh for laugh, pattern in _LAUGHTER.items() if pattern.fullmatch(word)]
    if _STRETCH.search(word):
        forms += [_STRETCH.sub(kept, word) for kept in (r"\1\2", r"\1\1\2")]
    return forms
