"""Turning a client's conversation into a job for the answer path, and its tokens into the client's text."""

import secrets
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import NamedTuple

from canvas_core.answers import Job, answer
from canvas_core.conversation.chat import context_language, with_languages
from canvas_core.conversation.replies import last_message_case, tag_any_length, tag_turns
from canvas_core.conversation.turns import Turn, instruction, spoken
from canvas_core.engine.decoding import Generation, Sampling, sampling_for
from canvas_core.engine.pipeline import Question
from canvas_core.engine.prompts import Prompt
from canvas_core.errors import InputError, ModelError
from canvas_core.lab import Lab
from canvas_core.methods.builtin.canvas import canvas
from canvas_core.methods.method import Method
from canvas_core.methods.registry import for_model
from canvas_core.result import Finish
from canvas_core.serving.completion_request import CompletionRequest
from canvas_core.serving.http import Refusal
from canvas_core.tagging import project

# The context length of a model that states none.
_USUAL_CONTEXT = 8_192
# Between them they need the tagger and both ways of steering, so a method that cannot work stops the start.
_FIRST_CONVERSATIONS = (["Is 준비?"], ["Are you ready?", "Yes, I am.", "준비됐어요?"])


class Reply(NamedTuple):
    text: str  # all that may be sent so far
    tokens: int
    finish: Finish | None


@dataclass(frozen=True, eq=False)
class PreparedReply:
    request: CompletionRequest
    note: str
    question: Question


