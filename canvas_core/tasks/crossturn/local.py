"""A conversation's rows, answered by a local model through the engine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean

from canvas_core.answers import Job, answer_all
from canvas_core.conversation.replies import last_message_case, question, reply_lean, tag_turns
from canvas_core.conversation.turns import (
    NO_CONTEXT,
    PLAIN,
    STEERED,
    SYSTEM,
    SYSTEM_STEERED,
    WITH_STEERING,
    Turn,
    without_context,
)
from canvas_core.engine.activations import Activations
from canvas_core.engine.edit import Edit, EditMethod
from canvas_core.engine.pipeline import BASE, Question, Variant
from canvas_core.engine.prompts import Prompt
from canvas_core.errors import InputError
from canvas_core.study.format import rounded
from canvas_core.study.local_backend import LocalBackend
from canvas_core.tasks.crossturn.conditions import Plan
from canvas_core.tasks.crossturn.conversations import SwitchRow
from canvas_core.tasks.crossturn.format import ConversationAnswer

# Up to this many tokens, padding a prompt costs less than decoding it apart.
_SHORT_PROMPT = 256


@dataclass(frozen=True)
class _Ask:
    row: int
    names: dict[str, str]  # our name for each of the engine's variants
    job: Job


class LocalConversations:
    """Answers rows on a local model. Methods act on the plain conversation, and only where the language switches."""

    def __init__(self, backend: LocalBackend, plan: Plan) -> None:
        self._backend, self._network, self._plan = backend, backend.network, plan
        self._editing = {
            name: partial(_edit_of, method) for name, method in backend.methods.items() if not method.chooses
        }
        self._choosers = {name: method for name, method in backend.methods.items() if method.chooses}

    def answers(self, rows: Sequence[SwitchRow]) -> list[dict[str, ConversationAnswer] | str]:
        found: list[dict[str, ConversationAnswer]] = [{} for _ in rows]
        refusals: dict[int, str] = {}
        # Long prompts share a batch only if they share a context: across languages, their lengths differ too much.
        batches: dict[object, list[_Ask]] = {}
        for index, row in enumerate(rows):
            try:
                for ask in self._asks(index, row):
                    is_short = len(ask.job.question.prompt.ids) <= _SHORT_PROMPT
                    batches.setdefault(None if is_short else row.turns[:-1], []).append(ask)
            except InputError as error:
                refusals[index] = str(error)
        for asks in batches.values():
            jobs = [ask.job for ask in asks]
            answered = answer_all(self._network, jobs, self._backend.batch_size, reuse_prefixes=True)
            for ask, (outcome, choices) in zip(asks, answered, strict=True):
                for theirs, ours in ask.names.items():
                    found[ask.row][ours] = self._answer(ask.job.question, outcome.variants[theirs])
                for name, choice in choices.items():
                    chosen = replace(outcome.variants[BASE], lean=None, generation=choice.answer)
                    found[ask.row][name] = self._answer(ask.job.question, chosen, choice.origin)
        return [refusals.get(index, answers) for index, answers in enumerate(found)]

    def _asks(self, index: int, row: SwitchRow) -> list[_Ask]:
        """Makes the jobs for a row's variants.

        A steered reply shares its clean pass and decode with the unsteered one.
        """
        plan, wanted = self._plan, self._plan.variants_of(row.condition)
        with_methods = bool(self._backend.methods) and row.condition.switches
        tagging = None
        if with_methods or set(wanted) & set(WITH_STEERING):
            tagging = replace(tag_turns(row.turns, row.condition.query), target=row.condition.context)
        asks = []
        for system, base, steered in ((None, PLAIN, STEERED), (plan.system_prompt, SYSTEM, SYSTEM_STEERED)):
            names = {theirs: ours for theirs, ours in ((BASE, base), (STEERED, steered)) if ours in wanted}
            if not names:
                continue
            has_methods = with_methods and base == PLAIN
            # A method that chooses is always offered CANVAS's reply.
            steering = plan.steering if STEERED in names or (has_methods and self._choosers) else None
            tags = tagging if steering or has_methods else None
            asked = question(self._network, row.turns, system, plan.max_new_tokens, tags, steering)
            if has_methods and self._choosers:  # they choose among the answers of one question
                asked = replace(asked, methods={**asked.methods, **self._editing})
                names |= {name: name for name in self._editing}
            asks.append(
                _Ask(index, names, self._choosing(row, asked) if has_methods and self._choosers else Job(asked))
            )
            if has_methods and not self._choosers:
                # Each method gets its own job, so that it is read again only from its own first layer, and not from the
                # lowest of all.
                asks += [
                    _Ask(index, {name: name}, Job(replace(asked, methods={name: method}, answer_base=False)))
                    for name, method in self._editing.items()
                ]
        if NO_CONTEXT in wanted:
            alone = question(self._network, without_context(row.turns), None, plan.max_new_tokens)
            asks.append(_Ask(index, {BASE: NO_CONTEXT}, Job(alone)))
        return asks

    def _choosing(self, row: SwitchRow, asked: Question) -> Job:
        def prompt_of(turns: Sequence[Turn], system: str | None) -> Prompt:
            return question(self._network, turns, system, asked.max_new_tokens).prompt

        case = last_message_case(self._network, row.turns, asked, row.condition.query, prompt_of)
        offered = {name: "canvas" if name == STEERED else name for name in (BASE, *asked.methods)}
        return Job(asked, self._choosers, replace(case, in_study=True), offered)

    def _answer(self, asked: Question, variant: Variant, origin: str | None = None) -> ConversationAnswer:
        generation, edit = variant.generation, variant.edit
        return ConversationAnswer(
            text=generation.text(self._network),
            tokens=len(generation.ids),
            prompt_tokens=len(asked.prompt.ids),
            finish=generation.finish,
            logprob=rounded(fmean(generation.logprobs)),
            alpha=rounded(edit.alpha) if edit else None,
            gamma=rounded(edit.gamma) if edit else None,
            lean=reply_lean(variant),
            origin=origin,
        )


def _edit_of(method: EditMethod, conversation: Activations) -> Edit | None:
    """Gives a method's edit, but refuses `before` and `after`, which have no tokens here and would do nothing."""
    edit = method(conversation)
    if isinstance(edit, Edit) and (edit.before or edit.after):
        raise InputError(
            "In a conversation the whole prompt is the question, so `before` and `after` have no tokens. "
            "Use `apply`, and choose its `tokens`."
        )
    return edit
