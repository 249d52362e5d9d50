"""CANVAS, the paper's method (its stages 2 to 5): it moves target tokens toward the mean of the source tokens."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor
from torch.nn.functional import cosine_similarity

from canvas_core.engine.activations import Activations, block_outputs, hidden_states
from canvas_core.engine.edit import Edit
from canvas_core.methods.catalogue import About
from canvas_core.request import Steering

ABOUT = About("CANVAS", "Pulls the other language’s tokens toward the question’s own English ones.", version=1, order=1)


def canvas(question: Activations, **steering: Any) -> Edit | None:
    """Runs CANVAS. Its settings are the fields of `Steering`."""
    return Canvas(Steering(**steering))(question)


def alignment(mixed: Tensor, canvas: Tensor, target_anchor: Tensor) -> Tensor:
    """γ (Eq. 7) from [layers, d] inputs: positive when the mixed state points from the target to the source."""
    return cosine_similarity(mixed, canvas - target_anchor, dim=-1).mean()


@dataclass(frozen=True)
class Canvas:
    """Pulls each target token toward the mean of the source tokens (Eq. 9)."""

    steering: Steering

    def __call__(self, question: Activations) -> Edit | None:
        if not question.is_mixed:
            return None
        control, means = self.steering.layers(question.depth), question.means
        window = slice(control.start, control.stop)
        gamma = float(alignment(*(hidden_states(means[name])[window] for name in ("mixed", "source", "target"))))
        alpha = self.steering.strength(gamma)
        canvas = block_outputs(means["source"])[window]
        return Edit(question.tagged("target"), control, keep=1 - alpha, add=alpha * canvas, alpha=alpha, gamma=gamma)
