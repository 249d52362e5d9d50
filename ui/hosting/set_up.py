"""What work for the model needs first, made in the background, so that a visitor can watch the wait and leave it."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from canvas_core import InputError, ModelError, Request, tag
from canvas_core.progress import Progress
from canvas_core.study.settings import Study
from ui.hosting.methods import MethodList

log = logging.getLogger(__name__)

_WITH_DICTIONARY = "combined"
_SECONDS_BETWEEN_LOOKS = 0.1


class Dictionaries:
    """Loads the recommended answer's dictionaries. A load goes on when whoever asked for it has left."""

    def __init__(self) -> None:
        self._loading: dict[str, Progress] = {}
        self._changed = threading.Condition()
        # Each takes every core for a minute, so visitors must not start many at once.
        self._one_at_a_time = threading.Lock()

    def start(self, source: str) -> None:
        from canvas_core.methods.dictionary import is_loaded

        with self._changed:
            if not (source in self._loading or is_loaded(source)):
                self._loading[source] = Progress("Waiting to prepare the dictionary")
                threading.Thread(target=self._load, args=(source,), name="load-dictionary", daemon=True).start()

    def notes(self, args: Sequence[Any], gone: Callable[[], bool]) -> Iterator[str]:
        """Waits for the dictionary that work with these arguments needs, and says how far it has come."""
        if (source := _dictionary_for(args)) is None:
            return
        self.start(source)
        said = None
        while not gone() and (step := self._loading.get(source)):
            share = "…" if step.fraction is None else f": {step.fraction:.0%}."
            if (note := f"{step.message} for the recommended answer{share} This is done once.") != said:
                yield (said := note)
            with self._changed:
                self._changed.wait_for(lambda: source not in self._loading, _SECONDS_BETWEEN_LOOKS)

    def _load(self, source: str) -> None:
        from canvas_core.methods.dictionary import dictionary

        try:
            with self._one_at_a_time:
                dictionary(source, lambda step: self._loading.update({source: step}))
        except ModelError as error:
            log.warning("%s", error)  # The answers that lack it say so.
        finally:
            with self._changed:
                del self._loading[source]
                self._changed.notify_all()


def load_word_lists(args: Sequence[Any]) -> None:
    """Tags and glosses the question among these arguments, which loads the word lists of its languages."""
    from canvas_core.methods.glosses import listed_glosses

    for given in args:
        if isinstance(given, Request):
            with suppress(InputError):  # The work itself says what is wrong.
                listed_glosses(tag(given.question, given.source, given.target))


def _dictionary_for(args: Sequence[Any]) -> str | None:
    choosers = [name for given in args if isinstance(given, MethodList) for name in given.choosers]
    for given in args:
        if isinstance(given, Request | Study):
            recommends = given.recommend and given.recommender == _WITH_DICTIONARY
            return given.source if recommends or _WITH_DICTIONARY in choosers else None
    return None
