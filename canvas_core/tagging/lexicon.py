"""Each language's word frequencies and spelling model, with the spellings of chat. They load on first use."""

import re
import threading
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import chain, compress, islice

import numpy as np
import wordfreq
from numpy.typing import NDArray

from canvas_core.data_files import ASSETS
from canvas_core.tagging.catalogue import UNDETERMINED, language
from canvas_core.tagging.romanised import is_romanised, romanisations
from canvas_core.tagging.spelling import Floats, SpellingModel

RESPELLED_WORDS = 5_000  # the most frequent
CHAT_WORD = 2e-4  # added to the frequency of each word in assets/tagging/chat

_SLANG = ASSETS / "tagging" / "chat"
# Indonesian and Malay chat drops the first vowel of common words, or all of them.
_NO_VOWELS = [(0.005, r"(?m)^(.[^aeiou\n]*)[aeiou]", r"\1"), (0.03, r"\B[aeiou]", "")]
# For each word list: a share of a word's frequency, and the respelling that this share goes to.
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

Keys = NDArray[np.int64]

MOST_WORDS = 200_000
SPELLING_SAMPLE = 20_000  # the most frequent words, from which a spelling model learns
# Every list holds some English. These words measure how much, and a multiple of that is taken out.
ENGLISH_PROBES = ("with", "that", "which", "have", "they", "this", "would", "from", "about")
ENGLISH_MARGIN = 10.0
ENGLISH_KEPT = 0.1
UNLISTED = 0.015  # the share of running words that a list of wordfreq lacks, but that are spelled like the language
RAREST_RESPELLED = 6e-6  # the frequency down to which a list of wordfreq is put into Latin letters
EVERYDAY_WORD = 2e-4  # the least frequency of a word in a romanised language's own list
COUNTED_SHARE, COUNT_DISCOUNT = 0.15, 0.7  # for words counted in public text, which is about one topic
TELLING_WORD = 3e-3  # the frequency of a word that gives away a language which we do not know
RELATIVE_SHARE, RELATIVE_CAP = 0.3, 1e-4  # Gujarati has many of Hindi's nouns, and none of its grammar

_LOADING = threading.RLock()  # so that two first requests do not both build every table


def chat_spellings(
    name: str, words: list[str], frequencies: Floats, *, slang: bool
) -> Iterator[tuple[list[str], Floats]]:
    """Yields the spellings and slang of chat, with their frequencies, to add to one of wordfreq's lists."""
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


def keys_of(words: Sequence[str]) -> Keys:
    return np.fromiter(map(hash, words), dtype=np.int64, count=len(words))


class Frequencies:
    """A word list as sorted 64-bit hashes, at a tenth of a dict's memory. Repeated words add up."""

    def __init__(self, keys: Keys, frequencies: Floats) -> None:
        self._keys, places = np.unique(keys, return_inverse=True)
        self._values = np.bincount(places, weights=frequencies).astype(np.float32)

    def of(self, keys: Keys) -> Floats:
        places = np.minimum(self._keys.searchsorted(keys), len(self._keys) - 1)
        return np.where(self._keys[places] == keys, self._values[places], 0.0)

    def entries(self) -> tuple[Keys, Floats]:
        return self._keys, self._values.astype(np.float64)


@dataclass(frozen=True, slots=True)
class Lexicon:
    frequencies: Frequencies
    spelling: SpellingModel | None  # None for a short list, which has too few words to learn from
    unaccented: Frequencies | None = None  # to add where a text has none of the language's accented words
    unlisted: float = UNLISTED
    endings: frozenset[str] = frozenset()  # that its writers also put on English words


def has_lexicon(code: str, script: str) -> bool:
    return _in_wordfreq(code, script) or is_romanised(code, script) or f"{code}-{script}" in _short_lists()


def lexicon(code: str, script: str, *, large: bool = False) -> Lexicon:
    """Gives a language's word list in a script. `large` adds any slang and rare words, which English always has."""
    with _LOADING:
        if _in_wordfreq(code, script):
            name = language(code).wordfreq or ""
            return _from_wordfreq(name, large=(large or code == "en") and (name in _files("large") or has_slang(name)))
        if is_romanised(code, script):
            return _romanised(romanisations()[code].same_as or code)
        return _from_short_list(f"{code}-{script}")


def _in_wordfreq(code: str, script: str) -> bool:
    entry = language(code)
    return entry.wordfreq is not None and script == entry.scripts[0]


@cache
def _files(size: str) -> dict[str, str]:
    return wordfreq.available_languages(size)


