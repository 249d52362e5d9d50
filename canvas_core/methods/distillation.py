"""Trains an edit so that the model treats a mixed question as it treats the source one. No gold answer is read."""

import random
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import NamedTuple

import torch
from torch import Tensor

from canvas_core.engine import pipeline
from canvas_core.engine.activations import Activations
from canvas_core.engine.edit import Edit
from canvas_core.engine.network import Network
from canvas_core.engine.pipeline import BASE, Question
from canvas_core.engine.prompts import Prompt
from canvas_core.engine.teacher_forcing import Forced, check_trainable, forced_pass
from canvas_core.errors import InputError
from canvas_core.methods.checks import weakest_token
from canvas_core.methods.fitting import TrainingSet
from canvas_core.methods.method import Weights
from canvas_core.methods.prompts import source_examples
from canvas_core.progress import Progress
from canvas_core.request import Request

ROWS_PER_STEP = 16
# An answer's language, form and fact are all decided in its first few tokens.
_ANSWER_TOKENS = 6
_TAUGHT_AT_ONCE = 48
# Where states are matched, as shares of the depth.
_MATCHED_DEPTHS = (0.4, 0.55, 0.7, 0.85)


class Lesson(NamedTuple):
    """What the model does with a source question."""

    answer: tuple[int, ...]
    weight: float  # the probability of its least likely token, so that a guess teaches little
    states: Tensor | None


def distil(
    data: TrainingSet,
    weights: Weights,
    edit_of: Callable[[Activations, Weights], Edit | None],
    *,
    epochs: int,
    rate: float,
    matching: float,
    seed: int,
) -> Weights:
    """Trains `weights` in place. `matching` weighs the distance of the states against that of the answers."""
    network = data.network
    check_trainable(network)
    pairs = [(data.mixed(request), _teacher_prompt(network, request)) for request in data.requests]
    pairs = [(mixed, source) for mixed, source in pairs if pipeline.unread(network, mixed).is_mixed]
    if not pairs:
        raise InputError("None of the questions mixes two languages, so there is nothing to learn from.")
    steps = _steps([len(mixed.prompt.ids) for mixed, _ in pairs], epochs, random.Random(seed))
    layers = [int(share * network.depth) for share in _MATCHED_DEPTHS if matching]
    trained = [each.requires_grad_() for each in weights.values() if each.is_floating_point()]
    optimizer, done = torch.optim.Adam(trained, rate, betas=(0.9, 0.99)), 0
    if saved := data.checkpoint.load():
        done = saved["done"]
        optimizer.load_state_dict(saved["optimizer"])
        for each, values in zip(trained, saved["weights"], strict=True):
            each.data.copy_(values)
    # The lessons are made for all rows, so that a resumed fit has the very same ones.
    lessons = _lessons(data, [source for _, source in pairs], layers) if done < len(steps) else {}

    for step, halves in list(enumerate(steps))[done:]:
        data.on_progress(Progress(f"Training step {step + 1:,} of {len(steps):,}", step / len(steps)))
        optimizer.param_groups[0]["lr"] = rate * min((step + 1) / 3, 1.05 - step / len(steps))
        optimizer.zero_grad()
        for half in halves:
            rows = [(mixed, source, lessons[source]) for mixed, source in map(pairs.__getitem__, half)]
            with torch.enable_grad():
                edits = [edit_of(pipeline.unread(network, mixed), weights) for mixed, _, _ in rows]
                prompts, answers = [mixed.prompt for mixed, _, _ in rows], [lesson.answer for _, _, lesson in rows]
                passes = forced_pass(network, prompts, answers, layers, edits)
                losses = [
                    _answer_distance(forced, lesson) + matching * _state_distance(forced, lesson, prompt, source)
                    for forced, prompt, (_, source, lesson) in zip(passes, prompts, rows, strict=True)
                ]
                (torch.stack(losses).sum() / ROWS_PER_STEP).backward(inputs=trained)
        torch.nn.utils.clip_grad_norm_(trained, 1.0)
        optimizer.step()
        data.checkpoint.save({"done": step + 1, "optimizer": optimizer.state_dict(), "weights": trained})
    return weights


