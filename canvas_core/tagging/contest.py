"""Among the words of one script: is there a second language beside the home language, which, and where?"""

import numpy as np
from numpy.typing import NDArray

from canvas_core.tagging import switching
from canvas_core.tagging.catalogue import UNDETERMINED, language
from canvas_core.tagging.likelihoods import Likelihoods
from canvas_core.tagging.lingua_models import confidences
from canvas_core.tagging.passage import Passage
from canvas_core.tagging.spelling import Floats
from canvas_core.tagging.translated_names import plain, translated_names

NAME_SHARE = 1.0  # how much of a capitalised word's likelihood is that of a name in no language
FIRST_WORD_NAME_SHARE = 0.3
NAME_WEIGHT = 0.7  # tempers what is left of a name's evidence once a switch is established
REGION_BONUS = 6.0
GERMAN_NOUN_FREQUENCY = 2e-6
THIRD_LANGUAGE = 0.01
LINGUA_WEIGHT = 1.0
FOREIGN_SCRIPT = 30.0
LARGE = True


class Contest:
    """The home language is the one that words belong to unless the evidence says otherwise."""

    def __init__(self, passage: Passage, home: str, expected: str | None) -> None:
        self.passage = passage
        self.home = home
        self.table = Likelihoods(passage.folded, passage.script, large={home, expected or home} if LARGE else ())
        self._home_row = self.table.row(home)
        first = np.array(passage.capital) & ~passage.name
        share = np.where(passage.name, NAME_SHARE, np.where(first, FIRST_WORD_NAME_SHARE, 1e-300))
        self._likelihood = np.logaddexp(self.table.as_word, np.log(share) + self.table.as_name)
        self._phrases = [(span, plain(text)) for span, text in map(passage.phrase, passage.name_spans)]

    def evidence(self, rivals: list[str]) -> Floats:
        """For each rival, in nats, how much likelier the words are if some of them are in it. Names do not count."""
        rows = [self.table.row(rival) for rival in rivals]
        ratios = self._likelihood[rows] - self._likelihood[self._home_row]
        for ratio, rival in zip(ratios, rivals, strict=True):
            telling, bonus = self._telling_words(rival, ratio)
            ratio[:] = np.where(telling, ratio, 0) + bonus
        return switching.evidence(self._emissions(ratios, rows), self.passage.gaps)

    def rival_probabilities(self, rivals: list[str]) -> Floats:
        """Each word's probability of not being in the home language. The first rival is the main one."""
        main, rows = rivals[0], [self.table.row(rival) for rival in rivals]
        away = np.logaddexp(np.logaddexp.reduce(self._likelihood[rows]), self._third_language())
        ratio = away - self._likelihood[self._home_row] + self._lingua_ratio(main)
        telling, bonus = self._telling_words(main, ratio)

        def probabilities(name_weight: float) -> Floats:
            weighted = np.where(telling, ratio, name_weight * ratio) + bonus
            return switching.target_probabilities(self._emissions(weighted, rows[0]), self.passage.gaps)

        # Names alone do not make a switch in either direction. German is exempt: it capitalises every noun.
        if not telling.all() and main != "de":
            without_names = probabilities(0)
            if without_names.min() > 0.5:
                return without_names
        return probabilities(NAME_WEIGHT)

    def _emissions(self, ratios: Floats, rows: int | list[int]) -> Floats:
        ordinary = ~self.passage.name
        listed = self.table.listed
        return switching.emissions(0 * ratios, ratios, listed[self._home_row] * ordinary, listed[rows] * ordinary)

    def _third_language(self) -> Floats:
        if not self.table.has_full_list(self.home):
            return np.full(len(self.passage.words), -np.inf)
        others = np.delete(self._likelihood, self._home_row, axis=0)
        return np.log(THIRD_LANGUAGE / len(others)) + np.logaddexp.reduce(others)

    def _telling_words(self, rival: str, ratio: Floats) -> tuple[NDArray[np.bool_], Floats]:
        """Which words say something about the language, and the evidence beyond their frequencies."""
        passage = self.passage
        telling, bonus = ~passage.name, np.zeros(len(ratio))
        if self._phrases and self.table.has_full_list(rival):
            ours, theirs = translated_names(self.home), translated_names(rival)
            for span, phrase in self._phrases:
                if (phrase in ours.every) != (phrase in theirs.every):
                    side = 1 if phrase in theirs.every else -1
                    if side * ratio[span].sum() > 0:
                        telling[span] = True
                        is_region = phrase in ours.regions or phrase in theirs.regions
                        bonus[span] = side * is_region * REGION_BONUS / (span.stop - span.start)
                elif "de" in (rival, self.home) and span.stop - span.start == 1:
                    telling[span] = self._is_common_noun(span.start, rival)
        if passage.script == "Han":
            kana = np.array([word.script != "Han" for word in passage.words])
            bonus += FOREIGN_SCRIPT * kana * (1 if self.home != "ja" else -1)
        return telling, bonus

    def _is_common_noun(self, index: int, rival: str) -> bool:
        frequency = self.table.listed[self.table.row(rival), index]
        return bool(frequency > GERMAN_NOUN_FREQUENCY and np.log(frequency) > self.table.as_name[index] + 3)

    def _lingua_ratio(self, rival: str) -> Floats | float:
        """Where a language has only a short list, lingua knows more about how its words look."""
        pair = (self.home, rival)
        entries = [language(code) for code in pair]
        if rival == UNDETERMINED or all(map(self.table.has_full_list, pair)):
            return 0.0
        if not all(entry.lingua and self.passage.script in entry.scripts for entry in entries):
            return 0.0
        ratios = {}
        for word in set(self.passage.folded):
            ours, theirs = confidences(word, pair)
            ratios[word] = np.log((theirs + 0.02) / (ours + 0.02))
        return LINGUA_WEIGHT * np.array([ratios[word] for word in self.passage.folded])
