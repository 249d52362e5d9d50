"""Methods on an endpoint. One that only asks further questions runs there as it does on a local model."""

import copy
from collections.abc import Generator, Mapping, Sequence
from typing import Any, NamedTuple, cast

from canvas_core.answers import choose, cut_short
from canvas_core.engine.decoding import Generation
from canvas_core.engine.network import Network
from canvas_core.engine.pipeline import BASE, Outcome, Question, Variant
from canvas_core.engine.prompts import Around, Examples, Prompt
from canvas_core.errors import InputError
from canvas_core.methods.catalogue import BUILT_IN, RECOMMENDERS
from canvas_core.methods.method import Case, Method
from canvas_core.reports.table import grouped
from canvas_core.request import Request
from canvas_core.study.endpoint import Completion, Endpoint
from canvas_core.study.task import Chat, chat_of, messages_of
from canvas_core.tagging import tag

_STOP = -1


def with_methods(endpoint: Endpoint, methods: Mapping[str, Method]) -> Endpoint:
    """Gives the endpoint as a backend with these methods, or raises if one of them needs a local model."""
    for name, method in methods.items():
        # A recommender weighs its answers by their tokens' probabilities.
        if not method.chooses or method.fit_step or method.reference in RECOMMENDERS:
            usable = " and ".join(each for each, about in BUILT_IN.items() if about.chooses and not about.recommends)
            raise InputError(
                f"The method {name!r} needs a local model. An endpoint only answers, so it takes only methods that "
                f"rewrite the prompt, such as {usable}."
            )
    backend = copy.copy(endpoint)
    backend.methods = dict(methods)
    return backend


class ServedCase(NamedTuple):
    request: Request
    around: Around
    base: Completion
    examples: Examples | None = None


class ServedChoice(NamedTuple):
    reply: Completion
    origin: str


def served_choices(endpoint: Endpoint, cases: Sequence[ServedCase]) -> list[dict[str, ServedChoice]]:
    """Runs each of the endpoint's methods on each case."""
    model = _ServedModel(endpoint)
    asked = [(method, case) for case in map(model.case, cases) for method in endpoint.methods.values()]
    running = choose(cast(Network, model), asked, steps=model.steps)
    try:
        while True:
            next(running)
    except StopIteration as end:
        chosen = (ServedChoice(model.completion(each.answer), each.origin) for each in end.value)
    return [{name: next(chosen) for name in endpoint.methods} for _ in cases]


class _ServedModel:
    """What a method takes for its `Network`. Its prompts are chats, and its tokens are characters."""

    stop_ids = frozenset([_STOP])

    def __init__(self, endpoint: Endpoint) -> None:
        self.chat, self._endpoint = self, endpoint
        self._said: dict[int, tuple[Generation, Completion]] = {}  # by identity, since refusals are all equally empty

    def __getattr__(self, name: str) -> Any:
        raise InputError(f"It needs a local model: an endpoint has no `{name}`.")

    def text(self, ids: Sequence[int]) -> str:
        return "".join(map(chr, ids)).strip()

    def prompt(
        self, system: str, question: str, _tokens: int, examples: Examples = (), around: Around = ("", "")
    ) -> Prompt:
        return cast(Prompt, chat_of(system, question.join(around), examples))

    def case(self, case: ServedCase) -> Case:
        request = case.request

        def prompt_for(text: str, system: str | None, examples: Examples) -> Prompt:
            return self.prompt(system or request.instruction, text, 0, examples, case.around)

        tagging, answers = tag(request.question, **request.tag_options), {BASE: self._generation(case.base)}
        return Case(cast(Network, self), request, tagging, answers, prompt_for=prompt_for, examples=case.examples)

    def steps(self, _: Network, questions: Sequence[Question], _size: int) -> Generator[list[Outcome], None, None]:
        """Answers like `pipeline.steps`. A server cannot be stopped once an answer is enough, so that is cut later."""
        longest, found = max(question.max_new_tokens for question in questions), {}
        for limit, alike in grouped(questions, lambda each: longest if each.enough else each.max_new_tokens).items():
            replies = self._endpoint.replies([messages_of(cast(Chat, each.prompt)) for each in alike], limit)
            for question, reply in zip(alike, replies, strict=True):
                variant = Variant(None, cast(Any, None), None, self._generation(reply))
                found[question] = cut_short(Outcome(None, {BASE: variant}), question)
        yield [found[question] for question in questions]

    def completion(self, answer: Generation) -> Completion:
        said = self._said.get(id(answer))
        return said[1] if said else Completion(answer.text(cast(Network, self)), "length")

    def _generation(self, reply: Completion) -> Generation:
        generation = Generation((*map(ord, reply.text), *[_STOP] * (reply.finish == "stop")), (), reply.finish)
        self._said[id(generation)] = generation, reply
        return generation
