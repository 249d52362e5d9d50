"""CANVAS (stages 2 to 5) and its random-direction baseline."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity, normalize

from canvas_core.settings import Steering
from canvas_core.steering.edit import Edit
from canvas_core.steering.reading import Reading, blocks, layers

# A way to steer: from the clean pass over a question to its edit, or None to leave it alone.
Method = Callable[[Reading], Edit | None]


def alignment(mixed: Tensor, canvas: Tensor, target_anchor: Tensor) -> Tensor:
    """γ (Eq. 7) from [layers, d] inputs: positive when the mixed state points from the target to the source."""
    return cosine_similarity(mixed, canvas - target_anchor, dim=-1).mean()


@dataclass(frozen=True)
class Canvas:
    """Pulls each target token toward the mean of the source tokens (Eq. 9)."""

    steering: Steering

    def __call__(self, reading: Reading) -> Edit | None:
        if not reading.is_mixed:
            return None
        control = self.steering.layers(reading.depth)
        window = slice(control.start, control.stop)
        gamma = float(alignment(*(layers(reading.means[name])[window] for name in ("mixed", "source", "target"))))
        alpha = self.steering.strength(gamma)
        canvas = blocks(reading.means["source"])[window]
        return Edit(reading.tagged("target"), control, keep=1 - alpha, add=alpha * canvas, alpha=alpha, gamma=gamma)


@dataclass(frozen=True)
class Rand:
    """CANVAS with each layer's canvas turned to a random direction of the same length."""

    steering: Steering
    seed: int

    def __call__(self, reading: Reading) -> Edit | None:
        edit = Canvas(self.steering)(reading)
        if edit is None:
            return None
        # Drawn on the CPU, so that a seed means the same on every device.
        noise = torch.randn(edit.add.shape, generator=torch.Generator().manual_seed(self.seed)).to(edit.add.device)
        return replace(edit, add=normalize(noise, dim=-1) * edit.add.norm(dim=-1, keepdim=True))
