"""μ (Eq. 2): how alike unrelated questions look to a model, which sets the scale of anchor bias."""

import random
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from weakref import WeakKeyDictionary

import numpy as np

from canvas_core.engine import pipeline
from canvas_core.engine.network import Network
from canvas_core.engine.profiling import Array
from canvas_core.engine.prompts import Prompt
from canvas_core.errors import InputError
from canvas_core.measures.anchor_bias import background_similarity
from canvas_core.measures.scores import folded_words
from canvas_core.request import MAX_TEXT_CHARS, default_system_prompt
from canvas_core.tasks.questions.data.everyday import everyday_rows
from canvas_core.tasks.questions.rows import Row

# Of a study's own questions. Eight make 28 pairs.
FEWEST_QUESTIONS, MOST_QUESTIONS = 8, 64


@dataclass(frozen=True, eq=False)
class Mu:
    mu: Array  # [L]
    language: str  # of the questions: the source language, or English where we have none in it
    own_questions: int | None = None  # how many of a study's own it is from; None if it is from `everyday`


_KNOWN: WeakKeyDictionary[Network, dict[str, Mu]] = WeakKeyDictionary()


def mu_of(network: Network, source: str) -> Mu:
    known = _KNOWN.setdefault(network, {})
    if source not in known:
        if questions := unrelated_questions(source):
            prompts = [network.prompt(default_system_prompt(source), question, 0) for question in questions]
            known[source] = Mu(_mu(network, prompts), source)
        else:
            known[source] = mu_of(network, "en")
    return known[source]


def study_mu(network: Network, source: str, rows: Sequence[Row], batch_size: int) -> Mu:
    """From the study's own source questions, if `everyday` lacks their language and there are enough of them.

    Where `everyday` has it, all studies and the page share that one scale, so that their figures compare.
    """
    prompts = [] if unrelated_questions(source) else _own_prompts(network, source, rows)
    if len(prompts) < FEWEST_QUESTIONS:
        return mu_of(network, source)
    return Mu(_mu(network, prompts, batch_size), source, len(prompts))


def _own_prompts(network: Network, source: str, rows: Sequence[Row]) -> list[Prompt]:
    """A seeded choice, no two with the same group or answer, whatever the order of the rows."""
    asked = sorted((row for row in rows if row.source_question), key=lambda row: (row.source_question, row.id))
    random.Random(0).shuffle(asked)
    prompts: list[Prompt] = []
    seen: set[object] = set()
    for row in asked:
        question = str(row.source_question)
        marks = {question, row.group and ("group", row.group), *(tuple(folded_words(a)) for a in row.answers[:1])} - {
            None
        }
        if not marks & seen and len(question) <= MAX_TEXT_CHARS:
            seen |= marks
            with suppress(InputError):  # too long for the model, which its row will say
                prompts.append(network.prompt(default_system_prompt(source), question, 0))
        if len(prompts) == MOST_QUESTIONS:
            break
    return prompts


def _mu(network: Network, prompts: Sequence[Prompt], batch_size: int = pipeline.BATCH_SIZE) -> Array:
    return background_similarity(
        np.stack([profile.span for profile in pipeline.profiles(network, prompts, batch_size)])
    )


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
