"""Asking the model itself to put a question into one language."""

from canvas_core.engine.network import Network
from canvas_core.engine.pipeline import BASE, Outcome, Question
from canvas_core.methods.translation_prompt import first_line, translation_request, translation_tokens


def translation_question(network: Network, question: str, language: str) -> Question:
    limit = translation_tokens(question)
    return Question(network.prompt(*translation_request(question, language), limit), limit)


def draft_of(network: Network, outcome: Outcome) -> str:
    return first_line(outcome.variants[BASE].generation.text(network))
