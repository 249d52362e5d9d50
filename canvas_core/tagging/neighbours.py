"""What small words need beside them. This settles words that two languages share: "call me" against "me voy"."""

import tomllib
from functools import cache
from typing import NamedTuple

import numpy as np

from canvas_core.data_files import ASSETS
from canvas_core.tagging.passage import Passage
from canvas_core.tagging.spelling import Floats
from canvas_core.tagging.switching import SPACE

OUT_OF_PLACE = 3.0  # nats against "die" as German at the end of a clause
TORN_APART = 0.25  # a factor on reading "he" as English before a Spanish verb


class _Classes(NamedTuple):
    """assets/tagging/neighbours.toml explains them."""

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
