"""Self-translation (Etxaniz et al. 2024): the model puts the question into the source language, and answers that."""

from canvas_core.engine.pipeline import BASE
from canvas_core.methods.catalogue import About
from canvas_core.methods.method import Case, Choice, Plan
from canvas_core.methods.prompts import has_failed, restating_question
from canvas_core.tagging import language_name

ABOUT = About("Translate", "Has the model translate the question, and answer that.", version=1, order=9)


def translate(case: Case) -> Plan:
    network, tagging, language = case.network, case.tagging, language_name(case.request.source)
    if tagging.target is None:
        return case.unmixed()
    translation = (yield restating_question(network, tagging)).variants[BASE].generation
    text = case.text(translation)
    if not text or has_failed(network, translation, tagging, give_up_below=0):
        return Choice(
            case.answers[BASE], BASE, f"This is the base answer, since the model wrote no {language} question."
        )
    answer = yield from case.ask(text)
    return Choice(answer, "restated", f"The model translated the question into {language}, and answered that.", text)
