"""A question's hidden states: what every steering method is given, and the vectors that measures reduce them to."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn.functional import normalize

from canvas_core.errors import InputError
from canvas_core.measures.anchor_bias import Anchors, Array, Profile
from canvas_core.tagging import Tag, Tagging

_MOST_STACKED = 2**22


@dataclass(frozen=True, eq=False)
class Activations:
    # L + 1 tensors [tokens, d]: the output of each of the L blocks, then the last one again after the final norm.
    """A question's hidden states by layer and token, with each token's tag.

    A method that edits is given one, and `Lab.activations` returns one.

        seen = lab.activations("Who wrote 햄릿?")
        canvas = seen.mean(seen.tagged("source"))  # [L + 1, d]
    """

    states: Sequence[Tensor] = field(repr=False)
    tags: tuple[Tag, ...]  # one for each token
    source: str = "und"  # ISO 639 codes
    target: str | None = None
    text: str = ""
    offsets: tuple[tuple[int, int], ...] = field(default=(), repr=False)  # each token's characters in `text`
    # The states of the tokens between the question and the answer, laid out like `states`.
    after: Sequence[Tensor] = field(default=(), repr=False)
    tagging: Tagging | None = field(default=None, repr=False)  # of `text`, by word
    ids: tuple[int, ...] = field(default=(), repr=False)
    # Only for a method: gives the model's float32 input embeddings [tokens, d] of some ids, or of a text's tokens.
    embed: Callable[[str | Sequence[int]], Tensor] | None = field(default=None, repr=False)

    @property
    def device(self) -> torch.device:
        return self.states[0].device

    @property
    def depth(self) -> int:
        return len(self.states) - 1

    @property
    def tokens(self) -> tuple[str, ...]:
        """Each token's text. The tokens that spell one character all show the whole of it."""
        return tuple(self.text[start:end] for start, end in self.offsets)

    @property
    def is_mixed(self) -> bool:
        return "source" in self.tags and "target" in self.tags

    def tagged(self, *tags: Tag) -> Tensor:
        """Which tokens carry one of `tags`: bool [tokens]."""
        if unknown := [tag for tag in tags if tag not in ("source", "target", "other")]:
            raise InputError(f"A token is tagged source, target or other, never {unknown[0]!r}.")
        return torch.tensor([tag in tags for tag in self.tags], device=self.device)

    def mean(self, tokens: Tensor) -> Tensor:
        """The float32 mean over the chosen tokens: [L + 1, d]. See `block_outputs` and `hidden_states`."""
        return self._means(tokens[None])[0]

    @cached_property
    def means(self) -> dict[str, Tensor]:
        """The source canvas (Eq. 4), target anchor (Eq. 5), mixed state (Eq. 6) and whole span (Eq. 1)."""
        groups = {
            "source": self.tagged("source"),
            "target": self.tagged("target"),
            "mixed": self.tagged("source", "target"),
            "span": self.tagged("source", "target", "other"),
        }
        return dict(zip(groups, self._means(torch.stack(list(groups.values()))), strict=True))

    def stacks(self) -> Iterator[Tensor]:
        """Yields `states` in float32 stacks of [some, tokens, d], sized to save both calls and memory."""
        size = max(1, _MOST_STACKED // max(1, self.states[0].numel()))
        for start in range(0, len(self.states), size):
            yield torch.stack(list(self.states[start : start + size])).float()

    def copy_on_read(self) -> Self:
        """Gives a user's method each state as a float32 copy, so changing it spoils no other variant."""
        return replace(self, states=_Copies(self.states), after=_Copies(self.after))

    def copied(self) -> Self:
        """A copy with float32 tensors of its own, in plain lists."""
        return replace(self, states=list(_Copies(self.states)), after=list(_Copies(self.after)), embed=None)

    def _means(self, groups: Tensor) -> Tensor:
        weights = groups.float() / groups.sum(dim=1, keepdim=True).clamp(min=1)
        return torch.cat([weights @ stack for stack in self.stacks()]).transpose(0, 1).contiguous()


class _Copies(Sequence[Tensor]):
    def __init__(self, states: Sequence[Tensor]) -> None:
        self._states = states

    def __len__(self) -> int:
        return len(self._states)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return list(_Copies(self._states[index]))
        return self._states[index].to(torch.float32, copy=True)


def block_outputs(per_state: Tensor) -> Tensor:
    """Picks the L states that edits act on from [L + 1, ...]: each block's own output."""
    return per_state[:-1]


def hidden_states(per_state: Tensor) -> Tensor:
    """Picks the L states that γ and anchor bias are measured on from [L + 1, ...]: the last is after the final norm."""
    return torch.cat([per_state[:-2], per_state[-1:]])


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
