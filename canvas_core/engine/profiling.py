"""A question's hidden states, reduced to the few vectors per layer that the analyses need."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import normalize

from canvas_core.engine.activations import Activations, hidden_states
from canvas_core.measures.profile import Anchors, Array, Profile


def profile(question: Activations, experts: Tensor | None = None) -> Profile:
    unit = torch.cat([normalize(stack, dim=-1).mean(dim=1) for stack in question.stacks()])
    span, mixed = question.means["span"], question.means["mixed"]
    return Profile(_per_layer(span), _per_layer(unit), _per_layer(mixed), None if experts is None else experts.numpy())


def matched_anchors(source: Profile, target: Profile) -> Anchors:
    experts = None if source.experts is None or target.experts is None else (source.experts, target.experts)
    return Anchors(source.span, target.span, matched=True, experts=experts)


def in_context_anchors(question: Activations) -> Anchors | None:
    if not question.is_mixed:
        return None
    return Anchors(_per_layer(question.means["source"]), _per_layer(question.means["target"]), matched=False)


def token_lean(question: Activations, anchors: Anchors) -> Array:
    """cos(token, source anchor) − cos(token, target anchor): [L, span]."""
    source, target = (normalize(torch.from_numpy(anchor), dim=-1) for anchor in (anchors.source, anchors.target))
    axes = (source - target).to(question.device)
    lean = []
    for stack in replace(question, states=[*question.states[:-2], question.states[-1]]).stacks():
        lean.append(normalize(stack, dim=-1) @ axes[: len(stack), :, None])
        axes = axes[len(stack) :]
    return torch.cat(lean)[..., 0].cpu().numpy()


def _per_layer(per_state: Tensor) -> Array:
    return hidden_states(per_state).cpu().numpy()
