"""Trial runs that keep each speed-up only where the architecture gives the same logits with it."""

import copy
import logging
import os
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from canvas_core.engine.accel.cuda_graphs import ROWS, Capture, DecodeGraph, NoRoomToCapture, cuda_graph
from canvas_core.engine.accel.packing import unwrap
from canvas_core.engine.continuous_batching import ContinuousBatch
from canvas_core.engine.decoding import Batch
from canvas_core.engine.edit import Edit
from canvas_core.engine.kv_cache import attends_to_all, is_joinable
from canvas_core.engine.network import CapturedStep, Network
from canvas_core.engine.prefill import Prefill, clean_prefill, steered_prefill
from canvas_core.errors import ModelError
from canvas_core.request import Steering

log = logging.getLogger(__name__)

# Far above half precision's rounding, and far below what a wrong cache does.
_TOLERANCE = 0.15
_INCOMPATIBLE = (RuntimeError, ValueError, TypeError, LookupError, AttributeError, ImportError)


def speed_up(network: Network) -> None:
    network.shortcuts = False
    try:
        plain = _logits_under_idle_edit(network)
    except _INCOMPATIBLE:
        # Some architectures read a linear layer's weight directly.
        unwrap(network.module)
        try:
            plain = _logits_under_idle_edit(network)
        except _INCOMPATIBLE as error:
            raise ModelError(f"it is unsupported: a trial run failed ({type(error).__name__}: {error}).") from error
    if not network.optimize:
        return

    network.shortcuts = True
    try:
        fast = _logits_under_idle_edit(network)
        network.shortcuts = _alike(fast, plain)
    except _INCOMPATIBLE:
        network.shortcuts = False
    if network.shortcuts:
        _speed_up_steps(network)
    else:
        log.warning("This architecture cannot resume from a middle layer, so steering reruns all layers.")
    network.prefixes.clear()


@torch.inference_mode()
def capture_steps(network: Network, capture: Capture) -> None:
    """Gives the network as many captured decode steps as there is memory for, and none if one of them fails."""
    trial = _trial(network)
    expected = _logits_after_steps(network, trial)
    graphs: list[CapturedStep] = []
    try:
        for rows in ROWS:
            network.decode_graphs = [DecodeGraph(network, trial.cache, rows, capture)]
            if not _alike(_logits_after_steps(network, trial), expected):
                raise ValueError("a graph gave other logits")
            graphs += network.decode_graphs
    except NoRoomToCapture as error:
        log.info("Decoding takes ordinary steps from a size of %d on, because %s.", rows, error)
    except _INCOMPATIBLE as error:
        log.info("Decoding takes ordinary steps, because one cannot be captured: %s", error)
        graphs = []
    network.decode_graphs = graphs


@torch.inference_mode()
def _speed_up_steps(network: Network) -> None:
    trial = _trial(network)
    if is_joinable(trial.cache):
        network.shared = ContinuousBatch(network.lock)
    attention = network.module.config.get_text_config(decoder=True)._attn_implementation
    # Only this kind of attention reads a boolean mask.
    if not attends_to_all(trial.cache) or attention != "sdpa":
        return
    expected = _logits_after_steps(network, trial, steps=1)
    network.takes_finished_mask = True
    try:
        network.takes_finished_mask = _alike(_logits_after_steps(network, trial, steps=1), expected)
    except _INCOMPATIBLE:
        network.takes_finished_mask = False
    if network.takes_finished_mask and _can_capture(network):
        with torch.cuda.device(network.device):
            capture_steps(network, partial(cuda_graph, pool=torch.cuda.graph_pool_handle()))


def _can_capture(network: Network) -> bool:
    # bitsandbytes' int8 asks the host for outliers only when there are some, so a trial run cannot rule that out.
    if any(type(module).__name__ == "Linear8bitLt" for module in network.module.modules()):
        return False
    # ZeroGPU runs each call in a new process, which would lose the graphs.
    return _is_on_one_gpu(network) and not os.environ.get("SPACES_ZERO_GPU") and not os.environ.get("CANVAS_NO_GRAPHS")


def _is_on_one_gpu(network: Network) -> bool:
    return network.device.type == "cuda" and all(p.device == network.device for p in network.module.parameters())


def _alike(fast: Tensor, plain: Tensor) -> bool:
    return bool((fast - plain).norm() <= _TOLERANCE * (plain - plain.mean()).norm())


def _trial(network: Network) -> Prefill:
    return clean_prefill(network, [network.chat.prompt("Be brief.", "Is this right?")], answer_tokens=0)


def _logits_after_steps(network: Network, trial: Prefill, steps: int = 3) -> Tensor:
    batch = Batch(network, replace(trial, cache=copy.deepcopy(trial.cache)))
    return torch.cat([batch.step([token]).float().clone() for token in trial.layout.ids[0, :steps].tolist()])


@torch.inference_mode()
def _logits_under_idle_edit(network: Network) -> Tensor:
    clean = _trial(network)
    if {output.shape[:-1] for output in clean.outputs.values()} != {clean.layout.ids.shape}:
        raise ValueError("its layers do not give one vector per token")
    (span,), layers = clean.layout.spans, Steering().layers(network.depth)
    zero = torch.zeros(len(layers), clean.outputs[0].shape[-1], device=network.device)
    idle = Edit(zero.new_ones(span.stop - span.start, dtype=torch.bool), layers, add=zero)
    logits = steered_prefill(network, clean, [0], [idle]).logits
    assert logits is not None
    return logits.float()
