"""The engine's entry: it sorts questions into batches, reads each with its edits, and decodes all variants together."""

from collections import deque
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from canvas_core.engine.activations import Activations, in_context_anchors, profile, token_lean
from canvas_core.engine.continuous_batching import LONGEST_SHARED, SharedStepFailed
from canvas_core.engine.decoding import Ban, Decoder, DecodeRow, Generation, Limit, Sampling
from canvas_core.engine.edit import Edit, EditMethod, plan_edit, reads_states
from canvas_core.engine.likelihood import Options, likeliest
from canvas_core.engine.network import Network, SharedDecode
from canvas_core.engine.prefill import Prefill, PrefixReuser, clean_prefill, states_only_pass, steered_prefill
from canvas_core.engine.prompts import Prompt
from canvas_core.measures.anchor_bias import Anchors, Array, Profile
from canvas_core.tagging import Tag, Tagging

BASE = "base"
BATCH_SIZE = 32
# A decode with no more rows than this costs about as much as one of a single row, so it waits for the next batch.
_STRAGGLERS = 24
# The last few prefixes stay in memory, so each must be of a modest size.
_LONGEST_KEPT_PREFIX = 4_096
_UNMEASURED = Profile(np.empty((0, 0)), np.empty((0, 0)), np.empty((0, 0)))
# Rows times tokens in one batch, which is what its memory grows with.
BATCH_TOKENS = 12_000
# A CPU gains little from more, and there a process that runs out of memory is killed with no error to catch.
_BATCH_TOKENS_ON_CPU = 4_000
# A batch is closed before its longest prompt is this many times its shortest.
_LENGTH_SPREAD = 1.5
# A CPU pays for each token of padding, and for a further pass only as much as for about this many.
_MOST_PADDING_ON_CPU = 96


@dataclass(frozen=True, eq=False)
class Question:
    prompt: Prompt
    max_new_tokens: int
    tags: tuple[Tag, ...] | None = None  # one per span token; None for a question that is only answered
    methods: Mapping[str, EditMethod] = field(default_factory=dict)  # the variants beside BASE
    anchors: Anchors | None = None  # from its counterparts; without them, its own tokens stand in
    enough: Callable[[Generation], bool] | None = None  # ends an answer early
    tagging: Tagging | None = None  # tells its methods the text and the languages
    sampling: Sampling | None = None  # None is greedy
    banned: Ban | None = None
    answer_base: bool = True  # without it, a question that every method edits has no variant BASE
    # A server wants one answer and no measure: that of the question's one method, or with none the base answer.
    served: bool = False
    common_prefix: int = 0  # how many of a served prompt's first tokens other prompts begin with too
    options: Options = ()  # with them nothing is written: the likeliest is the answer


@dataclass(frozen=True, eq=False)
class Variant:
    edit: Edit | None  # None for BASE, and where a method left the question alone
    profile: Profile
    lean: Array | None  # [L, span]; None without anchors
    generation: Generation = field(default_factory=Generation)


@dataclass(frozen=True, eq=False)
class Outcome:
    anchors: Anchors | None
    variants: dict[str, Variant]


def stream(
    network: Network, questions: Sequence[Question], *, share: bool = False
) -> Generator[list[Outcome], None, None]:
    """Runs one batch. The first item has every measurement and no answer; each later one has a token more.

    With `share`, it is decoded together with the questions that other callers have under way.
    """
    shown = 0
    if shared := share and _shared_decode(network, questions):
        try:
            with closing(_stream(network, questions, shared.decode)) as items:
                for outcomes in items:
                    shown += 1
                    yield outcomes
            return
        except SharedStepFailed:
            pass  # Each of its questions starts again alone, so that only the one at fault fails.
    with closing(_stream(network, questions, Decoder.__iter__)) as items:
        for step, outcomes in enumerate(items):
            if step >= shown or _finished(outcomes):
                yield outcomes


def _shared_decode(network: Network, questions: Sequence[Question]) -> SharedDecode | None:
    if network.shared and questions[0].served:
        # Most served answers end long before their limit, so only the prompt's length counts.
        return network.shared.for_prompts_of(len(questions[0].prompt.ids))
    longest = max(len(question.prompt.ids) + question.max_new_tokens for question in questions)
    return network.shared if longest <= LONGEST_SHARED else None


def _finished(outcomes: list[Outcome]) -> bool:
    return all(each.generation.finish for outcome in outcomes for each in outcome.variants.values())


