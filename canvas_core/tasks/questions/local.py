"""A study's questions, answered by a local model: each row's answers and positions, the run's μ, and its sweeps."""

import logging
import random
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch

from canvas_core import comparison, migrations
from canvas_core.answers import Answers, answer_all
from canvas_core.comparison import Prepared
from canvas_core.data.rows import Row
from canvas_core.data.sets import balanced_sample
from canvas_core.engine import pipeline
from canvas_core.engine.activations import matched_anchors
from canvas_core.engine.edit import Edit, EditMethod
from canvas_core.engine.likelihood import Options
from canvas_core.engine.mu import Mu, mu_from, mu_of, unrelated_questions
from canvas_core.engine.network import Network
from canvas_core.engine.pipeline import Outcome, Question, Variant
from canvas_core.engine.prefill import states_only_pass
from canvas_core.engine.prompts import Examples, Prompt
from canvas_core.errors import InputError
from canvas_core.measures.anchor_bias import Plane
from canvas_core.measures.scores import folded_words
from canvas_core.methods.builtin.canvas import Canvas
from canvas_core.methods.method import Choice
from canvas_core.request import MAX_TEXT_CHARS, default_system_prompt
from canvas_core.study.format import rounded
from canvas_core.study.local_backend import LocalBackend
from canvas_core.study.settings import TAGGER_READS
from canvas_core.tagging import project, tag
from canvas_core.tasks.questions import measures
from canvas_core.tasks.questions.format import (
    BASE,
    SOURCE,
    SOURCE_PROMPTED,
    TARGET,
    Experts,
    Manifest,
    Record,
    StoredAnswer,
    Swept,
)
from canvas_core.tasks.questions.measures import COMPARISON, latencies
from canvas_core.tasks.questions.planner import Planner, Posed
from canvas_core.tasks.questions.records import marked, picked, record_of

# How many of a study's own questions μ is taken from. Eight make 28 pairs.
FEWEST_QUESTIONS, MOST_QUESTIONS = 8, 64

log = logging.getLogger(__name__)

# The rows whose means fix the plane, before the first row is placed on it.
_PLANE_ROWS = 20


def study_mu(network: Network, source: str, rows: Sequence[Row], batch_size: int) -> Mu:
    """Gives μ for a study: from its own source questions, if there are enough and we have none in their language.

    Where we have some, all studies and the page share that one scale, so that their figures compare.
    """
    prompts = [] if unrelated_questions(source) else _own_prompts(network, source, rows)
    if len(prompts) < FEWEST_QUESTIONS:
        return mu_of(network, source)
    log.info("Measuring the background similarity on %d questions.", len(prompts))
    return Mu(mu_from(network, prompts, batch_size), source, len(prompts))


def _own_prompts(network: Network, source: str, rows: Sequence[Row]) -> list[Prompt]:
    """Picks source questions for μ, by a seed and whatever the rows' order. No two share a group or an answer."""
    asked = sorted((row for row in rows if row.source_question), key=lambda row: (row.source_question, row.id))
    random.Random(0).shuffle(asked)
    prompts: list[Prompt] = []
    seen: set[object] = set()
    for row in asked:
        question = str(row.source_question)
        marks = {question, row.group and ("group", row.group), *(tuple(folded_words(a)) for a in row.answers[:1])} - {
            None
        }
        if not marks & seen and len(question) <= MAX_TEXT_CHARS:
            seen |= marks
            with suppress(InputError):  # too long for the model, which its row will say
                prompts.append(network.prompt(default_system_prompt(source), question, 0))
        if len(prompts) == MOST_QUESTIONS:
            break
    return prompts


@torch.inference_mode()
def experts_of(network: Network) -> Experts | None:
    """Counts the model's experts by running a pass, since each family's configuration has other names for them."""
    if not network.has_experts:
        return None
    routed = states_only_pass(network, [network.prompt(default_system_prompt("en"), "Why?", 0)]).experts
    if not routed:
        return None
    chosen, count = next(iter(routed.values()))
    return Experts(count=count, top_k=chosen.shape[-1], layers=len(routed))


class _Unsteered(NamedTuple):
    """A question that is only answered. Rows that share one share its answer."""

    prompt: Prompt
    options: Options


@dataclass(frozen=True, eq=False)
class _Job:
    row: Row
    prepared: comparison.Prepared
    counterparts: dict[str, _Unsteered]  # under SOURCE, TARGET and SOURCE_PROMPTED, as far as the row has them

    @property
    def matched(self) -> list[_Unsteered]:
        """The source and the target question, or neither."""
        both = [self.counterparts[name] for name in (SOURCE, TARGET) if name in self.counterparts]
        return both if len(both) == 2 else []


