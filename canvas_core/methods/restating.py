"""Having the model restate a mixed question in the source language alone."""

import math

from canvas_core.engine.decoding import Generation
from canvas_core.engine.network import Network
from canvas_core.engine.pipeline import Question
from canvas_core.engine.prompts import Examples
from canvas_core.methods.judging import QUESTION_MARKS, foreign_scripts, scripts
from canvas_core.request import MAX_NEW_TOKENS
from canvas_core.tagging import Tagging, language_name

# Model-written, in languages and on topics that `everyday` lacks. They are part of the cached prefix.
_EXAMPLES: dict[str, Examples] = {
    "en": (
        ("Qual é o tallest animal do mundo?", "What is the tallest animal in the world?"),
        ("Which газ do растения absorb?", "Which gas do plants absorb?"),
        ("Titanic filmini kim direct etti?", "Who directed the film Titanic?"),
        ("What is the النشيد الوطني of كندا?", "What is the national anthem of Canada?"),
    ),
}


def restating_question(network: Network, tagging: Tagging, give_up_below: float = 0) -> Question:
    """It ends at its question mark, or as soon as it has failed: most of the time saved is saved there."""
    name = language_name(tagging.source)
    system = (
        f"You are a translator. The user's question mixes {name} with another language. "
        f"Translate every word of it into {name}. Do not answer it. Output only the question in {name}."
    )
    limit = min(MAX_NEW_TOKENS, 16 + len(tagging.text))
    prompt = network.prompt(system, tagging.text, limit, examples=_EXAMPLES.get(tagging.source, ()))

    def enough(so_far: Generation) -> bool:
        complete = _marks(so_far.text(network)) >= max(1, _marks(tagging.text))
        return complete or has_failed(network, so_far, tagging, give_up_below)

    return Question(prompt, limit, enough=enough)


def has_failed(network: Network, restatement: Generation, tagging: Tagging, give_up_below: float) -> bool:
    """It copies the other script, or the model no longer believes it."""
    copies = scripts(restatement.text(network)) & foreign_scripts(tagging)
    return bool(copies) or math.exp(sum(restatement.logprobs)) < give_up_below


def _marks(text: str) -> int:
    return sum(map(text.count, QUESTION_MARKS))
