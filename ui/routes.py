"""The public routes, /compare and /tag."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gradio as gr

from canvas_core import InputError, ModelError, Request, tag
from ui.events import CONCURRENT_RUNS
from ui.host import ModelHost

_TAG_OPTIONS = {"source", "target", "overrides", "tagger", "source_question", "target_question"}


def register(models: ModelHost) -> None:
    # One argument each, because over plain HTTP Gradio does not fill in defaults.
    def compare(question: str | dict) -> dict:
        """The base and the CANVAS answer with its measurements, for a question or an object of Request's fields."""
        with _shown():
            request = _request(question)
            return models.wait().compare(**dict(request)).to_dict()

    def tag_words(question: str | dict) -> dict:
        """The language of each word, for a question or an object of Request's fields."""
        with _shown():
            request = _request(question)
            return tag(request.question, **request.model_dump(include=_TAG_OPTIONS)).to_dict()

    gr.api(compare, api_name="compare", concurrency_limit=CONCURRENT_RUNS, concurrency_id="model")
    gr.api(tag_words, api_name="tag", concurrency_limit=CONCURRENT_RUNS)


def _request(given: Any) -> Request:
    return Request(**given) if isinstance(given, dict) else Request(question=given)


@contextmanager
def _shown() -> Iterator[None]:
    """Gradio hides the message of any error but its own."""
    try:
        yield
    except (InputError, ModelError) as error:
        raise gr.Error(str(error), print_exception=False) from None
