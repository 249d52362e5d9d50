"""The logit lens: what each position would say at each layer, with and without steering."""

import math
from collections import deque
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from canvas_core.comparison import Prepared
from canvas_core.engine.activations import Activations
from canvas_core.engine.decoding import Decoder, DecodeRow, Generation, Limit
from canvas_core.engine.network import Network
from canvas_core.engine.passes import Prefill
from canvas_core.engine.pipeline import BASE
from canvas_core.engine.prefill import clean_prefill
from canvas_core.engine.readout import likeliest_tokens
from canvas_core.engine.steered import steered_prefill
from canvas_core.errors import InputError
from canvas_core.insight.asked import asked
from canvas_core.insight.results import Guess, Lens, ScoredToken
from canvas_core.tagging import Tag, tag

MAX_LENS_TOKENS = 256
_PART_OF_A_CHARACTER = "\ufffd"


@torch.inference_mode()
def lens(network: Network, prepared: Prepared) -> Lens:
    prompt, limit = prepared.question.prompt, prepared.request.max_new_tokens
    if len(prompt.span) > MAX_LENS_TOKENS:
        raise InputError(f"The question has {len(prompt.span):,} tokens; the lens shows {MAX_LENS_TOKENS}. Shorten it.")
    clean = clean_prefill(network, [prompt], limit)
    edit = prepared.question.methods["canvas"](Activations(list(clean.states(0).values()), prepared.tags))
    last = steered_prefill(network, clean, [0, 0], [None, edit]) if edit else clean
    rows = {BASE: 0, "canvas": len(last.layout.ids) - 1}

    language_of = _token_tagger(network, prepared)

    def guesses(states: Tensor) -> tuple[Guess, ...]:
        ids, probabilities = (values.tolist() for values in likeliest_tokens(network, states))
        return tuple(
            Guess(id=token, text=network.chat.spelling([token]), probability=probability, tag=language_of(token))
            for token, probability in zip(ids, probabilities, strict=True)
        )

    shared = [guesses(_shown(clean, 0, layer)) for layer in range(min(edit.layers) if edit else network.depth)]
    upper = range(len(shared), network.depth)
    by_variant = {
        name: (*shared, *(guesses(_shown(last, row, layer)) for layer in upper)) for name, row in rows.items()
    }

    decoded = [DecodeRow(Limit(limit), sampling=prepared.question.sampling) for _ in last.layout.ids]
    generations = deque(Decoder(network, last, decoded), maxlen=1)[0]
    base, canvas = (generations[row].ids for row in rows.values())
    return Lens(
        guesses=by_variant,
        answers={name: _scored(network, generations[row]) for name, row in rows.items()},
        parts_at=next((place for place, (a, b) in enumerate(zip(base, canvas, strict=False)) if a != b), None),
        asked=asked(prepared),
    )


def _shown(prefill: Prefill, row: int, layer: int) -> Tensor:
    """The question's tokens and the position that starts the answer: [span + 1, d]."""
    output = prefill.outputs[layer][row]
    return torch.cat([output[prefill.layout.spans[row]], output[-1:]])


def _scored(network: Network, generation: Generation) -> tuple[ScoredToken, ...]:
    spoken = generation.ids[:-1] if generation.finish == "stop" else generation.ids
    tokens, written = [], 0
    for place, (token, logprob) in enumerate(zip(generation.ids, generation.logprobs, strict=True)):
        text = network.chat.spelling(spoken[: place + 1]).rstrip(_PART_OF_A_CHARACTER)
        tokens.append(
            ScoredToken(id=token, text=text[written:], probability=math.exp(logprob), stops=place == len(spoken))
        )
        written = max(written, len(text))
    return tuple(tokens)


def _token_tagger(network: Network, prepared: Prepared) -> Callable[[int], Tag]:
    prompt, request = prepared.question.prompt, prepared.request
    # Part of a character has no language, unless the question shows that only one of its two is spelled in parts.
    in_parts = {
        token_tag
        for index, token_tag in zip(prompt.span, prepared.tags, strict=True)
        if token_tag != "other" and _PART_OF_A_CHARACTER in network.chat.spelling([prompt.ids[index]])
    }
    part_tag: Tag = in_parts.pop() if len(in_parts) == 1 else "other"

    @cache
    def language_of(token: int) -> Tag:
        text = network.chat.spelling([token])
        if _PART_OF_A_CHARACTER in text:
            return part_tag
        if token in network.chat.control_ids or not text.strip():
            return "other"
        tags = {word.tag for word in tag(text, request.source, prepared.tagging.target).words}
        return "target" if "target" in tags else "source" if "source" in tags else "other"

    return language_of