@dataclass(frozen=True, eq=False)
class Replier:
    """Writes a model's replies to clients, with the method and the settings that its operator chose."""

    lab: Lab
    method: Method | None = None
    source: str = "en"  # what a mixed message is steered toward
    max_context: int | None = None
    today: bool = True  # whether a chat template is told the real date

    def __post_init__(self) -> None:
        if self.method:
            object.__setattr__(self, "method", for_model(self.method, self.lab.info))
        if (own := self.lab.network.context) and self.context > own:
            raise InputError(f"--max-context is {self.context:,}, but the model's context holds {own:,}. Lower it.")

    @property
    def context(self) -> int:
        return self.max_context or self.lab.network.context or _USUAL_CONTEXT

    def warm_up(self) -> None:
        for texts in _FIRST_CONVERSATIONS:
            turns = [Turn("assistant" if index % 2 else "user", text) for index, text in enumerate(texts)]
            roomy = replace(self, max_context=None)
            list(roomy.stream(roomy.prepare(CompletionRequest(messages=turns, max_tokens=1))))

    def prepare(self, request: CompletionRequest, note: str = "") -> PreparedReply:
        """Does all that needs no forward pass, so that a bad request is refused without waiting in line.

        The `note` ends the last message, and is no part of what a method steers.
        """
        turns = request.messages
        if self.lab.network.chat.is_far_over("".join(turn.content for turn in turns), self.context):
            raise self._too_long(f"more than {2 * self.context:,}", None)
        prompt = self._prompt(turns, note, request.limit)
        limit = request.limit or self.context - len(prompt.ids)
        # A chatbot's conversations have the tokens before the first turn in common.
        prefix = _spanning(prompt, 0).span.start
        sampling = self._sampling(request)
        question = Question(prompt, limit, sampling=sampling, served=True, common_prefix=prefix)
        return PreparedReply(request, note, self._for_method(question, spoken(turns)))

    def stream(self, prepared: PreparedReply) -> Generator[Reply, None, None]:
        """Yields the reply so far after each forward pass, where the caller can stop. The last one has a `finish`."""
        job, sent = self._job(prepared), Generation()
        with closing(answer(self.lab.network, [job])) as steps:
            next(steps)  # It has no token yet.
            for ((outcome, choices),) in steps:
                if job.choosers:
                    # Nothing can be sent before the method has chosen.
                    chosen = [replace(each.answer, finish=each.answer.finish or "stop") for each in choices.values()]
                    generation = chosen[0] if chosen else Generation()
                else:
                    generation = next(iter(outcome.variants.values())).generation
                # An answer that had to start again can, in half precision, round to another token.
                if generation.ids[: len(sent.ids)] != sent.ids:
                    raise ModelError("Another request's failure interrupted this answer. Try again.")
                yield (reply := self._reply(prepared, sent := generation))
                if reply.finish:
                    return

    def _prompt(self, turns: Sequence[Turn], note: str, limit: int | None, added: str | None = None) -> Prompt:
        system = instruction(turns, added)
        if system is None and len(spoken(turns)) < len(turns):
            system = ""  # An empty one keeps the template's own away.
        said = [(turn.role, turn.content) for turn in spoken(turns)]
        prompt = self.lab.network.chat.conversation(said, system, note=note, today=self.today)
        if len(prompt.ids) + (limit or 1) > self.context:
            raise self._too_long(f"{len(prompt.ids):,}", limit)
        return prompt

    def _too_long(self, tokens: str, limit: int | None) -> Refusal:
        reply, advice = (f" and the reply up to {limit:,}", ", or lower the token limit") if limit else ("", "")
        return Refusal(
            f"The conversation takes {tokens} tokens{reply}, but the context holds {self.context:,}. "
            f"Shorten or remove messages{advice}.",
            "messages",
            "context_length_exceeded",
        )

    def _sampling(self, request: CompletionRequest) -> Sampling | None:
        """Gives a request's sampling settings. What the client leaves open is as the model's makers set it."""
        own = self.lab.network.module.generation_config
        temperature, top_p = (own.temperature or 1.0, own.top_p or 1.0) if own.do_sample else (0.0, 1.0)
        return sampling_for(
            "".join(turn.content for turn in request.messages),
            temperature if request.temperature is None else request.temperature,
            top_p if request.top_p is None else request.top_p,
            secrets.randbits(64) if request.seed is None else request.seed % 2**64,
        )

    def _for_method(self, question: Question, turns: Sequence[Turn]) -> Question:
        """Tags the prompt for the method: all turns if the language switches, as in `Lab.chat`, or else the last."""
        earlier = sum(len(turn.content) for turn in turns[:-1])
        if self.method is None or not turns[-1].content.strip():
            return replace(question, prompt=_spanning(question.prompt, earlier))
        if earlier:
            turns = with_languages(turns)
        if (query := turns[-1].language) and (context := context_language(list(turns))):
            prompt, tagging = _spanning(question.prompt, 0), replace(tag_turns(turns, query), target=context)
        else:
            prompt, tagging = _spanning(question.prompt, earlier), tag_any_length(turns[-1].content, self.source)
        # A method that chooses is always offered CANVAS's answer.
        methods = {"canvas": canvas} if self.method.chooses else {self.method.name: self.method}
        tags = tuple(project(tagging, prompt.offsets))
        return replace(question, prompt=prompt, tags=tags, methods=methods, tagging=tagging)

    def _job(self, prepared: PreparedReply) -> Job:
        question = prepared.question
        if not (self.method and self.method.chooses and question.tagging):
            return Job(question)

        def prompt_of(turns: Sequence[Turn], system: str | None) -> Prompt:
            prompt = self._prompt(turns, prepared.note, prepared.request.limit, system)
            return _spanning(prompt, sum(len(turn.content) for turn in spoken(turns)[:-1]))

        def stopped(generation: Generation) -> bool:
            return self._reply(prepared, generation).finish is not None

        turns, source = prepared.request.messages, question.tagging.source
        case = last_message_case(self.lab.network, turns, question, source, prompt_of)
        # The method needs both base's answer and CANVAS's.
        return Job(replace(question, enough=stopped, served=False), {self.method.name: self.method}, case)

    def _reply(self, prepared: PreparedReply, generation: Generation) -> Reply:
        network, ids, stops = self.lab.network, generation.ids, prepared.request.stop
        text = network.chat.written(ids[:-1] if ids and ids[-1] in network.stop_ids else ids)
        if (end := stop_at(text, stops)) is not None:
            return Reply(text[:end], len(ids), "stop")
        return Reply(text if generation.finish else settled(text, stops), len(ids), generation.finish)


def _spanning(prompt: Prompt, start: int) -> Prompt:
    """A whole conversation's prompt, with only the turns' text from `start` on as its question."""
    covered = [index for index, (_, end) in enumerate(prompt.offsets) if end > start] or [len(prompt.ids) - 1]
    span = range(covered[0], covered[-1] + 1)
    offsets = tuple(
        (max(0, left - start), max(0, right - start)) for left, right in prompt.offsets[span.start : span.stop]
    )
    return Prompt(prompt.ids, span, offsets)


def stop_at(text: str, stops: Sequence[str]) -> int | None:
    return min((found for stop in stops if (found := text.find(stop)) >= 0), default=None)


def settled(text: str, stops: Sequence[str]) -> str:
    """Gives what is safe to send of an unfinished reply: all but a partial stop text or character at its end."""
    text = text.rstrip("\ufffd")
    for start in range(max(0, len(text) - max(map(len, stops), default=0)), len(text)):
        if any(stop.startswith(text[start:]) for stop in stops):
            return text[:start]
    return text
