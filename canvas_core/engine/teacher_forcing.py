"""A pass over prompts with their answers given, through which gradients can flow to an edit."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

import torch
from torch import Tensor

from canvas_core.engine.accel.linears import CpuLinear, UnpackedLinear
from canvas_core.engine.edit import BatchEdit, Edit
from canvas_core.engine.hooks import editing, saving_outputs
from canvas_core.engine.kv_cache import after_prefix
from canvas_core.engine.network import Network
from canvas_core.engine.prefill import shared_prefix
from canvas_core.engine.prompts import Prompt
from canvas_core.errors import InputError


class Forced(NamedTuple):
    logprobs: Tensor  # [answer tokens, vocabulary]: the distribution that each would be drawn from
    states: Tensor  # [layers, tokens, d], from the question's first token to the answer's last but one


def check_trainable(network: Network) -> None:
    linears = {type(module) for module in network.module.modules() if isinstance(module, CpuLinear)}
    if network.packing or linears - {UnpackedLinear}:
        raise InputError(
            "It needs gradients, which a model packed for a CPU lacks. Load it with trainable=True, and not as int8."
        )


def forced_pass(
    network: Network,
    prompts: Sequence[Prompt],
    answers: Sequence[Sequence[int]],
    layers: Sequence[int],
    edits: Sequence[Edit | None] = (),
) -> list[Forced]:
    """Reads each prompt with its given answer under `edits`.

    Gives the log-probabilities, and the outputs of `layers`.
    """
    prefix = shared_prefix(network, prompts)
    bodies = [(*prompt.ids[len(prefix) :], *answer[:-1]) for prompt, answer in zip(prompts, answers, strict=True)]
    width = max(map(len, bodies))
    # No token attends to a later one, so padding on the right needs no mask.
    ids = torch.tensor([body + (0,) * (width - len(body)) for body in bodies], device=network.device)
    positions = torch.arange(len(prefix), len(prefix) + width, device=network.device).expand_as(ids)
    spans = [slice(prompt.span.start - len(prefix), prompt.span.stop - len(prefix)) for prompt in prompts]
    ends = [len(prompt.ids) - len(prefix) for prompt in prompts]
    cache, first = after_prefix(network, prefix, len(ids)), min(ends) - 1
    outputs: dict[int, Tensor] = {}
    with network.lock, ExitStack() as attached:
        if any(edits):
            edit = BatchEdit(edits, spans, width, ends=ends)
            attached.enter_context(editing({layer: network.layers[layer] for layer in edit.layers}, edit))
        attached.enter_context(saving_outputs({layer: network.layers[layer] for layer in layers}, outputs))
        logits = network.differentiable_forward(ids, positions, cache, first)
    states = torch.stack([outputs[layer].to(network.device) for layer in layers], dim=1) if layers else ids[:, :0, None]
    return [
        Forced(own[end - 1 - first : len(body) - first].float().log_softmax(dim=-1), seen[:, span.start : len(body)])
        for own, seen, body, span, end in zip(logits.to(network.device), states, bodies, spans, ends, strict=True)
    ]
