"""log P(word | language) for every language that is written in one script."""

from collections.abc import Collection, Sequence
from functools import cache

import numpy as np

from canvas_core.tagging import han, spelling
from canvas_core.tagging.catalogue import UNDETERMINED, catalogue
from canvas_core.tagging.chat import plainer_forms
from canvas_core.tagging.lexicon import Frequencies, Lexicon, has_lexicon, keys_of, lexicon
from canvas_core.tagging.spelling import Floats

# Shares of running words in a language with a full list.
UNLISTED = 0.015  # not in the list, but spelled like the language
STRANGE = 0.001  # spelled like no language in particular
INTERNATIONAL = 0.06  # a name or a term that every language uses
# In a language without one, some words occur in other lists by chance, and many just look like words.
BORROWED, BORROWED_CAP, INVENTED = 0.3, 3e-4, 0.3
STRETCHED = 0.05  # "goooal", as a share of "goal"
A_WORD_OF_ITS_OWN = 1e-5  # "see" is too frequent to be a stretched "se"
NAME_CAP = 1e-4  # no name is more frequent, so "The" and "What" are not taken for names

NEVER = 1e-300
_SAME_LIST_AS = {("bs", "Latin"): "hr", ("sr", "Latin"): "hr", ("ur", "Latin"): "hi"}


@cache
def languages_in(script: str) -> tuple[str, ...]:
    """The languages that can be detected in a script. Of those that share a list, one stands for all."""
    return tuple(code for code in catalogue() if has_lexicon(code, script) and (code, script) not in _SAME_LIST_AS)


class Likelihoods:
    """Arrays are [language, word], with a row for each of `codes`. The last row is for any language with no list.

    `listed` holds frequencies. `spelled`, `as_word` and `as_name` (one row for all languages) hold logarithms.
    """

    def __init__(self, words: Sequence[str], script: str, large: Collection[str] = ()) -> None:
        self.script = script
        self.codes = (*languages_in(script), UNDETERMINED)
        distinct = {word: index for index, word in enumerate(dict.fromkeys(words))}
        columns = [distinct[word] for word in words]
        self._large = large
        listed, spelled = self._read(list(distinct))
        self._full = np.isfinite(spelled[:, 0])
        self.listed: Floats = listed[:, columns]
        self.spelled: Floats = spelled[:, columns]
        self._mix()

    def row(self, code: str) -> int:
        code = _SAME_LIST_AS.get((code, self.script), code)
        return self.codes.index(code if code in self.codes else UNDETERMINED)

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
        models = {row: entry.spelling for row, entry in enumerate(lexicons) if entry.spelling}
        listed[:-1] = _frequencies([entry.frequencies for entry in lexicons], words)
        spelled[list(models)] = spelling.log_probabilities(list(models.values()), words)
        return listed, spelled

    def _mix(self) -> None:
        listed, full = self.listed, self._full
        any_spelling = np.logaddexp.reduce(self.spelled[full]) - np.log(full.sum())
        # A name is nearly as common in most languages as in its own. With few lists there is no telling.
        international = np.minimum(np.median(listed[full], axis=0), NAME_CAP) * (full.sum() > 4)
        self.as_name: Floats = np.logaddexp(
            np.log(international + NEVER), np.log(STRANGE / INTERNATIONAL) + any_spelling
        )

        not_english = np.array(self.codes) != "en"
        borrowed = np.tile(BORROWED * np.minimum(listed[full & not_english].mean(axis=0), BORROWED_CAP), (len(full), 1))
        # A short list has its language's commonest words. With no list, those may be any language's.
        borrowed[-1] = listed[not_english].sum(axis=0) / max(not_english.sum(), 20)
        own = np.where(
            full[:, None],
            np.logaddexp(np.log(listed + NEVER), np.log(UNLISTED) + self.spelled),
            np.logaddexp(np.log(listed + borrowed + NEVER), np.log(INVENTED) + any_spelling),
        )
        self.as_word: Floats = np.logaddexp(own, np.log(INTERNATIONAL) + self.as_name)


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
