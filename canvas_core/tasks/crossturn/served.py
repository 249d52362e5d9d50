"""A conversation's rows, answered by a model behind an endpoint."""

from collections.abc import Sequence

from canvas_core.backends.endpoint import Endpoint
from canvas_core.backends.provenance import Machine, ModelServed
from canvas_core.conversation.turns import WITH_STEERING, WITH_SYSTEM_PROMPT, instruction, spoken
from canvas_core.errors import InputError
from canvas_core.tasks.crossturn.conditions import Plan
from canvas_core.tasks.crossturn.data import SwitchRow
from canvas_core.tasks.crossturn.format import Answer


class ServedModel:
    machines: tuple[Machine, ...] = ()

    def __init__(self, endpoint: Endpoint, plan: Plan) -> None:
        if set(plan.variants) & set(WITH_STEERING):
            raise InputError("An endpoint cannot be steered. Give --variants plain,system, or use a local --model.")
        self._endpoint, self._plan = endpoint, plan
        self.model = ModelServed(name=endpoint.model, endpoint=True, extra_fields=endpoint.extra_fields or None)
        # Enough conversations between two writes to keep every connection busy.
        self.window = -(-endpoint.concurrency // len(plan.conditions))

    def answers(self, rows: Sequence[SwitchRow]) -> list[dict[str, Answer] | str]:
        asks = [(index, name) for index, row in enumerate(rows) for name in self._plan.variants_of(row.condition)]
        conversations = [self._messages(rows[index], name) for index, name in asks]
        replies = self._endpoint.replies(conversations, self._plan.max_new_tokens)
        found: list[dict[str, Answer]] = [{} for _ in rows]
        refusals: dict[int, str] = {}
        for (index, name), reply in zip(asks, replies, strict=True):
            found[index][name] = Answer(
                text=reply.text, tokens=reply.tokens, prompt_tokens=reply.prompt_tokens, finish=reply.finish
            )
            if reply.refusal:
                refusals[index] = reply.refusal
        return [refusals.get(index, answers) for index, answers in enumerate(found)]

    def _messages(self, row: SwitchRow, variant: str) -> list[dict[str, str]]:
        text = instruction(row.turns, self._plan.system_prompt if variant in WITH_SYSTEM_PROMPT else None)
        system = [{"role": "system", "content": text}] if text else []
        return system + [{"role": turn.role, "content": turn.content} for turn in spoken(row.turns)]
