"""A hidden Markov model of how people switch: a sentence has a frame language, with insertions from the other.

The states are the source frame, a target insertion in it, the target frame, and a source insertion in that.
"""

import numpy as np
from numpy.typing import NDArray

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


def emissions(ratio: Floats, source_frequency: Floats, target_frequency: Floats) -> Floats:
    """[..., word, state] from each word's log-odds of target against source, and its frequency in each."""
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
    """[gap, from, to]."""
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
