"""Translations by a local model or an endpoint."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self

from canvas_core.errors import InputError
from canvas_core.files import nfc
from canvas_core.methods.translation import (
    first_line,
    translation_request,
    translation_tokens,
    turn_request,
    turn_tokens,
    without_preface,
)
from canvas_core.mixing.journal import key_of
from canvas_core.request import MAX_TEXT_CHARS
from canvas_core.study.endpoint import Completion, Endpoint, system_and_user
from canvas_core.study.task import Backend

if TYPE_CHECKING:
    from canvas_core.engine.decoding import Generation
    from canvas_core.study.local_backend import LocalBackend

Wanted = tuple[str, str]  # a text, and the language to put it into

# Requests between two writes, for each one that an endpoint takes at once.
_ROUNDS = 4


class Ask(NamedTuple):
    system: str
    user: str
    tokens: int
    one_line: bool


@dataclass(frozen=True)
class Translator:
    name: str
    identity: str  # of all that decides its replies
    batch_size: int
    replies: Callable[[Sequence[Ask]], Sequence[Completion]]

    @classmethod
    def on(cls, backend: Backend) -> Self:
        # The identity leaves out the dtype, which "auto" chooses anew on each machine.
        identity = key_of(backend.used.model_dump(mode="json", exclude={"dtype"}))
        if isinstance(backend, Endpoint):
            return cls(backend.model, identity, _ROUNDS * backend.concurrency, lambda asks: _served(backend, asks))
        return cls(backend.used.name, identity, backend.batch_size, lambda asks: local_replies(backend, asks))

    def questions(self, wanted: Sequence[Wanted]) -> list[str | None]:
        """Translates questions. The result is None where the reply was empty or cut off."""
        asks = [Ask(*translation_request(*each), translation_tokens(each[0]), one_line=True) for each in wanted]
        replies = self.replies(asks)
        lines = [first_line(each.text) * (each.finish == "stop" or _past_first_line(each.text)) for each in replies]
        return [nfc(line) if 0 < len(line) <= MAX_TEXT_CHARS else None for line in lines]

    def turns(self, wanted: Sequence[Wanted]) -> list[str | None]:
        asks = [Ask(*turn_request(*each), turn_tokens(each[0]), one_line=False) for each in wanted]
        return [nfc(each.text) if each.text and each.finish == "stop" else None for each in self.replies(asks)]


def _past_first_line(reply: str) -> bool:
    return "\n" in without_preface(reply)


def _served(endpoint: Endpoint, asks: Sequence[Ask]) -> list[Completion]:
    return endpoint.replies([system_and_user(ask.system, ask.user) for ask in asks], max(ask.tokens for ask in asks))


def local_replies(backend: "LocalBackend", asks: Sequence[Ask]) -> list[Completion]:
    from canvas_core.engine import pipeline

    network, questions, replies = backend.network, {}, {}

    def enough(so_far: "Generation") -> bool:
        return _past_first_line(so_far.text(network))

    for at, ask in enumerate(asks):
        try:
            prompt = network.prompt(ask.system, ask.user, ask.tokens)
        except InputError as error:  # too long for the model's context
            replies[at] = Completion("", refusal=str(error))
        else:
            questions[at] = pipeline.Question(prompt, ask.tokens, enough=enough if ask.one_line else None)
    backend.warm_up(len(questions), timed=False)
    outcomes = backend.within_memory(lambda: pipeline.run(network, list(questions.values()), backend.batch_size))
    for at, outcome in zip(questions, outcomes, strict=True):
        generation = outcome.variants[pipeline.BASE].generation
        replies[at] = Completion(generation.text(network), generation.finish or "length")
    return [replies[at] for at in range(len(asks))]
