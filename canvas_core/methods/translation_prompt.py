"""How any model, local or served, is asked to put a question into one language."""

from canvas_core.request import MAX_NEW_TOKENS
from canvas_core.tagging import language_name

_TRANSLATOR = "You are a professional translator."


def translation_request(question: str, language: str) -> tuple[str, str]:
    """The system and the user message, after the paper's Appendix F.4."""
    name = language_name(language)
    return _TRANSLATOR, (
        f"Translate the following question into {name}. Do not answer it. "
        f"Output only the translated question, entirely in {name}.\n\n{question.strip()}"
    )


def translation_tokens(question: str) -> int:
    # A byte-level tokenizer can spend three tokens on each character of another script.
    return min(MAX_NEW_TOKENS, 32 + 2 * len(question))


def first_line(reply: str) -> str:
    """Small models go on to explain or answer, and put quotes around the translation."""
    line = reply.partition("\n")[0].strip()
    return line[1:-1].strip() if len(line) > 1 and line[0] == line[-1] == '"' else line
