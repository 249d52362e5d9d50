"""Ours: keep a base answer that the model is sure of. If not, translate single words, and ask again after examples."""

import logging

from canvas_core.engine.pipeline import BASE
from canvas_core.errors import InputError, ModelError
from canvas_core.methods.catalogue import About
from canvas_core.methods.checks import confidence, flaw, weakest_token
from canvas_core.methods.glosses import glossed, glosses, named_places
from canvas_core.methods.method import Case, Choice, Plan
from canvas_core.methods.prompts import mixed_examples
from canvas_core.tagging import language_name

ABOUT = About(
    "Combined",
    "If in doubt, looks words up in a dictionary and asks again after examples.",
    version=1,
    order=12,
    recommends=True,
)

log = logging.getLogger(__name__)

# Chosen on the dev split of `everyday`, for all models (docs/methods.md).
SURE_FROM = 0.7


def combined(case: Case, sure_from: float = SURE_FROM) -> Plan:
    tagging, question = case.tagging, case.tagging.text
    if tagging.target is None:
        return case.unmixed()
    base, language = case.answers[BASE], language_name(tagging.source)
    if fault := flaw(case.text(base), tagging):
        doubt = f"The base answer {fault}"
    elif weakest_token(base) < sure_from:
        doubt = "The model is unsure of the base answer"
    elif named_places(tagging):
        # A model that misreads a place is often quite sure of its answer.
        doubt = f"The question has a name that is spelled otherwise in {language}"
    else:
        return Choice(base, BASE, "This is the base answer, which passed the checks. That does not make it right.")

    try:
        found, missing = glosses(tagging), False
    except ModelError as error:
        log.warning("%s", error)
        found, missing = named_places(tagging), True
    text, examples = glossed(question, found), mixed_examples(tagging.source)
    restated = text if text != question else None
    answers = {BASE: base}
    try:
        if restated or examples:
            answers["glossed" if restated else "prompted"] = yield from case.ask(text, examples=examples)
    except InputError:
        pass  # The model's context has no room for the examples.
    best = max(answers, key=lambda name: (not flaw(case.text(answers[name]), tagging), confidence(answers[name])))
    outcomes = {
        "glossed": f"so it was asked again with words put into {language}",
        "prompted": "so it was asked again after some examples of short answers",
        BASE: "but nothing surer than the base answer was found",
    }
    reason = f"{doubt}, {outcomes[best]}."
    if missing:
        return Choice(answers[best], "without-dictionary", f"{reason} The dictionary could not be loaded.", restated)
    return Choice(answers[best], best, reason, restated)
