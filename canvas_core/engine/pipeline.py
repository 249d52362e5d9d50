"""The engine's entry: it sorts questions into batches, reads each with its edits, and decodes all variants together."""

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from canvas_core.engine.activations import Activations, in_context_anchors, profile, token_lean
from canvas_core.engine.batching import Load, batches, can_join, edits_at_once
from canvas_core.engine.continuous_batching import LONGEST_SHARED, SharedStepFailed
from canvas_core.engine.decoding import Decoder, DecodeRow, Generation, Limit, Sampling
from canvas_core.engine.edit import Edit, EditMethod, plan_edit, reads_states
from canvas_core.engine.hardware import release_free_pages
from canvas_core.engine.likelihood import Options, likeliest
from canvas_core.engine.network import Network, SharedDecode
from canvas_core.engine.prefill import Prefill, PrefixReuser, clean_prefill, states_only_pass, steered_prefill
from canvas_core.engine.prompts import Prompt
from canvas_core.measures.anchor_bias import Anchors, Array, Profile
from canvas_core.progress import check_wanted
from canvas_core.tagging import Tag, Tagging

BASE = "base"
BATCH_SIZE = 32
# The latest prefixes stay in memory, so each must be of a modest size.
_LONGEST_KEPT_PREFIX = 4_096
_UNMEASURED = Profile(np.empty((0, 0)), np.empty((0, 0)), np.empty((0, 0)))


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
    answer_base: bool = True  # without it, a question that every method edits has no variant BASE
    # A server wants one answer and no measure: that of the question's one method, or with none the base answer.
    served: bool = False
    common_prefix: int = 0  # how many of a served prompt's first tokens other prompts begin with too
    options: Options = ()  # with them nothing is written: the likeliest is the answer

    @property
    def load(self) -> Load:
        return Load(self.prompt, self.max_new_tokens, len(self.methods))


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
    network.check_not_steering()
    is_long = max(len(question.prompt.ids) for question in questions) > network.chunk_tokens
    with network.long_prompt if is_long else nullcontext(), network.running():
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
    network: Network, questions: Sequence[Question], batch_size: int = BATCH_SIZE, *, reuse_prefixes: bool = False
) -> Generator[list[Outcome], None, None]:
    """Runs any number of questions in batches of similar length, and yields after each forward pass.

    The last item has all their outcomes, in order. A single question is streamed, and shares its decode with other
    callers'. For several, the earlier items are empty.

    `reuse_prefixes` suits long prompts that differ only near their ends: the rest is read once. No routing is kept.
    """
    if len(questions) == 1:
        yield from stream(network, questions, share=True)
        return
    parts = [(index, part) for index, question in enumerate(questions) for part in _parts(network, question)]
    loads, reuser = [part.load for _, part in parts], PrefixReuser(network) if reuse_prefixes else None
    # In the order of their tokens, each prompt follows the one that it shares most with.
    by_tokens = [[place] for place in sorted(range(len(parts)), key=lambda place: loads[place].prompt.ids)]
    started: dict[int, tuple[Outcome, dict[str, DecodeRow]]] = {}
    decoder: Decoder | None = None
    for batch in by_tokens if reuser else batches(network, loads, batch_size):
        coming = [loads[place] for place in batch]
        while (
            decoder and decoder.running and not can_join(network, decoder.running, decoder.columns, coming, batch_size)
        ):
            decoder.advance()
            yield []
        if decoder := decoder if decoder and decoder.running else None:
            decoder.drop_finished()
        release_free_pages()
        asked = [parts[place][1] for place in batch]
        with network.running():
            outcomes, rows, new = _start(network, asked, reuser.prefill(asked[0].prompt) if reuser else None)
        for place, outcome, row in zip(batch, outcomes, rows, strict=True):
            started[place] = outcome, {name: new.rows[at] for name, at in row.items()}
        yield []
        new.advance()
        if decoder and new.running:
            decoder.absorb(new)
        decoder = decoder or new
        del new
    while decoder and decoder.running:
        decoder.advance()
        yield []
    whole: dict[int, Outcome] = {}
    for place, (index, _) in enumerate(parts):
        outcome, written = started[place]
        variants = _answered(outcome, {name: row.generation for name, row in written.items()}).variants
        whole.setdefault(index, Outcome(outcome.anchors, {})).variants.update(variants)
    yield list(whole.values())


def _parts(network: Network, question: Question) -> list[Question]:
    """Gives a question as it is, or as several with some of its methods each, if all would not fit in the memory."""
    methods, count = list(question.methods.items()), edits_at_once(network, question.load)
    starts = range(0, len(methods) or 1, count)
    return [replace(question, methods=dict(methods[start : start + count])) for start in starts]


def run(network: Network, questions: Sequence[Question], batch_size: int = BATCH_SIZE) -> list[Outcome]:
    with closing(steps(network, questions, batch_size)) as items:
        for outcomes in items:  # noqa: B007
            check_wanted()
    return outcomes


def profiles(network: Network, prompts: Sequence[Prompt], batch_size: int = BATCH_SIZE) -> list[Profile]:
    """Reads prompts that need no answer, and gives their profiles. A repeated prompt is read once."""
    distinct = list(dict.fromkeys(prompts))
    found: dict[Prompt, Profile] = {}
    for batch in batches(network, list(map(Load, distinct)), batch_size):
        with network.running():
            passed = states_only_pass(network, [distinct[index] for index in batch])
            for row, index in enumerate(batch):
                question = Question(distinct[index], 0)
                found[question.prompt] = profile(
                    _activations(network, passed, row, question), passed.expert_shares(row)
                )
        del passed
    return [found[prompt] for prompt in prompts]