class LocalAnswerer:
    def __init__(
        self, backend: LocalBackend, planner: Planner, manifest: Manifest, rows: Sequence[Row], timed: Collection[str]
    ) -> None:
        """Sets up answering. `rows` are all of the study's, so that every process and resumption has the same plane."""
        self._backend, self._network, self._planner, self._study = backend, backend.network, planner, planner.study
        self._rows, self._timed, self._swept = rows, timed, manifest.swept
        self._mu = np.array(manifest.mu)  # A resumed run keeps its μ, wherever that came from.
        if timed and (reason := migrations.why_untimed(manifest)):
            log.warning("%s", reason)
            self._timed = ()
        self._control = range(manifest.first_layer, manifest.last_layer + 1)
        self._known: dict[_Unsteered, Variant] = {}
        self._answer_ids = lru_cache(maxsize=1024)(self._network.chat.answer_ids)

    def records(self, rows: Sequence[Row]) -> list[Record]:
        plane = self._plane
        started = time.perf_counter()
        planned = [self._planner.plan(row, self._job) for row in rows]
        jobs = [each for each in planned if isinstance(each, _Job)]
        self._run_counterparts([each for job in jobs for each in job.counterparts.values()])
        answered = self._answered(jobs)
        seconds = round((time.perf_counter() - started) / max(1, len(jobs)), 4)
        records = (
            record_of(
                self._planner.questions,
                job.row,
                seconds=seconds,
                **self._answers(job, outcome, chosen),
                **self._positions(job, outcome, plane),
            )
            for job, (outcome, chosen) in zip(jobs, answered, strict=True)
        )
        return [next(records) if isinstance(each, _Job) else each for each in planned]

    def _job(self, row: Row, posed: Posed) -> _Job:
        network, request, answered = self._network, posed.request, self._study.counterpart_answers
        options = tuple(map(self._answer_ids, posed.options))
        if not all(options):
            raise InputError("The model's tokenizer finds no text in one of its options.")
        room = max(map(len, options), default=request.max_new_tokens)

        def unsteered(name: str, text: str, examples: Examples = (), room: int = room * answered) -> _Unsteered:
            name = f"{name} with its passage" if request.passage else name
            return _Unsteered(network.prompt(request.instruction, text, room, name, examples, posed.around), options)

        counterparts = {
            name: unsteered(f"The {name}-language counterpart", text) for name, text in posed.counterparts.items()
        }
        if posed.prompted_source and answered:
            name = "The source-language counterpart after the examples"
            counterparts[SOURCE_PROMPTED] = unsteered(name, posed.prompted_source, posed.examples or ())
        if posed.examples or options:
            # A row that does not fit the model's context is refused here, and does not fail later in a method.
            unsteered("The question", request.question, posed.examples or (), room)
        prepared = comparison.prepare(network, request, self._backend.methods, posed.around)
        assert prepared.case
        case = replace(prepared.case, examples=posed.examples, options=options, in_study=True)
        return _Job(
            row, replace(prepared, question=replace(prepared.question, options=options), case=case), counterparts
        )

    def _answered(self, jobs: list[_Job]) -> list[Answers]:
        """Answers the mixed questions. Their counterparts are run apart, since several rows share them."""
        prepared = [job.prepared for job in jobs]
        sweeps = [sweep_edits(self._network, each, self._swept) for each in prepared]
        asked = [
            replace(
                each,
                question=replace(each.question, methods={**each.question.methods, **sweep.methods}),
                counterparts=None,
            )
            for each, sweep in zip(prepared, sweeps, strict=True)
        ]
        found = answer_all(self._network, asked, self._backend.batch_size)
        answered = []
        for (outcome, choices), sweep in zip(found, sweeps, strict=True):
            unswept = {name: each for name, each in outcome.variants.items() if name not in self._swept}
            answered.append(Answers(Outcome(outcome.anchors, unswept | sweep.variants(outcome.variants)), choices))
        return answered

    def _run_counterparts(self, questions: list[_Unsteered]) -> None:
        """Runs each one once. Rows that share one stand together, so only the last window's need to be kept."""
        self._known = {each: self._known[each] for each in questions if each in self._known}
        new = [each for each in dict.fromkeys(questions) if each not in self._known]
        if self._study.counterpart_answers:
            asked = [Question(prompt, self._study.max_new_tokens, options=options) for prompt, options in new]
            # A batch of mixed questions has three rows for each, so three times as many of these fit.
            met = [
                outcome.variants[BASE]
                for outcome in pipeline.run(self._network, asked, 3 * self._backend.batch_size - 2)
            ]
        else:
            met = [
                Variant(None, profile, None)
                for profile in pipeline.profiles(self._network, [each.prompt for each in new], self._backend.batch_size)
            ]
        self._known.update(zip(new, met, strict=True))

    @cached_property
    def _plane(self) -> Plane | None:
        usable = map(self._planner.usable, self._rows)
        paired = (row for row in usable if row and row.source_question and row.target_question)
        planned = (self._planner.plan(row, self._job) for row in balanced_sample(paired, _PLANE_ROWS, self._study.seed))
        jobs = [job for job in planned if isinstance(job, _Job)]
        if not jobs:
            return None
        prompts = [
            each for job in jobs for each in (*(pure.prompt for pure in job.matched), job.prepared.question.prompt)
        ]
        log.info("Reading %d prompts, to place the questions on a plane.", len(prompts))
        profiles = pipeline.profiles(self._network, prompts, self._backend.batch_size)
        vectors = np.stack([measures.over_control_layers(profile, self._control) for profile in profiles])
        return Plane.through(source=vectors[0::3], target=vectors[1::3], mixed=vectors[2::3])

    def _answers(self, job: _Job, outcome: Outcome, choices: Mapping[str, Choice]) -> dict[str, Any]:
        """Each variant gets an answer in the record, and from there a place in every report."""
        pure = {name: self._known[each] for name, each in job.counterparts.items()}
        answered = (pure if self._study.counterpart_answers else {}) | outcome.variants
        alone = {}
        if job.row.id in self._timed:
            alone = latencies(job.prepared, outcome)
        answered |= {name: replace(answered[BASE], generation=choice.answer) for name, choice in choices.items()}
        source, language = self._study.source, job.row.language or job.prepared.tagging.target

        def stored(name: str, variant: Variant) -> StoredAnswer:
            origin = choices[name].origin if name in choices else None
            reply = measures.reply(self._network, variant, alone.get(name)).model_copy(update={"origin": origin})
            if options := job.prepared.question.options:
                return picked(reply, job.row, options.index(variant.generation.ids), source)
            return marked(reply, job.row, source, language)

        return {
            "language": language,
            "comparison_ms": alone.get(COMPARISON),
            "rho": rounded(job.prepared.rho),
            "answers": {name: stored(name, variant) for name, variant in answered.items()},
        }

    def _positions(self, job: _Job, outcome: Outcome, plane: Plane | None) -> dict[str, Any]:
        anchors, base, scale = outcome.anchors, outcome.variants[BASE].profile, (self._mu, self._control)
        found: dict[str, Any] = {}
        if job.matched:
            source, target = (self._known[each].profile for each in job.matched)
            found["matched"] = measures.matched(base, source, target, anchors, *scale, plane)
            anchors = matched_anchors(source, target)
        if anchors:
            found["anchors"] = "matched" if anchors.matched else "in_context"
            # A sweep's variants are compared by their answers; their curves would make rows ten times as long.
            found["placements"] = {
                name: measures.placement(variant, base, anchors, *scale, plane if anchors.matched else None)
                for name, variant in outcome.variants.items()
                if name not in self._swept
            }
        return found


