"""The further questions that built-in methods ask: few-shot examples, restatements and translations."""

import math

from canvas_core.engine.decoding import Generation
from canvas_core.engine.network import Network
from canvas_core.engine.pipeline import BASE, Outcome, Question
from canvas_core.engine.prompts import Examples
from canvas_core.methods.checks import QUESTION_MARKS, foreign_scripts, scripts
from canvas_core.methods.translation import first_line, translation_request, translation_tokens
from canvas_core.request import MAX_NEW_TOKENS
from canvas_core.tagging import Tagging, language_name

# Shown as earlier turns. Model-written, on facts that `everyday` lacks.
# By source language: the question in it, the same mixed with another, and the answer.
_SHOWN = {
    "en": (
        ("What is the tallest animal in the world?", "Qual é o tallest animal do mundo?", "Giraffe"),
        ("Which gas do plants absorb?", "Which газ do растения absorb?", "Carbon dioxide"),
        ("Who directed Titanic?", "Titanic का director कौन है?", "James Cameron"),
        ("Which planet is closest to the Sun?", "Which planeta is closest to the Sol?", "Mercury"),
        ("How many strings does a violin have?", "violin有几根strings？", "4"),
        ("What is the highest mountain in Tanzania?", "What is the highest 산 in 탄자니아?", "Kilimanjaro"),
    ),
}
# Model-written, in languages and on topics that `everyday` lacks. They are part of the cached prefix.
_EXAMPLES: dict[str, Examples] = {
    "en": (
        ("Qual é o tallest animal do mundo?", "What is the tallest animal in the world?"),
        ("Which газ do растения absorb?", "Which gas do plants absorb?"),
        ("Titanic filmini kim direct etti?", "Who directed the film Titanic?"),
        ("What is the النشيد الوطني of كندا?", "What is the national anthem of Canada?"),
    ),
}


def source_examples(source: str) -> Examples:
    return tuple((question, answer) for question, _, answer in _SHOWN.get(source, ()))


def mixed_examples(source: str) -> Examples:
    return tuple((question, answer) for _, question, answer in _SHOWN.get(source, ()))


def restating_question(network: Network, tagging: Tagging, give_up_below: float = 0) -> Question:
    """Asks the model to restate the question in the source language. It stops at the question mark, or on failure."""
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
    """Whether a restatement copies the other script, or has become too unlikely."""
    copies = scripts(restatement.text(network)) & foreign_scripts(tagging)
    return bool(copies) or math.exp(sum(restatement.logprobs)) < give_up_below


def _marks(text: str) -> int:
    return sum(map(text.count, QUESTION_MARKS))


def translation_question(network: Network, question: str, language: str) -> Question:
    limit = translation_tokens(question)
    return Question(network.prompt(*translation_request(question, language), limit), limit)


def draft_of(network: Network, outcome: Outcome) -> str:
    return first_line(outcome.variants[BASE].generation.text(network))
