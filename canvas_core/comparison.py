"""From a user's request to the engine's question, and from its outcome to the user's result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from canvas_core.engine import pipeline
from canvas_core.engine.decoding import Generation
from canvas_core.engine.edit import EditMethod
from canvas_core.engine.mu import mu_of
from canvas_core.engine.network import Network
from canvas_core.engine.pipeline import BASE, Outcome, Question
from canvas_core.engine.profiling import matched_anchors
from canvas_core.engine.prompts import Prompt
from canvas_core.engine.sampling import sampling_for
from canvas_core.measures import anchor_bias
from canvas_core.measures.profile import Array
from canvas_core.measures.routing import routing_similarity
from canvas_core.measures.scores import exact_match, f1
from canvas_core.methods.builtin.canvas import Canvas
from canvas_core.methods.builtin.rand import rand
from canvas_core.methods.choosing import Case, Choice
from canvas_core.methods.method import Method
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


@dataclass(frozen=True, eq=False)
class Prepared:
    """A request that has been checked against the model, tagged and tokenised."""

    request: Request
    tagging: Tagging
    tags: tuple[Tag, ...]
    control: range
    question: Question
    counterparts: tuple[Prompt, Prompt] | None  # source, target
    methods: Mapping[str, Method] = field(default_factory=dict)  # those asked for beside CANVAS and Rand

    @property
    def choosers(self) -> dict[str, Method]:
        return {name: method for name, method in self.methods.items() if method.chooses}


def prompt_for(network: Network, request: Request, wording: str, room: int, name: str = "The question") -> Prompt:
    """One wording of the request's question, with its system prompt and its passage, and `room` for an answer."""
    name = f"{name} with its passage" if request.passage else name
    return network.prompt(request.instruction, wording, room, name, around=request.around)


def prepare(network: Network, request: Request, methods: Mapping[str, Method] | None = None) -> Prepared:
    """`methods` are from `load_methods`. Among them, "canvas" and "rand" mean those of the request's own settings."""
    methods = methods or {}
    request = request.but(rand=True) if "rand" in methods else request
    control = request.steering.layers(network.depth)
    tagging = tag(request.question, **request.tag_options)
    prompt = prompt_for(network, request, request.question, request.max_new_tokens)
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
    question = Question(prompt, request.max_new_tokens, tags, editing, tagging=tagging, sampling=sampling)
    return Prepared(request, tagging, tags, control, question, counterparts, others)


def anchored(network: Network, prepared: Sequence[Prepared]) -> list[Question]:
    """The questions, each with the anchors of its counterparts if it has them."""
    prompts = [prompt for each in prepared for prompt in each.counterparts or ()]
    profiles = iter(pipeline.profiles(network, prompts))
    return [
        replace(each.question, anchors=matched_anchors(next(profiles), next(profiles)))
        if each.counterparts
        else each.question
        for each in prepared
    ]


def report(network: Network, model: ModelInfo, prepared: Prepared, outcome: Outcome, seconds: float) -> Comparison:
    request, tags = prepared.request, prepared.tags
    edits = {
        name: EditInfo(layers=tuple(each.edit.layers), alpha=each.edit.alpha, gamma=each.edit.gamma)
        for name, each in outcome.variants.items()
        if each.edit
    }
    edit = edits.get("canvas")  # The result's own `steered`, `gamma` and `alpha` are the paper's.
    in_source, in_target = tags.count("source"), tags.count("target")
    bias = measure(network, request.source, outcome)
    return Comparison(
        model=model,
        request=request,
        question=request.question,
        source=request.source,
        target=prepared.tagging.target,
        tokens=tokens_of(prepared),
        rho=in_source / (in_source + in_target) if in_source + in_target else None,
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
        **progress(network, prepared, outcome, seconds),
    )


def tokens_of(prepared: Prepared) -> tuple[Token, ...]:
    request, tags, prompt = prepared.request, prepared.tags, prepared.question.prompt
    return tuple(
        Token(id=prompt.ids[index], text=request.question[start:end], start=start, end=end, tag=token_tag)
        for index, (start, end), token_tag in zip(prompt.span, prompt.offsets, tags, strict=True)
    )


def progress(network: Network, prepared: Prepared, outcome: Outcome, seconds: float) -> dict[str, Any]:
    """The fields of a result that change while it is decoded. A method that chooses has an empty answer till then."""
    request = prepared.request
    generations = {name: variant.generation for name, variant in outcome.variants.items()}
    generations |= dict.fromkeys(prepared.choosers, Generation())
    variants = {name: answer_of(network, generation, request) for name, generation in generations.items()}
    done = all(answer.finish for answer in variants.values()) and not request.recommend
    own_fields = {name: variants.get(name) for name in VARIANT_NAMES}
    return {**own_fields, "variants": variants, "done": done, "seconds": seconds}


def case_of(network: Network, prepared: Prepared, outcome: Outcome) -> Case:
    offered = (BASE, "canvas", *prepared.methods)
    answers = {name: variant.generation for name, variant in outcome.variants.items() if name in offered}
    return Case(network, prepared.request, prepared.tagging, answers, prepared.question.sampling)


def with_choices(network: Network, result: Comparison, choices: Mapping[str, Choice], seconds: float) -> Comparison:
    """`choices` are by the name of their variant, or RECOMMENDED."""
    chosen = {
        name: Recommended(
            **dict(answer_of(network, choice.answer, result.request)),
            recommender=result.request.recommender if name == RECOMMENDED else name,
            origin=choice.origin,
            reason=choice.reason,
            restated_question=choice.restated_question,
        )
        for name, choice in choices.items()
    }
    recommended = chosen.pop(RECOMMENDED, None)
    final = {"recommended": recommended, "variants": result.variants | chosen, "done": True, "seconds": seconds}
    return result.model_copy(update=final)


def measure(network: Network, source: str, outcome: Outcome) -> AnchorBias | None:
    anchors = outcome.anchors
    if anchors is None:
        return None
    scale = mu_of(network, source)
    raw: dict[str, Any] = {}
    details = {}
    for name, variant in outcome.variants.items():
        to_source, to_target = anchor_bias.similarities(variant.profile, anchors)
        normalised = anchor_bias.normalised(to_source - to_target, scale.mu)
        moved = None
        if variant.edit is not None:
            moved = anchor_bias.movement(outcome.variants[BASE].profile, variant.profile, anchors, variant.edit.layers)
        assert variant.lean is not None
        raw[name] = _rounded(to_source - to_target)
        details[name] = Curves(
            to_source=_rounded(to_source),
            to_target=_rounded(to_target),
            normalised=_rounded(normalised),
            upper_mean=anchor_bias.upper_mean(normalised),
            source_anchored_share=anchor_bias.source_anchored_share(normalised),
            token_lean=_rounded(variant.lean, 3),
            eta=moved[1] if moved else None,
            eta_by_layer=_rounded(moved[0]) if moved else None,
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
