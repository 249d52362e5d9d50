"""Activation patching: one prompt's states take the place of some of another's, at one layer.

The two stretches need not have as many tokens. From the patched layer up, the prompt is as long as the patch makes it,
so no state is averaged, repeated or dropped to fit.
"""

import copy
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers import Cache

from canvas_core.engine.hooks import editing, saving_outputs, skipping
from canvas_core.engine.kv_cache import after_prefix, select_rows
from canvas_core.engine.network import Network
from canvas_core.engine.prompts import Prompt

# Every layer that is patched in a pass is a row with its own cache, so these bound the memory.
_MOST_ROWS = 10
_TOKENS_AT_ONCE = 2_000


class Swap(NamedTuple):
    """Some tokens of a prompt, and those of the other prompt that take their place, as indices into `Prompt.ids`."""

    replaced: range
    by: Sequence[int]


class Likelihood(NamedTuple):
    logprob: float  # of the whole answer
    greedy: bool  # whether each of its tokens is the likeliest, so that the model would write it


@dataclass(frozen=True, eq=False)
class AnsweredPrompt:
    """A prompt that the model has read with a given answer after it."""

    ids: Tensor  # [tokens]: the prompt, then all of the answer but its last token
    answer: Tensor
    opening: tuple[int, ...]  # the first tokens, whose cache is kept
    states: Tensor  # [layers, tokens after the opening, d]
    likelihood: Likelihood


def read_answer(network: Network, prompt: Prompt, answer: Sequence[int]) -> AnsweredPrompt:
    opening = prompt.ids[: prompt.span.start] if network.shortcuts else ()
    with network.running():
        ids, wanted = (torch.tensor(each, device=network.device) for each in ([*prompt.ids, *answer[:-1]], answer))
        outputs: dict[int, Tensor] = {}
        saving = saving_outputs(dict(enumerate(network.layers)), outputs)
        cache = after_prefix(network, opening, 1)
        (likelihood,) = _likelihoods(network, ids[None, len(opening) :], len(opening), cache, wanted, [saving])
        states = torch.cat([output.to(network.device) for output in outputs.values()])
    return AnsweredPrompt(ids, wanted, opening, states, likelihood)


def patched_likelihoods(
    network: Network, into: AnsweredPrompt, donor: AnsweredPrompt, swaps: Sequence[Swap], layers: Sequence[int]
) -> Iterator[dict[int, Likelihood]]:
    """Makes all of `swaps` in the output of each of `layers` in turn, and yields a batch of layers at a time.

    `swaps` and `layers` are in order.
    """
    with network.running():
        patch = _Patch(network, into, donor, swaps)
    size = min(_MOST_ROWS, max(1, _TOKENS_AT_ONCE // (patch.start + len(patch.stand_ins))))
    for first in range(0, len(layers), size):
        batch = layers[first : first + size]
        with network.running():
            found = patch.at(batch)
        yield dict(zip(batch, found, strict=True))


class _Patch:
    """Some swaps, ready to be made at any layer. Its caller holds the model."""

    def __init__(self, network: Network, into: AnsweredPrompt, donor: AnsweredPrompt, swaps: Sequence[Swap]) -> None:
        self._network, self._into = network, into
        # No token attends to a later one, so those before the first swap are read once, for all layers.
        self.start, opening = swaps[0].replaced.start if network.shortcuts else 0, len(into.opening)
        self._lead = after_prefix(network, into.opening, 1)
        if opening < self.start:
            positions = torch.arange(opening, self.start, device=network.device)[None]
            network.forward(into.ids[None, opening : self.start], positions, None, self._lead, logits=False)

        # For each token from `start` on, the one of `into` that it stands for; and where the donor's states go.
        stand_ins: list[int] = []
        places: list[int] = []
        done = self.start
        for replaced, by in swaps:
            stand_ins += range(done, replaced.start)
            places += range(len(stand_ins), len(stand_ins) + len(by))
            stand_ins += [replaced[at * len(replaced) // len(by)] for at in range(len(by))]
            done = replaced.stop
        self.stand_ins = torch.tensor([*stand_ins, *range(done, len(into.ids))], device=network.device)
        self._own = into.states[:, self.stand_ins - opening]
        self._patched = self._own.clone()
        self._patched[:, places] = donor.states[:, [at - len(donor.opening) for swap in swaps for at in swap.by]]

    def at(self, layers: Sequence[int]) -> list[Likelihood]:
        """Runs one pass, with a row for each layer."""
        network, cache = self._network, copy.deepcopy(self._lead)
        ids = self._into.ids[None, self.stand_ins]
        if network.shortcuts:
            hooks = self._joining(layers, cache)
        else:
            ids, hooks = ids.expand(len(layers), -1), self._overwriting(layers)
        return _likelihoods(network, ids, self.start, cache, self._into.answer, hooks)

    def _joining(self, layers: Sequence[int], cache: Cache) -> list[AbstractContextManager[Any]]:
        """Has each row join the batch after its own layer, so that nothing below a patch is computed."""
        network = self._network
        for depth, held in enumerate(cache.layers):
            select_rows([held], [0] * max(1, sum(layer < depth for layer in layers)), network.device)

        def join(layer: int, output: Tensor) -> Tensor:
            return torch.cat([output, self._patched[layer, None].to(output.device)])

        return [
            skipping(network.layers[: layers[0] + 1], self._patched[layers[0], None]),
            editing({layer: network.layers[layer] for layer in layers[1:]}, join),
        ]

    def _overwriting(self, layers: Sequence[int]) -> list[AbstractContextManager[Any]]:
        """For a model that must run every layer. Below its patch, each row gets the states that the prompt had."""

        def overwrite(depth: int, output: Tensor) -> Tensor:
            states = (self._patched if layer == depth else self._own for layer in layers)
            rows = zip(layers, states, output, strict=True)
            return torch.stack([row if layer < depth else each[depth].to(row.device) for layer, each, row in rows])

        return [editing(dict(enumerate(self._network.layers)), overwrite)]


def _likelihoods(
    network: Network,
    ids: Tensor,
    start: int,
    cache: Cache,
    answer: Tensor,
    hooks: Sequence[AbstractContextManager[Any]],
) -> list[Likelihood]:
    """Reads `ids` [rows, tokens] from position `start` on, and scores the answer that they end with in every row."""
    positions = torch.arange(start, start + ids.shape[1], device=network.device).expand_as(ids)
    with ExitStack() as attached:
        for hook in hooks:
            attached.enter_context(hook)
        logits = network.differentiable_forward(ids, positions, cache, ids.shape[1] - len(answer))
    found = []
    for row in logits:  # A row's logits can be large, so one is widened at a time.
        logprobs = row.to(network.device).float().log_softmax(dim=-1)
        total = logprobs.gather(1, answer[:, None]).sum()
        found.append(Likelihood(float(total), bool((logprobs.argmax(dim=-1) == answer).all())))
    return found
