"""English for the words of a language that people type in Latin letters, however they spell and inflect them.

Each language is one file in assets/lexicon, whose README explains it. Nothing here needs a model.
"""

import re
import tomllib
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from functools import cache, lru_cache

import numpy as np
from anyascii import anyascii
from wordfreq import zipf_frequency

from canvas_core.data_files import ASSETS
from canvas_core.tagging.catalogue import language
from canvas_core.tagging.lexicon import wordfreq_list
from canvas_core.tagging.romanised import romanisations

FOLDER = ASSETS / "lexicon"
LONGEST_PHRASE = 3  # in words
POSSESSIVE, PLURAL = "’s", "s"
# English Zipf frequencies. From the first, a word may be English or a name, so only its very spelling is trusted.
KNOWN_IN_ENGLISH, COMMON_IN_ENGLISH = 2.3, 3.5
_LONGEST_WORD = 40
_SHORTEST_STEM, _SHORTEST_MISSPELT, _LEAST_ALIKE = 3, 6, 0.84
_RESPELLED_WORDS = 20_000
# What a stem may have lost before an ending: "aandu" and "il" make "aandil".
_LOST = ("", "u", "a", "m", "am")
# Spellings that stand for one sound in all of these languages.
_ALIKE = [
    ("zh", "l"),
    ("ph", "f"),
    ("ee", "i"),
    ("oo", "u"),
    ("ou", "au"),
    ("w", "v"),
    ("q|ck", "k"),
    ("z", "j"),
    (r"(?<=[^aeiou\s])h+", ""),
    (r"\by(?=[ei])", ""),
    (r"ea|ae|ey\b", "e"),
]
_DOUBLED = re.compile(r"(.)\1+")


class Lexicon:
    def __init__(self, entries: str, alike: Sequence[tuple[str, str]] = (), aligned: str = "") -> None:
        """Of two entries with one spelling, the first holds. Those that are `aligned` come last."""
        self._alike = alike
        self._spelled: dict[str, str] = {}
        self._stems: dict[str, str] = {}
        self._endings: dict[str, str] = {}
        self.doubtful: dict[str, str] = {}  # question words that are spelled like other words
        for english, spelling in _pairs(entries):
            if english.startswith("-"):
                self._endings.setdefault(spelling, english[1:])
            elif spelling.startswith("?"):
                self.doubtful[spelling[1:]] = english
            else:
                for form in dict.fromkeys([spelling.replace("_", " "), spelling.replace("_", "")]):
                    if form.endswith("*"):
                        self._stems.setdefault(self._loosely(form[:-1]), english)
                    else:
                        self._spelled.setdefault(form, english)
        written = list(reversed(self._spelled.items()))
        self._sounded = {sounded(spelling): english for spelling, english in written}
        self._loose = {self._loosely(spelling): english for spelling, english in written}
        self._aligned = {spelling: english for english, spelling in _pairs(aligned)}

    def lists(self, word: str) -> bool:
        return word in self._spelled

    def english(self, words: str, *, guess: bool = True) -> str | None:
        """Gives the English for a lower-case word or phrase, "" for one that English does without, or None.

        With `guess`, a verb is known by its stem alone, and a word by a near spelling.
        """
        if words in self._spelled:
            return self._spelled[words]
        if len(words) > _LONGEST_WORD or all(map(is_english, words.split())):
            return None
        return next((found for found in self._readings(words, guess) if found is not None), None)

    def _readings(self, words: str, guess: bool) -> Iterator[str | None]:
        """Yields each way to read it, the surest first."""
        splits, phrase = list(self._splits(words)), " " in words
        yield self._sounded.get(sounded(words))
        borrowed = [(stem, ends) for stem, ends in splits if not phrase and len(words) - len(stem) > 1]
        # "Peru" is also Tamil for "name". With a capital, which rules out guessing, it is the country.
        common = [(stem, ends) for stem, ends in borrowed if len(stem) > _SHORTEST_STEM and _is_common(stem)]
        yield from (_inflected(stem, ends) for stem, ends in common if not (guess and self.lists(stem)))
        yield self._loose.get(self._loosely(words))
        for listed, spell in ((self._sounded, sounded), (self._loose, self._loosely)):
            for stem, ends in splits:
                if self.lists(stem) or not is_english(stem):
                    yield _inflected(next(filter(None, (listed.get(spell(stem + x)) for x in _LOST)), None), ends)
        key = self._loosely(words)
        verbs = [key[:length] for length in range(len(key), key.rfind(" ") + 2, -1) if guess]
        yield from (self._stems.get(stem) for stem in verbs if len(stem) > _SHORTEST_STEM)
        if phrase:
            return
        yield from (_inflected(stem, ends) for stem, ends in borrowed if is_english(stem) and _is_long(stem))
        yield self._aligned.get(words)
        if guess and len(key) >= _SHORTEST_MISSPELT:
            near = get_close_matches(key, [each for each in self._loose if each[0] == key[0]], 1, _LEAST_ALIKE)
            yield from map(self._loose.get, near)
        yield from (self._stems.get(stem) for stem in verbs if len(stem) == _SHORTEST_STEM)
        # A long ending gives itself away even on a name that English does not know.
        yield from (_inflected(stem, ends) for stem, ends in borrowed if len(words) - len(stem) > 2 and ends[-1])

    def _splits(self, words: str) -> Iterator[tuple[str, tuple[str, ...]]]:
        """Yields each stem that is left without one ending, then without two, with the endings' English."""
        once = [(stem, (ending,)) for stem, ending in self._without_ending(words)]
        yield from once
        for part, last in once:
            yield from (
                (stem, (ending, *last)) for stem, ending in self._without_ending(part) if ending in ("", PLURAL)
            )

    def _without_ending(self, words: str) -> Iterator[tuple[str, str]]:
        for cut in range(len(words) - 1, words.rfind(" ") + _SHORTEST_STEM, -1):
            if words[cut:] in self._endings:
                yield words[:cut], self._endings[words[cut:]]

    def _loosely(self, words: str) -> str:
        return _respelled(sounded(words), self._alike)


