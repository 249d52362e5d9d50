"""The one engine: a batch of questions, several variants of each, one decode."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

import torch

from canvas_core.engine.activations import Activations
from canvas_core.engine.continuous_batching import LONGEST_SHARED, SharedStepFailed
from canvas_core.engine.decoding import Ban, Decoder, DecodeRow, Generation, Limit
from canvas_core.engine.edit import Edit, EditMethod
from canvas_core.engine.network import Network
from canvas_core.engine.passes import Prefill
from canvas_core.engine.planning import plan_edit
from canvas_core.engine.prefill import clean_prefill, states_only_pass
from canvas_core.engine.prefix_reuse import PrefixReuser
from canvas_core.engine.profiling import in_context_anchors, profile, token_lean
from canvas_core.engine.prompts import Prompt
from canvas_core.engine.sampling import Sampling
from canvas_core.engine.steered import steered_prefill
from canvas_core.measures.profile import Anchors, Array, Profile
from canvas_core.tagging import Tag, Tagging

BASE = "base"
BATCH_SIZE = 32
# Rows times tokens in one batch, which is what its memory grows with.
_BATCH_TOKENS = 12_000
# A batch is closed before its longest prompt is this many times its shortest.
_LENGTH_SPREAD = 1.5
# One question's counterparts. Captured passes take one prompt, and two of them are quicker than an ordinary one.
_MOST_READ_SINGLY = 2

_Result = TypeVar("_Result")
# Work that pauses after each forward pass, so that whoever drives it can stop there.
Steps = Generator[None, None, _Result]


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
    longest = max(len(question.prompt.ids) + question.max_new_tokens for question in questions)
    if share and network.shared and longest <= LONGEST_SHARED:
        shown = 0
        try:
            with closing(_stream(network, questions, network.shared.decode)) as items:
                for outcomes in items:
                    shown += 1
                    yield outcomes
        except SharedStepFailed:
            # Each starts again alone, so that only the question at fault fails.
            for step, outcomes in enumerate(_stream(network, questions, iter)):
                if step >= shown or _finished(outcomes):
                    yield outcomes
    else:
        yield from _stream(network, questions, iter)


def _finished(outcomes: list[Outcome]) -> bool:
    return all(each.generation.finish for outcome in outcomes for each in outcome.variants.values())


def _stream(
    network: Network, questions: Sequence[Question], decode: Callable[[Decoder], Iterator[list[Generation]]]
) -> Generator[list[Outcome], None, None]:
    # Measuring keeps every core busy too, so it would only slow a pass that ran beside it.
    with network.lock:
        outcomes, rows, decoder = _start(network, questions)
    decoding = decode(decoder)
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


def steps(network: Network, questions: Sequence[Question], batch_size: int = BATCH_SIZE) -> Steps[list[Outcome]]:
    """Any number of questions to their end, in batches of similar length. The order is kept.

    A single question shares its decode with other callers'.
    """
    lengths = [len(question.prompt.ids) for question in questions]
    costs = [(len(each.prompt.ids) + each.max_new_tokens) * (1 + len(each.methods)) for each in questions]
    outcomes: dict[int, Outcome] = {}
    for batch in _batches(lengths, costs, batch_size):
        for latest in stream(network, [questions[index] for index in batch], share=len(questions) == 1):
            outcomes.update(zip(batch, latest, strict=True))
            yield
    return [outcomes[index] for index in range(len(questions))]


def finish(work: Steps[_Result]) -> _Result:
    while True:
        try:
            next(work)
        except StopIteration as end:
            return end.value


def run(network: Network, questions: Sequence[Question], batch_size: int = BATCH_SIZE) -> list[Outcome]:
    return finish(steps(network, questions, batch_size))


@torch.inference_mode()
def run_reusing_prefixes(
    network: Network, questions: Sequence[Question], batch_size: int = BATCH_SIZE
) -> list[Outcome]:
    """Like `run`, for long prompts that differ only near their ends: the rest is read once. No routing is kept."""
    reuser = PrefixReuser(network)
    started: dict[int, tuple[Outcome, dict[str, DecodeRow]]] = {}
    waiting: list[Decoder] = []
    # In this order, each prompt follows the one that it shares most with.
    for count, index in enumerate(sorted(range(len(questions)), key=lambda index: questions[index].prompt.ids), 1):
        question = questions[index]
        (outcome,), (places,), decoder = _start(network, [question], reuser.prefill(question.prompt))
        started[index] = outcome, {name: decoder.rows[place] for name, place in places.items()}
        waiting.append(decoder)
        del decoder  # Its cache can go as soon as another decode has absorbed it.
        tokens = sum(len(each.rows) for each in waiting) * len(question.prompt.ids)
        if count % batch_size == 0 or tokens > _BATCH_TOKENS or count == len(questions):
            _decode_all(network, waiting)
    return [
        _answered(outcome, {name: row.generation for name, row in rows.items()})
        for _, (outcome, rows) in sorted(started.items())
    ]


def _decode_all(network: Network, waiting: list[Decoder]) -> None:
    """Empties `waiting`: as one decode, if this model's caches can be joined."""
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
    """The profiles of prompts that need no answer. A repeated prompt is read once."""
    distinct = list(dict.fromkeys(prompts))
    lengths = [prompt.span.stop for prompt in distinct]
    found: dict[Prompt, Profile] = {}
    if network.prefill_graphs and len(distinct) <= _MOST_READ_SINGLY:
        batch_size = 1
    for batch in _batches(lengths, lengths, batch_size):
        passed = states_only_pass(network, [distinct[index] for index in batch])
        for row, index in enumerate(batch):
            seen = _activations(passed, row, Question(distinct[index], 0))
            found[distinct[index]] = profile(seen, passed.expert_shares(row))
    return [found[prompt] for prompt in prompts]


