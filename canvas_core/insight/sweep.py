"""One question under many strengths, as the rows of one batch."""

import math
from collections.abc import Sequence
from dataclasses import replace

from canvas_core.answers import Job, answer_all
from canvas_core.comparison import Prepared, answer_of, measure, why_not_steered
from canvas_core.engine.network import Network
from canvas_core.errors import InputError
from canvas_core.insight.asked import asked
from canvas_core.insight.results import Sweep, SweepPoint
from canvas_core.methods.builtin.canvas import Canvas

ALPHAS = tuple(step / 10 for step in range(11))
MAX_ALPHAS = 41
# Every α is a row with its own cache, so this bounds the memory.
MAX_SWEEP_TOKENS = 12_000


def sweep(network: Network, prepared: Prepared, alphas: Sequence[float]) -> Sweep:
    request = prepared.request
    if not 1 <= len(alphas) <= MAX_ALPHAS:
        raise InputError(f"A sweep takes 1 to {MAX_ALPHAS} values of α, not {len(alphas):,}.")
    if not {"source", "target"} <= set(prepared.tags):
        raise InputError(f"There is no α to vary. {why_not_steered(prepared)}")
    if (size := len(alphas) * (len(prepared.question.prompt.ids) + request.max_new_tokens)) > MAX_SWEEP_TOKENS:
        raise InputError(
            f"This sweep would hold {size:,} tokens at once; the limit is {MAX_SWEEP_TOKENS:,}. "
            "Shorten the question or the answer length."
        )
    methods = {f"alpha {index}": Canvas(request.steering.but(alpha=alpha)) for index, alpha in enumerate(alphas)}
    job = Job(replace(prepared.question, methods=methods), counterparts=prepared.counterparts)
    ((outcome, _),) = answer_all(network, [job])
    bias = measure(network, request.source, outcome)
    assert bias is not None

    points = []
    for name, alpha in zip(methods, alphas, strict=True):
        answer, curves = answer_of(network, outcome.variants[name].generation, request), bias.details[name]
        probability = math.exp(sum(answer.logprobs))
        points.append(
            SweepPoint(
                alpha=alpha, answer=answer, probability=probability, anchor_bias=curves.upper_mean, eta=curves.eta or 0
            )
        )
    edit = outcome.variants["alpha 0"].edit
    assert edit is not None and edit.gamma is not None
    return Sweep(
        kind=bias.kind, canvas_alpha=request.steering.strength(edit.gamma), points=tuple(points), asked=asked(prepared)
    )
