"""What one forward pass saw of one question: the input of every steering method."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from canvas_core.tagging import Tag

_MOST_STACKED = 2**22


@dataclass(frozen=True, eq=False)
class Reading:
    # L + 1 tensors [span, d]: the output of each of the L blocks, then the last one again after the final norm.
    states: Sequence[Tensor]
    tags: tuple[Tag, ...]

    @property
    def depth(self) -> int:
        return len(self.states) - 1

    @property
    def is_mixed(self) -> bool:
        return "source" in self.tags and "target" in self.tags

    def tagged(self, *tags: Tag) -> Tensor:
        """Which tokens carry one of `tags`: bool [span]."""
        return torch.tensor([tag in tags for tag in self.tags], device=self.states[0].device)

    def mean(self, tokens: Tensor) -> Tensor:
        """The float32 mean over the chosen tokens: [L + 1, d]. Choose a space with `blocks` or `layers`."""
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
        """`states` in float32, as [some, span, d]: few calls for a short question, and little memory for a long one."""
        size = max(1, _MOST_STACKED // max(1, self.states[0].numel()))
        for start in range(0, len(self.states), size):
            yield torch.stack(list(self.states[start : start + size])).float()

    def _means(self, groups: Tensor) -> Tensor:
        weights = groups.float() / groups.sum(dim=1, keepdim=True).clamp(min=1)
        return torch.cat([weights @ stack for stack in self.stacks()]).transpose(0, 1).contiguous()


def blocks(per_state: Tensor) -> Tensor:
    """[L + 1, ...] to [L, ...] in the space where edits act: each block's own output."""
    return per_state[:-1]


def layers(per_state: Tensor) -> Tensor:
    """[L + 1, ...] to [L, ...] in the space where γ and anchor bias are measured: the last is after the final norm."""
    return torch.cat([per_state[:-2], per_state[-1:]])