@torch.inference_mode()
def activations(network: Network, questions: Sequence[Question]) -> list[Activations]:
    """What a method would be given for each question. Nothing is generated."""
    lengths = [len(question.prompt.ids) for question in questions]
    found: dict[int, Activations] = {}
    for batch in _batches(lengths, lengths, BATCH_SIZE):
        clean = clean_prefill(network, [questions[index].prompt for index in batch], 0)
        found |= {index: _activations(clean, row, questions[index]) for row, index in enumerate(batch)}
    return [found[index] for index in range(len(questions))]


class Prefilled(NamedTuple):
    clean: Prefill  # a row for each question
    seen: list[Activations]  # by question; empty if the clean pass kept no states
    last: Prefill  # a row for each variant
    rows: list[dict[str, int]]  # by question, each variant's row
    decoder: Decoder


@torch.inference_mode()
def prefill_variants(network: Network, questions: Sequence[Question], clean: Prefill | None = None) -> Prefilled:
    """Both prefills, unless the clean one is given."""
    prompts, room = [each.prompt for each in questions], max(each.max_new_tokens for each in questions)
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
    limits = [Limit(questions[index].max_new_tokens, questions[index].enough) for index in origins]
    samplings = [questions[index].sampling for index in origins]
    bans = [questions[index].banned for index in origins]
    decoder = Decoder(network, last, list(map(DecodeRow, limits, edits, samplings, bans)))
    return Prefilled(clean, seen, last, rows, decoder)


@torch.inference_mode()
def _start(
    network: Network, questions: Sequence[Question], clean: Prefill | None = None
) -> tuple[list[Outcome], list[dict[str, int]], Decoder]:
    """The outcomes so far, with every measurement; each variant's row; and the rows' decode."""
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


def _activations(prefill: Prefill, row: int, question: Question) -> Activations:
    states, tagging = list(prefill.states(row).values()), question.tagging
    untagged: list[Tag] = ["other"] * len(states[0])
    tags, offsets = question.tags or tuple(untagged), question.prompt.offsets
    if tagging is None:
        return Activations(states, tags, offsets=offsets)
    return Activations(states, tags, tagging.source, tagging.target, tagging.text, offsets, prefill.states_after(row))


def _variant(
    edit: Edit | None, question: Activations, anchors: Anchors | None, experts: torch.Tensor | None = None
) -> Variant:
    return Variant(edit, profile(question, experts), None if anchors is None else token_lean(question, anchors))


def _batches(lengths: Sequence[int], costs: Sequence[int], batch_size: int) -> Iterator[list[int]]:
    batch: list[int] = []
    cost = 0
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        full = len(batch) >= batch_size or cost + costs[index] > _BATCH_TOKENS
        if batch and (full or lengths[index] > _LENGTH_SPREAD * lengths[batch[0]]):
            yield batch
            batch, cost = [], 0
        batch.append(index)
        cost += costs[index]
    if batch:
        yield batch
