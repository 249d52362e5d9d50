"""A conversation's rows, answered by a local model through the engine."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from canvas_core.backends.provenance import Machine, ModelUsed
from canvas_core.conversation.asking import question, reply_lean, tag_turns
from canvas_core.conversation.turns import PLAIN, STEERED, SYSTEM, SYSTEM_STEERED, WITH_STEERING
from canvas_core.engine import pipeline
from canvas_core.engine.hardware import is_out_of_memory
from canvas_core.errors import InputError, ModelError
from canvas_core.lab import Lab
from canvas_core.study import provenance
from canvas_core.tasks.crossturn.conditions import Plan
from canvas_core.tasks.crossturn.data import SwitchRow
from canvas_core.tasks.crossturn.format import Answer
from canvas_core.tasks.questions.running.stored_values import rounded


@dataclass(frozen=True)
class _Ask:
    row: int
    names: dict[str, str]  # the engine's variants, and ours
    question: pipeline.Question


class LocalModel:
    window = 1  # conversations between two writes

    def __init__(self, lab: Lab, plan: Plan, batch_size: int) -> None:
        self._network, self._plan, self._batch_size = lab.network, plan, batch_size
        plan.steering.layers(lab.network.depth)
        self.model: ModelUsed = provenance.model_used(lab.info)
        self.machines: tuple[Machine, ...] = (provenance.machine(lab.info, 1, batch_size),)

    def answers(self, rows: Sequence[SwitchRow]) -> list[dict[str, Answer] | str]:
        found: list[dict[str, Answer]] = [{} for _ in rows]
        refusals: dict[int, str] = {}
        # Only rows with one context share a batch: across languages, padding would cost more than a batch saves.
        batches: dict[object, list[_Ask]] = {}
        for index, row in enumerate(rows):
            try:
                for ask in self._asks(index, row):
                    batches.setdefault(row.turns[:-1], []).append(ask)
            except InputError as error:
                refusals[index] = str(error)
        for asks in batches.values():
            for ask, outcome in zip(asks, self._run([ask.question for ask in asks]), strict=True):
                for theirs, ours in ask.names.items():
                    found[ask.row][ours] = self._answer(ask.question, outcome.variants[theirs])
        return [refusals.get(index, answers) for index, answers in enumerate(found)]

    def _asks(self, index: int, row: SwitchRow) -> list[_Ask]:
        """A steered reply shares its clean pass and its decode with the unsteered one."""
        plan, wanted = self._plan, self._plan.variants_of(row.condition)
        tagging = tag_turns(row.turns, row.condition.query) if set(wanted) & set(WITH_STEERING) else None
        asks = []
        for system, base, steered in ((None, PLAIN, STEERED), (plan.system_prompt, SYSTEM, SYSTEM_STEERED)):
            if names := {
                theirs: ours for theirs, ours in ((pipeline.BASE, base), (STEERED, steered)) if ours in wanted
            }:
                tags = tagging if STEERED in names else None
                asked = question(self._network, row.turns, system, plan.max_new_tokens, tags, plan.steering)
                asks.append(_Ask(index, names, asked))
        return asks

    def _run(self, questions: list[pipeline.Question]) -> list[pipeline.Outcome]:
        try:
            return pipeline.run_reusing_prefixes(self._network, questions, self._batch_size)
        except (MemoryError, RuntimeError) as error:
            if not is_out_of_memory(error):
                raise
            raise ModelError(
                "There is not enough memory for this conversation. The rows so far are kept: resume with "
                "--batch-size 1, or start again with shorter --lengths or a smaller model."
            ) from error

    def _answer(self, asked: pipeline.Question, variant: pipeline.Variant) -> Answer:
        generation, edit = variant.generation, variant.edit
        return Answer(
            text=generation.text(self._network),
            tokens=len(generation.ids),
            prompt_tokens=len(asked.prompt.ids),
            finish=generation.finish,
            logprob=rounded(fmean(generation.logprobs)),
            alpha=rounded(edit.alpha) if edit else None,
            gamma=rounded(edit.gamma) if edit else None,
            lean=reply_lean(variant),
        )
