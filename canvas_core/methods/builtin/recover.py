"""A language vector on the reply's own tokens.

Written from the description of ReCoVeR's untrained form: Sterz, Schmidt, Glavaš and Vulić (2025), "ReCoVeR the Target
Language". Here it leaves the prompt alone, but for the position that starts the reply.
"""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import normalize

from canvas_core.engine import pipeline
from canvas_core.engine.activations import Activations, block_outputs
from canvas_core.engine.edit import Edit
from canvas_core.engine.pipeline import Question
from canvas_core.errors import InputError
from canvas_core.methods.catalogue import About
from canvas_core.methods.fitting import TrainingSet
from canvas_core.methods.method import Weights, fitted_by
from canvas_core.progress import Progress
from canvas_core.request import Steering
from canvas_core.tagging import language_name

ABOUT = About(
    "ReCoVeR", "Adds the wanted language’s vector to the answer’s tokens as they are written.", version=1, order=5
)

_READ_AT_ONCE = 16


def language_vectors(data: TrainingSet) -> Weights:
    """Each language's mean state minus the mean over the languages: [L, d].

    A language is measured from the source's wording of the same questions, so not every question needs every language.
    """
    pairs: dict[str, dict[tuple[str, str], None]] = {}
    questions: dict[str, Question] = {}
    for request in data.requests:
        mixed, *wordings = data.wordings(request)
        if mixed.tagging and mixed.tagging.target:
            texts = (str(request.source_question), str(request.target_question))
            pairs.setdefault(mixed.tagging.target, {})[texts] = None
            questions |= zip(texts, wordings, strict=True)
    if len(sources := {request.source for request in data.requests}) > 1 or not pairs:
        raise InputError("It needs questions with one source language, and some other language beside it.")

    means: dict[str, Tensor] = {}
    waiting = sorted(questions, key=lambda text: len(questions[text].prompt.ids))
    for start in range(0, len(waiting), _READ_AT_ONCE):
        data.on_progress(Progress(f"Reading question {start + 1:,} of {len(waiting):,}", start / len(waiting)))
        batch = waiting[start : start + _READ_AT_ONCE]
        seen = pipeline.activations(data.network, [questions[text] for text in batch])
        means |= {text: block_outputs(each.means["span"]) for text, each in zip(batch, seen, strict=True)}
    gaps = {code: torch.stack([means[b] - means[a] for a, b in own]).mean(dim=0) for code, own in pairs.items()}
    gaps[sources.pop()] = torch.zeros_like(means[waiting[0]])
    centre = torch.stack(list(gaps.values())).mean(dim=0)
    return {code: (gap - centre).bfloat16() for code, gap in gaps.items()}


@fitted_by(language_vectors)
def recover(
    question: Activations,
    weights: Weights,
    strength: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 1.0,
    span: Annotated[int, Field(ge=1, le=100)] = 50,
    contrast: bool = True,
) -> Edit | None:
    """Adds `strength` times a unit vector in the top `span` percent of the layers, and keeps each state's norm.

    The vector is the source language's, with `contrast` minus the target's.
    """
    if question.target is None:
        return None
    if question.source not in weights:
        raise InputError(f"It has no vector for {language_name(question.source)}. Fit it on data in that language.")
    vectors = weights[question.source].float()
    if contrast and question.target in weights:
        vectors = vectors - weights[question.target].float()
    push = strength * normalize(vectors, dim=-1)

    def pushed(layer: int, hidden: Tensor) -> Tensor:
        return normalize(hidden + push[layer].to(hidden.device), dim=-1) * hidden.norm(dim=-1, keepdim=True)

    def last_pushed(layer: int, hidden: Tensor) -> Tensor:
        return torch.cat([hidden[:-1], pushed(layer, hidden[-1:])])

    layers = Steering(span=span).layers(question.depth)
    # In a conversation the whole prompt is the question, so the reply starts at the question's last token.
    if question.after and len(question.after[0]):
        return Edit(layers=layers, after=last_pushed, generated=pushed)
    return Edit(layers=layers, apply=last_pushed, generated=pushed)
