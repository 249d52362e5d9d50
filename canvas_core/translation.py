"""Asking the model itself to put a question into one language."""

from canvas_core.engine import BASE, Outcome, Question
from canvas_core.model.network import Network
from canvas_core.settings import MAX_NEW_TOKENS
from canvas_core.tagging import language_name

_TRANSLATOR = "You are a professional translator."


def translation_request(question: str, language: str) -> tuple[str, str]:
    """The system and the user message, after the paper's Appendix F.4."""
    name = language_name(language)
    return _TRANSLATOR, (
        f"Translate the following question into {name}. Do not answer it. "
        f"Output only the translated question, entirely in {name}.\n\n{question.strip()}"
    )


def translation_question(network: Network, question: str, language: str) -> Question:
    # A byte-level tokenizer can spend three tokens on each character of another script.
    limit = min(MAX_NEW_TOKENS, 32 + 2 * len(question))
    return Question(network.prompt(*translation_request(question, language), limit), limit)


def draft_of(network: Network, outcome: Outcome) -> str:
    return first_line(outcome.variants[BASE].generation.text(network))


def first_line(reply: str) -> str:
    """Small models go on to explain or answer, and put quotes around the translation."""
    line = reply.partition("\n")[0].strip()
    return line[1:-1].strip() if len(line) > 1 and line[0] == line[-1] == '"' else line
