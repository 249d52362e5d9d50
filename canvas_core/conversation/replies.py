"""A conversation as a question for the engine, and its next reply three ways.

Steering across turns is our extension of CANVAS.
"""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache

from canvas_core.conversation.chat import Chat, ChatReply, Replies, context_language, with_languages
from canvas_core.conversation.turns import PLAIN, STEERED, SYSTEM, Turn, instruction, outcome, spoken
from canvas_core.engine import pipeline
from canvas_core.engine.decoding import sampling_for
from canvas_core.engine.network import Network
from canvas_core.engine.pipeline import Question, Variant
from canvas_core.engine.prompts import Examples, Prompt
from canvas_core.errors import InputError
from canvas_core.measures.fidelity import judge_reply
from canvas_core.methods.builtin.canvas import Canvas
from canvas_core.methods.method import Case
from canvas_core.request import Request, Steering
from canvas_core.tagging import Tagging, Word, project, tag
from canvas_core.tagging.catalogue import UNDETERMINED
from canvas_core.tagging.tagger import MAX_TEXT_CHARS
from canvas_core.tagging.wanted import given_language


def question(
    network: Network,
    turns: Sequence[Turn],
    system: str | None,
    max_new_tokens: int,
    tagging: Tagging | None = None,
    steering: Steering | None = None,
) -> Question:
    """The conversation as a question for the engine.

    With `tagging` its lean is measured, and with `steering` too it gets the variant STEERED.
    """
    # Nothing is read from an untagged context, so it stands before the span, where the engine shares and keeps it.
    # A tagged one takes the template's opening along: after a cached prefix, attention needs a mask and twice the time.
    said = [(turn.role, turn.content) for turn in spoken(turns)]
    prompt = network.chat.conversation(said, instruction(turns, system), whole=tagging is not None)
    _check_fits(network, prompt, max_new_tokens)
    if tagging is None:
        return Question(prompt, max_new_tokens)
    methods = {STEERED: Canvas(steering)} if steering else {}
    return Question(prompt, max_new_tokens, tuple(project(tagging, prompt.offsets)), methods, tagging=tagging)


def last_message_case(
    network: Network,
    turns: Sequence[Turn],
    asked: Question,
    source: str,
    prompt_of: Callable[[Sequence[Turn], str | None], Prompt],
) -> Case:
    """Makes the user's last message a `Case` for a method that chooses. A further question takes that message's place.

    `prompt_of` makes a prompt from turns and an added system prompt.
    """
    last = max(index for index, turn in enumerate(turns) if turn.role == "user")
    text = turns[last].content

    def prompt_for(further: str, system: str | None, examples: Examples) -> Prompt:
        shown = [turn for user, reply in examples for turn in (Turn("user", user), Turn("assistant", reply))]
        return prompt_of([*turns[:last], *shown, Turn("user", further), *turns[last + 1 :]], system)

    # It is not checked, because a message and a reply have limits of their own, above a typed question's.
    request = Request.model_construct(question=text, source=source, max_new_tokens=asked.max_new_tokens)
    tagging = tag_any_length(text, source)
    return Case(network, request, tagging, sampling=asked.sampling, prompt_for=prompt_for, in_conversation=True)


def tag_turns(turns: Sequence[Turn], source: str) -> Tagging:
    """Tags the spoken turns as one text. Words of earlier turns that are not in `source` are the target."""
    turns = spoken(turns)
    words: list[Word] = []
    start = 0
    for number, turn in enumerate(turns, start=1):
        for word in tag_any_length(turn.content, source, None if turn.language == source else turn.language).words:
            # The query is never edited.
            kept = "other" if number == len(turns) and word.tag == "target" else word.tag
            words.append(replace(word, start=word.start + start, end=word.end + start, tag=kept))
        start += len(turn.content)
    return Tagging("".join(turn.content for turn in turns), source, None, tuple(words))


def tag_any_length(text: str, source: str, target: str | None = None) -> Tagging:
    """Like `tag`, but it also takes a text that is blank or over the limit, as a client's message may be."""
    words: list[Word] = []
    found = None
    for start in range(0, len(text), MAX_TEXT_CHARS):
        if (part := text[start : start + MAX_TEXT_CHARS]).strip():
            tagging = tag(part, source, target)
            words += [replace(word, start=word.start + start, end=word.end + start) for word in tagging.words]
            found = found or tagging.target
    return Tagging(text, source, found, tuple(words))


def reply_lean(variant: Variant) -> tuple[float, ...] | None:
    """Gives each layer's lean at the position that starts the reply. Above 0 is toward the query's language."""
    return None if variant.lean is None else tuple(round(float(value), 4) for value in variant.lean[:, -1])


def _check_fits(network: Network, prompt: Prompt, reply_tokens: int) -> None:
    if network.context is not None and len(prompt.ids) + reply_tokens > network.context:
        raise InputError(
            f"The conversation takes {len(prompt.ids):,} tokens and the reply up to {reply_tokens:,}, but the model's "
            f"context holds {network.context:,}. Shorten or remove turns, or lower the reply length."
        )


def stream_replies(network: Network, chat: Chat) -> Generator[Replies, None, None]:
    """Yields the replies' measurements with no text, and then a token more each time. Bad input raises at once."""
    turns = with_languages(chat.turns)
    control = chat.steering.layers(network.depth)
    query, context = turns[-1].language, context_language(turns)
    tagging = tag_turns(turns, query) if query and context else None
    questions = [
        question(network, turns, None, chat.max_new_tokens, tagging, chat.steering),
        question(network, turns, chat.system_prompt.strip(), chat.max_new_tokens, tagging),
    ]
    sampling = sampling_for("".join(turn.content for turn in turns), chat.temperature, chat.top_p, chat.seed)
    questions = [replace(each, sampling=sampling) for each in questions]
    wanted = given_language(query) if query and query != UNDETERMINED else None

    @cache
    def language_of(text: str) -> str | None:
        writing = judge_reply(text, wanted).reading.writing
        return writing and writing.language

    def reply(variant: pipeline.Variant) -> ChatReply:
        generation = variant.generation
        text = generation.text(network)
        language = language_of(text) if generation.finish else None
        return ChatReply(
            text=text,
            tokens=len(generation.ids),
            finish=generation.finish,
            language=language,
            outcome=outcome(language, query, context, empty=not text) if generation.finish else None,
            lean=reply_lean(variant),
        )

    def steps() -> Generator[Replies, None, None]:
        with closing(pipeline.stream(network, questions)) as outcomes:
            for without, prompted in outcomes:
                plain = without.variants[pipeline.BASE]
                steered = without.variants.get(STEERED, plain)
                variants = {PLAIN: plain, SYSTEM: prompted.variants[pipeline.BASE], STEERED: steered}
                yield Replies(
                    query=query,
                    context=context,
                    alpha=steered.edit.alpha if steered.edit else None,
                    steered_tokens=(questions[0].tags or ()).count("target") if steered.edit else 0,
                    first_layer=control[0],
                    last_layer=control[-1],
                    replies={name: reply(variant) for name, variant in variants.items()},
                )

    return steps()
