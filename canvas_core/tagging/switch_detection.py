"""Among the words of one script: is there a second language beside the home language, which, and where?"""

import tomllib
from functools import cache
from typing import NamedTuple

import numpy as np

from canvas_core.data_files import ASSETS
from canvas_core.tagging import switch_model
from canvas_core.tagging.catalogue import language
from canvas_core.tagging.language_identification import confidences
from canvas_core.tagging.likelihoods import NEVER, Likelihoods
from canvas_core.tagging.loans import claim_of_english, never_loans
from canvas_core.tagging.names import Mask, Names
from canvas_core.tagging.spelling import Floats
from canvas_core.tagging.switch_model import SPACE, Passage

OUT_OF_PLACE = 3.0  # nats against "die" as German at the end of a clause
TORN_APART = 0.25  # a factor on reading "he" as English before a Spanish verb

# How much of a capitalised word's likelihood is that of a name in no language.
NAME_SHARE, FIRST_WORD_NAME_SHARE, GERMAN_NAME_SHARE = 1.0, 0.3, 0.05
GERMAN_CAPITAL = 0.5  # nats toward German for a capital inside a sentence
NAME_WEIGHT = 0.6  # tempers a name's pull toward the rival, once a switch is established
SPELLING_WEIGHT = 0.1
# A word this frequent at home ("die", "am") is weak evidence, in nats, for a language that nobody asked for.
HOME_WORD, HOME_WORD_EVIDENCE = 3e-5, 4.0
# A romanised language spells so freely that a slip or a name may look like it. Without one known word it pays this.
GUESS_COST, KNOWN_WORD, KNOWN_WORD_EVIDENCE = 8.0, 1e-6, 2.0
THIRD_LANGUAGE = 0.05
LINGUA_WEIGHT, LINGUA_FLOOR = 1.0, 0.02
KANA_EVIDENCE = 30.0


class _Classes(NamedTuple):
    """A language's words that depend on their neighbours, in the classes of assets/tagging/neighbours.toml."""

    unfinished: frozenset[str] = frozenset()
    lean_right: frozenset[str] = frozenset()
    lean_left: frozenset[str] = frozenset()
    clitics: frozenset[str] = frozenset()
    not_verbs: frozenset[str] = frozenset()


def misplacement(passage: Passage, code: str) -> Floats:
    """Nats against each word's being in a language, because it could not stand there whatever its neighbours are in."""
    words, classes = passage.folded, _classes().get(code)
    costs = np.zeros(len(words))
    if classes is None:
        return costs
    for index, word in enumerate(words):
        if word in classes.lean_left:
            costs[index] = passage.opens_clause[index]
        elif word in classes.unfinished or word in classes.clitics:
            costs[index] = passage.ends_clause[index]
            if word in classes.clitics and index + 1 < len(words) and passage.gaps[index + 1] <= SPACE:
                costs[index] = words[index + 1] in classes.not_verbs or words[index + 1] in classes.unfinished
    return OUT_OF_PLACE * costs


def bonds(passage: Passage, pair: tuple[str, str]) -> Floats:
    """Factors against a switch, by [word, language of the word before, its own], each an index into `pair`."""
    words = passage.folded
    factors = np.ones((len(words), 2, 2))
    for own, code in enumerate(pair):
        classes = _classes().get(code, _Classes())
        for index in np.flatnonzero(passage.gaps[1:] <= SPACE) + 1:
            if words[index] in classes.lean_left:
                factors[index, 1 - own, own] *= TORN_APART
            if words[index - 1] in classes.lean_right or words[index - 1] in classes.clitics:
                factors[index, own, 1 - own] *= TORN_APART
    return factors


@cache
def _classes() -> dict[str, _Classes]:
    tables = tomllib.loads((ASSETS / "tagging" / "neighbours.toml").read_text(encoding="utf-8"))
    return {
        code: _Classes(**{name: frozenset(words.split()) for name, words in table.items()})
        for code, table in tables.items()
    }


