"""Which language a stored answer is in. Runs store it, and reports work it out for runs that did not."""

from typing import Any

from canvas_core.measures.answer_language import answer_language
from canvas_core.tasks.questions.format import StoredAnswer


def language_of(reply: StoredAnswer, source: str, target: str | None) -> dict[str, Any]:
    """The fields of a scored `StoredAnswer` that say which language it is in."""
    # The gold answer is in the source language however it is written, and an option's letter is in none.
    language = source if reply.exact_match else None if reply.letter else answer_language(reply.text, source, target)
    return {"language": language, "other_language": language not in (source, None)}