@dataclass(frozen=True)
class SweepEdits:
    edits: Mapping[str, Edit | None]  # by variant
    decoded_as: Mapping[str, str]  # for each, the first variant with an equal edit

    @property
    def methods(self) -> dict[str, EditMethod]:
        return {name: _giving(self.edits[name]) for name in self.decoded_as.values()}

    def variants(self, decoded: Mapping[str, Variant]) -> dict[str, Variant]:
        return {name: replace(decoded[self.decoded_as[name]], edit=edit) for name, edit in self.edits.items()}


def sweep_edits(network: Network, prepared: Prepared, swept: Mapping[str, Swept]) -> SweepEdits:
    """Plans a question's edit for each swept variant and for CANVAS itself, so that equal edits are decoded once."""
    edits = dict(_edits(network, prepared, swept)) if swept else {}
    firsts = {
        name: next(other for other in edits if other == name or _same(edits[other], edits[name])) for name in edits
    }
    return SweepEdits(edits, firsts)


def _edits(network: Network, prepared: Prepared, swept: Mapping[str, Swept]) -> Iterator[tuple[str, Edit | None]]:
    request = prepared.request
    (activations,) = pipeline.activations(network, [prepared.question])
    yield "canvas", Canvas(request.steering)(activations)
    for name, variant in swept.items():
        seen = activations
        if variant.tagger:
            references = {field: getattr(request, field) for field in TAGGER_READS.get(variant.tagger, ())}
            if not all(references.values()):
                continue
            tagging = tag(request.question, request.source, request.target, tagger=variant.tagger, **references)
            seen = replace(activations, tags=tuple(project(tagging, activations.offsets)))
        yield name, Canvas(request.steering.but(**variant.steering))(seen)


def _giving(edit: Edit | None) -> EditMethod:
    return lambda _: edit


def _same(a: Edit | None, b: Edit | None) -> bool:
    """Whether two edits do the same to the model. α and γ are ignored, since they only say how an edit was reached."""
    if a is None or b is None:
        return a is b
    assert a.tokens is not None and b.tokens is not None and a.add is not None and b.add is not None
    return (a.layers, a.keep) == (b.layers, b.keep) and torch.equal(a.tokens, b.tokens) and torch.equal(a.add, b.add)