def _stream(
    network: Network,
    questions: Sequence[Question],
    decode: Callable[[Decoder], Generator[list[Generation], None, None]],
) -> Generator[list[Outcome], None, None]:
    # Measuring keeps every core busy too, so it would only slow a pass that ran beside it.
    with network.lock:
        outcomes, rows, decoder = (
            _start_served(network, *questions) if questions[0].served else _start(network, questions)
        )
    with closing(decode(decoder)) as decoding:
        del decoder  # Its cache can go as soon as a shared decode has absorbed it.
        yield outcomes
        network.check_not_steering()
        for generations in decoding:
            yield [
                _answered(outcome, {name: generations[place] for name, place in row.items()})
                for outcome, row in zip(outcomes, rows, strict=True)
            ]
            # A stream that goes on inside a `steer` block could wait for a shared step that waits for the block.
            network.check_not_steering()


def _answered(outcome: Outcome, generations: Mapping[str, Generation]) -> Outcome:
    variants = {name: replace(each, generation=generations[name]) for name, each in outcome.variants.items()}
    return Outcome(outcome.anchors, variants)


def steps(
    network: Network, questions: Sequence[Question], batch_size: int = BATCH_SIZE
) -> Generator[list[Outcome], None, None]:
    """Runs any number of questions in batches of similar length, and yields after each forward pass.

    The last item has all their outcomes, in order. A single question is streamed, and shares its decode with other
    callers'. For several, the earlier items are empty.
    """
    if len(questions) == 1:
        yield from stream(network, questions, share=True)
        return
    prompts = [question.prompt for question in questions]
    costs = [(len(each.prompt.ids) + each.max_new_tokens) * (1 + len(each.methods)) for each in questions]
    started: dict[int, _Started] = {}
    left, stragglers = batches(network, prompts, batch_size, costs), None
    while left:
        batch = left.pop(0)
        with network.lock:
            outcomes, places, decoder = _start(network, [questions[index] for index in batch])
        for index, outcome, row in zip(batch, outcomes, places, strict=True):
            started[index] = _started(outcome, row, decoder)
        yield []
        decoder.advance()
        if stragglers and decoder.running:
            decoder.absorb(stragglers)
        elif stragglers:
            decoder = stragglers
        while decoder.running > (min(_STRAGGLERS, batch_size - 1) if left and network.shared else 0):
            yield []
            network.check_not_steering()
            decoder.advance()
        stragglers = decoder if decoder.running else None
        del decoder
    yield _ended(started)


# An outcome without its answers, and the rows that are writing them.
_Started = tuple[Outcome, dict[str, DecodeRow]]


def _started(outcome: Outcome, places: Mapping[str, int], decoder: Decoder) -> _Started:
    return outcome, {name: decoder.rows[place] for name, place in places.items()}


def _ended(started: Mapping[int, _Started]) -> list[Outcome]:
    return [
        _answered(outcome, {name: row.generation for name, row in rows.items()})
        for _, (outcome, rows) in sorted(started.items())
    ]


def run(network: Network, questions: Sequence[Question], batch_size: int = BATCH_SIZE) -> list[Outcome]:
    return deque(steps(network, questions, batch_size), maxlen=1)[0]


@torch.inference_mode()
def run_reusing_prefixes(
    network: Network, questions: Sequence[Question], batch_size: int = BATCH_SIZE
) -> list[Outcome]:
    """Like `run`, for long prompts that differ only near their ends: the rest is read once. No routing is kept."""
    reuser = PrefixReuser(network)
    started: dict[int, _Started] = {}
    waiting: list[Decoder] = []
    # In this order, each prompt follows the one that it shares most with.
    for count, index in enumerate(sorted(range(len(questions)), key=lambda index: questions[index].prompt.ids), 1):
        question = questions[index]
        (outcome,), (places,), decoder = _start(network, [question], reuser.prefill(question.prompt))
        started[index] = _started(outcome, places, decoder)
        waiting.append(decoder)
        del decoder  # Its cache can go as soon as another decode has absorbed it.
        tokens = sum(len(each.rows) for each in waiting) * len(question.prompt.ids)
        if count % batch_size == 0 or tokens > BATCH_TOKENS or count == len(questions):
            _decode_all(network, waiting)
    return _ended(started)


def _decode_all(network: Network, waiting: list[Decoder]) -> None:
    """Decodes all in `waiting` to the end and empties it.

    They run as one decode if the model's caches can be joined.
    """
    for decoder in waiting:
        decoder.advance()
    waiting[:] = [decoder for decoder in waiting if decoder.running]
    while waiting:
        decoder = waiting.pop()
        while network.shared and waiting:
            decoder.absorb(waiting.pop())
        while decoder.running:
            decoder.advance()


