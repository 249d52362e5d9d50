"""The mean difference between two languages' states. Parallel questions keep any one's content out of it."""

from collections import Counter
from collections.abc import Sequence

import torch
from torch import Tensor

from canvas_core.engine.activations import Activations, block_outputs
from canvas_core.engine.edit import Edit
from canvas_core.errors import InputError
from canvas_core.methods.builtin.canvas import canvas
from canvas_core.methods.catalogue import About
from canvas_core.methods.fitting import TrainingSet
from canvas_core.methods.method import Weights, fitted_by
from canvas_core.request import Steering
from canvas_core.tagging import language_name

# Its version goes up with that of `canvas`.
ABOUT = About("Language direction", "Adds the mean difference between the two languages’ states.", version=1, order=4)


def mean_state(states: Sequence[Tensor]) -> Tensor:
    """Each block's mean over the tokens: [L, d]."""
    return block_outputs(torch.stack([layer.mean(dim=0) for layer in states]))


def mean_differences(data: TrainingSet) -> Weights:
    """Gives each pair's mean difference [L, d]: under "en ko", the mean state in English minus that in Korean."""
    sums: Weights = {}
    counts: Counter[str] = Counter()
    for source, target in data.counterparts():
        pair = f"{target.source} {target.target or 'und'}"
        sums[pair] = sums.get(pair, 0) + mean_state(source.states) - mean_state(target.states)
        counts[pair] += 1
    return {pair: total / counts[pair] for pair, total in sums.items()}


@fitted_by(mean_differences)
def direction(
    question: Activations, weights: Weights, alpha: float | None = None, span: int = Steering().span
) -> Edit | None:
    """Adds α times the difference where CANVAS would steer. A language that is new to it gets the mean of all."""
    paper = canvas(question, alpha=alpha, span=span)
    if paper is None or paper.alpha is None:
        return None
    known = [vectors for pair, vectors in weights.items() if pair.split()[0] == question.source]
    if not known:
        raise InputError(f"It was not fitted toward {language_name(question.source)}. Fit it with that source.")
    vectors = weights.get(f"{question.source} {question.target}", torch.stack(known).mean(dim=0))
    add = paper.alpha * vectors[list(paper.layers)]
    return Edit(paper.tokens, paper.layers, add=add, alpha=paper.alpha, gamma=paper.gamma)
