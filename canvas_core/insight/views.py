"""Closer looks at one question: its answers at many strengths, its matched forms, and the logit lens."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import torch
from torch import Tensor

from canvas_core.answers import Job, answer_all
from canvas_core.comparison import Prepared, answer_of, measure, prepare, prompt_for, tokens_of, why_not_steered
from canvas_core.engine import pipeline
from canvas_core.engine.activations import Activations
from canvas_core.engine.decoding import Decoder, DecodeRow, Generation, Limit
from canvas_core.engine.hooks import editing, skipping
from canvas_core.engine.network import Network
from canvas_core.engine.pipeline import BASE, Question
from canvas_core.engine.prefill import Prefill, clean_prefill, steered_prefill
from canvas_core.errors import InputError
from canvas_core.insight.results import Asked, Form, Forms, Guess, Lens, ScoredToken, Sweep, SweepPoint
from canvas_core.measures.anchor_bias import projection_ratio
from canvas_core.methods.builtin.canvas import Canvas
from canvas_core.request import Request
from canvas_core.tagging import Tag, tag

ALPHAS = tuple(step / 10 for step in range(11))
MAX_ALPHAS = 41
# Every α is a row with its own cache, so this bounds the memory.
MAX_SWEEP_TOKENS = 12_000
MAX_LENS_TOKENS = 256
_PART_OF_A_CHARACTER = "\ufffd"
# Each state becomes a whole row of logits.
_STATES_AT_ONCE = 128


def sweep(network: Network, prepared: Prepared, alphas: Sequence[float]) -> Sweep:
    """Answers one question under many strengths, as the rows of one batch."""
    request = prepared.request
    if not 1 <= len(alphas) <= MAX_ALPHAS:
        raise InputError(f"A sweep takes 1 to {MAX_ALPHAS} values of α, not {len(alphas):,}.")
    if not {"source", "target"} <= set(prepared.tags):
        raise InputError(f"There is no α to vary. {why_not_steered(prepared)}")
    if (size := len(alphas) * (len(prepared.question.prompt.ids) + request.max_new_tokens)) > MAX_SWEEP_TOKENS:
        raise InputError(
            f"This sweep would hold {size:,} tokens at once; the limit is {MAX_SWEEP_TOKENS:,}. "
            "Shorten the question or the answer length."
        )
    methods = {f"alpha {index}": Canvas(request.steering.but(alpha=alpha)) for index, alpha in enumerate(alphas)}
    job = Job(replace(prepared.question, methods=methods), counterparts=prepared.counterparts)
    ((outcome, _),) = answer_all(network, [job])
    bias = measure(network, request.source, outcome)
    assert bias is not None

    points = []
    for name, alpha in zip(methods, alphas, strict=True):
        answer, curves = answer_of(network, outcome.variants[name].generation, request), bias.details[name]
        points.append(
            SweepPoint(
                alpha=alpha,
                answer=answer,
                probability=math.exp(sum(answer.logprobs)),
                anchor_bias=curves.upper_mean,
                eta=curves.eta or 0,
                curve=curves.normalised,
                raw=tuple(round(near - far, 6) for near, far in zip(curves.to_source, curves.to_target, strict=True)),
            )
        )
    edit = outcome.variants["alpha 0"].edit
    assert edit is not None and edit.gamma is not None
    return Sweep(
        kind=bias.kind,
        canvas_alpha=request.steering.strength(edit.gamma),
        points=tuple(points),
        asked=asked_of(prepared),
    )


def forms(network: Network, request: Request) -> Forms:
    """Places one question's pure and mixed wordings between the two languages (Figures 1 and 3)."""
    if not (request.source_question and request.target_question):
        raise InputError("The matched forms need both counterparts. Give or draft them, then run again.")
    if request.source_question == request.target_question:
        raise InputError("The two counterparts are the same, so there is no axis between them. Correct one.")
    limit, plain = request.max_new_tokens, request.but(rand=False)
    texts = {"source": request.source_question, "target": request.target_question}
    questions = [Question(prompt_for(network, request, text, limit, "A counterpart"), limit) for text in texts.values()]
    texts["mixed"] = request.question
    mixed = prepare(network, plain)
    questions.append(mixed.question)
    if request.other_frame:
        texts["other_frame"] = request.other_frame
        # Overrides are places in the first wording.
        questions.append(prepare(network, plain.but(question=request.other_frame, overrides=())).question)

    # Every wording is sampled with the same random draws as the mixed question.
    questions = [replace(each, sampling=questions[2].sampling) for each in questions]
    outcomes = deque(pipeline.stream(network, questions), maxlen=1)[0]
    source, target = (outcome.variants[BASE].profile.span for outcome in outcomes[:2])
    found: dict[str, Form] = {}
    for (name, text), outcome in zip(texts.items(), outcomes, strict=True):
        variants = {key: each for key, each in outcome.variants.items() if key == BASE or each.edit}
        found[name] = Form(
            question=text,
            answers={key: answer_of(network, each.generation, request) for key, each in variants.items()},
            paths={
                key: projection_ratio(target, each.profile.span, source, target).tolist()
                for key, each in variants.items()
            },
        )
    return Forms(
        source=found["source"],
        mixed=found["mixed"],
        other_frame=found.get("other_frame"),
        target=found["target"],
        asked=asked_of(mixed),
    )


