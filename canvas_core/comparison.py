"""A comparison: from a user's request to a job for the answer path, and from its answers to the user's result."""

import time
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from canvas_core.answers import Job, answer, answer_all
from canvas_core.engine.decoding import Generation, sampling_for
from canvas_core.engine.edit import EditMethod
from canvas_core.engine.mu import mu_of
from canvas_core.engine.network import Network
from canvas_core.engine.pipeline import BASE, Outcome, Question, Variant
from canvas_core.engine.prompts import Around, Examples, Prompt
from canvas_core.measures import anchor_bias
from canvas_core.measures.anchor_bias import Anchors, Array, Profile
from canvas_core.measures.routing import routing_similarity
from canvas_core.measures.scores import exact_match, f1
from canvas_core.methods.builtin.canvas import Canvas
from canvas_core.methods.builtin.rand import rand
from canvas_core.methods.method import Case, Choice, Method
from canvas_core.methods.registry import load_recommender
from canvas_core.request import Request
from canvas_core.result import (
    VARIANT_NAMES,
    AnchorBias,
    Answer,
    Comparison,
    Curves,
    EditInfo,
    ModelInfo,
    Recommended,
    Routing,
    Token,
)
from canvas_core.tagging import Tag, Tagging, language_name, project, tag

RECOMMENDED = "recommended"


@dataclass(frozen=True, eq=False, kw_only=True)
class Prepared(Job):
    """A request that has been checked against the model, tagged and tokenised."""

    request: Request
    tagging: Tagging
    tags: tuple[Tag, ...]
    control: range
    methods: Mapping[str, Method]  # the methods that were asked for beside CANVAS and Rand

    @property
    def rho(self) -> float | None:
        """ρ: the source tokens' share of the source and target tokens."""
        source, target = self.tags.count("source"), self.tags.count("target")
        return source / (source + target) if source + target else None


def stream(network: Network, model: ModelInfo, prepared: Prepared, started: float) -> Generator[Comparison, None, None]:
    """Yields a result with everything but the answers, then one for each step. Its time counts from `started`."""
    with closing(answer(network, [prepared])) as steps:
        (shown,) = next(steps)
        yield (result := report(network, model, prepared, shown.outcome, time.perf_counter() - started))
        for (answers,) in steps:
            if answers is not shown:
                changed = _progress(network, prepared, answers.outcome, time.perf_counter() - started, answers.choices)
                result, shown = result.model_copy(update=changed), answers
            yield result


def compare_all(
    network: Network, model: ModelInfo, prepared: Sequence[Prepared], batch_size: int, started: float
) -> list[Comparison]:
    """The finished results of several requests. Each has the mean time since `started`."""
    found = answer_all(network, prepared, batch_size)
    seconds = (time.perf_counter() - started) / max(1, len(found))
    return [
        report(network, model, each, outcome, seconds, choices)
        for each, (outcome, choices) in zip(prepared, found, strict=True)
    ]


def prompt_for(network: Network, request: Request, wording: str, room: int, name: str = "The question") -> Prompt:
    """Builds the prompt for one wording of the request's question, with its system prompt and its passage.

    `room` is the number of tokens to leave for an answer.
    """
    name = f"{name} with its passage" if request.passage else name
    return network.prompt(request.instruction, wording, room, name, around=request.around)


def prepare(
    network: Network, request: Request, methods: Mapping[str, Method] | None = None, around: Around | None = None
) -> Prepared:
    """Tags and tokenises a request, and makes a job of it and its methods.

    `methods` are from `load_methods`. Among them, "canvas" and "rand" mean those of the request's own settings.
    `around` is a task's own text before and after the question, in place of the request's passage.
    """
    methods = methods or {}
    recommender = {RECOMMENDED: load_recommender(request.recommender)} if request.recommend else {}
    request = request.but(rand=True) if "rand" in methods else request
    control = request.steering.layers(network.depth)
    tagging = tag(request.question, **request.tag_options)
    prompt_of = partial(_prompt, network, request, around or request.around)
    prompt = prompt_of(request.question)
    tags = tuple(project(tagging, prompt.offsets))
    editing: dict[str, EditMethod] = {"canvas": Canvas(request.steering)}
    if request.rand:
        editing["rand"] = partial(rand, seed=request.seed, **dict(request.steering))
    others = {name: method for name, method in methods.items() if name not in editing}
    editing |= {name: method for name, method in others.items() if not method.chooses}
    counterparts = None
    if request.source_question and request.target_question:
        counterparts = (
            prompt_for(network, request, request.source_question, 0, "The source-language counterpart"),
            prompt_for(network, request, request.target_question, 0, "The target-language counterpart"),
        )
    sampling = sampling_for(request.question, request.temperature, request.top_p, request.seed)
    return Prepared(
        question=Question(prompt, request.max_new_tokens, tags, editing, tagging=tagging, sampling=sampling),
        choosers={name: method for name, method in others.items() if method.chooses} | recommender,
        case=Case(network, request, tagging, sampling=sampling, prompt_for=prompt_of),
        offered={name: name for name in (BASE, "canvas", *others)},
        counterparts=counterparts,
        request=request,
        tagging=tagging,
        tags=tags,
        control=control,
        methods=others,
    )


