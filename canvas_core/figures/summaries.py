"""A result in one line, for its `repr`."""

from reprlib import Repr
from typing import Any

from canvas_core.conversation.chat import Replies
from canvas_core.insight.results import Form, Forms, Lens, Sweep, Trace
from canvas_core.result import Comparison
from canvas_core.tagging import Tagging

Result = Comparison | Sweep | Lens | Forms | Trace | Replies | Tagging

_SHORT = Repr()
_SHORT.maxstring = 60


def summary(result: Result) -> str:
    fields = ", ".join(f"{name}={_SHORT.repr(value)}" for name, value in _fields(result))
    return f"{type(result).__name__}({fields})"


def _fields(result: Result) -> list[tuple[str, Any]]:
    match result:
        case Comparison():
            answers = result.variants | ({"recommended": result.recommended} if result.recommended else {})
            texts = [(name, answer.text) for name, answer in answers.items()]
            return [("question", result.question), *texts, ("alpha", result.alpha and round(result.alpha, 3))]
        case Sweep():
            texts_seen = list(dict.fromkeys(point.answer.text for point in result.points))
            return [("points", len(result.points)), ("answers", texts_seen)]
        case Lens():
            spoken = [(name, "".join(token.text for token in tokens)) for name, tokens in result.answers.items()]
            return [("layers", len(result.guesses["base"])), *spoken, ("parts_at", result.parts_at)]
        case Forms():
            return [(name, form.answers["base"].text) for name, form in result if isinstance(form, Form)]
        case Trace():
            pairs = [(phrase.text, phrase.source_text) for phrase in result.phrases]
            said = [("answer", result.answer.text), ("source_answer", result.source_answer.text)]
            return [("phrases", pairs), *said, ("gap", round(result.gap, 2)), ("reason", result.reason)]
        case Replies():
            texts = [(name, reply.text) for name, reply in result.replies.items()]
            return [("query", result.query), ("context", result.context), *texts]
        case Tagging():
            words = [word.text for word in result.words if word.tag == "target"]
            languages = [("source", result.source), ("target", result.target)]
            return [("text", result.text), *languages, ("target_words", words)]
