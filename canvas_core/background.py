"""μ (Eq. 2): how alike unrelated questions look to a model, which sets the scale of anchor bias."""

import random
from dataclasses import dataclass
from itertools import groupby
from weakref import WeakKeyDictionary

import numpy as np

from canvas_core import engine
from canvas_core.analysis.anchor_bias import background_similarity
from canvas_core.analysis.profile import Array
from canvas_core.bench.everyday import everyday_rows
from canvas_core.model.network import Network
from canvas_core.settings import default_system_prompt


@dataclass(frozen=True, eq=False)
class Background:
    mu: Array  # [L]
    language: str  # of the questions: the source language, or English where we have none in it


_KNOWN: WeakKeyDictionary[Network, dict[str, Background]] = WeakKeyDictionary()


def background(network: Network, source: str) -> Background:
    known = _KNOWN.setdefault(network, {})
    if source not in known:
        if questions := unrelated_questions(source):
            prompts = [network.prompt(default_system_prompt(source), question, 0) for question in questions]
            spans = np.stack([profile.span for profile in engine.profiles(network, prompts)])
            known[source] = Background(background_similarity(spans), source)
        else:
            known[source] = background(network, "en")
    return known[source]


def unrelated_questions(language: str) -> list[str]:
    """A seeded choice of one `everyday` question per shape, no two with the same answer."""
    english = language == "en"
    facts = {str(row.group): row for row in everyday_rows() if english or row.language == language}
    draw = random.Random(0)
    by_answer: dict[str, str] = {}
    for _, shape in groupby(sorted(facts), key=lambda fact: fact.partition("-")[0]):
        row = facts[draw.choice(list(shape))]
        by_answer.setdefault(row.answers[0], str(row.source_question if english else row.target_question))
    return list(by_answer.values())
