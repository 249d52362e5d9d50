"""How likely each word is in each language that is written in its script: log P(word | language)."""

from collections.abc import Collection, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from canvas_core.tagging import arabizi, han, spelling
from canvas_core.tagging.catalogue import UNDETERMINED, catalogue
from canvas_core.tagging.lexicon import UNLISTED, Frequencies, Lexicon, has_lexicon, keys_of, lexicon, plainer_forms
from canvas_core.tagging.romanised import is_romanised, romanisations
from canvas_core.tagging.spelling import Floats, lacks_letters

# Shares of running words in a language with a full list.
STRANGE = 0.001  # spelled like no language in particular
INTERNATIONAL = 0.06  # a name or a term that every language uses
# In a language without one, some words occur in other lists by chance, and many just look like words.
BORROWED, BORROWED_CAP, INVENTED = 0.3, 3e-4, 0.3
STRETCHED = 0.05  # "goooal", as a share of "goal"
A_WORD_OF_ITS_OWN = 1e-5  # "see" is too frequent to be a stretched "se"
NAME_CAP = 1e-4  # no name is more frequent, so "The" and "What" are not taken for names
FOREIGN_LETTER = 6.0  # nats against a word that has a letter which the language lacks
ARABIZI_WORD = 1e-4  # the least frequency of a word that is spelled with a digit
# A stem with one ending, as a share of the stem: "countryil", "padams". One more letter is often just a slip.
INFLECTED, INFLECTED_BY_A_LETTER = 5e-3, 5e-4
SHORTEST_STEM, LONGEST_ENDING = 3, 9
ENGLISH_WORD = 3e-7  # a word that is this frequent in English is not taken apart
ENGLISH_ENDINGS = ("s", "es", "ed", "ing", "ly")

REMEMBERED_WORDS, LONGEST_REMEMBERED = 20_000, 40  # about 30 MB in Latin letters
NEVER = 1e-300
_SAME_LIST_AS = {("bs", "Latin"): "hr", ("sr", "Latin"): "hr"} | {
    (code, "Latin"): entry.same_as for code, entry in romanisations().items() if entry.same_as
}
_MEMORY: dict[str, dict[str, Floats]] = {}  # by script and word, without the large lists


@cache
def languages_in(script: str) -> tuple[str, ...]:
    """The languages that can be detected in a script. Of those that share a list, one stands for all."""
    return tuple(code for code in catalogue() if has_lexicon(code, script) and (code, script) not in _SAME_LIST_AS)


@cache
def _row(code: str, script: str) -> int:
    codes = languages_in(script)
    code = _SAME_LIST_AS.get((code, script), code)
    return codes.index(code) if code in codes else len(codes)


@cache
def same_list(code: str, script: str) -> tuple[str, ...]:
    """The languages that share a language's list in a script, itself included."""
    first = _SAME_LIST_AS.get((code, script), code)
    return first, *(other for (other, written), same in _SAME_LIST_AS.items() if (same, written) == (first, script))


