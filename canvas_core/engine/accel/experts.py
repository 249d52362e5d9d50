"""A mixture-of-experts layer's experts as plain linear layers, which can be packed like any other."""

from typing import Any

import torch
from torch import Tensor, nn

# transformers' usual layout, as its experts modules describe themselves.
_USUAL = {"has_gate": True, "has_bias": False, "is_transposed": False, "has_post_expert_norm": False}


def can_split(module: nn.Module) -> bool:
    usual = all(getattr(module, name, None) == value for name, value in _USUAL.items())
    return usual and {name for name, _ in module.named_parameters()} == {"gate_up_proj", "down_proj"}


class SplitExperts(nn.Module):
    """Experts as separate linear layers. `few_shapes` rounds up the rows, since oneDNN compiles code for each count."""

    def __init__(self, experts: Any, *, few_shapes: bool = False) -> None:
        super().__init__()
        self._few_shapes = few_shapes
        self.num_experts: int = experts.num_experts
        self.act_fn = experts.act_fn
        self.gate_up = nn.ModuleList(map(linear_of, experts.gate_up_proj.detach()))
        self.down = nn.ModuleList(map(linear_of, experts.down_proj.detach()))

    def forward(self, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor) -> Tensor:
        """Takes states [tokens, d] and each token's experts and their weights [tokens, k], and gives [tokens, d]."""
        chosen, order = top_k_index.flatten().sort(stable=True)
        used, counts = (each.tolist() for each in chosen.unique_consecutive(return_counts=True))
        tokens, places = order // top_k_index.shape[1], order.argsort()
        if self._few_shapes:
            real, counts = counts, list(map(_rounded_up, counts))
            is_real = torch.cat([torch.arange(count) < own for count, own in zip(counts, real, strict=True)])
            tokens, places = tokens[is_real.cumsum(0) - 1], is_real.nonzero()[places, 0]

        def by_expert(linears: nn.ModuleList, rows: Tensor) -> Tensor:
            return torch.cat([linears[expert](part) for expert, part in zip(used, rows.split(counts), strict=True)])

        gate, up = by_expert(self.gate_up, hidden_states[tokens]).chunk(2, dim=-1)
        outputs = by_expert(self.down, self.act_fn(gate) * up)[places].unflatten(0, top_k_index.shape)
        return (outputs * top_k_weights[..., None]).sum(dim=1).to(hidden_states.dtype)


def _rounded_up(rows: int) -> int:
    """Rounds a number of rows up to 1, 2, 4, 8, 12, 16, 24, 32, 40, …, which adds little to a large one."""
    step = max(4 if rows <= 16 else 8, 1 << rows.bit_length() >> 3)
    return rows if rows <= 2 else -(-rows // step) * step


def linear_of(weight: Tensor, bias: Tensor | None = None) -> nn.Linear:
    """Makes a linear layer around these very tensors, without copying them."""
    linear = nn.Linear(weight.shape[1], len(weight), bias=False, device="meta")
    linear.weight = nn.Parameter(weight, requires_grad=False)
    if bias is not None:
        linear.bias = nn.Parameter(bias, requires_grad=False)
    return linear
