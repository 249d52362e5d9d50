"""A study on an endpoint: the answers to the source, mixed and target questions (Table 13). No torch."""

import time
from collections.abc import Sequence

from canvas_core.backends.endpoint import Completion, Endpoint, system_and_user
from canvas_core.tagging import tag
from canvas_core.tasks.questions.format import BASE, Record, StoredAnswer
from canvas_core.tasks.questions.rows import Row
from canvas_core.tasks.questions.running.planning import Planner, Posed
from canvas_core.tasks.questions.running.records import marked, record_of

_Chat = tuple[str, str]  # the system and the user message


class ServedAnswerer:
    def __init__(self, endpoint: Endpoint, planner: Planner) -> None:
        self._endpoint, self._planner = endpoint, planner
        self._questions, self._study = planner.questions, planner.study
        self._known: dict[_Chat, Completion] = {}

    def records(self, rows: Sequence[Row]) -> list[Record]:
        started = time.perf_counter()
        planned = [self._planner.plan(row, self._chats) for row in rows]
        self._ask([chat for plan in planned if isinstance(plan, dict) for chat in plan.values()])
        seconds = round((time.perf_counter() - started) / len(rows), 4)
        return [
            self._record(row, plan, seconds) if isinstance(plan, dict) else plan
            for row, plan in zip(rows, planned, strict=True)
        ]

    def _chats(self, row: Row, posed: Posed) -> dict[str, _Chat]:
        wordings = (posed.counterparts if self._study.counterpart_answers else {}) | {BASE: posed.request.question}
        lead, trail = posed.around
        return {name: (posed.request.instruction, lead + text + trail) for name, text in wordings.items()}

    def _ask(self, chats: list[_Chat]) -> None:
        """Rows that share a counterpart stand together, so only the last window's replies need to be kept."""
        self._known = {chat: self._known[chat] for chat in chats if chat in self._known}
        new = [chat for chat in dict.fromkeys(chats) if chat not in self._known]
        messages = [system_and_user(*chat) for chat in new]
        self._known.update(zip(new, self._endpoint.replies(messages, self._study.max_new_tokens), strict=True))

    def _record(self, row: Row, chats: dict[str, _Chat], seconds: float) -> Record:
        replies = {name: self._known[chat] for name, chat in chats.items()}
        if refusal := next((reply.refusal for reply in replies.values() if reply.refusal), None):
            # A server's reason may quote the question.
            return self._planner.refused(row, refusal if self._questions.stores_text else "The endpoint refused it.")
        source = self._study.source
        target = row.language or tag(row.question, source).target
        answers = {
            name: marked(StoredAnswer(text=reply.text, tokens=reply.tokens, finish=reply.finish), row, source, target)
            for name, reply in replies.items()
        }
        return record_of(self._questions, row, answers=answers, seconds=seconds)
