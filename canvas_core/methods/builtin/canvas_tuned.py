"""CANVAS with its span, its schedule and a gate on ρ chosen for the model, by the right answers on a fit's rows."""

from itertools import combinations, product

import torch

from canvas_core.engine import pipeline
from canvas_core.engine.activations import Activations
from canvas_core.engine.edit import Edit
from canvas_core.methods.builtin.canvas import Canvas
from canvas_core.methods.catalogue import About
from canvas_core.methods.fitting import TrainingSet, try_edits
from canvas_core.methods.method import Weights, fitted_by
from canvas_core.request import Steering

# Its version goes up with that of `canvas`.
ABOUT = About("Tuned CANVAS", "CANVAS with its layers, strength and a gate chosen for this model.", version=1, order=3)

_SPANS = (15, 30, 50)
# The paper's schedule, and the same at a third of its strength.
_STRENGTHS = (1.0, 1 / 3)
_GATE_EDGES = (0.0, 0.2, 0.4, 0.6, 1.0)


def steering(span: int, strength: float) -> Steering:
    paper = Steering()
    schedule = {name: strength * getattr(paper, name) for name in ("alpha_base", "slope", "alpha_min", "alpha_max")}
    return Steering(span=span, **schedule)


def source_share(question: Activations) -> float:
    """Gives ρ, the source tokens' share of the source and target tokens."""
    source, target = question.tags.count("source"), question.tags.count("target")
    return source / max(1, source + target)


def search(data: TrainingSet) -> Weights:
    grid = list(product(_SPANS, _STRENGTHS))
    tried = try_edits(data, {str(each): Canvas(steering(*each)) for each in grid})
    shares = [source_share(pipeline.unread(data.network, data.mixed(request))) for request in data.requests]
    rho, gains = torch.tensor(shares), tried.edited - tried.base[:, None]
    # The gates are sorted so that the widest wins a tie.
    gates = sorted(combinations(_GATE_EDGES, 2), key=lambda gate: gate[0] - gate[1])
    totals = torch.stack([gains[(rho >= low) & (rho < high)].sum(dim=0) for low, high in gates])
    gate, best = divmod(int(totals.argmax()), len(grid))
    span, strength = grid[best]
    return {"span": torch.tensor(span), "strength": torch.tensor(strength), "gate": torch.tensor(gates[gate])}


@fitted_by(search)
def canvas_tuned(question: Activations, weights: Weights) -> Edit | None:
    low, high = weights["gate"].cpu()
    if not low <= torch.tensor(source_share(question)) < high:
        return None
    return Canvas(steering(int(weights["span"]), float(weights["strength"])))(question)
