"""What work for the model needs first, made in the background, so that a visitor can watch the wait and leave it."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from canvas_core import InputError, ModelError, Request, tag
from canvas_core.progress import OnProgress, Progress
from canvas_core.study.settings import Study
from ui.hosting.methods import MethodList

log = logging.getLogger(__name__)

_WITH_DICTIONARY = "combined"
_SECONDS_BETWEEN_LOOKS = 0.1


class SetUp:
    """Loads the recommended answer's dictionaries and the trace's aligner. A load goes on when its asker has left."""

    def __init__(self) -> None:
        self._loading: dict[str, Progress] = {}
        self._changed = threading.Condition()
        # A dictionary takes every core for a minute, so visitors must not start many at once.
        self._one_at_a_time = threading.Lock()

    def start_dictionary(self, source: str) -> None:
        from canvas_core.methods.dictionary import dictionary, is_loaded

        if not is_loaded(source):
            self._start(source, "the dictionary", partial(dictionary, source))

    def dictionary(self, args: Sequence[Any], gone: Callable[[], bool]) -> Iterator[str]:
        """Waits for the dictionary that work with these arguments needs, and says how far it has come."""
        if (source := _dictionary_for(args)) is not None:
            self.start_dictionary(source)
            yield from self._notes(source, "the recommended answer", gone)

    def aligner(self, gone: Callable[[], bool]) -> Iterator[str]:
        from canvas_core.insight.phrases import load_aligner

        self._start("aligner", "the word aligner", load_aligner)
        return self._notes("aligner", "the trace", gone)

    def _start(self, key: str, name: str, load: Callable[[OnProgress], object]) -> None:
        with self._changed:
            if key not in self._loading:
                self._loading[key] = Progress(f"Waiting to prepare {name}")
                threading.Thread(target=self._load, args=(key, load), name=f"load-{key}", daemon=True).start()

    def _notes(self, key: str, purpose: str, gone: Callable[[], bool]) -> Iterator[str]:
        said = None
        while not gone() and (step := self._loading.get(key)):
            share = "…" if step.fraction is None else f": {step.fraction:.0%}."
            if (note := f"{step.message} for {purpose}{share} This is done once.") != said:
                yield (said := note)
            with self._changed:
                self._changed.wait_for(lambda: key not in self._loading, _SECONDS_BETWEEN_LOOKS)

    def _load(self, key: str, load: Callable[[OnProgress], object]) -> None:
        try:
            with self._one_at_a_time:
                load(lambda step: self._loading.update({key: step}))
        except ModelError as error:
            log.warning("%s", error)  # The work that lacks it says so.
        finally:
            with self._changed:
                del self._loading[key]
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