def _prompt(
    network: Network, request: Request, around: Around, text: str, system: str | None = None, examples: Examples = ()
) -> Prompt:
    name = "The question with its passage" if request.passage else "The question"
    return network.prompt(system or request.instruction, text, request.max_new_tokens, name, examples, around)


def report(
    network: Network,
    model: ModelInfo,
    prepared: Prepared,
    outcome: Outcome,
    seconds: float,
    choices: Mapping[str, Choice] | None = None,
) -> Comparison:
    request = prepared.request
    edits = {
        name: EditInfo(layers=tuple(each.edit.layers), alpha=each.edit.alpha, gamma=each.edit.gamma)
        for name, each in outcome.variants.items()
        if each.edit
    }
    edit = edits.get("canvas")  # The result's own `steered`, `gamma` and `alpha` are the paper's.
    bias = measure(network, request.source, outcome)
    return Comparison(
        model=model,
        request=request,
        question=request.question,
        source=request.source,
        target=prepared.tagging.target,
        tokens=tokens_of(prepared),
        rho=prepared.rho,
        steered=edit is not None,
        reason=None if edit else why_not_steered(prepared),
        gamma=edit.gamma if edit else None,
        alpha=edit.alpha if edit else None,
        first_layer=prepared.control[0],
        last_layer=prepared.control[-1],
        methods={name: method.info for name, method in prepared.methods.items()},
        edits=edits,
        anchor_bias=bias,
        routing=_routing(outcome),
        notes=_notes(network, prepared, outcome, bias),
        **_progress(network, prepared, outcome, seconds, choices or {}),
    )


def tokens_of(prepared: Prepared) -> tuple[Token, ...]:
    request, tags, prompt = prepared.request, prepared.tags, prepared.question.prompt
    return tuple(
        Token(id=prompt.ids[index], text=request.question[start:end], start=start, end=end, tag=token_tag)
        for index, (start, end), token_tag in zip(prompt.span, prompt.offsets, tags, strict=True)
    )


def _progress(
    network: Network, prepared: Prepared, outcome: Outcome, seconds: float, choices: Mapping[str, Choice]
) -> dict[str, Any]:
    """The fields of a result that change while it is answered. A method has an empty answer until it has chosen."""
    request = prepared.request
    variants = {name: answer_of(network, each.generation, request) for name, each in outcome.variants.items()}
    for name in prepared.choosers:
        variants[name] = answer_of(network, choices[name].answer if choices else Generation(), request)
        if choice := choices.get(name):
            variants[name] = Recommended(
                **dict(variants[name]),
                recommender=request.recommender if name == RECOMMENDED else name,
                origin=choice.origin,
                reason=choice.reason,
                restated_question=choice.restated_question,
            )
    done = bool(choices) if prepared.choosers else all(each.finish for each in variants.values())
    recommended = variants.pop(RECOMMENDED, None)
    return {name: variants.get(name) for name in VARIANT_NAMES} | {
        "variants": variants,
        "recommended": recommended if choices else None,
        "done": done,
        "seconds": seconds,
    }


class Position(NamedTuple):
    """Where one variant lies between its anchors, before rounding. Each array has one value for each layer."""

    to_source: Array
    to_target: Array
    raw: Array
    normalised: Array
    upper_mean: float
    source_anchored_share: float
    eta_by_layer: Array | None  # None where nothing was steered
    eta: float | None


