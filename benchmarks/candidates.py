"""The methods that were tried for the recommended answer and are not built in."""

from collections.abc import Generator
from dataclasses import replace
from functools import cache

import regex
import torch
import wordfreq

from canvas_core import Activations, Case, Choice, Edit, fitted_by
from canvas_core.engine.activations import block_outputs
from canvas_core.engine.pipeline import Outcome, Question
from canvas_core.methods.builtin.canvas import canvas
from canvas_core.methods.builtin.direction import mean_state
from canvas_core.methods.fitting import TrainingSet
from canvas_core.methods.method import Weights
from canvas_core.methods.translation import draft_of, translation_question
from canvas_core.request import Steering

_COMMON_WORDS = 300


def shift(question: Activations) -> Edit | None:
    """Along the question's own direction from target to source, in place of a pull toward the canvas."""
    edit = canvas(question)
    if edit is None or edit.alpha is None:
        return None
    difference = block_outputs(question.means["source"] - question.means["target"])
    return replace(edit, keep=1.0, add=edit.alpha * difference[list(edit.layers)])


def some_words(question: Activations, function_words: bool) -> Edit | None:
    """CANVAS at the target language's function words alone, or at all its other words."""
    if (edit := canvas(question)) is None:
        return None
    found = _function_words(str(question.target)).finditer(question.text)
    common = {at for word in found for at in range(*word.span())}
    chosen = torch.tensor([(end - 1 in common) == function_words for _, end in question.offsets])
    return replace(edit, tokens=question.tagged("target") & chosen.to(question.device))


def _differences(data: TrainingSet) -> Weights:
    """For each language, source minus target over the question and over what follows it: [2, L, d]."""
    found: dict[str, list[torch.Tensor]] = {}
    for mixed, source, target in data:
        both = [
            mean_state(source.states) - mean_state(target.states),
            mean_state(source.after) - mean_state(target.after),
        ]
        found.setdefault(str(mixed.target), []).append(torch.stack(both))
    return {language: torch.stack(each).mean(dim=0) for language, each in found.items()}


@fitted_by(_differences)
def one_layer(
    question: Activations,
    weights: Weights,
    middle: bool = False,
    inside: bool = False,
    after: bool = False,
    any_language: bool = False,
) -> Edit | None:
    """The whole difference, in the middle or the first control layer, inside the question or after it."""
    if not question.is_mixed:
        return None
    layer = question.depth // 2 if middle else Steering().layers(question.depth)[0]
    vectors = torch.stack(list(weights.values())).mean(dim=0) if any_language else weights[str(question.target)]
    return Edit(
        question.tagged("target"),
        [layer],
        apply=(lambda _, hidden: hidden + vectors[0, layer]) if inside else None,
        after=(lambda _, hidden: hidden + vectors[1, layer]) if after else None,
    )


def translate_first(case: Case) -> Generator[Question, Outcome, Choice]:
    request = case.request
    asked = translation_question(case.network, request.question, request.source)
    draft = draft_of(case.network, (yield replace(asked, max_new_tokens=request.max_new_tokens)))
    return Choice((yield from case.ask(draft or request.question)), "translated", "It always translates.", draft)


@cache
def _function_words(language: str) -> regex.Pattern[str]:
    """A language's commonest words stand in for its function words. Marathi has no list, so it borrows Hindi's."""
    words = sorted(wordfreq.top_n_list("hi" if language == "mr" else language, _COMMON_WORDS), key=len, reverse=True)
    choice = "|".join(map(regex.escape, words))
    return regex.compile(choice if language in ("zh", "ja", "ko") else rf"\b(?:{choice})\b", regex.IGNORECASE)
