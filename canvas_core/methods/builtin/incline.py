"""INCLINE (Wang, Wu, Haddow and Birch, ACL 2025): a least-squares map from one language's states to the other's.

As there, each layer has its own map, fitted on the last token of parallel prompts and applied to that token alone.
Unlike there, one map serves all target languages and is cut to a low rank, so that it is small enough to ship.
"""

from functools import partial
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from canvas_core.engine.activations import Activations
from canvas_core.engine.edit import Edit
from canvas_core.methods.catalogue import About
from canvas_core.methods.fitting import TrainingSet, try_edits
from canvas_core.methods.method import Weights, fitted_by, in_one_pass
from canvas_core.request import Steering

ABOUT = About(
    "INCLINE", "Maps the last state before the answer from the other language to English.", version=1, order=6
)

_ALPHAS = (0.05, 0.15, 0.4)
# There are fewer rows than dimensions, so the fit needs a ridge. This is its share of the mean squared length.
_RIDGE = 0.01


def last_states(question: Activations, layers: range) -> Tensor:
    """Gives the states [layers, d] of the token that the answer follows."""
    return torch.stack([torch.cat([question.states[layer], question.after[layer]])[-1] for layer in layers])


def least_squares(data: TrainingSet, span: int = 50, rank: Annotated[int, Field(ge=1)] = 16) -> Weights:
    """Fits each layer's map, I + down·up, and then chooses α by the right answers to the mixed questions."""
    layers = Steering(span=span).layers(data.network.depth)
    pairs = [(last_states(source, layers), last_states(target, layers)) for source, target in data.counterparts()]
    source, target = (torch.stack(side, dim=1).cpu().double() for side in zip(*pairs, strict=True))
    gram = target @ target.mT
    ridge = _RIDGE * gram.diagonal(dim1=1, dim2=2).mean(dim=1)[:, None, None] * torch.eye(len(pairs))
    dual = torch.linalg.solve(gram + ridge, source - target)
    up = torch.linalg.svd(gram @ dual, full_matrices=False).Vh[:, :rank]
    down = target.mT @ (dual @ up.mT)
    weights = {"layers": torch.tensor(layers), "down": down.bfloat16(), "up": up.bfloat16()}
    placed = {name: each.to(data.network.device) for name, each in weights.items()}
    tried = try_edits(data, {str(alpha): partial(incline, weights=placed, alpha=alpha) for alpha in _ALPHAS})
    return weights | {"alpha": torch.tensor(_ALPHAS[int(tried.edited.sum(dim=0).argmax())])}


@in_one_pass
@fitted_by(least_squares)
def incline(question: Activations, weights: Weights, alpha: float | None = None) -> Edit | None:
    """Moves the state α of the way to its image under the map."""
    if not question.is_mixed:
        return None
    layers, strength = weights["layers"].tolist(), float(weights["alpha"]) if alpha is None else alpha

    def mapped(layer: int, hidden: Tensor) -> Tensor:
        down, up = (weights[name][layers.index(layer)].to(hidden) for name in ("down", "up"))
        return torch.cat([hidden[:-1], hidden[-1:] + strength * hidden[-1:] @ down @ up])

    return Edit(layers=layers, after=mapped, alpha=strength)