def position(variant: Variant, base: Profile, anchors: Anchors, mu: Array) -> Position:
    """Measures a variant's anchor bias (Eq. 2 and 3) and how far it moved from `base`, for results and study rows."""
    to_source, to_target = anchor_bias.similarities(variant.profile, anchors)
    normalised = anchor_bias.normalised(to_source - to_target, mu)
    moved = anchor_bias.movement(base, variant.profile, anchors, variant.edit.layers) if variant.edit else (None, None)
    summaries = anchor_bias.upper_mean(normalised), anchor_bias.source_anchored_share(normalised)
    return Position(to_source, to_target, to_source - to_target, normalised, *summaries, *moved)


def measure(network: Network, source: str, outcome: Outcome) -> AnchorBias | None:
    anchors = outcome.anchors
    if anchors is None:
        return None
    scale = mu_of(network, source)
    raw: dict[str, Any] = {}
    details = {}
    for name, variant in outcome.variants.items():
        found = position(variant, outcome.variants[BASE].profile, anchors, scale.mu)
        assert variant.lean is not None
        raw[name] = _rounded(found.raw)
        details[name] = Curves(
            to_source=_rounded(found.to_source),
            to_target=_rounded(found.to_target),
            normalised=_rounded(found.normalised),
            upper_mean=found.upper_mean,
            source_anchored_share=found.source_anchored_share,
            token_lean=_rounded(variant.lean, 3),
            eta=found.eta,
            eta_by_layer=None if found.eta_by_layer is None else _rounded(found.eta_by_layer),
        )
    return AnchorBias(
        kind="matched" if anchors.matched else "in_context",
        details=details,
        mu=_rounded(scale.mu),
        mu_language=scale.language,
        base=raw[BASE],
        canvas=raw.get("canvas", raw[BASE]),
        rand=raw.get("rand"),
    )


def _routing(outcome: Outcome) -> Routing | None:
    experts = outcome.variants[BASE].profile.experts
    if experts is None or outcome.anchors is None or outcome.anchors.experts is None:
        return None
    to_source, to_target = (routing_similarity(experts, other) for other in outcome.anchors.experts)
    return Routing(
        cosine_to_source=_rounded(to_source[0]),
        cosine_to_target=_rounded(to_target[0]),
        jaccard_to_source=_rounded(to_source[1]),
        jaccard_to_target=_rounded(to_target[1]),
    )


def answer_of(network: Network, generation: Generation, request: Request) -> Answer:
    text = generation.text(network)
    scores: dict[str, Any] = {}
    if (gold := request.gold) and generation.finish:
        scores = {"f1": f1(text, gold, request.source), "exact_match": exact_match(text, gold, request.source)}
    return Answer(text=text, token_ids=generation.ids, logprobs=generation.logprobs, finish=generation.finish, **scores)


def why_not_steered(prepared: Prepared) -> str:
    source = language_name(prepared.request.source)
    if "source" in prepared.tags:
        return f"The question is all {source}, so there is no target-language token to steer."
    if "target" in prepared.tags:
        return f"The question has no {source} token to build a canvas from, so nothing was steered."
    return "The question has no words in any language, so nothing was steered."


def _notes(network: Network, prepared: Prepared, outcome: Outcome, bias: AnchorBias | None) -> tuple[str, ...]:
    request = prepared.request
    notes = [prepared.tagging.note]
    if request.passage:
        notes.append("The model read the passage before the question. The passage is neither tagged nor steered.")
    if request.top_p < 1 and not request.temperature:
        notes.append("The answers are greedy, so top_p has no effect. Set a temperature above 0 to sample.")
    if bool(request.source_question) != bool(request.target_question):
        notes.append("Matched anchor bias needs both counterparts, and only one was given.")
    if anchor_bias.same_counterparts(request.source_question, request.target_question):
        notes.append("The two counterparts are the same text, so anchor bias says nothing. Give one in each language.")
    routed = outcome.variants[BASE].profile.experts is not None
    if network.has_experts and not routed:
        notes.append("This model routes tokens to experts, but its routers were not found, so routing is not shown.")
    if routed and not prepared.counterparts:
        notes.append("This model routes tokens to experts. Give both counterparts to compare the routes.")
    if bias and bias.mu_language != request.source:
        notes.append(f"Normalised values use English questions: there is no set in {language_name(request.source)}.")
    return tuple(note for note in notes if note)


def _rounded(values: Array, digits: int = 6) -> Any:
    return values.astype(float).round(digits).tolist()