@cache
def _short_lists() -> frozenset[str]:
    return frozenset(path.stem for path in (ASSETS / "tagging" / "words").glob("*.txt"))


def short_list(name: str) -> tuple[list[str], Floats]:
    """A list that ships with the package, with frequencies from its order by Zipf's law."""
    words = (ASSETS / "tagging" / "words" / f"{name}.txt").read_text(encoding="utf-8").split()
    return words, np.full(len(words), TELLING_WORD) if name.startswith(UNDETERMINED) else _by_rank(len(words))


def _by_rank(count: int) -> Floats:
    return 0.12 / (np.arange(count) + 4)


def wordfreq_list(name: str, size: str) -> tuple[list[str], Floats]:
    # Not get_frequency_dict: that keeps every string of every list alive. Band n is n centibels below 1.
    bands = wordfreq.read_cBpack(_files(size)[name])
    frequencies = np.repeat(10.0 ** (-np.arange(len(bands)) / 100), [len(band) for band in bands])
    return list(islice(chain.from_iterable(bands), MOST_WORDS)), frequencies[:MOST_WORDS]


@lru_cache(maxsize=80)
def _from_wordfreq(name: str, *, large: bool) -> Lexicon:
    words, frequencies = wordfreq_list(name, "large" if large and name in _files("large") else "small")
    keys = keys_of(words)
    sample = words[:SPELLING_SAMPLE]
    if name != "en":
        # Only the frequent words are held against English: among the rest, loans weigh next to nothing.
        head = frequencies[:SPELLING_SAMPLE]
        english, probes = lexicon("en", "Latin").frequencies, keys_of(ENGLISH_PROBES)
        in_english = english.of(keys[:SPELLING_SAMPLE])
        sample = list(compress(sample, (head > in_english).tolist()))
        share = np.median([frequencies[keys == probe].sum() for probe in probes] / english.of(probes))
        np.maximum(head - ENGLISH_MARGIN * share * in_english, ENGLISH_KEPT * head, out=head)
    bare = unaccented_spellings(name, words, frequencies)
    for typed, weights in chat_spellings(name, words, frequencies, slang=large):
        keys, frequencies = np.concatenate([keys, keys_of(typed)]), np.concatenate([frequencies, weights])
    return Lexicon(
        Frequencies(keys, frequencies),
        SpellingModel([word for word in sample if " " not in word]),
        Frequencies(keys_of(bare[0]), bare[1]) if bare else None,
    )


@lru_cache(maxsize=80)
def _from_short_list(name: str) -> Lexicon:
    words, frequencies = short_list(name) if name in _short_lists() else ([""], np.zeros(1))
    return Lexicon(Frequencies(keys_of(words), frequencies), None)


@cache
def _romanised(code: str) -> Lexicon:
    """Builds a language's list in Latin letters: its everyday words, and wordfreq's respelled, as people type them."""
    entry = romanisations()[code]
    words = list(dict.fromkeys(entry.words.split()))
    frequencies = entry.words_share * np.maximum(_by_rank(len(words)), EVERYDAY_WORD)
    twins = [word for twin in romanisations().values() if twin.same_as == code for word in twin.telling.split()]
    words, frequencies = words + twins, np.append(frequencies, np.full(len(twins), EVERYDAY_WORD))
    if counted := entry.counts.split():
        counts = np.array(counted[1::2], dtype=float) - COUNT_DISCOUNT
        words, frequencies = words + counted[::2], np.append(frequencies, COUNTED_SHARE * counts / counts.sum())
    if entry.wordfreq:
        native, weights = wordfreq_list(language(code).wordfreq or "", "small")
        respelled = entry.respelled(native[: np.count_nonzero(entry.wordfreq * weights > RAREST_RESPELLED)])
        kept = np.flatnonzero(list(map(bool, respelled)))
        words, frequencies = [*words, *filter(None, respelled)], np.append(frequencies, entry.wordfreq * weights[kept])
    words, frequencies = entry.typed(words, frequencies)
    listed = Frequencies(keys_of(words), frequencies)
    if entry.relative:
        keys, borrowed = _romanised(entry.relative).frequencies.entries()
        borrowed = RELATIVE_SHARE * np.minimum(borrowed, RELATIVE_CAP)
        listed = Frequencies(np.append(keys_of(words), keys), np.append(frequencies, borrowed))
    spelling = SpellingModel([word for word in dict.fromkeys(words) if word])
    return Lexicon(listed, spelling, unlisted=entry.unlisted, endings=frozenset(entry.endings.split()))
