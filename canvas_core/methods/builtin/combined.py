"""Ours: a cascade. It asks in one way after another, and stops when two answers agree or the model is sure of one."""

import logging
from collections.abc import Generator, Mapping

from canvas_core.engine.decoding import Generation
from canvas_core.engine.pipeline import BASE, Outcome, Question
from canvas_core.errors import InputError, ModelError
from canvas_core.methods.builtin.translate import translation
from canvas_core.methods.catalogue import About, shipped_file
from canvas_core.methods.checks import agree, confidence, flaw, weakest_token
from canvas_core.methods.glosses import glossed, glosses, listed_glosses
from canvas_core.methods.method import Case, Choice, Plan
from canvas_core.methods.prompts import mixed_examples
from canvas_core.methods.registry import for_model, load_method
from canvas_core.tagging import language_name

# Its version goes up with that of `learned` or `translate`, and with any change to a lexicon.
ABOUT = About(
    "Combined",
    "If in doubt, puts words into English and asks again, in up to three ways.",
    version=2,
    order=12,
    recommends=True,
)

log = logging.getLogger(__name__)

# Chosen on dev rows, for all models (docs/methods.md).
SURE_FROM, ENOUGH_FROM = 0.7, 0.5
# A model that has misread a question is no less confident, so the base answer's vote counts for less.
_BASE_WEIGHT = 0.8

_HOW = {
    "glossed": "so it was asked again with words put into {language}",
    "prompted": "so it was asked again after some examples of short answers",
    "learned": "so it was asked again with the learned edit",
    "restated": "so the model translated it into {language}, and answered that",
    BASE: "but nothing surer than the base answer was found",
}


def combined(case: Case, sure_from: float = SURE_FROM, enough_from: float = ENOUGH_FROM) -> Plan:
    if case.tagging.target is None:
        return case.unmixed()
    if not (doubt := _doubt(case, sure_from)):
        reason = "This is the base answer, which passed the checks. That does not make it right."
        return Choice(case.answers[BASE], BASE, reason)

    asked = _Asked(case)
    for step in (asked.with_glosses, asked.with_edit, asked.in_translation):
        try:
            yield from step()
        except InputError:
            continue  # The model's context has no room for this step's prompt, or the step does not suit the task.
        if _is_settled(case, asked.answers, enough_from):
            break
    best = _best(case, asked.answers)
    how = _HOW[best].format(language=language_name(case.tagging.source))
    reason = " ".join([f"{doubt}, {how}.", *asked.lacked])
    origin = "without-dictionary" if _NO_DICTIONARY in asked.lacked else best
    return Choice(asked.answers[best], origin, reason, asked.wordings.get("glossed" if best == BASE else best))


def _doubt(case: Case, sure_from: float) -> str | None:
    base = case.answers[BASE]
    if fault := flaw(case.text(base), case.tagging):
        return f"The base answer {fault}"
    if weakest_token(base) < sure_from:
        return "The model is unsure of the base answer"
    # A model that misreads a place or a romanised word is often quite sure of its answer.
    return "The question has words that models often misread" if listed_glosses(case.tagging) else None


_NO_DICTIONARY = "The dictionary could not be loaded."
_NO_EDIT = "No learned edit comes with this model, so that was not tried."
_Step = Generator[Question, Outcome, None]


class _Asked:
    """The answers so far by their origin, with the wording that each was asked in."""

    def __init__(self, case: Case) -> None:
        self._case = case
        self.answers = {BASE: case.answers[BASE]}
        self.wordings: dict[str, str] = {}
        self.lacked: list[str] = []

    def with_glosses(self) -> _Step:
        tagging = self._case.tagging
        try:
            found = glosses(tagging)
        except ModelError as error:
            if self._case.in_study:
                raise ModelError(f"{error} The study stops, since its answers would be a weaker method's.") from None
            log.warning("%s", error)
            found = listed_glosses(tagging)
            self.lacked.append(_NO_DICTIONARY)
        text, examples = glossed(tagging.text, found), mixed_examples(tagging.source)
        if text != tagging.text:
            self.answers["glossed"] = yield from self._case.ask(text, examples=examples)
            self.wordings["glossed"] = text
        elif examples:
            self.answers["prompted"] = yield from self._case.ask(text, examples=examples)

    def with_edit(self) -> _Step:
        case, model = self._case, self._case.network.info
        if model and case.tagging.source == "en" and shipped_file("learned", model):
            self.answers["learned"] = yield from case.ask_with(for_model(load_method("learned"), model))
        else:
            self.lacked.append(_NO_EDIT)

    def in_translation(self) -> _Step:
        if text := (yield from translation(self._case)):
            self.answers["restated"] = yield from self._case.ask(
                text, examples=mixed_examples(self._case.tagging.source)
            )
            self.wordings["restated"] = text


def _sound(case: Case, answers: Mapping[str, Generation]) -> dict[str, Generation]:
    return {name: each for name, each in answers.items() if not flaw(case.text(each), case.tagging)}


def _is_settled(case: Case, answers: Mapping[str, Generation], enough_from: float) -> bool:
    sound, last = _sound(case, answers), list(answers)[-1]
    if last == BASE or last not in sound:
        return False
    newest = sound.pop(last)
    return weakest_token(newest) >= enough_from or any(agree(case.text(newest), case.text(x)) for x in sound.values())


def _best(case: Case, answers: Mapping[str, Generation]) -> str:
    """A vote among the sound answers, weighted by confidence. One that was cut off comes after a whole one."""
    sound = _sound(case, answers) or answers

    weights = {name: confidence(each) * (_BASE_WEIGHT if name == BASE else 1) for name, each in sound.items()}
    texts = {name: case.text(each) for name, each in sound.items()}

    def support(name: str) -> tuple[bool, float, float]:
        votes = sum(weights[other] for other in sound if other == name or agree(texts[other], texts[name]))
        return sound[name].finish != "length", votes, weights[name]

    return max(sound, key=support)
