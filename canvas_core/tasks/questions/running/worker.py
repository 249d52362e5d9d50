"""One process's part of a study: rows in, records out."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from canvas_core import comparison
from canvas_core.engine import pipeline
from canvas_core.engine.hardware import is_out_of_memory
from canvas_core.engine.mu import Mu
from canvas_core.engine.network import Network
from canvas_core.engine.pipeline import Outcome, Question, Variant
from canvas_core.engine.prompts import Prompt
from canvas_core.errors import InputError, ModelError
from canvas_core.measures.plane import Plane
from canvas_core.measures.profile import Anchors, Array
from canvas_core.methods.choosing import Choice, run_choosers
from canvas_core.methods.recommenders import recommender
from canvas_core.tasks.questions.data.faults import FAULTS, usable_part
from canvas_core.tasks.questions.data.sets import QuestionSet, balanced_sample
from canvas_core.tasks.questions.format import BASE, RECOMMENDED, SOURCE, TARGET, Record
from canvas_core.tasks.questions.rows import Row
from canvas_core.tasks.questions.running import stored_values
from canvas_core.tasks.questions.running.records import marked, record_of
from canvas_core.tasks.questions.running.study_mu import study_mu
from canvas_core.tasks.questions.running.variants import Panel, methods_of
from canvas_core.tasks.questions.settings import Study

log = logging.getLogger(__name__)

_Result = TypeVar("_Result")
# The rows whose means fix the plane, before the first row is placed on it.
_PLANE_ROWS = 20


@dataclass(frozen=True, eq=False)
class _Job:
    row: Row
    prepared: comparison.Prepared
    counterparts: dict[str, Prompt]  # under SOURCE and TARGET, as far as the row has them


class Worker:
    def __init__(
        self, network: Network, questions: QuestionSet, rows: Sequence[Row], study: Study, batch_size: int
    ) -> None:
        """`rows` are all of the study's, so that every process and every resumption picks the same samples."""
        self._network, self._questions, self._rows, self._study = network, questions, rows, study
        self.batch_size = batch_size
        self.control = study.steering.layers(network.depth)
        self._known: dict[Prompt, Variant] = {}
        timed = len(rows) // 100 if study.timed is None else study.timed
        self._timed = {row.id for row in balanced_sample(rows, timed, study.seed)}

    @cached_property
    def background(self) -> Mu:
        rows = [self._questions.completed.get(row.id, row) for row in self._questions.rows]
        return self._within_memory(lambda: study_mu(self._network, self._study.source, rows, self.batch_size))

    def records(self, rows: Sequence[Row], mu: Array | None = None) -> list[Record]:
        """`mu` is the one that the run began with, if it has begun."""
        return self._within_memory(lambda: self._records(rows, self.background.mu if mu is None else mu))

    def _within_memory(self, work: Callable[[], _Result]) -> _Result:
        while True:
            try:
                return work()
            except (MemoryError, RuntimeError) as error:
                if not is_out_of_memory(error):
                    raise
                if self.batch_size == 1:
                    raise ModelError(
                        "There is not enough memory, even for one row at a time. The rows written so far are kept; "
                        "free some memory and run the same command, or use a smaller model."
                    ) from error
            # Tried again out here, where the traceback no longer holds the failed batch's tensors.
            self.batch_size //= 2
            log.warning("Out of memory: going on with batches of %d.", self.batch_size)

    def _records(self, rows: Sequence[Row], mu: Array) -> list[Record]:
        plane = self._plane
        started = time.perf_counter()
        planned = [self._plan(row) for row in rows]
        jobs = [each for each in planned if isinstance(each, _Job)]
        self._meet_counterparts([prompt for job in jobs for prompt in job.counterparts.values()])
        panels = [Panel(methods_of(job.prepared, self._study.sweeps)) for job in jobs]
        asked = [
            replace(job.prepared.question, methods=panel.methods(), anchors=self._anchors(job))
            for job, panel in zip(jobs, panels, strict=True)
        ]
        outcomes = pipeline.run(self._network, asked, self.batch_size)
        choices = self._choices(jobs, outcomes)
        seconds = round((time.perf_counter() - started) / max(1, len(jobs)), 4)
        records = (
            record_of(
                self._questions, job.row, seconds=seconds, **self._measures(job, panel, outcome, choice, plane, mu)
            )
            for job, panel, outcome, choice in zip(jobs, panels, outcomes, choices, strict=True)
        )
        return [next(records) if isinstance(each, _Job) else each for each in planned]

    def _choices(self, jobs: list[_Job], outcomes: list[Outcome]) -> Sequence[Choice | None]:
        if not self._study.recommend:
            return [None] * len(jobs)
        pairs = zip(jobs, outcomes, strict=True)
        cases = [comparison.case_of(self._network, job.prepared, outcome) for job, outcome in pairs]
        name = self._study.recommender
        chosen = run_choosers(self._network, [(name, recommender(name), case) for case in cases], self.batch_size)
        return pipeline.finish(chosen)

    def _plan(self, row: Row) -> _Job | Record:
        """The row made ready for the engine, or the record that says why it is not run."""
        faults = self._questions.faults.get(row.id, ())
        if (usable := usable_part(row, faults)) is None:
            return record_of(self._questions, row, skipped=f"{FAULTS[faults[0]].meaning.capitalize()}.")
        room = self._study.max_new_tokens if self._study.counterpart_answers else 0
        try:
            request = self._study.request(usable)
            counterparts = {
                name: comparison.prompt_for(self._network, request, text, room, f"The {name}-language counterpart")
                for name, text in ((SOURCE, request.source_question), (TARGET, request.target_question))
                if text
            }
            return _Job(row, comparison.prepare(self._network, request), counterparts)
        except InputError as error:
            return record_of(self._questions, row, faults=(*faults, "refused"), skipped=str(error))

    def _meet_counterparts(self, prompts: list[Prompt]) -> None:
        """Runs each one once. Rows that share one stand together, so only the last window's need to be kept."""
        self._known = {prompt: self._known[prompt] for prompt in prompts if prompt in self._known}
        new = [prompt for prompt in dict.fromkeys(prompts) if prompt not in self._known]
        if self._study.counterpart_answers:
            asked = [Question(prompt, self._study.max_new_tokens) for prompt in new]
            # A batch of mixed questions has three rows for each, so three times as many of these fit.
            met = [outcome.variants[BASE] for outcome in pipeline.run(self._network, asked, 3 * self.batch_size - 2)]
        else:
            met = [Variant(None, profile, None) for profile in pipeline.profiles(self._network, new, self.batch_size)]
        self._known.update(zip(new, met, strict=True))

    def _anchors(self, job: _Job) -> Anchors | None:
        if len(job.counterparts) < 2:
            return None
        source, target = (self._known[job.counterparts[name]].profile.span for name in (SOURCE, TARGET))
        return Anchors(source, target, matched=True)

    @cached_property
    def _plane(self) -> Plane | None:
        usable = (usable_part(row, self._questions.faults.get(row.id, ())) for row in self._rows)
        paired = (row for row in usable if row and row.source_question and row.target_question)
        planned = map(self._plan, balanced_sample(paired, _PLANE_ROWS, self._study.seed))
        jobs = [job for job in planned if isinstance(job, _Job)]
        if not jobs:
            return None
        prompts = [prompt for job in jobs for prompt in (*job.counterparts.values(), job.prepared.question.prompt)]
        profiles = pipeline.profiles(self._network, prompts, self.batch_size)
        vectors = np.stack([stored_values.over_control_layers(profile, self.control) for profile in profiles])
        return Plane.through(source=vectors[0::3], target=vectors[1::3], mixed=vectors[2::3])

    def _measures(
        self, job: _Job, panel: Panel, outcome: Outcome, choice: Choice | None, plane: Plane | None, mu: Array
    ) -> dict[str, Any]:
        outcome = panel.completed(outcome)
        # Each of these gets an answer in the record, and from there a place in every report.
        variants = outcome.variants
        pure = {name: self._known[prompt] for name, prompt in job.counterparts.items()}
        answered = (pure if self._study.counterpart_answers else {}) | variants
        alone = self._time_alone(job.prepared.question) if job.row.id in self._timed else {}
        in_source, in_target = (job.prepared.tags.count(tag) for tag in ("source", "target"))
        language = job.row.language or job.prepared.tagging.target
        replies = {name: stored_values.reply(self._network, each, alone.get(name)) for name, each in answered.items()}
        if choice:
            chosen = stored_values.reply(self._network, replace(variants[BASE], generation=choice.answer))
            replies[RECOMMENDED] = chosen.model_copy(update={"origin": choice.origin})
        measures: dict[str, Any] = {
            "language": language,
            "rho": stored_values.rounded(in_source / (in_source + in_target)) if in_source + in_target else None,
            "answers": {name: marked(reply, job.row, self._study.source, language) for name, reply in replies.items()},
        }
        # A sweep's variants are compared by their answers; their curves would make rows ten times as long.
        placed = {name: variant for name, variant in variants.items() if ":" not in name}
        if bias := comparison.measure(self._network, self._study.source, Outcome(outcome.anchors, placed)):
            plane = plane if bias.kind == "matched" else None
            measures["anchors"] = bias.kind
            measures["placements"] = {
                name: stored_values.placement(variant, bias.details[name], mu, self.control, plane)
                for name, variant in placed.items()
            }
        if len(pure) == 2:
            mixed, source, target = variants[BASE].profile, pure[SOURCE].profile, pure[TARGET].profile
            measures["matched"] = stored_values.matched(mixed, source, target, panel.estimate, mu, self.control, plane)
        return measures

    def _time_alone(self, question: Question) -> dict[str, float]:
        """Milliseconds until the base answer, and until the CANVAS answer, for a question asked by itself."""
        times = {}
        for name, methods in ((BASE, {}), ("canvas", {"canvas": question.methods["canvas"]})):
            started = time.perf_counter()
            for (outcome,) in pipeline.stream(self._network, [replace(question, methods=methods)]):
                if outcome.variants[name].generation.finish:
                    break
            times[name] = round(1000 * (time.perf_counter() - started), 1)
        return times
