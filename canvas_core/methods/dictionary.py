"""A word of any language, looked up among the source language's commonest words by its meaning and its sound.

Small chat models understand few words of many languages. A small embedder knows more, and a borrowed word or a name
can be recognised by its sound alone.
"""

import logging
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import regex
import wordfreq
from anyascii import anyascii
from numpy.typing import NDArray
from scipy.special import softmax

from canvas_core.disk_cache import cached_arrays
from canvas_core.engine.hub import EMBEDDER, load_embedder, locate
from canvas_core.errors import ModelError
from canvas_core.progress import OnProgress, Progress
from canvas_core.tagging import language_name
from canvas_core.tagging.catalogue import language
from canvas_core.tagging.sounds import consonants

log = logging.getLogger(__name__)

Floats = NDArray[np.float32]

WORDS = 30_000
# Words above this Zipf frequency, such as "the" and "of", are left out: they lie near every word that the embedder does
# not know.
_FUNCTION_WORDS_FROM = 6.1
# These are kept so that other languages’ question words match them. They are never given, being mixed up too often.
_QUESTION_WORDS = {"who", "what", "when", "where", "which", "how"}
_BY_MEANING, _BY_SOUND = 8, 12
_NEIGHBOURS = 10
# One for each column of `Dictionary.candidates`. `python -m benchmarks.dictionary` fits them on dev rows.
WEIGHTS = np.array([-1.6, 9.5, 13.3, -4.6, -16.8, 18.5, 1.1, -0.1, 2.8, -12.3, -11.3, 0.6, 5.6])
# Vectors are stored as whole multiples of this, which moves a cosine by about 0.001 and makes the file small.
_STEP = 0.004
_WORDS_BETWEEN_REPORTS = 1024
_MOST_KEPT = 2  # beside English's

_LOADED: dict[str, "Dictionary | None"] = {}
# One lock for each source language, so that a new language holds up nobody else.
_LOCKS: dict[str, threading.Lock] = {}
if hasattr(os, "register_at_fork"):
    # A ZeroGPU worker would wait for ever for a lock that one of the server's threads held.
    os.register_at_fork(after_in_child=_LOCKS.clear)


class Entry(NamedTuple):
    word: str
    probability: float


