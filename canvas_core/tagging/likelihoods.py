"""log P(word | language) for every language that is written in one script."""

import gzip
from collections.abc import Collection, Sequence
from functools import cache

import msgpack
import numpy as np
import regex
import wordfreq

from canvas_core.tagging import spelling
from canvas_core.tagging.catalogue import UNDETERMINED, catalogue
from canvas_core.tagging.lexicon import Frequencies, has_lexicon, keys_of, lexicon
from canvas_core.tagging.spelling import Floats

UNLISTED = 0.03  # the share of running words that a full list lacks
STRANGE = 0.002  # the share that does not even look like the language
INTERNATIONAL = 0.03  # the share that is a name or a term which every language uses
# A language with no full list: some of its words occur in other lists, and most just look like words.
BORROWED, BORROWED_CAP, INVENTED = 0.3, 1e-3, 0.3
STRETCHED = 0.05

_NEVER = 1e-300
_STRETCH = regex.compile(r"(.)\1{2,}")
_SAME_LIST_AS = {("bs", "Latin"): "hr", ("sr", "Latin"): "hr", ("ur", "Latin"): "hi"}


@cache
def languages_in(script: str) -> tuple[str, ...]:
    """The languages that can be detected in a script. Of those that share a list, one stands for all."""
    return tuple(code for code in catalogue() if has_lexicon(code, script) and (code, script) not in _SAME_LIST_AS)


class Likelihoods:
    """Arrays are [language, word], with a row for each of `codes`; the last row is any language with no list."""

    def __init__(self, words: Sequence[str], script: str, large: Collection[str] = ()) -> None:
        self.script = script
        self.codes = (*languages_in(script), UNDETERMINED)
        lexicons = [lexicon(code, script, large=code in large) for code in self.codes[:-1]]
        full = np.array([entry.spelling is not None for entry in lexicons] + [False])
        self._full = full
        distinct = {word: index for index, word in enumerate(dict.fromkeys(words))}
        columns = [distinct[word] for word in words]

        listed = np.zeros((len(self.codes), len(distinct)))
        listed[:-1] = _listed([entry.frequencies for entry in lexicons], list(distinct))
        spelled = np.full_like(listed, -np.inf)
        spelled[full] = spelling.log_probabilities(
            [entry.spelling for entry in lexicons if entry.spelling], list(distinct)
        )
        if script == "Han":
            self._allow_traditional(listed, spelled, list(distinct))

        any_spelling = np.logaddexp.reduce(spelled[full]) - np.log(full.sum())
        not_english = full & (np.array(self.codes) != "en")
        borrowed = BORROWED * np.minimum(listed[not_english].mean(axis=0), BORROWED_CAP)
        # A name is about as common in most languages as in its own. With few lists there is no telling.
        international = np.median(listed[full], axis=0) if full.sum() > 4 else np.zeros(len(distinct))
        name = np.logaddexp(np.log(international + _NEVER), np.log(STRANGE / INTERNATIONAL) + any_spelling)
        own = np.where(
            full[:, None],
            np.logaddexp(np.log(listed + _NEVER), np.log(UNLISTED) + spelled),
            np.logaddexp(np.log(listed + borrowed + _NEVER), np.log(INVENTED) + any_spelling),
        )
        self.listed: Floats = listed[:, columns]
        self.as_name: Floats = name[columns]  # [word]
        self.as_word: Floats = np.logaddexp(own, np.log(INTERNATIONAL) + name)[:, columns]

    def row(self, code: str) -> int:
        code = _SAME_LIST_AS.get((code, self.script), code)
        return self.codes.index(code if code in self.codes else UNDETERMINED)

    def has_full_list(self, code: str) -> bool:
        return bool(self._full[self.row(code)])

    def _allow_traditional(self, listed: Floats, spelled: Floats, words: list[str]) -> None:
        """The Chinese list is in simplified characters."""
        row, chinese = self.row("zh"), lexicon("zh", "Han")
        simplified = [word.translate(_simplified_characters()) for word in words]
        penalty = np.where(np.array(simplified, dtype=object) == np.array(words, dtype=object), 1.0, 0.3)
        assert chinese.spelling
        listed[row] = penalty * chinese.frequencies.of(keys_of(simplified))
        spelled[row] = np.log(penalty) + spelling.log_probabilities([chinese.spelling], simplified)[0]


def _listed(lists: Sequence[Frequencies], words: Sequence[str]) -> Floats:
    """Each word's frequency, or that of a plainer form: "goooal" as "goal", and "Cooke's" as "Cooke" and "s"."""
    forms = list(words)
    readings: list[tuple[int, float, slice]] = []
    for index, word in enumerate(words):
        options = [(1.0, word.split("'"))] if "'" in word.strip("'") else []
        if word.endswith("'"):
            options = [(1.0, [word[:-1]])]
        if _STRETCH.search(word):
            options += [(STRETCHED, [_STRETCH.sub(kept, word)]) for kept in (r"\1", r"\1\1")]
        for weight, parts in options:
            readings.append((index, weight, slice(len(forms), len(forms) + len(parts))))
            forms += parts
    keys = keys_of(forms)
    found = np.array([frequencies.of(keys) for frequencies in lists])
    for index, weight, span in readings:
        found[:, index] = np.maximum(found[:, index], weight * found[:, span].prod(axis=1))
    return found[:, : len(words)]


@cache
def _simplified_characters() -> dict[int, str]:
    # wordfreq.chinese has this table too, but cannot be imported without jieba.
    with gzip.open(wordfreq.DATA_PATH / "_chinese_mapping.msgpack.gz") as file:
        return msgpack.load(file, strict_map_key=False)