class Likelihoods:
    """How likely some words are in each language of one script.

    Arrays are [language, word], with a row for each of `codes`. The last row is for any language with no list.
    `listed` holds frequencies. `spelled`, `as_word` and `as_name` (one row for all languages) hold logarithms.
    With `unrelated`, the words are not one text, and none has a say in how another is read.
    """

    def __init__(
        self, words: Sequence[str], script: str, large: Collection[str] = (), *, unrelated: bool = False
    ) -> None:
        self.script = script
        self.codes = (*languages_in(script), UNDETERMINED)
        distinct = {word: index for index, word in enumerate(dict.fromkeys(words))}
        columns = [distinct[word] for word in words]
        self.words = words
        self._large, self._unrelated = large, unrelated
        self.romanised = np.array([is_romanised(code, script) for code in self.codes])
        listed, spelled = self._read(list(distinct))
        self._full = np.isfinite(spelled[:, 0])
        as_word, as_name = self._mix(listed, spelled)
        lacking = lacks_letters(list(distinct), script, self.codes)
        if script == "Latin":
            lacking &= listed == 0  # "café" is English too
        self.listed: Floats = listed[:, columns]
        self.spelled: Floats = spelled[:, columns]
        self.as_word: Floats = (as_word - FOREIGN_LETTER * lacking)[:, columns]
        self.as_name: Floats = as_name[columns]
        self._lacking = lacking[:, columns]

    def row(self, code: str) -> int:
        return _row(code, self.script)

    def of(self, codes: Sequence[str]) -> tuple[Floats, NDArray[np.bool_]]:
        """Gives `as_word` for any languages, and which words have a letter that each lacks.

        Languages with no word list are told apart by their letters alone.
        """
        rows = np.array([self.row(code) for code in codes])
        as_word, lacking = self.as_word[rows], self._lacking[rows]
        unlisted = np.flatnonzero(rows == len(self.codes) - 1)
        if len(unlisted):
            lacking[unlisted] = lacks_letters(self.words, self.script, [codes[index] for index in unlisted.tolist()])
            as_word[unlisted] -= FOREIGN_LETTER * lacking[unlisted]
        return as_word, lacking

    def has_full_list(self, code: str) -> bool:
        return bool(self._full[self.row(code)])

    def look_up(self, words: Sequence[str], code: str) -> Floats:
        """The frequencies of any other words, in a language that has a list."""
        return self._lexicon(self.codes[self.row(code)]).frequencies.of(keys_of(words))

    def _lexicon(self, code: str) -> Lexicon:
        return lexicon(code, self.script, large=code in self._large)

    def _read(self, words: list[str]) -> tuple[Floats, Floats]:
        if self.script == "Han":
            spelled = np.full((len(self.codes), len(words)), -np.inf)
            spelled[:-1] = [han.log_probabilities(words, code) for code in self.codes[:-1]]
            return np.zeros_like(spelled), spelled
        lexicons = _lexicons(self.script)
        if self._unrelated:
            found = _looked_up(lexicons, words)
        else:
            found = _remembered(_MEMORY.setdefault(self.script, {}), lexicons, words)
        for code in self._large:
            if code in self.codes and (large := self._lexicon(code)) is not lexicons[self.row(code)]:
                found[:, self.row(code)] = _looked_up([large], words)[:, 0]
        listed, spelled, unaccented = found
        if self.script == "Latin":
            has_accents = listed[:, [not word.isascii() for word in words]].any(axis=1, keepdims=True)
            listed += unaccented * (self._unrelated | ~has_accents)
            listed[self.row("ar")] += ARABIZI_WORD * np.array([arabizi.has_digit(word) for word in words])
        return listed, spelled

    def _mix(self, listed: Floats, spelled: Floats) -> tuple[Floats, Floats]:
        full = self._full
        any_spelling = np.logaddexp.reduce(spelled[full]) - np.log(full.sum())
        # A name is nearly as common in most languages as in its own. With few lists there is no telling.
        native = full & ~self.romanised
        international = np.minimum(np.median(listed[native], axis=0), NAME_CAP) * (native.sum() > 4)
        as_name = np.logaddexp(np.log(international + NEVER), np.log(STRANGE / INTERNATIONAL) + any_spelling)

        not_english = np.array(self.codes) != "en"
        borrowed = np.tile(
            BORROWED * np.minimum(listed[native & not_english].mean(axis=0), BORROWED_CAP), (len(full), 1)
        )
        # A short list has its language's commonest words. With no list, those may be any language's.
        borrowed[-1] = listed[:-1][not_english[:-1]].sum(axis=0) / max(not_english.sum(), 20)
        unlisted = [[entry.unlisted] for entry in _lexicons(self.script)] if self.script != "Han" else UNLISTED
        own = np.where(
            full[:, None],
            np.logaddexp(np.log(listed + NEVER), np.log(unlisted) + spelled),
            np.logaddexp(np.log(listed + borrowed + NEVER), np.log(INVENTED) + any_spelling),
        )
        return np.logaddexp(own, np.log(INTERNATIONAL) + as_name), as_name


@cache
def _lexicons(script: str) -> list[Lexicon]:
    return [lexicon(code, script) for code in (*languages_in(script), UNDETERMINED)]


