"""Keep the base answer if the model is sure of it. If not, restate the question in one language and ask again."""

from canvas_core.engine.pipeline import BASE
from canvas_core.errors import InputError
from canvas_core.methods.catalogue import About
from canvas_core.methods.checks import confidence, flaw, weakest_token
from canvas_core.methods.method import Case, Choice, Plan
from canvas_core.methods.prompts import has_failed, restating_question
from canvas_core.tagging import language_name

ABOUT = About(
    "Restate",
    "If the base answer is doubtful, restates the question and asks again.",
    version=1,
    order=10,
    recommends=True,
)

# Chosen on the dev split of `everyday`, for all models (docs/methods.md).
SURE_FROM = 0.15
OUTBID_BY = 1.25
GIVE_UP_BELOW = 0.05


def restate(case: Case, sure_from: float = SURE_FROM, give_up_below: float = GIVE_UP_BELOW) -> Plan:
    network, request, tagging = case.network, case.request, case.tagging
    answers = {name: case.answers[name] for name in (BASE, "canvas")}
    language, base = language_name(request.source), answers[BASE]
    if tagging.target is None:
        return case.unmixed()
    if (doubt := _doubt(case, sure_from)) is None:
        return Choice(base, BASE, "This is the base answer, which passed the checks. That does not make it right.")

    restated = None
    try:
        restatement = (yield restating_question(network, tagging, give_up_below)).variants[BASE].generation
        text = restatement.text(network)
        if text not in ("", request.question.strip()) and not has_failed(network, restatement, tagging, give_up_below):
            restated, answers["restated"] = text, (yield from case.ask(text))
    except InputError:
        pass  # The model's context has no room for the longer prompt, so base and CANVAS are all there is.

    best = max(answers, key=lambda name: (not flaw(answers[name].text(network), tagging), confidence(answers[name])))
    outcomes = {
        "restated": f"so the question was asked again in {language} alone",
        "canvas": "and nothing surer than CANVAS’s was found",
        BASE: "but no better one was found, so do not rely on it",
    }
    return Choice(answers[best], best, f"{doubt}, {outcomes[best]}.", restated)


def _doubt(case: Case, sure_from: float) -> str | None:
    base, canvas = case.answers[BASE], case.answers["canvas"]
    base_text, canvas_text = base.text(case.network), canvas.text(case.network)
    if found := flaw(base_text, case.tagging):
        return f"The base answer {found}"
    if weakest_token(base) < sure_from:
        return "The model is unsure of the base answer"
    rival = canvas_text != base_text and not flaw(canvas_text, case.tagging)
    if rival and confidence(canvas) > OUTBID_BY * confidence(base):
        return "The model is much surer of CANVAS’s answer than of the base one"
    return None