def _pairs(entries: str) -> Iterator[tuple[str, str]]:
    for entry in filter(str.strip, re.split(r"[;\n]", entries)):
        english, spellings = entry.split("=")
        yield from ((english.strip(), spelling) for spelling in spellings.split())


def _inflected(noun: str | None, endings: Sequence[str]) -> str | None:
    for ending in filter(None, endings) if noun else ():
        noun = f"{noun}{ending}" if ending in (POSSESSIVE, PLURAL) else f"{noun} {ending}"
    return noun


def _is_common(word: str) -> bool:
    return zipf_frequency(word, "en") >= COMMON_IN_ENGLISH


def _is_long(stem: str) -> bool:
    """Whether an English stem is unlikely to be there by chance, as "Eff" is in "Effil"."""
    return len(stem) > _SHORTEST_STEM or _is_common(stem)


def is_english(word: str) -> bool:
    return zipf_frequency(word, "en") >= KNOWN_IN_ENGLISH


def sounded(words: str) -> str:
    """One spelling for the many ways to type a word: "dhaan" and "dan" come out the same."""
    return _respelled(words, _ALIKE)


def _respelled(words: str, rules: Sequence[tuple[str, str]]) -> str:
    for pattern, replacement in rules:
        words = re.sub(pattern, replacement, words)
    return _DOUBLED.sub(r"\1", words)


@cache
def lexicon_languages() -> tuple[str, ...]:
    return tuple(sorted(path.stem for path in FOLDER.glob("*.toml")))


@cache
def lexicon(code: str) -> Lexicon:
    aligned = FOLDER / f"{code}.aligned"
    written = tomllib.loads((FOLDER / f"{code}.toml").read_text(encoding="utf-8"))
    return Lexicon(**written, aligned=aligned.read_text(encoding="utf-8") if aligned.exists() else "")


def in_own_script(word: str, code: str) -> str | None:
    """Gives the commonest word in the language's own script that sounds like this one, for the dictionary."""
    return _own_spellings(code).get(sounded(anyascii(word).lower()))


@lru_cache(maxsize=4)
def _own_spellings(code: str) -> dict[str, str]:
    entry = romanisations()[code]
    if not entry.wordfreq:
        return {}
    words = wordfreq_list(language(code).wordfreq or "", "small")[0][:_RESPELLED_WORDS]
    # Without frequencies, only the habits that always hold apply, so each word keeps its place.
    typed, _ = entry.typed(entry.respelled(words), np.zeros(len(words)))
    return dict(zip(reversed(sounded("\n".join(typed)).split("\n")), reversed(words), strict=True))