def activations(network: Network, questions: Sequence[Question]) -> list[Activations]:
    """What a method would be given for each question. Nothing is generated."""
    found: dict[int, Activations] = {}
    for batch in batches(network, [Load(question.prompt) for question in questions], BATCH_SIZE):
        with network.running():
            clean = clean_prefill(network, [questions[index].prompt for index in batch], 0)
            found |= {index: _activations(network, clean, row, questions[index]) for row, index in enumerate(batch)}
    return [found[index] for index in range(len(questions))]


def unread(network: Network, question: Question) -> Activations:
    """Gives a question's `Activations` before any pass: it has its tags, but its states have no rows."""
    return _seen(network, question, [torch.empty(0, network.width, device=network.device)] * (network.depth + 1))


class Prefilled(NamedTuple):
    clean: Prefill  # a row for each question
    seen: list[Activations]  # by question; empty if the clean pass kept no states
    last: Prefill  # a row for each variant
    rows: list[dict[str, int]]  # by question, each variant's row
    decoder: Decoder


def _prefill_variants(
    network: Network,
    questions: Sequence[Question],
    clean: Prefill | None = None,
    *,
    measured: bool = True,
    longest_prefix: int | None = None,
) -> Prefilled:
    """Runs the clean pass, unless it is given or not needed, then asks for each edit and runs the steered pass.

    If the variants are not to be `measured`, only the states that a method needs are kept.
    """
    prompts, room = [each.prompt for each in questions], max(each.max_new_tokens for each in questions)
    has_methods = any(each.methods for each in questions)
    if clean is None and has_methods and all(map(_needs_one_pass, questions)):
        return _prefill_once(network, questions, room, measured, longest_prefix)
    clean = clean or clean_prefill(
        network, prompts, room, longest_prefix=longest_prefix, keep_states=measured or has_methods
    )
    seen = [_activations(network, clean, index, question) for index, question in enumerate(questions) if clean.outputs]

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
        seen = [_activations(network, clean, index, question) for index, question in enumerate(questions)]
    last = steered_prefill(network, clean, origins, edits, keep_states=measured) if any(edits) else clean
    decoder = _decoder(network, last, [questions[index] for index in origins], edits)
    return Prefilled(clean, seen, last, rows, decoder)


def _needs_one_pass(question: Question) -> bool:
    alone = len(question.methods) == 1 and not question.answer_base
    return not question.methods or (alone and not any(map(reads_states, question.methods.values())))


def _prefill_once(
    network: Network, questions: Sequence[Question], room: int, measured: bool, longest_prefix: int | None
) -> Prefilled:
    edits: list[Edit | None] = []
    rows = []
    for index, question in enumerate(questions):
        planned = {name: plan_edit(name, each, unread(network, question)) for name, each in question.methods.items()}
        edits.append(next(iter(planned.values()), None))
        rows.append(dict.fromkeys(planned if edits[-1] else [BASE, *planned], index))
    longest_prefix = 0 if any(edit and edit.before for edit in edits) else longest_prefix
    prompts = [each.prompt for each in questions]
    only = clean_prefill(network, prompts, room, longest_prefix=longest_prefix, keep_states=measured, edits=edits)
    seen = [_activations(network, only, index, question) for index, question in enumerate(questions) if measured]
    return Prefilled(only, seen, only, rows, _decoder(network, only, questions, edits))


def _decoder(network: Network, last: Prefill, questions: Sequence[Question], edits: Sequence[Edit | None]) -> Decoder:
    chosen = likeliest(network, last, [each.options for each in questions], edits)
    rows = [
        DecodeRow(Limit(each.max_new_tokens, each.enough), edit, each.sampling, given)
        for each, edit, given in zip(questions, edits, chosen, strict=True)
    ]
    return Decoder(network, last, rows)


def _start(
    network: Network, questions: Sequence[Question], clean: Prefill | None = None
) -> tuple[list[Outcome], list[dict[str, int]], Decoder]:
    """Prefills a batch, and gives its measured outcomes without answers, each variant's row, and the decoder."""
    clean, seen, last, rows, decoder = _prefill_variants(network, questions, clean)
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


def _start_served(network: Network, question: Question) -> tuple[list[Outcome], list[dict[str, int]], Decoder]:
    """Like `_start`, for one question that is not measured."""
    alone, kept = replace(question, answer_base=False), min(question.common_prefix, _LONGEST_KEPT_PREFIX)
    *_, rows, decoder = _prefill_variants(network, [alone], measured=False, longest_prefix=kept)
    variants = {name: Variant(decoder.rows[row].edit, _UNMEASURED, None) for name, row in rows[0].items()}
    return [Outcome(None, variants)], rows, decoder


def _activations(network: Network, prefill: Prefill, row: int, question: Question) -> Activations:
    after = prefill.states_after(row) if question.tagging else ()
    return _seen(network, question, list(prefill.states(row).values()), after)


def _seen(network: Network, question: Question, states: Sequence[Tensor], after: Sequence[Tensor] = ()) -> Activations:
    tagging, prompt = question.tagging, question.prompt
    untagged: list[Tag] = ["other"] * len(prompt.span)
    tags, offsets = question.tags or tuple(untagged), prompt.offsets
    if tagging is None:
        return Activations(states, tags, offsets=offsets)
    ids = prompt.ids[prompt.span.start : prompt.span.stop]
    return Activations(
        states, tags, tagging.source, tagging.target, tagging.text, offsets, after, tagging, ids, network.embed
    )


def _variant(
    edit: Edit | None, question: Activations, anchors: Anchors | None, experts: Tensor | None = None
) -> Variant:
    return Variant(edit, profile(question, experts), None if anchors is None else token_lean(question, anchors))