@torch.inference_mode()
def profiles(network: Network, prompts: Sequence[Prompt], batch_size: int = BATCH_SIZE) -> list[Profile]:
    """Reads prompts that need no answer, and gives their profiles. A repeated prompt is read once."""
    distinct = list(dict.fromkeys(prompts))
    found: dict[Prompt, Profile] = {}
    for batch in batches(network, distinct, batch_size):
        passed = states_only_pass(network, [distinct[index] for index in batch])
        for row, index in enumerate(batch):
            seen = _activations(passed, row, Question(distinct[index], 0))
            found[distinct[index]] = profile(seen, passed.expert_shares(row))
    return [found[prompt] for prompt in prompts]


@torch.inference_mode()
def activations(network: Network, questions: Sequence[Question]) -> list[Activations]:
    """What a method would be given for each question. Nothing is generated."""
    found: dict[int, Activations] = {}
    for batch in batches(network, [question.prompt for question in questions], BATCH_SIZE):
        clean = clean_prefill(network, [questions[index].prompt for index in batch], 0)
        found |= {index: _activations(clean, row, questions[index]) for row, index in enumerate(batch)}
    return [found[index] for index in range(len(questions))]


def unread(network: Network, question: Question) -> Activations:
    """Gives a question's `Activations` before any pass: it has its tags, but its states have no rows."""
    return _seen(question, [torch.empty(0, network.width, device=network.device)] * (network.depth + 1))


class Prefilled(NamedTuple):
    clean: Prefill  # a row for each question
    seen: list[Activations]  # by question; empty if the clean pass kept no states
    last: Prefill  # a row for each variant
    rows: list[dict[str, int]]  # by question, each variant's row
    decoder: Decoder


@torch.inference_mode()
def prefill_variants(network: Network, questions: Sequence[Question], clean: Prefill | None = None) -> Prefilled:
    """Runs the clean pass, unless it is given or not needed, then asks for each edit and runs the steered pass."""
    prompts, room = [each.prompt for each in questions], max(each.max_new_tokens for each in questions)
    if clean is None and any(each.methods for each in questions) and all(map(_needs_one_pass, questions)):
        return _prefill_once(network, questions, room)
    clean = clean or clean_prefill(network, prompts, room)
    seen = [_activations(clean, index, question) for index, question in enumerate(questions) if clean.outputs]

    origins: list[int] = []
    edits: list[Edit | None] = []
    rows: list[dict[str, int]] = []
    for index, question in enumerate(questions):
        planned = {name: plan_edit(name, each, seen[index]) for name, each in question.methods.items()}
        if question.answer_base or not planned or not all(planned.values()):
            planned = {BASE: None} | planned
        rows.append(dict.fromkeys(planned, len(edits)))
        for name, edit in planned.items():
            if name == BASE or edit is not None:
                rows[-1][name] = len(edits)
                origins.append(index)
                edits.append(edit)
    if clean.layout.prefix and any(edit and edit.before for edit in edits):
        # The cached prefix holds no hidden states, and must stay clean for other questions.
        clean = clean_prefill(network, prompts, room, longest_prefix=0)
        seen = [_activations(clean, index, question) for index, question in enumerate(questions)]
    last = steered_prefill(network, clean, origins, edits) if any(edits) else clean
    decoder = _decoder(network, last, [questions[index] for index in origins], edits)
    return Prefilled(clean, seen, last, rows, decoder)


def _needs_one_pass(question: Question) -> bool:
    alone = len(question.methods) == 1 and not question.answer_base
    return not question.methods or (alone and not any(map(reads_states, question.methods.values())))


def _prefill_once(
    network: Network, questions: Sequence[Question], room: int, longest_prefix: int | None = None
) -> Prefilled:
    edits: list[Edit | None] = []
    rows = []
    for index, question in enumerate(questions):
        planned = {name: plan_edit(name, each, unread(network, question)) for name, each in question.methods.items()}
        edits.append(next(iter(planned.values()), None))
        rows.append(dict.fromkeys(planned if edits[-1] else [BASE, *planned], index))
    longest_prefix = 0 if any(edit and edit.before for edit in edits) else longest_prefix
    only = clean_prefill(network, [each.prompt for each in questions], room, longest_prefix=longest_prefix, edits=edits)
    seen = [_activations(only, index, question) for index, question in enumerate(questions)]
    return Prefilled(only, seen, only, rows, _decoder(network, only, questions, edits))


