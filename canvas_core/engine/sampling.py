"""Choosing each row's next token: the likeliest, or a draw that all variants of a question have in common."""

import zlib
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from transformers import TopPLogitsWarper

# Colder is greedy in effect, and would overflow.
_COLDEST = 1e-6


class Sampling(NamedTuple):
    temperature: float
    top_p: float
    seed: tuple[int, ...]


def sampling_for(text: str, temperature: float, top_p: float, seed: int) -> Sampling | None:
    """None for greedy. The text is part of the seed, or every question of a study would favour the same tokens."""
    return Sampling(temperature, top_p, (seed, zlib.crc32(text.encode()))) if temperature else None


@torch.inference_mode()
def next_tokens(
    logits: Tensor, sampled: Mapping[int, tuple[Sampling, int]], banned: Mapping[int, Tensor] | None = None
) -> tuple[list[int], list[float]]:
    """Each row's token, and the model's own log-probability of it.

    `sampled` has the settings and the answer's length for each row that is not greedy. `banned` has, for some
    rows, the tokens that they may not take.
    """
    logprobs = logits.float().log_softmax(dim=-1)
    for row, ids in (banned or {}).items():
        logprobs[row, ids.to(logits.device)] = -torch.inf
    chosen, tokens = logprobs.max(dim=-1)
    noise = {each: _gumbel(*each, logits.shape[-1]).to(logits.device) for each in set(sampled.values())}
    for row, (sampling, step) in sampled.items():
        scores = (logprobs[row] - chosen[row]) / max(sampling.temperature, _COLDEST)
        if sampling.top_p < 1:
            scores = TopPLogitsWarper(sampling.top_p)(tokens, scores[None])[0]
        tokens[row] = (scores + noise[sampling, step]).argmax()
        chosen[row] = logprobs[row, tokens[row]]
    return tokens.tolist(), chosen.tolist()


def _gumbel(sampling: Sampling, step: int, vocabulary: int) -> Tensor:
    """The largest of scores plus this noise is an exact sample, and close distributions mostly get the same one.

    It depends on neither the row, the batch nor the device.
    """
    waits = np.random.default_rng([*sampling.seed, step]).standard_exponential(vocabulary, dtype=np.float32)
    return -torch.from_numpy(waits).clamp(min=1e-30).log()
