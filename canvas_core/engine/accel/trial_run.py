"""Trial runs that keep each speed-up only where the architecture gives the same logits with it."""

import copy
import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import torch
from torch import Tensor

from canvas_core.engine.accel.cuda_graphs import Capture, NoRoomToCapture, cuda_graph
from canvas_core.engine.accel.decode_graph import ROWS, DecodeGraph
from canvas_core.engine.accel.packing import unwrap
from canvas_core.engine.accel.prefill_graph import WIDTHS, PrefillGraph
from canvas_core.engine.batch import Batch
from canvas_core.engine.cache import attends_to_all, is_joinable
from canvas_core.engine.continuous_batching import ContinuousBatch
from canvas_core.engine.edit import Edit
from canvas_core.engine.network import Network
from canvas_core.engine.passes import CapturedPrefill, CapturedStep, Prefill
from canvas_core.engine.prefill import clean_prefill
from canvas_core.engine.steered import steered_prefill
from canvas_core.errors import ModelError
from canvas_core.request import Steering

log = logging.getLogger(__name__)

# Far above half precision's rounding, and far below what a wrong cache does.
_TOLERANCE = 0.15
_INCOMPATIBLE = (RuntimeError, ValueError, TypeError, LookupError, AttributeError, ImportError)

_Graph = TypeVar("_Graph")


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
    """Gives the network captured decode steps, if each of them does what an ordinary one does."""
    trial = _trial(network)
    expected = _logits_after_steps(network, trial)

    def checked(rows: int) -> CapturedStep:
        network.decode_graphs = [DecodeGraph(network, trial.cache, rows, capture)]
        if not _alike(_logits_after_steps(network, trial), expected):
            raise ValueError("a graph gave other logits")
        return network.decode_graphs[0]

    network.decode_graphs = _graphs(checked, ROWS, "Decoding takes ordinary steps")


@torch.inference_mode()
def capture_prefills(network: Network, capture: Capture) -> None:
    """The same for the clean and the steered pass over one question, at the layers that are steered by default."""
    network.prefill_graphs = []
    trial = _trial(network)
    expected = _steered_and_continued(network)

    def checked(width: int) -> CapturedPrefill:
        if trial.experts:
            raise ValueError("it would not note the choice of experts")
        network.prefill_graphs = [PrefillGraph(network, trial, _trial_edit(network, trial, 0.5), width, capture)]
        if not all(map(_alike, _steered_and_continued(network), expected)):
            raise ValueError("a graph gave other results")
        return network.prefill_graphs[0]

    network.prefill_graphs = _graphs(checked, WIDTHS, "Prompts take ordinary passes")


def _graphs(checked: Callable[[int], _Graph], sizes: Sequence[int], otherwise: str) -> list[_Graph]:
    """As many sizes as there is memory for, and none if one of them fails."""
    graphs = []
    try:
        for size in sizes:
            graphs.append(checked(size))
    except NoRoomToCapture as error:
        log.info("%s from a size of %d on, because %s.", otherwise, size, error)
    except _INCOMPATIBLE as error:
        log.info("%s, because one cannot be captured: %s", otherwise, error)
        return []
    return graphs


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
            capture = partial(cuda_graph, pool=torch.cuda.graph_pool_handle())
            capture_steps(network, capture)
            # They have never passed the equality tests on a GPU.
            if network.decode_graphs and os.environ.get("CANVAS_RECORD_PREFILLS"):
                capture_prefills(network, capture)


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
    logits = steered_prefill(network, clean, [0], [_trial_edit(network, clean, 0.0)]).logits
    assert logits is not None
    return logits.float()


def _steered_and_continued(network: Network) -> list[Tensor]:
    """All that a prefill is used for: the question's states, and the logits of two tokens, clean and steered."""
    clean = _trial(network)
    both = steered_prefill(network, clean, [0, 0], [None, _trial_edit(network, clean, 0.25)])
    assert both.logits is not None
    states = [torch.stack(list(each.values())) for each in (clean.states(0), both.states(1))]
    following = Batch(network, both).step([int(clean.layout.ids[0, -1])] * 2)
    return [each.float().clone() for each in (*states, both.logits, following)]


def _trial_edit(network: Network, clean: Prefill, alpha: float) -> Edit:
    """Pulls every token of the question toward zero."""
    (span,), layers = clean.layout.spans, Steering().layers(network.depth)
    zero = torch.zeros(len(layers), clean.outputs[0].shape[-1], device=network.device)
    return Edit(zero.new_ones(span.stop - span.start, dtype=torch.bool), layers, keep=1 - alpha, add=zero, alpha=alpha)
