"""Where a mixed question gets lost: at which layers a phrase's source-language states bring the source answer back."""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import replace

from canvas_core.comparison import Prepared, answer_of, prompt_for
from canvas_core.engine import pipeline
from canvas_core.engine.network import Network
from canvas_core.engine.patching import Swap, patched_likelihoods, read_answer
from canvas_core.engine.pipeline import BASE, Question
from canvas_core.engine.prompts import Prompt
from canvas_core.errors import InputError
from canvas_core.insight.phrases import Span, SwitchedPhrase, switched_phrases, waits_for_aligner
from canvas_core.insight.results import Phrase, Trace
from canvas_core.insight.views import asked_of
from canvas_core.methods.prompts import draft_of, restating_question
from canvas_core.tagging import language_name

# In log-probability: the answer keeps nine tenths of its probability. A share of less than this would be noise.
LEAST_GAP = 0.1
# Each phrase has the rest of the question read again at every layer, so the cost is their product.
MAX_TRACE_TOKENS = 256
MAX_PHRASES = 12


def stream_trace(network: Network, prepared: Prepared) -> Generator[Trace | None, None, None]:
    """Yields the map as it fills in. None comes before the word aligner is loaded, so a caller can show that wait."""
    request, prompt = prepared.request, prepared.question.prompt
    _check_length(prompt, "The question")
    counterpart = request.source_question or _draft(network, prepared)
    source_prompt = prompt_for(network, request, counterpart, request.max_new_tokens, "The counterpart")
    _check_length(source_prompt, "The counterpart")
    if waits_for_aligner(prepared.tagging, counterpart):
        yield None
    phrases = switched_phrases(prepared.tagging, counterpart)
    if len(phrases) > MAX_PHRASES:
        raise InputError(f"The question has {len(phrases)} switched phrases; a trace takes {MAX_PHRASES}. Shorten it.")

    outcomes = pipeline.run(network, [Question(each, request.max_new_tokens) for each in (prompt, source_prompt)])
    answer, source_answer = (answer_of(network, each.variants[BASE].generation, request) for each in outcomes)
    mixed, source = (read_answer(network, each, source_answer.token_ids) for each in (prompt, source_prompt))
    gap = source.likelihood.logprob - mixed.likelihood.logprob
    reason = _why_no_gap(prepared, phrases, gap)
    swaps = [] if reason else swaps_for(phrases, request.question, prompt, counterpart, source_prompt)
    restored: list[list[float | None]] = [[None] * network.depth for _ in swaps]
    mended: list[list[bool | None]] = [[None] * network.depth for _ in swaps]

    def so_far() -> Trace:
        return Trace(
            phrases=tuple(_shown(each, request.question, counterpart) for each in phrases),
            restored=tuple(map(tuple, restored)),
            mended=tuple(map(tuple, mended)),
            reason=reason,
            source_question=counterpart,
            drafted=not request.source_question,
            answer=answer,
            source_answer=source_answer,
            logprob=mixed.likelihood.logprob,
            source_logprob=source.likelihood.logprob,
            asked=asked_of(prepared),
        )

    yield so_far()
    for row, swap in enumerate(swaps):
        for batch in patched_likelihoods(network, mixed, source, [swap], range(network.depth)):
            for layer, patched in batch.items():
                restored[row][layer] = (patched.logprob - mixed.likelihood.logprob) / gap
                mended[row][layer] = patched.greedy
            yield so_far()


def swaps_for(
    phrases: Sequence[SwitchedPhrase], question: str, prompt: Prompt, counterpart: str, source_prompt: Prompt
) -> list[Swap]:
    """Gives each phrase's tokens, with those of its words in the counterpart."""
    swaps = []
    for phrase in phrases:
        own = _tokens(question, prompt, [phrase.span])
        swaps.append(Swap(range(own[0], own[-1] + 1), _tokens(counterpart, source_prompt, phrase.source_spans)))
    return swaps


def _tokens(text: str, prompt: Prompt, spans: Iterable[Span]) -> list[int]:
    """The tokens that spell these characters. A space goes with the word after it, even as a token of its own."""
    spaced = [(len(text[:start].rstrip()), end) for start, end in spans]
    return [
        index
        for index, (first, last) in zip(prompt.span, prompt.offsets, strict=True)
        if any(start < last and first < end for start, end in spaced)
    ]


def _check_length(prompt: Prompt, name: str) -> None:
    if len(prompt.span) > MAX_TRACE_TOKENS:
        raise InputError(f"{name} has {len(prompt.span):,} tokens; a trace takes {MAX_TRACE_TOKENS}. Shorten it.")


def _draft(network: Network, prepared: Prepared) -> str:
    if "target" not in prepared.tags:
        return prepared.request.question
    (outcome,) = pipeline.run(network, [replace(restating_question(network, prepared.tagging), enough=None)])
    if not (draft := draft_of(network, outcome)):
        raise InputError(
            f"The model drafted no counterpart. Give the question in {language_name(prepared.request.source)}."
        )
    return draft


def _why_no_gap(prepared: Prepared, phrases: Sequence[SwitchedPhrase], gap: float) -> str | None:
    source = language_name(prepared.request.source)
    if "target" not in prepared.tags:
        return f"There is no gap to explain: the question has no word that is not {source}."
    if not phrases:
        return f"There is no gap to explain: the counterpart has the same switched words. Give one wholly in {source}."
    if gap < LEAST_GAP:
        return f"There is no gap to explain: the {source} answer is about as likely after this question, or more so."
    return None


def _shown(phrase: SwitchedPhrase, question: str, counterpart: str) -> Phrase:
    start, end = phrase.span
    words = " … ".join(counterpart[slice(*span)] for span in phrase.source_spans)
    return Phrase(text=question[start:end], source_text=words, start=start, end=end)