def _decoder(network: Network, last: Prefill, questions: Sequence[Question], edits: Sequence[Edit | None]) -> Decoder:
    chosen = likeliest(network, last, [each.options for each in questions], edits)
    rows = [
        DecodeRow(Limit(each.max_new_tokens, each.enough), edit, each.sampling, each.banned, given)
        for each, edit, given in zip(questions, edits, chosen, strict=True)
    ]
    return Decoder(network, last, rows)


@torch.inference_mode()
def _start(
    network: Network, questions: Sequence[Question], clean: Prefill | None = None
) -> tuple[list[Outcome], list[dict[str, int]], Decoder]:
    """Prefills a batch, and gives its measured outcomes without answers, each variant's row, and the decoder."""
    clean, seen, last, rows, decoder = prefill_variants(network, questions, clean)
    outcomes = []
    for index, question in enumerate(questions):
        anchors = question.anchors or in_context_anchors(seen[index])
        variants = dict.fromkeys(rows[index], _variant(None, seen[index], anchors, clean.expert_shares(index)))
        for name, row in rows[index].items():
            if (edit := decoder.rows[row].edit) is not None:
                states = list((clean.states(index) | last.states(row)).values())
                variants[name] = _variant(edit, Activations(states, seen[index].tags), anchors)
        outcomes.append(Outcome(anchors, variants))
    return outcomes, rows, decoder


@torch.inference_mode()
def _start_served(network: Network, question: Question) -> tuple[list[Outcome], list[dict[str, int]], Decoder]:
    """Like `_start`, for one question that is not measured."""
    # After a cache, attention needs a mask and takes twice as long, which a short opening does not repay.
    worth_keeping = 8 * question.common_prefix > len(question.prompt.ids)
    kept = min(question.common_prefix, _LONGEST_KEPT_PREFIX) if worth_keeping else 0
    alone = replace(question, answer_base=False)
    if alone.methods and _needs_one_pass(alone):
        *_, rows, decoder = _prefill_once(network, [alone], 0, longest_prefix=kept)
    else:
        clean = clean_prefill(network, [alone.prompt], 0, longest_prefix=kept, keep_states=bool(alone.methods))
        *_, rows, decoder = prefill_variants(network, [alone], clean)
    variants = {name: Variant(decoder.rows[row].edit, _UNMEASURED, None) for name, row in rows[0].items()}
    return [Outcome(None, variants)], rows, decoder


def _activations(prefill: Prefill, row: int, question: Question) -> Activations:
    return _seen(question, list(prefill.states(row).values()), prefill.states_after(row) if question.tagging else ())


def _seen(question: Question, states: Sequence[Tensor], after: Sequence[Tensor] = ()) -> Activations:
    tagging = question.tagging
    untagged: list[Tag] = ["other"] * len(question.prompt.span)
    tags, offsets = question.tags or tuple(untagged), question.prompt.offsets
    if tagging is None:
        return Activations(states, tags, offsets=offsets)
    return Activations(states, tags, tagging.source, tagging.target, tagging.text, offsets, after)


def _variant(
    edit: Edit | None, question: Activations, anchors: Anchors | None, experts: Tensor | None = None
) -> Variant:
    return Variant(edit, profile(question, experts), None if anchors is None else token_lean(question, anchors))


def batches(
    network: Network, prompts: Sequence[Prompt], batch_size: int, costs: Sequence[int] | None = None
) -> list[list[int]]:
    """Sorts prompts into batches, and gives each batch as places in `prompts`.

    A batch has similar lengths and one opening, so that all of the opening can be its cached prefix.
    `costs` are the tokens that each will hold in memory, if those are more than its own.
    """
    lengths = [len(prompt.ids) for prompt in prompts]
    openings = [prompt.ids[: prompt.opening] for prompt in prompts]
    costs = costs or lengths
    # More batches mean more decodes, unless those can be joined.
    small = network.device.type == "cpu" and network.shared is not None
    most_tokens = _BATCH_TOKENS_ON_CPU if small else BATCH_TOKENS

    def fits(batch: list[int], index: int) -> bool:
        padding = sum(lengths[index] - lengths[each] for each in batch)
        return (
            len(batch) < batch_size
            and openings[index] == openings[batch[0]]
            and costs[index] + sum(costs[each] for each in batch) <= most_tokens
            and lengths[index] <= _LENGTH_SPREAD * lengths[batch[0]]
            and not (small and padding > _MOST_PADDING_ON_CPU)
        )

    found: list[list[int]] = []
    for index in sorted(range(len(prompts)), key=lambda index: (openings[index], lengths[index])):
        if found and fits(found[-1], index):
            found[-1].append(index)
        else:
            found.append([index])
    return found
