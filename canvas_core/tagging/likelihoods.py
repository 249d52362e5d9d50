"""How likely each word is in each language that is written in its script: log P(word | language)."""

from collections.abc import Collection, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from canvas_core.tagging import arabizi, han, spelling
from canvas_core.tagging.catalogue import UNDETERMINED, catalogue
from canvas_core.tagging.lexicon import Frequencies, Lexicon, has_lexicon, keys_of, lexicon, plainer_forms
from canvas_core.tagging.spelling import Floats, lacks_letters

# Shares of running words in a language with a full list.
UNLISTED = 0.015  # not in the list, but spelled like the language
STRANGE = 0.001  # spelled like no language in particular
INTERNATIONAL = 0.06  # a name or a term that every language uses
# In a language without one, some words occur in other lists by chance, and many just look like words.
BORROWED, BORROWED_CAP, INVENTED = 0.3, 3e-4, 0.3
STRETCHED = 0.05  # "goooal", as a share of "goal"
A_WORD_OF_ITS_OWN = 1e-5  # "see" is too frequent to be a stretched "se"
NAME_CAP = 1e-4  # no name is more frequent, so "The" and "What" are not taken for names
FOREIGN_LETTER = 6.0  # nats against a word that has a letter which the language lacks
ARABIZI_WORD = 1e-4  # the least frequency of a word that is spelled with a digit
ONLY_ARABIZI = 2e-6  # a word that is rarer in every other list shows that a text has Arabizi

REMEMBERED_WORDS, LONGEST_REMEMBERED = 20_000, 40  # about 30 MB in Latin letters
NEVER = 1e-300
_SAME_LIST_AS = {("bs", "Latin"): "hr", ("sr", "Latin"): "hr", ("ur", "Latin"): "hi"}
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


def same_list(code: str, script: str) -> list[str]:
    """The languages that share a language's list in a script, itself included."""
    first = _SAME_LIST_AS.get((code, script), code)
    return [first, *(other for (other, written), same in _SAME_LIST_AS.items() if (same, written) == (first, script))]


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
        listed, spelled = self._read(list(distinct))
        self._full = np.isfinite(spelled[:, 0])
        as_word, as_name = self._mix(listed, spelled)
        lacking = lacks_letters(list(distinct), script, self.codes)
        if script == "Latin":
            lacking &= listed == 0  # "café" is English too
            # With so short a list, Arabizi would claim any unknown word, so it needs a word that is only its own.
            arabic = self.row("ar")
            own = (np.delete(listed, arabic, axis=0).max(axis=0) < ONLY_ARABIZI) & (listed[arabic] > 0)
            if unrelated or not own.any():
                as_word[arabic, ~own] = np.log(NEVER)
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
        listed = np.zeros((len(self.codes), len(words)))
        spelled = np.full_like(listed, -np.inf)
        if self.script == "Han":
            spelled[:-1] = [han.log_probabilities(words, code) for code in self.codes[:-1]]
            return listed, spelled
        lexicons = [self._lexicon(code) for code in self.codes[:-1]]
        listed[:-1], spelled[:-1], unaccented = (
            _looked_up(lexicons, words)
            if self._large or self._unrelated
            else _remembered(_MEMORY.setdefault(self.script, {}), lexicons, words)
        )
        if self.script == "Latin":
            has_accents = listed[:-1, [not word.isascii() for word in words]].any(axis=1, keepdims=True)
            listed[:-1] += unaccented * (self._unrelated | ~has_accents)
            listed[self.row("ar")] += ARABIZI_WORD * np.array([arabizi.has_digit(word) for word in words])
        return listed, spelled

    def _mix(self, listed: Floats, spelled: Floats) -> tuple[Floats, Floats]:
        full = self._full
        any_spelling = np.logaddexp.reduce(spelled[full]) - np.log(full.sum())
        # A name is nearly as common in most languages as in its own. With few lists there is no telling.
        international = np.minimum(np.median(listed[full], axis=0), NAME_CAP) * (full.sum() > 4)
        as_name = np.logaddexp(np.log(international + NEVER), np.log(STRANGE / INTERNATIONAL) + any_spelling)

        not_english = np.array(self.codes) != "en"
        borrowed = np.tile(BORROWED * np.minimum(listed[full & not_english].mean(axis=0), BORROWED_CAP), (len(full), 1))
        # A short list has its language's commonest words. With no list, those may be any language's.
        borrowed[-1] = listed[not_english].sum(axis=0) / max(not_english.sum(), 20)
        own = np.where(
            full[:, None],
            np.logaddexp(np.log(listed + NEVER), np.log(UNLISTED) + spelled),
            np.logaddexp(np.log(listed + borrowed + NEVER), np.log(INVENTED) + any_spelling),
        )
        return np.logaddexp(own, np.log(INTERNATIONAL) + as_name), as_name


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
    models = {row: entry.spelling for row, entry in enumerate(lexicons) if entry.spelling}
    found[1] = -np.inf
    found[1, list(models)] = spelling.log_probabilities(list(models.values()), words)
    keys = keys_of(words)
    for row, entry in enumerate(lexicons):
        if entry.unaccented:
            found[2, row] = entry.unaccented.of(keys)
    return found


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