def lens(network: Network, prepared: Prepared) -> Lens:
    """Reads what each position would say at each layer, with and without steering."""
    prompt, limit = prepared.question.prompt, prepared.request.max_new_tokens
    if len(prompt.span) > MAX_LENS_TOKENS:
        raise InputError(f"The question has {len(prompt.span):,} tokens; the lens shows {MAX_LENS_TOKENS}. Shorten it.")
    language_of = _token_tagger(network, prepared)

    def guesses(states: Tensor) -> tuple[Guess, ...]:
        ids, probabilities = (values.tolist() for values in likeliest_tokens(network, states))
        return tuple(
            Guess(id=token, text=network.chat.spelling([token]), probability=probability, tag=language_of(token))
            for token, probability in zip(ids, probabilities, strict=True)
        )

    with network.running():
        clean = clean_prefill(network, [prompt], limit)
        edit = prepared.question.methods["canvas"](Activations(list(clean.states(0).values()), prepared.tags))
        last = steered_prefill(network, clean, [0, 0], [None, edit]) if edit else clean
        rows = {BASE: 0, "canvas": len(last.layout.ids) - 1}

        shared = [guesses(_shown(clean, 0, layer)) for layer in range(min(edit.layers) if edit else network.depth)]
        upper = range(len(shared), network.depth)
        by_variant = {
            name: (*shared, *(guesses(_shown(last, row, layer)) for layer in upper)) for name, row in rows.items()
        }

        decoded = [DecodeRow(Limit(limit), sampling=prepared.question.sampling) for _ in last.layout.ids]
        decoder = Decoder(network, last, decoded)
    generations = deque(decoder, maxlen=1)[0]
    base, canvas = (generations[row].ids for row in rows.values())
    return Lens(
        guesses=by_variant,
        answers={name: _scored(network, generations[row]) for name, row in rows.items()},
        parts_at=next((place for place, (a, b) in enumerate(zip(base, canvas, strict=False)) if a != b), None),
        asked=asked_of(prepared),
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


def likeliest_tokens(network: Network, states: Tensor) -> tuple[Tensor, Tensor]:
    """The best token and its probability for each of `states` [n, d], if it were the last block's output."""
    with network.running():
        best = [
            _logits(network, part[:, None]).float().softmax(dim=-1).max(dim=-1)
            for part in states.split(_STATES_AT_ONCE)
        ]
        return torch.cat([each.indices for each in best]), torch.cat([each.values for each in best])


def _logits(network: Network, states: Tensor) -> Tensor:
    """Gives the logits of these states through the model's own forward, since some models scale or cap them."""
    blank = torch.zeros(len(states), 1, dtype=torch.long, device=network.device)
    hooks = [
        skipping(network.layers if network.shortcuts else [], states),
        editing({0: network.layers[-1]}, lambda _, output: states.to(output.device)),
    ]
    logits = network.forward(blank, blank, None, network.new_cache(), logits=True, hooks=hooks)
    assert logits is not None
    return logits


def asked_of(prepared: Prepared) -> Asked:
    """What every view keeps of its question."""
    return Asked(
        request=prepared.request,
        target=prepared.tagging.target,
        tokens=tokens_of(prepared),
        steered={"source", "target"} <= set(prepared.tags),
        first_layer=prepared.control[0],
        last_layer=prepared.control[-1],
    )
