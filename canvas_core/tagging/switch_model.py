"""A hidden Markov model of how people switch: a sentence has a frame language, with insertions from the other.

The states are the source frame, a target insertion in it, the target frame, and a source insertion in that.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from canvas_core.tagging.segments import Segment, fold
from canvas_core.tagging.spelling import Floats

# What lies before a word. A sentence's last word is too late to begin a new frame.
JOINED, SPACE_BEFORE_LAST, SPACE, PAUSE, SENTENCE = range(5)

# Probabilities by what lies before the word.
CHANGE_FRAME = [0.005, 0.001, 0.04, 0.18, 0.4]
INSERT_SOURCE = [0.15, 0.15, 0.15, 0.08, 0.06]
INSERT_TARGET = [0.05, 0.055, 0.055, 0.06, 0.04]
GO_ON_INSERTING = [0.6, 0.4, 0.4, 0.15, 0.05]
# Nouns and verbs get inserted, "me" and "in" seldom: the most frequent words pay up to this many nats.
FUNCTION_WORD_COST = 2.0
CONTENT_WORD, FUNCTION_WORD = 1e-4, 5e-3
_FLOOR = -40.0

_SENTENCE_ENDS = frozenset(".!?¿¡…:。！？؟۔।")
_CLAUSE_ENDS = frozenset(".,;!?¿¡")
_CONTRACTED = frozenset({"s", "m", "re", "ll", "ve", "d"})  # in "it 's", as tokenisers write it
_NO_PAUSE = frozenset("-‐‑'’#$%&+")
_TITLES = frozenset(
    {"mr", "mrs", "ms", "dr", "st", "mt", "jr", "sr", "sra", "prof", "vs", "ph", "lt", "gen", "col", "rev"}
)


def emissions(ratio: Floats, source_frequency: Floats, target_frequency: Floats) -> Floats:
    """Gives the likelihoods [..., word, state] from each word's log-odds of being target, and its two frequencies."""
    ratio = np.clip(ratio, _FLOOR, -_FLOOR)
    states = np.broadcast_arrays(
        0.0, ratio - _insertion_cost(target_frequency), ratio, -_insertion_cost(source_frequency)
    )
    return np.exp(np.stack(states, axis=-1))


def evidence(emitted: Floats, gaps: NDArray[np.intp]) -> Floats:
    """For each pair in [pair, word, state]: how much likelier the words are with a switch than with none, in nats."""
    steps = _transitions()
    # A fifth state follows the one path that stays in the source frame, so that it can be left out of the rest.
    unswitched = np.ones(len(emitted))
    switched = np.zeros((len(emitted), 4))
    total = np.zeros(len(emitted))
    for index, gap in enumerate(gaps):
        step = steps[gap] if index else _START
        leaving = step[0] * (0, 1, 1, 1)
        switched = (switched @ step + unswitched[:, None] * leaving) * emitted[:, index] / step[0, 0]
        scale = switched.sum(axis=1) + unswitched
        switched /= scale[:, None]
        unswitched /= scale
        total += np.log(scale)
    return total + np.log(switched.sum(axis=1))


def target_probabilities(emitted: Floats, gaps: NDArray[np.intp], bonds: Floats) -> Floats:
    """Forward-backward over [word, state]: each word's probability of being in the target language.

    `bonds` are factors by [word, language of the word before, its own language], with the source first.
    """
    steps = _transitions()[gaps]
    steps[0] = _START
    steps *= bonds[:, _LANGUAGE[:, None], _LANGUAGE]
    forward, backward = np.empty_like(emitted), np.ones_like(emitted)
    state = np.array([1.0, 0, 0, 0])
    for index, step in enumerate(steps):
        state = (state @ step) * emitted[index]
        forward[index] = state = state / state.sum()
    for index in range(len(steps) - 1, 0, -1):
        state = steps[index] @ (emitted[index] * backward[index])
        backward[index - 1] = state / state.sum()
    joint = forward * backward
    return joint[:, 1:3].sum(axis=1) / joint.sum(axis=1)


