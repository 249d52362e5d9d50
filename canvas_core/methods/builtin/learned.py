"""Ours: a small edit, trained so that the model answers a mixed question as it answers the source one.

Its defaults are the best of three trials on the MoE preset, trained on half of the dev shapes and judged on the rest.
"""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from canvas_core.engine.activations import Activations
from canvas_core.engine.edit import Edit
from canvas_core.methods.catalogue import About
from canvas_core.methods.distillation import distil
from canvas_core.methods.fitting import TrainingSet
from canvas_core.methods.method import Weights, fitted_by, in_one_pass

ABOUT = About(
    "Learned edit", "A small edit, trained to answer a mixed question like the English one.", version=1, order=7
)

Count = Annotated[int, Field(ge=1)]
Percent = Annotated[int, Field(ge=0, le=100)]
_TAGS = ("source", "target", "other")
_QUESTION, _AFTER = 0, 1


def train(
    data: TrainingSet,
    lowest: Percent = 15,
    edited_layers: Count = 6,
    rank: Count = 4,
    epochs: Count = 1,
    rate: Annotated[float, Field(gt=0)] = 0.002,
    matching: Annotated[float, Field(ge=0)] = 3.0,
    seed: int = 0,
) -> Weights:
    """Trains the edit's weights. The edited layers are evenly spread, from `lowest` percent of the depth to 85."""
    depth, width = data.network.depth, data.network.width
    layers = (torch.linspace(lowest, 85, edited_layers) * depth / 100).long().clamp(max=depth - 1).unique()
    start = {
        "down": torch.randn(len(layers), 2, width, rank, generator=torch.Generator().manual_seed(seed)),
        "up": torch.zeros(len(layers), 2, rank, width),
        "bias": torch.zeros(len(layers), len(_TAGS) + 1, width),
    }
    weights = {name: each.to(data.network.device) for name, each in start.items()} | {"layers": layers}
    return distil(data, weights, learned, epochs=epochs, rate=rate, matching=matching, seed=seed)


@in_one_pass
@fitted_by(train, gradients=True)
def learned(question: Activations, weights: Weights, strength: float = 1.0) -> Edit | None:
    """h ← h + s·((h/s)·A·B + b), where s is the root mean square of h.

    The question and the template after it each have their own A and B, and each tag its own b.
    """
    if not question.is_mixed:
        return None
    layers = weights["layers"].tolist()
    tags = torch.tensor([_TAGS.index(tag) for tag in question.tags], device=question.device)

    def shifted(layer: int, hidden: Tensor, part: int, roles: Tensor | int) -> Tensor:
        at = layers.index(layer)
        down, up, bias = weights["down"][at, part], weights["up"][at, part], weights["bias"][at, roles]
        down, up, bias = (each.to(hidden) for each in (down, up, bias))
        size = hidden.square().mean(dim=-1, keepdim=True).sqrt()
        # Dividing by √d lets one learning rate suit A, B and b.
        return hidden + strength * (hidden @ down @ up / len(down) ** 0.5 + size * bias)

    return Edit(
        layers=layers,
        apply=lambda layer, hidden: shifted(layer, hidden, _QUESTION, tags),
        after=lambda layer, hidden: shifted(layer, hidden, _AFTER, len(_TAGS)),
    )
