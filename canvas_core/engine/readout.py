"""What a hidden state would say if it were the last block's output."""

import torch
from torch import Tensor

from canvas_core.engine.hooks import editing, skipping
from canvas_core.engine.network import Network

# Each state becomes a whole row of logits.
_STATES_AT_ONCE = 128


@torch.inference_mode()
def likeliest_tokens(network: Network, states: Tensor) -> tuple[Tensor, Tensor]:
    """The best token and its probability for each of `states` [n, d]."""
    best = [
        _logits(network, part[:, None]).float().softmax(dim=-1).max(dim=-1) for part in states.split(_STATES_AT_ONCE)
    ]
    return torch.cat([each.indices for each in best]), torch.cat([each.values for each in best])


def _logits(network: Network, states: Tensor) -> Tensor:
    """Through the model's own forward, since some architectures scale or cap what `lm_head` gives."""
    blank = torch.zeros(len(states), 1, dtype=torch.long, device=network.device)
    hooks = [
        skipping(network.layers if network.shortcuts else [], states),
        editing({0: network.layers[-1]}, lambda _, output: states.to(output.device)),
    ]
    logits = network.forward(blank, blank, None, network.new_cache(), logits=True, hooks=hooks)
    assert logits is not None
    return logits
