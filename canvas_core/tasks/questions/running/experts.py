"""How a mixture-of-experts model routes (Table 5)."""

import torch

from canvas_core.engine.network import Network
from canvas_core.engine.prefill import states_only_pass
from canvas_core.request import default_system_prompt
from canvas_core.tasks.questions.format import Experts


@torch.inference_mode()
def experts_of(network: Network) -> Experts | None:
    """Read from a pass, since every family's configuration has other names for these, and some layers are dense."""
    if not network.has_experts:
        return None
    routed = states_only_pass(network, [network.prompt(default_system_prompt("en"), "Why?", 0)]).experts
    if not routed:
        return None
    chosen, count = next(iter(routed.values()))
    return Experts(count=count, top_k=chosen.shape[-1], layers=len(routed))
