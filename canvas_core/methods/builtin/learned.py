"""Ours: a small edit, trained so that the model answers a mixed question as it answers the source one.

Below that edit, a word that the lexicon knows is given its translation's embedding. The defaults of the training are
the best of three trials on the MoE preset, trained on half of the dev shapes and judged on the rest.
"""

from pathlib import Path
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from canvas_core.engine.activations import Activations
from canvas_core.engine.edit import Edit
from canvas_core.errors import InputError
from canvas_core.methods.catalogue import About
from canvas_core.methods.distillation import distil
from canvas_core.methods.fitting import TrainingSet
from canvas_core.methods.glosses import listed_glosses
from canvas_core.methods.lexicon import POSSESSIVE
from canvas_core.methods.method import Weights, fitted_by, in_one_pass
from canvas_core.methods.registry import read_weights

ABOUT = About(
    "Learned edit", "A small edit, trained to answer a mixed question like the English one.", version=2, order=7
)

Count = Annotated[int, Field(ge=1)]
Percent = Annotated[int, Field(ge=0, le=100)]
_TAGS = ("source", "target", "other")
_QUESTION, _AFTER = 0, 1
# The first block has already answered to the foreign token, so a mere exchange is too weak. Chosen on dev rows.
_OVERSHOOT = 2.0


def train(
    data: TrainingSet,
    lowest: Percent = 15,
    edited_layers: Count = 6,
    rank: Count = 4,
    epochs: Count = 1,
    rate: Annotated[float, Field(gt=0)] = 0.002,
    matching: Annotated[float, Field(ge=0)] = 3.0,
    seed: int = 0,
    start: str | None = None,
) -> Weights:
    """Trains the edit's weights. The edited layers are evenly spread, from `lowest` percent of the depth to 85.

    `start` is a file of an earlier fit with the same layers and rank, to go on from.
    """
    depth, width = data.network.depth, data.network.width
    layers = (torch.linspace(lowest, 85, edited_layers) * depth / 100).long().clamp(max=depth - 1).unique()
    first = {
        "down": torch.randn(len(layers), 2, width, rank, generator=torch.Generator().manual_seed(seed)),
        "up": torch.zeros(len(layers), 2, rank, width),
        "bias": torch.zeros(len(layers), len(_TAGS) + 1, width),
    }
    if start:
        earlier = read_weights(Path(start).expanduser())[1]
        fits = all(name in earlier and earlier[name].shape == each.shape for name, each in first.items())
        if not (fits and torch.equal(earlier["layers"], layers)):
            raise InputError(f"{start} is not a fit of `learned` with this model's size, these layers and this rank.")
        first = {name: earlier[name] for name in first}
    weights = {name: each.to(data.network.device) for name, each in first.items()} | {"layers": layers}
    return distil(data, weights, learned, epochs=epochs, rate=rate, matching=matching, seed=seed)


@in_one_pass
@fitted_by(train, gradients=True, target=False)
def learned(question: Activations, weights: Weights, strength: float = 1.0, lexicon: float = 1.0) -> Edit | None:
    """h ← h + s·((h/s)·A·B + b), where s is the root mean square of h.

    The question and the template after it each have their own A and B, and each tag its own b. `lexicon` is how
    far a known word is moved to its translation, after the first block.
    """
    swap = _swapped_embeddings(question) if lexicon else None
    if not (question.is_mixed or swap):
        return None
    layers = weights["layers"].tolist()
    tags = torch.tensor([_TAGS.index(tag) for tag in question.tags], device=question.device)

    def shifted(layer: int, hidden: Tensor, part: int, roles: Tensor | int) -> Tensor:
        if swap and layer == 0 and part == _QUESTION:
            # The token's own embedding is taken out as far as the state still holds it, and the new one put in.
            held = (hidden * swap[0].to(hidden)).sum(dim=-1) / swap[0].square().sum(dim=-1).clamp(min=1e-12).to(hidden)
            hidden = hidden + strength * lexicon * _OVERSHOOT * held[:, None] * (swap[1] - swap[0]).to(hidden)
        if layer not in layers:
            return hidden
        at = layers.index(layer)
        down, up, bias = weights["down"][at, part], weights["up"][at, part], weights["bias"][at, roles]
        down, up, bias = (each.to(hidden) for each in (down, up, bias))
        size = hidden.square().mean(dim=-1, keepdim=True).sqrt()
        # Dividing by √d lets one learning rate suit A, B and b.
        return hidden + strength * (hidden @ down @ up / len(down) ** 0.5 + size * bias)

    return Edit(
        layers=sorted({0, *layers}) if swap else layers,
        apply=lambda layer, hidden: shifted(layer, hidden, _QUESTION, tags),
        after=lambda layer, hidden: shifted(layer, hidden, _AFTER, len(_TAGS)),
    )


def _swapped_embeddings(question: Activations) -> tuple[Tensor, Tensor] | None:
    """The question's embeddings as they are, and with each known word's tokens replaced by its translation's."""
    if not (question.embed and question.tagging and (found := listed_glosses(question.tagging))):
        return None
    own = question.embed(question.ids)
    swapped = own.clone()
    for start, end, text in found:
        places = [place for place, (first, last) in enumerate(question.offsets) if first < end and last > start]
        new = question.embed("'s" if text == POSSESSIVE else " " + text.replace("’", "'"))[: len(places)]
        if len(new):
            # A foreign word is mostly cut into more tokens. The spare ones repeat the translation's first.
            swapped[places] = torch.cat([new[:1].expand(len(places) - len(new), -1), new])
    return own, swapped
