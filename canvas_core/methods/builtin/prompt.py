"""Few-shot prompting (Brown et al. 2020): mixed questions with their answers, as earlier turns."""

from canvas_core.engine.pipeline import BASE
from canvas_core.methods.catalogue import About
from canvas_core.methods.method import Case, Choice, Plan
from canvas_core.methods.prompts import mixed_examples
from canvas_core.tagging import language_name

ABOUT = About("Examples", "Shows the model a few mixed questions with short answers first.", version=2, order=8)


def prompt(case: Case) -> Plan:
    """A study gives examples of its own task. A single question gets our trivia."""
    if case.examples is None and case.tagging.target is None:
        return case.unmixed()
    if not (examples := mixed_examples(case.request.source) if case.examples is None else case.examples):
        language = language_name(case.request.source)
        return Choice(case.answers[BASE], BASE, f"This is the base answer, since there are no examples in {language}.")
    answer = yield from case.ask(case.request.question, examples=examples)
    return Choice(answer, "prompted", f"The model first saw {len(examples)} mixed questions with short answers.")