class Dictionary:
    def __init__(
        self, words: Sequence[str], zipf: Sequence[float], embedder: Any, key: str, report: Callable[[float], None]
    ) -> None:
        """Indexes the words, and reports the share that is done.

        `key` says which words and which embedder these are, for the copy of their vectors on disk.
        """
        self._words, self._zipf, self._embedder, self.key = words, np.array(zipf, np.float32), embedder, key
        index = cached_arrays("dictionary", key, partial(self.index, report))
        self._vectors, self._crowding = index["steps"] * np.float32(_STEP) + index["mean"], index["crowding"]
        self._sounding: dict[str, list[int]] = defaultdict(list)
        for place, word in enumerate(words):
            self._sounding[_sound(word)].append(place)

    def look_up(self, words: Sequence[str]) -> list[Entry]:
        """Each word's likeliest translation. "None of these" takes part of the probability."""
        entries = []
        for found, features in self.candidates(words):
            shares = softmax(np.append(features @ WEIGHTS, 0))[:-1]
            best = found[shares.argmax()]
            entries.append(Entry(best, 0.0 if best in _QUESTION_WORDS else float(shares.max())))
        return entries

    def candidates(self, words: Sequence[str]) -> list[tuple[list[str], Floats]]:
        """Gives each word's possible translations, by meaning and by sound, with the features that score them."""
        vectors = self._embedded(words)
        return [self._candidates(word, self._vectors @ vector) for word, vector in zip(words, vectors, strict=True)]

    def _candidates(self, word: str, cosines: Floats) -> tuple[list[str], Floats]:
        sound, spelling = _sound(word), _spelling(word)
        alike = self._sounding.get(sound, [])[:_BY_SOUND] if len(sound) > 1 else []
        nearest = np.argsort(self._crowding / 2 - cosines - self._zipf / 25)[:_BY_MEANING]
        places = list(dict.fromkeys([*nearest.tolist(), *alike]))
        found, cosine, zipf = [self._words[place] for place in places], cosines[places], self._zipf[places] / 10
        same = np.array([len(sound) > 1 and _sound(each) == sound for each in found])
        spelled = np.array([SequenceMatcher(None, spelling, _spelling(each)).ratio() ** 2 for each in found])
        ones, behind = np.ones(len(found)), cosine - cosines.max()
        density = np.sort(cosines)[-5 * _NEIGHBOURS :].mean()
        general: list[Any] = [ones, cosine, behind, density * ones, self._crowding[places], zipf, spelled]
        by_sound: list[Any] = [ones, min(len(sound), 6) / 6 * ones, behind, zipf, spelled, self._crowding[places]]
        return found, np.stack([*general, *(same * each for each in by_sound)], axis=1).astype(np.float32)

    def index(self, report: Callable[[float], None]) -> dict[str, Any]:
        log.info("Embedding %s words for the dictionary. This is done once.", f"{len(self._words):,}")
        # Words with as many tokens as each other need no padding, which would be half of the work.
        order = np.argsort([len(ids) for ids in self._embedder.tokenizer(list(self._words))["input_ids"]])
        embedded = []
        for done in range(0, len(order), _WORDS_BETWEEN_REPORTS):
            report(done / len(order))
            embedded.append(self._embedded([self._words[at] for at in order[done : done + _WORDS_BETWEEN_REPORTS]]))
        vectors = np.concatenate(embedded)[order.argsort()]
        # A word with many close neighbours is close to everything, so being close to it says little.
        others, nearest = vectors[::4].T, min(_NEIGHBOURS, len(vectors[::4]) - 1)
        parts = np.array_split(vectors, 1 + len(vectors) // 1000)
        crowding = [np.sort(part @ others)[:, -nearest - 1 : -1].mean(axis=1) for part in parts]
        steps = np.round((vectors - vectors.mean(axis=0)) / _STEP).clip(-127, 127).astype(np.int8)
        return {"steps": steps, "mean": vectors.mean(axis=0), "crowding": np.concatenate(crowding)}

    def _embedded(self, words: Sequence[str]) -> Floats:
        return self._embedder.encode(list(words), batch_size=128, normalize_embeddings=True, show_progress_bar=False)


def dictionary(source: str, on_progress: OnProgress = lambda _: None) -> Dictionary | None:
    """The dictionary into `source`, or None for a language without a word list.

    The first call downloads the embedder. English's index ships with us, and another language's takes about a minute.
    """
    with _LOCKS.setdefault(source, threading.Lock()):
        found = _LOADED[source] if source in _LOADED else _dictionary(source, on_progress)
        _LOADED[source] = found
    for oldest in [code for code in list(_LOADED) if code != "en"][:-_MOST_KEPT]:
        _LOADED.pop(oldest, None)
    return found


def is_loaded(source: str) -> bool:
    return source in _LOADED


def _dictionary(source: str, on_progress: OnProgress) -> Dictionary | None:
    if not (name := language(source).wordfreq) or name in ("zh", "ja", "ko"):
        return None
    frequencies = {word: wordfreq.zipf_frequency(word, name) for word in wordfreq.top_n_list(name, WORDS)}
    words = [
        word
        for word, zipf in frequencies.items()
        if regex.fullmatch(r"[\p{L}\p{M}]{2,}", word) and (zipf < _FUNCTION_WORDS_FROM or word in _QUESTION_WORDS)
    ]
    on_progress(Progress("Fetching an embedder of 0.5 GB"))
    try:
        with _LOCKS.setdefault(EMBEDDER, threading.Lock()):
            revision, embedder = _embedder()
    except ModelError as error:
        raise ModelError(f"The dictionary into {language_name(source)} needs {EMBEDDER}: {error}") from None
    message = f"Preparing the {language_name(source)} dictionary"
    key, zipf = " ".join([EMBEDDER, revision, str(_STEP), *words]), [frequencies[word] for word in words]
    return Dictionary(words, zipf, embedder, key, lambda share: on_progress(Progress(message, share)))


@lru_cache(maxsize=1)
def _embedder() -> tuple[str, Any]:
    revision = locate(EMBEDDER).commit
    # A few words at a time are quick on any CPU, and the GPU's memory is the chat model's.
    return str(revision), load_embedder(EMBEDDER, revision, "cpu")


def _sound(word: str) -> str:
    return "" if regex.search(r"\p{Han}", word) else consonants(word)


def _spelling(word: str) -> str:
    """The word in Latin letters. Empty for Chinese characters, which have no single reading."""
    return "" if regex.search(r"\p{Han}", word) else regex.sub("[^a-z]", "", anyascii(word).lower())
