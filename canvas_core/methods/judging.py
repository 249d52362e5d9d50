"""What can be said about an answer without knowing the right one."""

import math
import unicodedata
from statistics import fmean

from canvas_core.engine.decoding import Generation
from canvas_core.measures.scores import folded_words
from canvas_core.tagging import Tagging

QUESTION_MARKS = "?？؟"
# English words that an echo is often wrapped in: "The answer is Spain."
_FILLER = {"the", "a", "an", "is", "of", "answer"}


def flaw(answer: str, question: Tagging) -> str | None:
    """Why this is no answer at all, as the end of a sentence about it."""
    if scripts(answer) & foreign_scripts(question):
        return "is in the other language’s script"
    if not answer:
        return "is empty"
    if set(folded_words(answer)) - _FILLER <= set(folded_words(question.text)):
        return "only repeats the question"
    if answer[-1] in QUESTION_MARKS:
        return "is another question"
    return None


def weakest_token(generation: Generation) -> float:
    return math.exp(min(generation.logprobs))


def confidence(generation: Generation) -> float:
    """The geometric mean of its tokens' probabilities, which does not favour short answers."""
    return math.exp(fmean(generation.logprobs))


def foreign_scripts(question: Tagging) -> set[str]:
    """The scripts that only the question's target words use. With no source word, nothing tells them apart."""
    source, target = ("".join(word.text for word in question.words if word.tag == tag) for tag in ("source", "target"))
    return scripts(target) - scripts(source) if source else set()


def scripts(text: str) -> set[str]:
    return {unicodedata.name(letter, "").partition(" ")[0] for letter in text if letter.isalpha()}
