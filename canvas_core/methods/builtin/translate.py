"""Self-translation (Etxaniz et al. 2024): the model puts the question into the source language, and answers that."""

from collections.abc import Generator

from canvas_core.engine.pipeline import BASE, Outcome, Question
from canvas_core.methods.catalogue import About
from canvas_core.methods.method import Case, Choice, Plan
from canvas_core.methods.prompts import has_failed, restating_question
from canvas_core.tagging import language_name

ABOUT = About("Translate", "Has the model translate the question, and answer that.", version=1, order=9)


def translation(case: Case) -> Generator[Question, Outcome, str | None]:
    written = (yield restating_question(case.network, case.tagging)).variants[BASE].generation
    return None if has_failed(case.network, written, case.tagging, give_up_below=0) else case.text(written) or None


def translate(case: Case) -> Plan:
    language = language_name(case.request.source)
    if case.tagging.target is None:
        return case.unmixed()
    if not (text := (yield from translation(case))):
        return Choice(
            case.answers[BASE], BASE, f"This is the base answer, since the model wrote no {language} question."
        )
    answer = yield from case.ask(text)
    return Choice(answer, "restated", f"The model translated the question into {language}, and answered that.", text)