_LANGUAGE = np.array([0, 1, 1, 0])  # of each state
_START = np.tile([0.47, 0.02, 0.47, 0.04], (4, 1))


def _insertion_cost(frequency: Floats) -> Floats:
    commonness = np.log(np.clip(frequency, CONTENT_WORD, FUNCTION_WORD) / CONTENT_WORD)
    return FUNCTION_WORD_COST * commonness / np.log(FUNCTION_WORD / CONTENT_WORD)


def _transitions() -> Floats:
    """Gives the probabilities of a change of state, as [gap, from, to]."""
    return np.array(
        [
            [
                [1 - target - change, target, change, 0],
                [(1 - more) * (1 - change), more, (1 - more) * change, 0],
                [change, 0, 1 - source - change, source],
                [(1 - more) * change, 0, (1 - more) * (1 - change), more],
            ]
            for change, source, target, more in zip(
                CHANGE_FRAME, INSERT_SOURCE, INSERT_TARGET, GO_ON_INSERTING, strict=True
            )
        ]
    )


def writing(script: str) -> str:
    """Gives the script that a word counts under. Japanese mixes its three scripts freely, so all count as "Han"."""
    return "Han" if script in ("Hiragana", "Katakana") else script


class Passage:
    """A text's words in one script, with what stands between them. Each array has one entry for each word."""

    def __init__(self, segments: Sequence[Segment], script: str) -> None:
        self.script = script
        self.words: list[Segment] = []
        gaps, places = [], []
        gap, previous = SENTENCE, None
        for place, piece in enumerate(segments):
            if previous and previous.end < piece.start:
                gap = max(gap, SPACE)
            if piece.script and writing(piece.script) == script:
                self.words.append(piece)
                gaps.append(gap)
                places.append(place)
                gap = JOINED
            elif piece.script:
                gap = PAUSE
            elif piece.text in _SENTENCE_ENDS and not (piece.text == "." and previous and _is_abbreviation(previous)):
                gap = SENTENCE
            elif piece.text not in _NO_PAUSE and piece.text != "." and not piece.text[0].isdigit():
                gap = max(gap, PAUSE)
            previous = piece
        self.gaps = np.array(gaps)
        self.gaps[(self.gaps == SPACE) & (np.append(self.gaps[1:], SENTENCE) == SENTENCE)] = SPACE_BEFORE_LAST
        self.folded = [_folded(segments, place) for place in places]
        # A gap may hide a number or a word in another script ("a 수도"), so only these are sure edges of a clause.
        edges = [True, *(piece.text in _CLAUSE_ENDS for piece in segments), True]
        self.opens_clause = [edges[place] for place in places]
        self.ends_clause = [edges[place + 2] for place in places]
        self.capital = self._capitals()

    def _capitals(self) -> list[bool]:
        """Which words have a capital that means something. In a shout or a headline, none has."""
        texts = [word.text for word in self.words]
        shouted = len(texts) > 2 and all(text.isupper() for text in texts)
        headline = len(texts) > 4 and all(text[0].isupper() for text in texts) and max(self.gaps[1:]) <= SPACE
        if shouted or headline:
            return [False] * len(texts)
        # Many capitals in a row are emphasis. Acronyms are short: "NASA", "MS DOS".
        upper = [0, *(len(text) * text.isupper() for text in texts), 0]
        emphasis = [upper[i] > 0 and sum(upper[i - 1 : i + 2]) > 6 for i in range(1, len(texts) + 1)]
        return [
            not stressed and text != text.lower() and folded.split("'")[0] != "i"
            for text, folded, stressed in zip(texts, self.folded, emphasis, strict=True)
        ]


def _folded(segments: Sequence[Segment], place: int) -> str:
    """Folds the word at `place`. The loose half of a contraction, as in "it 's", keeps its apostrophe."""
    word, before = segments[place], segments[max(place - 1, 0)]
    folded = fold(word.text)
    return "'" + folded if folded in _CONTRACTED and before.text in ("'", "’") and before.end == word.start else folded


def _is_abbreviation(piece: Segment) -> bool:
    return (len(piece.text) == 1 and piece.text.isupper()) or piece.text.lower() in _TITLES