def _teacher_prompt(network: Network, request: Request) -> Prompt:
    """The source question after examples.

    Without them, many answers would be sentences that reach their fact too late to teach it.
    """
    question, examples = str(request.source_question), source_examples(request.source)
    return network.prompt(request.instruction, question, _ANSWER_TOKENS, examples=examples, around=request.around)


def _steps(lengths: Sequence[int], epochs: int, chance: random.Random) -> list[list[list[int]]]:
    """Plans the training steps, each as two halves. A half's rows are equally long, to save padding, and so alike."""
    halves: list[list[int]] = []
    for _ in range(epochs):
        order = sorted(range(len(lengths)), key=lambda index: (lengths[index], chance.random()))
        cut = [order[start : start + ROWS_PER_STEP // 2] for start in range(0, len(order), ROWS_PER_STEP // 2)]
        halves += chance.sample(cut, len(cut))
    return [halves[start : start + 2] for start in range(0, len(halves), 2)]


@torch.no_grad()
def _lessons(data: TrainingSet, prompts: Sequence[Prompt], layers: Sequence[int]) -> dict[Prompt, Lesson]:
    distinct, lessons = sorted(dict.fromkeys(prompts), key=lambda prompt: len(prompt.ids)), {}
    for start in range(0, len(distinct), _TAUGHT_AT_ONCE):
        data.on_progress(Progress(f"Answering source question {start + 1:,} of {len(distinct):,}"))
        some = distinct[start : start + _TAUGHT_AT_ONCE]
        outcomes = pipeline.run(data.network, [Question(prompt, _ANSWER_TOKENS) for prompt in some], len(some))
        answers = [outcome.variants[BASE].generation for outcome in outcomes]
        passes = forced_pass(data.network, some, [answer.ids for answer in answers], layers) if layers else []
        for prompt, answer, forced in zip_longest(some, answers, passes):
            lessons[prompt] = Lesson(answer.ids, weakest_token(answer), forced and forced.states.clone())
    return lessons


def _answer_distance(forced: Forced, lesson: Lesson) -> Tensor:
    """The cross-entropy, summed over the answer's tokens."""
    return -lesson.weight * forced.logprobs[range(len(lesson.answer)), lesson.answer].sum()


def _state_distance(forced: Forced, lesson: Lesson, mixed: Prompt, source: Prompt) -> Tensor:
    """The squared distance between states that stand for the same thing, relative to the source state's length."""
    if lesson.states is None:
        return forced.logprobs.new_zeros(())
    ours, theirs = zip(*aligned(mixed, source, len(lesson.answer) - 1), strict=True)
    wanted = lesson.states[:, list(theirs)].float()
    gaps = (forced.states[:, list(ours)].float() - wanted).square().sum(dim=-1)
    return (gaps / wanted.square().sum(dim=-1)).mean()


def aligned(mixed: Prompt, source: Prompt, answer_tokens: int) -> list[tuple[int, int]]:
    """Pairs of places, counted from each question's start: all after the question, and the ends of switched phrases.

    A phrase is aligned if both questions have the same tokens on each side of it.
    """
    ours, theirs = (prompt.ids[prompt.span.start : prompt.span.stop] for prompt in (mixed, source))
    after = min(len(prompt.ids) - prompt.span.stop for prompt in (mixed, source)) + answer_tokens
    pairs = [(len(ours) + place, len(theirs) + place) for place in range(after)]
    for kind, start, our_end, _, their_end in SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes():
        if kind == "replace" and start > 0 and our_end < len(ours) and ours[0] == theirs[0]:
            pairs.append((our_end - 1, their_end - 1))
    return pairs or [(len(ours) - 1, len(theirs) - 1)]
