"""Trial runs that keep each speed-up only where the architecture gives the same logits with it."""

import logging

import torch
from torch import Tensor

from canvas_core.errors import ModelError
from canvas_core.model.network import Network
from canvas_core.model.packing import pack, unpack
from canvas_core.model.prefill import clean_prefill, steered_prefill
from canvas_core.settings import Steering
from canvas_core.steering.edit import Edit

log = logging.getLogger(__name__)

# Far above half precision's rounding, and far below what a wrong cache does.
_TOLERANCE = 0.15
_INCOMPATIBLE = (RuntimeError, ValueError, TypeError, LookupError, AttributeError)


def speed_up(network: Network) -> None:
    # Packing comes first: a plain pass would bring every mapped weight into memory beside its packed copy.
    pack(network.module)
    network.shortcuts = False
    try:
        plain = _logits_under_idle_edit(network)
    except _INCOMPATIBLE:
        # Some architectures read a linear layer's weight directly.
        unpack(network.module)
        try:
            plain = _logits_under_idle_edit(network)
        except _INCOMPATIBLE as error:
            raise ModelError(f"it is unsupported: a trial run failed ({type(error).__name__}: {error}).") from error

    network.shortcuts = True
    try:
        fast = _logits_under_idle_edit(network)
        network.shortcuts = bool((fast - plain).norm() <= _TOLERANCE * (plain - plain.mean()).norm())
    except _INCOMPATIBLE:
        network.shortcuts = False
    network.prefixes.clear()
    if not network.shortcuts:
        log.warning("This architecture cannot resume from a middle layer, so steering reruns all layers.")


@torch.inference_mode()
def _logits_under_idle_edit(network: Network) -> Tensor:
    prompt = network.chat.prompt("Be brief.", "Is this right?")
    clean = clean_prefill(network, [prompt], answer_tokens=0)
    if {output.shape[:-1] for output in clean.outputs.values()} != {clean.layout.ids.shape}:
        raise ValueError("its layers do not give one vector per token")
    layers = Steering().layers(network.depth)
    nothing = torch.zeros(len(layers), clean.outputs[0].shape[-1], device=network.device)
    idle = Edit(nothing.new_ones(len(prompt.span), dtype=torch.bool), layers, keep=1.0, add=nothing, alpha=0.0)
    logits = steered_prefill(network, clean, [0], [idle]).logits
    assert logits is not None
    return logits.float()