def _remembered(memory: dict[str, Floats], lexicons: Sequence[Lexicon], words: Sequence[str]) -> Floats:
    """Like `_looked_up`, but looks up only the words that `memory` lacks.

    A log of replies repeats most of its words.
    """
    known = {word: column for word in words if (column := memory.get(word)) is not None}
    new = [word for word in words if word not in known]
    if new:
        known.update(zip(new, _looked_up(lexicons, new).transpose(2, 0, 1), strict=True))
        if len(memory) > REMEMBERED_WORDS:
            memory.clear()
        memory.update((word, known[word].copy()) for word in new[:REMEMBERED_WORDS] if len(word) < LONGEST_REMEMBERED)
    return np.array([known[word] for word in words]).transpose(1, 2, 0)


def _looked_up(lexicons: Sequence[Lexicon], words: Sequence[str]) -> Floats:
    """Gives [3, language, word]: the frequency, the spelling's log-probability, and the frequency without accents."""
    found = np.zeros((3, len(lexicons), len(words)))
    found[0] = _frequencies([entry.frequencies for entry in lexicons], words)
    if any(entry.endings for entry in lexicons):
        found[0] += _inflected(lexicons, words)
    models = {row: entry.spelling for row, entry in enumerate(lexicons) if entry.spelling}
    found[1] = -np.inf
    if models:
        found[1, list(models)] = spelling.log_probabilities(list(models.values()), words)
    keys = keys_of(words)
    for row, entry in enumerate(lexicons):
        if entry.unaccented:
            found[2, row] = entry.unaccented.of(keys)
    return found


def _inflected(lexicons: Sequence[Lexicon], words: Sequence[str]) -> Floats:
    """Each word's frequency as a stem and an ending, one of which may be English: "countryil", "padams"."""
    found = np.zeros((len(lexicons), len(words)))
    english = lexicon("en", "Latin").frequencies
    cuts = [
        (index, words[index][:-length], words[index][-length:])
        for index in np.flatnonzero(english.of(keys_of(words)) < ENGLISH_WORD).tolist()
        for length in range(1, min(LONGEST_ENDING, len(words[index]) - SHORTEST_STEM) + 1)
        if words[index][-length:] in _every_ending()
    ]
    if not cuts:
        return found
    columns, stems, endings = zip(*cuts, strict=True)
    keys = keys_of(stems)
    shares = np.array([INFLECTED if len(ending) > 1 else INFLECTED_BY_A_LETTER for ending in endings])
    # A short stem is too often an English word by chance.
    in_english = english.of(keys) * [1 if len(stem) > SHORTEST_STEM else 0.05 for stem in stems]
    foreign_ending = np.array([ending in ENGLISH_ENDINGS for ending in endings])
    for row, entry in enumerate(lexicons):
        if entry.endings:
            own = entry.frequencies.of(keys)
            native_ending = np.array([ending in entry.endings for ending in endings])
            stem = native_ending * (own + in_english) + foreign_ending * own * (own > in_english)
            found[row] = np.bincount(columns, shares * np.minimum(stem, NAME_CAP * 3), len(words))
    return found


@cache
def _every_ending() -> frozenset[str]:
    return frozenset(ENGLISH_ENDINGS).union(*(entry.endings.split() for entry in romanisations().values()))


def _frequencies(lists: Sequence[Frequencies], words: Sequence[str]) -> Floats:
    """Each word's frequency, or that of a plainer form: "goooal" as "goal", and "Cooke's" as "Cooke" and "s"."""
    forms = list(words)
    readings: list[tuple[int, float, slice]] = []
    for index, word in enumerate(words):
        options = [(1.0, word.strip("'").split("'"))] if "'" in word else []
        options += [(STRETCHED, [form]) for form in plainer_forms(word)]
        for weight, parts in options:
            readings.append((index, weight, slice(len(forms), len(forms) + len(parts))))
            forms += parts
    keys = keys_of(forms)
    found = np.array([frequencies.of(keys) for frequencies in lists])
    for index, weight, span in readings:
        if weight == 1 or found[:, index].max() < A_WORD_OF_ITS_OWN:
            found[:, index] = np.maximum(found[:, index], weight * found[:, span].prod(axis=1))
    return found[:, : len(words)]
