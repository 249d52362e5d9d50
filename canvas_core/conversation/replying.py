"""A live conversation's next reply three ways, as rows of one decode."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from functools import cache

from canvas_core.conversation.asking import question, reply_lean, tag_turns
from canvas_core.conversation.chat import Chat, ChatReply, Replies, context_language
from canvas_core.conversation.turns import PLAIN, STEERED, SYSTEM, outcome
from canvas_core.engine import pipeline
from canvas_core.engine.network import Network
from canvas_core.engine.sampling import sampling_for
from canvas_core.measures.reply_language import reply_language


def stream_replies(network: Network, chat: Chat) -> Generator[Replies, None, None]:
    """The first item has the measurements and no text, and each later one a token more. Bad input raises at once."""
    turns = chat.with_languages()
    control = chat.steering.layers(network.depth)
    query, context = turns[-1].language, context_language(turns)
    tagging = tag_turns(turns, query) if query and context else None
    questions = [
        question(network, turns, None, chat.max_new_tokens, tagging, chat.steering),
        question(network, turns, chat.system_prompt.strip(), chat.max_new_tokens, tagging),
    ]
    sampling = sampling_for("".join(turn.content for turn in turns), chat.temperature, chat.top_p, chat.seed)
    questions = [replace(each, sampling=sampling) for each in questions]
    spoken = {turn.language for turn in turns if turn.language}

    @cache
    def language_of(text: str) -> str | None:
        # The conversation's own languages first, since a short reply fits several.
        return reply_language(text, spoken) or reply_language(text)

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
