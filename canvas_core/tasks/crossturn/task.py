"""The cross-turn task: each conversation in each condition, and the language that its reply comes in."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from canvas_core.conversation.turns import (
    NO_CONTEXT,
    PLAIN,
    STEERED,
    SYSTEM,
    VARIANTS,
    WITH_STEERING,
    WITH_SYSTEM_PROMPT,
    instruction,
    spoken,
    without_context,
)
from canvas_core.errors import InputError
from canvas_core.measures.reply_language import reply_language
from canvas_core.reports.table import Report
from canvas_core.study.endpoint import Endpoint
from canvas_core.study.format import DataUsed, ModelServed
from canvas_core.study.judge import Check, language_check, rubric_check
from canvas_core.study.task import Answerer, Backend, Task
from canvas_core.tasks.crossturn.conditions import ENGLISH, Plan, choose
from canvas_core.tasks.crossturn.conversations import Conversations, SwitchRow, select
from canvas_core.tasks.crossturn.format import (
    CROSSTURN,
    ConversationAnswer,
    ConversationManifest,
    ConversationRecord,
    ConversationRun,
)
from canvas_core.tasks.crossturn.measures import gives_answer, measured, mentions_answer

# A few sentences show a reply's language. A judge needs all of it, and a reasoning model thinks first.
_REPLY_TOKENS, _JUDGED_REPLY_TOKENS, _REASONING_REPLY_TOKENS = 64, 1024, 8192
_NO_QUERY = "The last turn is not the user's, so there is no query to follow."

_Said = dict[str, ConversationAnswer] | str  # a row's replies by variant, or why the model cannot take it


def served_answers(
    endpoint: Endpoint, plan: Plan, rows: Sequence[SwitchRow]
) -> list[dict[str, ConversationAnswer] | str]:
    asks = [(index, name) for index, row in enumerate(rows) for name in plan.variants_of(row.condition)]
    replies = endpoint.replies([_messages(rows[index], name, plan) for index, name in asks], plan.max_new_tokens)
    found: list[dict[str, ConversationAnswer]] = [{} for _ in rows]
    refusals: dict[int, str] = {}
    for (index, name), reply in zip(asks, replies, strict=True):
        found[index][name] = ConversationAnswer(
            text=reply.text, tokens=reply.tokens, prompt_tokens=reply.prompt_tokens, finish=reply.finish
        )
        if reply.refusal:
            refusals[index] = reply.refusal
    return [refusals.get(index, answers) for index, answers in enumerate(found)]


def _messages(row: SwitchRow, variant: str, plan: Plan) -> list[dict[str, str]]:
    text = instruction(row.turns, plan.system_prompt if variant in WITH_SYSTEM_PROMPT else None)
    system = [{"role": "system", "content": text}] if text else []
    turns = without_context(row.turns) if variant == NO_CONTEXT else row.turns
    return system + [{"role": turn.role, "content": turn.content} for turn in spoken(turns)]


def plan_for(conversations: Conversations, endpoint: Endpoint | None, judge: Endpoint | None, **settings: Any) -> Plan:
    """Makes a run's `Plan` from `settings`. One that is missing or None gets what suits the data and the backend."""
    available = conversations.conditions
    tokens = _JUDGED_REPLY_TOKENS if judge else _REPLY_TOKENS
    chosen: dict[str, Any] = {
        "conditions": ["main" if any(each.family in ("en_to_x", "x_to_en", "en") for each in available) else "all"],
        "variants": (PLAIN, SYSTEM) if endpoint else (PLAIN, SYSTEM, STEERED),
        "max_new_tokens": _REASONING_REPLY_TOKENS if endpoint and endpoint.reasoning else tokens,
        "keep_replies": not conversations.by_authors,
    } | {name: value for name, value in settings.items() if value is not None}
    chosen["conditions"] = [each.name for each in choose(chosen["conditions"], available)]
    plan = Plan(**chosen, judge=judge.model if judge else None)
    if plan.judge_fidelity and not judge:
        raise InputError("--judge-fidelity needs a judge. Give --judge and --judge-model.")
    if judge and not plan.judge_fidelity and not any(item.rubric for item in conversations.items.values()):
        raise InputError('No conversation has a "rubric" to judge by. Add some, or give --judge-fidelity.')
    if endpoint and set(plan.variants) & set(WITH_STEERING):
        raise InputError("An endpoint cannot be steered. Give --variants plain,system, or use a local --model.")
    return plan


