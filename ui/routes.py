"""The public routes, /compare and /tag."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

import gradio as gr

from canvas_core import InputError, ModelError, Request, tag
from ui.hosting.events import MODEL_QUEUE
from ui.hosting.gradio_internals import visitor_left
from ui.hosting.host import ModelHost
from ui.hosting.methods import MethodList, comparing

if TYPE_CHECKING:
    from canvas_core import Lab

_TAG_OPTIONS = {"source", "target", "overrides", "tagger", "source_question", "target_question"}
_TAGGING_AT_ONCE = 4


def register(models: ModelHost) -> None:
    # Each route takes one argument, because over plain HTTP Gradio does not fill in defaults.
    def compare(question: str | dict) -> dict:
        """The base and the CANVAS answer with its measurements, for a question or an object of Request's fields."""
        with _public_call(), closing(models.stream(_compare, _request(question), models.methods)) as steps:
            for step in steps:
                if visitor_left():
                    raise ModelError("The request was given up.")
                result = step
        assert result is not None
        return result

    def tag_words(question: str | dict) -> dict:
        """The language of each word, for a question or an object of Request's fields."""
        with _public_call():
            request = _request(question)
            return tag(request.question, **request.model_dump(include=_TAG_OPTIONS)).to_dict()

    gr.api(compare, api_name="compare", **MODEL_QUEUE)
    gr.api(tag_words, api_name="tag", concurrency_limit=_TAGGING_AT_ONCE)


def _compare(lab: "Lab", request: Request, methods: MethodList) -> Iterator[dict | None]:
    """Yields None after each step, where a client that has left can be noticed, and then the result."""
    with closing(comparing(lab, request, methods)) as results:
        for result, failures in results:
            errors = {"method_errors": failures} if failures else {}
            yield result.to_dict() | errors if result.done else None


def _request(given: Any) -> Request:
    return Request(**given) if isinstance(given, dict) else Request(question=given)


@contextmanager
def _public_call() -> Iterator[None]:
    try:
        yield
    except (InputError, ModelError) as error:
        # Gradio hides the message of any error but its own.
        raise gr.Error(str(error), print_exception=False) from None
