"""Directions from one language to another, taken from parallel questions and so free of any one's content."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from canvas_core.model.network import Network
from canvas_core.model.prefill import clean_prefill


@dataclass(frozen=True, eq=False)
class Direction:
    """Mean state in the source language minus mean state in the target language, for each block: float32 [L, d]."""

    question: Tensor  # over the question's tokens
    tail: Tensor  # over the template's tokens between the question and the answer


@torch.inference_mode()
def measure_direction(network: Network, system: str, pairs: Sequence[tuple[str, str]]) -> Direction:
    """`pairs` hold one question in the source and in the target language."""
    source, target = (_mean_states(network, system, questions) for questions in zip(*pairs, strict=True))
    return Direction(source[0] - target[0], source[1] - target[1])


def _mean_states(network: Network, system: str, questions: Sequence[str]) -> tuple[Tensor, Tensor]:
    prefill = clean_prefill(network, [network.prompt(system, question, 0) for question in questions], 0)
    spans = prefill.layout.spans

    def mean(places: Sequence[slice]) -> Tensor:
        blocks = torch.stack([prefill.outputs[layer] for layer in range(network.depth)])
        return torch.stack([blocks[:, row, at].float().mean(dim=1) for row, at in enumerate(places)]).mean(dim=0)

    return mean(spans), mean([slice(span.stop, None) for span in spans])
