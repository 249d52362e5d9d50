"""Trial runs that keep each speed-up only where the architecture gives the same logits with it."""

import copy
import logging
import os
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import torch
import transformers
from torch import Tensor

from canvas_core.disk_cache import cached_arrays, shipped_arrays
from canvas_core.engine.accel.cuda_graphs import ROWS, Capture, DecodeGraph, NoRoomToCapture, cuda_graph
from canvas_core.engine.accel.packing import unwrap
from canvas_core.engine.continuous_batching import ContinuousBatch
from canvas_core.engine.decoding import Batch
from canvas_core.engine.edit import Edit
from canvas_core.engine.kv_cache import attends_to_all, is_joinable
from canvas_core.engine.network import CapturedStep, Network
from canvas_core.engine.prefill import Prefill, clean_prefill, steered_prefill
from canvas_core.engine.prompts import Prompt
from canvas_core.errors import ModelError
from canvas_core.request import Steering

log = logging.getLogger(__name__)

# Far above half precision's rounding, and far below what a wrong cache does.
_TOLERANCE = 0.15
# Raise it when a shortcut changes, so that no earlier verdict counts for it.
_TRIAL_VERSION = 1
_INCOMPATIBLE = (RuntimeError, ValueError, TypeError, LookupError, AttributeError, ImportError)


class _Verdict(NamedTuple):
    reads_weights: bool  # the architecture needs torch's own linear layers
    shortcuts: bool
    takes_finished_mask: bool


def speed_up(network: Network) -> None:
    """Switches on the speed-ups that work for this model.

    The verdict on a preset ships with us, and that on another model from the Hub is kept on disk.
    """
    with network.lock:
        key = f"{network.identity} {network.optimize} {torch.__version__} {_TRIAL_VERSION}"
        found = shipped_arrays("trial", verdict_key(network)) if network.commit and network.optimize else None
        found = found or (cached_arrays("trial", key, partial(tried, network)) if network.identity else tried(network))
        verdict = _Verdict(*(bool(found[name]) for name in _Verdict._fields))
        if verdict.reads_weights:
            unwrap(network.module)
        network.shortcuts, network.takes_finished_mask = verdict.shortcuts, verdict.takes_finished_mask
        if network.shortcuts and is_joinable(network.new_cache()):
            network.shared = ContinuousBatch(network.lock)
        if network.takes_finished_mask and _can_capture(network):
            with torch.cuda.device(network.device):
                capture_steps(network, partial(cuda_graph, pool=torch.cuda.graph_pool_handle()))
    if network.optimize and not network.shortcuts:
        log.warning("This architecture cannot resume from a middle layer, so steering reruns all layers.")


def tried(network: Network) -> dict[str, bool]:
    return _try(network)._asdict()


def verdict_key(network: Network) -> str:
    """The verdict is on a model's architecture, as one release of transformers has it."""
    attention = network.module.config.get_text_config(decoder=True)._attn_implementation
    return f"{network.commit} {attention} {transformers.__version__.rpartition('.')[0]} {_TRIAL_VERSION}"


def _try(network: Network) -> _Verdict:
    network.shortcuts, reads_weights = False, False
    try:
        plain = _plain_logits(network)
    except _INCOMPATIBLE:
        unwrap(network.module)
        reads_weights = True
        try:
            plain = _plain_logits(network)
        except _INCOMPATIBLE as error:
            raise ModelError(f"it is unsupported: a trial run failed ({type(error).__name__}: {error}).") from error
    if network.optimize:
        # Only this kind of attention reads a boolean mask.
        is_sdpa = network.module.config.get_text_config(decoder=True)._attn_implementation == "sdpa"
        for finished_mask in (True, False) if is_sdpa and attends_to_all(network.new_cache()) else (False,):
            quick = replace(network, shortcuts=True, takes_finished_mask=finished_mask, prefixes={})
            with suppress(*_INCOMPATIBLE):
                if _alike(_quick_logits(quick), plain):
                    return _Verdict(reads_weights, True, finished_mask)
    return _Verdict(reads_weights, False, False)


@torch.inference_mode()
def _plain_logits(network: Network) -> Tensor:
    """The logits after the trial's prompt, from one pass under an edit that changes nothing."""
    clean = clean_prefill(network, [_prompt(network)], 0, edits=[_idle_edit(network)])
    if {output[0].shape[:-1] for output in clean.outputs.values()} != {clean.layout.ids[0].shape}:
        raise ValueError("its layers do not give one vector per token")
    assert clean.logits is not None
    return clean.logits.float()


@torch.inference_mode()
def _quick_logits(network: Network) -> Tensor:
    """The same by every shortcut: a kept prefix, chunks, a steered pass from a middle layer, and a decode step."""
    prompt = _prompt(network)
    network.chunk_tokens = len(prompt.span)
    clean = clean_prefill(network, [replace(prompt, ids=prompt.ids[:-1])], 0)
    return Batch(network, steered_prefill(network, clean, [0], [_idle_edit(network)])).step([prompt.ids[-1]]).float()


def _prompt(network: Network) -> Prompt:
    """Three tokens, a question of four and one more. On a CPU, each further one would add to the start."""
    ids = network.chat.prompt("Be brief.", "Is this right, or not?").ids
    return Prompt(ids[:3] + ids[-5:], range(3, 7), ())


def _idle_edit(network: Network) -> Edit:
    return Edit(layers=Steering().layers(network.depth), apply=lambda _, hidden: hidden)


@torch.inference_mode()
def capture_steps(network: Network, capture: Capture) -> None:
    """Gives the network as many captured decode steps as there is memory for, and none if one of them fails."""
    trial = clean_prefill(network, [_prompt(network)], 0)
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


def _logits_after_steps(network: Network, trial: Prefill) -> Tensor:
    batch = Batch(network, replace(trial, cache=copy.deepcopy(trial.cache)))
    return torch.cat([batch.step([token]).float().clone() for token in trial.layout.ids[0, :3].tolist()])
