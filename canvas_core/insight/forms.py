"""One question in its pure and mixed wordings, placed between the two languages (Figures 1 and 3)."""

from collections import deque
from dataclasses import replace

from canvas_core.comparison import answer_of, prepare, prompt_for
from canvas_core.engine import pipeline
from canvas_core.engine.network import Network
from canvas_core.engine.pipeline import BASE, Question
from canvas_core.errors import InputError
from canvas_core.insight.asked import asked
from canvas_core.insight.results import Form, Forms
from canvas_core.measures.anchor_bias import projection_ratio
from canvas_core.request import Request


def forms(network: Network, request: Request) -> Forms:
    if not (request.source_question and request.target_question):
        raise InputError("The matched forms need both counterparts. Give or draft them, then run again.")
    if request.source_question == request.target_question:
        raise InputError("The two counterparts are the same, so there is no axis between them. Correct one.")
    limit, plain = request.max_new_tokens, request.but(rand=False)
    texts = {"source": request.source_question, "target": request.target_question}
    questions = [Question(prompt_for(network, request, text, limit, "A counterpart"), limit) for text in texts.values()]
    texts["mixed"] = request.question
    mixed = prepare(network, plain)
    questions.append(mixed.question)
    if request.other_frame:
        texts["other_frame"] = request.other_frame
        # Overrides are places in the first wording.
        questions.append(prepare(network, plain.but(question=request.other_frame, overrides=())).question)

    # Every wording gets the mixed question's draws.
    questions = [replace(each, sampling=questions[2].sampling) for each in questions]
    outcomes = deque(pipeline.stream(network, questions), maxlen=1)[0]
    source, target = (outcome.variants[BASE].profile.span for outcome in outcomes[:2])
    found: dict[str, Form] = {}
    for (name, text), outcome in zip(texts.items(), outcomes, strict=True):
        variants = {key: each for key, each in outcome.variants.items() if key == BASE or each.edit}
        found[name] = Form(
            question=text,
            answers={key: answer_of(network, each.generation, request) for key, each in variants.items()},
            paths={
                key: projection_ratio(target, each.profile.span, source, target).tolist()
                for key, each in variants.items()
            },
        )
    return Forms(
        source=found["source"],
        mixed=found["mixed"],
        other_frame=found.get("other_frame"),
        target=found["target"],
        asked=asked(mixed),
    )