class SwitchDetector:
    """Looks for a second language in a passage.

    Words belong to the `home` language unless the evidence says otherwise.
    """

    def __init__(self, passage: Passage, home: str, expected: str | None = None) -> None:
        self.passage = passage
        self.home = home
        self.table = Likelihoods(passage.folded, passage.script, large={home, expected or home})
        self._home_row = self.table.row(home)
        self._expected = expected
        self._names = Names(passage, self.table, home)

    def evidence(self, rivals: list[str]) -> Floats:
        """For each rival, in nats, how much likelier the words are if some of them are in it. Names do not count."""
        rows = [self.table.row(rival) for rival in rivals]
        likelihood = self._likelihood(NAME_SHARE)
        ratios = likelihood[rows] - likelihood[self._home_row]
        at_home = self.table.listed[self._home_row] > HOME_WORD
        most = HOME_WORD_EVIDENCE * (len(at_home) > 2)  # alone, it is none: "Hi"
        for ratio, rival in zip(ratios, rivals, strict=True):
            if rival != self._expected:
                np.minimum(ratio, most, out=ratio, where=at_home)
            ratio -= misplacement(self.passage, rival)
            telling, bonus = self._telling(rival, ratio)
            ratio[:] = np.where(telling, ratio, 0) + bonus
        known = ((ratios > KNOWN_WORD_EVIDENCE) & (self.table.listed[rows] > KNOWN_WORD)).any(axis=1)
        guessed = self.table.romanised[rows] & ~known & (np.array(rivals) != self._expected)
        return switch_model.evidence(self._emissions(ratios, rows), self.passage.gaps) - GUESS_COST * guessed

    def rival_probabilities(self, rivals: list[str]) -> Floats:
        """Each word's probability of not being in the home language. The first rival is the main one."""
        main, rows = rivals[0], [self.table.row(rival) for rival in rivals]
        german = "de" in (main, self.home)  # it capitalises every noun
        likelihood = self._likelihood(GERMAN_NAME_SHARE if german else NAME_SHARE)
        away = np.logaddexp(np.logaddexp.reduce(likelihood[rows]), self._third_language(likelihood))
        ratio = away - likelihood[self._home_row]
        telling, bonus = self._telling(main, ratio)
        ratio += self._from_spelling(main, ratio)
        ratio += misplacement(self.passage, self.home) - misplacement(self.passage, main)
        if german:
            ratio += GERMAN_CAPITAL * self._names.words * (1 if main == "de" else -1)

        ties = bonds(self.passage, (self.home, main))

        def probabilities(ratio: Floats) -> Floats:
            return switch_model.target_probabilities(self._emissions(ratio + bonus, rows[0]), self.passage.gaps, ties)

        # Names alone make no switch, in either direction.
        telling |= self._names.made_of_words(self.home, german=german)
        if not telling.all():
            without_names = probabilities(np.where(telling, ratio, 0))
            if without_names.min() > 0.5 or without_names.max() <= 0.5:
                return without_names
        return probabilities(np.where(telling | german | (ratio < 0), ratio, NAME_WEIGHT * ratio))

    def _telling(self, rival: str, ratio: Floats) -> tuple[Mask, Floats]:
        telling, bonus = self._names.telling(rival, ratio)
        if rival == self._expected:
            # "Feliz Cumpleaños" is no name once Spanish is expected. One such word alone may still be a title.
            telling |= self._names.made_of_words(rival, german=rival == "de", at_least=2)
        return telling, bonus

    def _likelihood(self, name_share: float) -> Floats:
        share = np.where(self._names.words, name_share, np.where(self.passage.capital, FIRST_WORD_NAME_SHARE, NEVER))
        return np.logaddexp(self.table.as_word, np.log(share) + self.table.as_name)

    def _emissions(self, ratios: Floats, rows: int | list[int]) -> Floats:
        if self.passage.script == "Han":
            kana = np.array([word.script != "Han" for word in self.passage.words])
            ratios = np.where(kana, -KANA_EVIDENCE if self.home == "ja" else KANA_EVIDENCE, ratios)
        listed = self.table.listed * ~self._names.words
        return switch_model.emissions(ratios, listed[self._home_row], listed[rows])

    def _third_language(self, likelihood: Floats) -> Floats | float:
        if not self.table.has_full_list(self.home):
            return -np.inf  # its own words turn up by chance in every other list
        others = np.delete(likelihood, self._home_row, axis=0)
        return np.log(THIRD_LANGUAGE / len(others)) + np.logaddexp.reduce(others)

    def _from_spelling(self, rival: str, ratio: Floats) -> Floats | float:
        """What the look of each word adds to `ratio`, its log-odds of being in the rival language."""
        pair = (self.home, rival)
        if not all(map(self.table.has_full_list, pair)):
            return self._from_lingua(pair)
        look = np.clip(self.table.spelled[self.table.row(rival)] - self.table.spelled[self._home_row], -10, 10)
        if "en" not in pair or self.passage.script != "Latin":
            return SPELLING_WEIGHT * look
        side, other = (1, rival) if self.home == "en" else (-1, self.home)
        claim = claim_of_english(other, self.table, side * ratio, side * look)
        return np.where(never_loans(self.passage.folded, other, self.table), 0, SPELLING_WEIGHT * look - side * claim)

    def _from_lingua(self, pair: tuple[str, str]) -> Floats | float:
        """Gives lingua's log-odds of the pair's second language for each word. It knows more than a short list does."""
        if not all(entry.lingua and self.passage.script in entry.scripts for entry in map(language, pair)):
            return 0.0
        ratios = {}
        for word in set(self.passage.folded):
            ours, theirs = confidences(word, pair)
            ratios[word] = np.log((theirs + LINGUA_FLOOR) / (ours + LINGUA_FLOOR))
        return LINGUA_WEIGHT * np.array([ratios[word] for word in self.passage.folded])