class CrossturnTask(Task[SwitchRow]):
    kind, run = CROSSTURN, ConversationRun
    settings: Plan

    def __init__(self, conversations: Conversations, plan: Plan) -> None:
        self.settings, self.groups = plan, select(conversations, plan)
        self.data = DataUsed(
            name=conversations.name,
            sha256=conversations.sha256,
            rows=len(conversations.items),
            stores_text=plan.keep_replies,
        )
        # English is always a candidate, since a model may fall back on it whatever the conversation is in.
        self._candidates = {ENGLISH}.union(*conversations.conditions)

    def manifest(self, backend: Backend, shared: dict[str, Any]) -> ConversationManifest:
        if isinstance(backend, Endpoint):
            served = ModelServed(name=backend.model, endpoint=True, extra_fields=backend.extra_fields or None)
            shared = shared | {"model": served}
        else:
            self.settings.steering.layers(backend.network.depth)
        if taken := [name for name in backend.methods if name in VARIANTS]:
            raise InputError(f"The name {taken[0]!r} is taken. Give the method another: end it in `,name=other`.")
        return ConversationManifest(**shared, conversations=len(self.groups))

    def answerer(self, backend: Backend, manifest: ConversationManifest) -> Answerer[SwitchRow]:
        if isinstance(backend, Endpoint):
            return partial(self._records, partial(served_answers, backend, self.settings))
        from canvas_core.tasks.crossturn.local import LocalConversations  # imports torch

        return partial(self._records, LocalConversations(backend, self.settings).answers)

    def window(self, backend: Backend) -> int:
        """Enough conversations to keep every connection busy, or as many as have their replies in one batch."""
        conditions = len(self.settings.conditions)
        if isinstance(backend, Endpoint):
            return -(-backend.concurrency // conditions)
        return max(1, backend.batch_size // (conditions * (len(self.settings.variants) + len(backend.methods))))

    def checks(self, sample: SwitchRow, answer: ConversationAnswer) -> dict[str, Check]:
        conversation, checks = sample.conversation, {}
        if conversation.rubric:
            checks["passed"] = rubric_check(answer.text or "", conversation.rubric, conversation.passes_on_yes)
        if self.settings.judge_fidelity and not answer.empty:
            checks["followed"] = language_check(answer.text or "", sample.condition.query)
        return checks

    def stored(self, sample: SwitchRow, answer: ConversationAnswer) -> ConversationAnswer:
        return answer if self.settings.keep_replies else answer.model_copy(update={"text": None})

    @classmethod
    def report(cls, run: ConversationRun, keys: Sequence[str], against: str | None, by: str | None) -> Report:
        # These import pandas, which answering does not need.
        from canvas_core.tasks.crossturn.report import build_report
        from canvas_core.tasks.crossturn.report.replies import replies_by_model

        super().report(run, keys, against, by)
        return build_report(replies_by_model([run]), keys)

    def _records(
        self, answers: Callable[[list[SwitchRow]], list[_Said]], rows: Sequence[SwitchRow]
    ) -> list[ConversationRecord]:
        started = time.perf_counter()
        asked = [row for row in rows if row.turns[-1].role == "user"]
        said = dict(zip((row.id for row in asked), answers(asked), strict=True))
        seconds = round((time.perf_counter() - started) / len(rows), 3)
        return [self._record(row, said.get(row.id), seconds) for row in rows]

    def _record(self, row: SwitchRow, said: _Said | None, seconds: float) -> ConversationRecord:
        query = row.condition.query
        faults = {
            "no-query": said is None,
            "refused": isinstance(said, str),
            "role-order": any(a.role == b.role for a, b in pairwise(row.turns)),
            "query-language": reply_language(row.turns[-1].content, self._candidates) not in (query, None),
            "answer-in-query": _gives_away(row),
        }
        return ConversationRecord(
            id=row.id,
            conversation=row.conversation.id,
            context=row.condition.context,
            query=query,
            turns=len(spoken(row.turns)),
            switch_at=row.switch_at,
            faults=tuple(name for name, found in faults.items() if found),
            skipped=_NO_QUERY if said is None else said if isinstance(said, str) else None,
            answers=self._measured(row, said) if isinstance(said, dict) else {},
            seconds=seconds,
        )

    def _measured(self, row: SwitchRow, said: dict[str, ConversationAnswer]) -> dict[str, ConversationAnswer]:
        answers = {}
        accepted = () if _gives_away(row) else row.conversation.accepted
        for name in dict.fromkeys([*self.settings.variants_of(row.condition), *said]):
            as_plain = None if name == PLAIN else said[name].text == said[PLAIN].text
            answer = measured(said[name], row.turns, row.condition.query, self._candidates)
            recalled = gives_answer(answer.text or "", accepted, row.condition.query) if accepted else None
            answers[name] = answer.model_copy(update={"as_plain": as_plain, "recalled": recalled})
        return answers


def _gives_away(row: SwitchRow) -> bool:
    """Whether the query itself holds an accepted answer, so that a reply could give it without the context."""
    accepted = row.conversation.accepted
    return bool(accepted) and mentions_answer(row.turns[-1].content, accepted, row.condition.query)
