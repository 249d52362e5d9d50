"""μ for a study in a source language that has no questions of ours."""

import random
from collections.abc import Sequence
from contextlib import suppress

from canvas_core.engine.mu import Mu, mu_from, mu_of, unrelated_questions
from canvas_core.engine.network import Network
from canvas_core.engine.prompts import Prompt
from canvas_core.errors import InputError
from canvas_core.measures.scores import folded_words
from canvas_core.request import MAX_TEXT_CHARS, default_system_prompt
from canvas_core.tasks.questions.rows import Row

# Of a study's own questions. Eight make 28 pairs.
FEWEST_QUESTIONS, MOST_QUESTIONS = 8, 64


def study_mu(network: Network, source: str, rows: Sequence[Row], batch_size: int) -> Mu:
    """From the study's own source questions, if we have none in their language and there are enough of them.

    Where we have some, all studies and the page share that one scale, so that their figures compare.
    """
    prompts = [] if unrelated_questions(source) else _own_prompts(network, source, rows)
    if len(prompts) < FEWEST_QUESTIONS:
        return mu_of(network, source)
    return Mu(mu_from(network, prompts, batch_size), source, len(prompts))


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
