"""A study on an endpoint: the answers to the source, mixed and target questions (Table 13). No torch."""

import platform
import time
from collections.abc import Generator, Sequence
from importlib.metadata import version
from pathlib import Path

from canvas_core.backends import endpoint as served
from canvas_core.backends.provenance import Machine, ModelUsed
from canvas_core.errors import InputError
from canvas_core.measures.scores import RULES
from canvas_core.study import write_folder
from canvas_core.tagging import tag
from canvas_core.tasks.questions.data.faults import FAULTS, usable_part
from canvas_core.tasks.questions.data.sets import QuestionSet, select
from canvas_core.tasks.questions.format import BASE, SOURCE, TARGET, Manifest, Record, StoredAnswer
from canvas_core.tasks.questions.rows import Row
from canvas_core.tasks.questions.running import rescoring
from canvas_core.tasks.questions.running.records import marked, record_of
from canvas_core.tasks.questions.running.restarting import freed_on_failure
from canvas_core.tasks.questions.settings import Study

# Rows per request in flight between two writes: few enough that a failure loses little that was paid for.
_WINDOW_ROUNDS = 4

_Chat = tuple[str, str]  # the system and the user message


def run_on_endpoint(
    endpoint: served.Endpoint, questions: QuestionSet, study: Study, folder: Path
) -> Generator[tuple[int, int], None, None]:
    """Like `run_study`: yields the rows done and their total, at the start and after each write."""
    rows = select(questions, study)
    with write_folder.claimed(folder), freed_on_failure(folder):
        done = write_folder.begin(folder, _manifest(endpoint, questions, study, len(rows)))
        rescoring.before_resuming(folder, questions, len(done))
        left = [row for row in rows if row.id not in done]
        yield len(rows) - len(left), len(rows)
        asker, window = _Asker(endpoint, questions, study), _WINDOW_ROUNDS * endpoint.concurrency
        while left:
            write_folder.append(folder, asker.records(left[:window]))
            del left[:window]
            yield len(rows) - len(left), len(rows)


def _manifest(endpoint: served.Endpoint, questions: QuestionSet, study: Study, rows: int) -> Manifest:
    """It has no URL, which may be private and may change before the run is resumed."""
    machine = Machine(
        device="endpoint",
        hardware="unknown",
        system=platform.system(),
        processes=1,
        threads=endpoint.concurrency,
        batch_size=1,
        versions={"python": platform.python_version(), "openai": version("openai")},
    )
    revision = ", ".join(filter(None, ["endpoint", "reasoning" * endpoint.reasoning, endpoint.extra_fields]))
    return Manifest(
        model=ModelUsed(name=endpoint.model, revision=revision, dtype="unknown", layers=0, endpoint=True),
        data=questions.used,
        settings=study,
        rows=rows,
        first_layer=0,
        last_layer=0,
        mu=(),
        mu_language=study.source,
        scoring=RULES,
        machines=(machine,),
    )


class _Asker:
    def __init__(self, endpoint: served.Endpoint, questions: QuestionSet, study: Study) -> None:
        self._endpoint, self._questions, self._study = endpoint, questions, study
        self._known: dict[_Chat, served.Completion] = {}

    def records(self, rows: Sequence[Row]) -> list[Record]:
        started = time.perf_counter()
        planned = [self._plan(row) for row in rows]
        self._ask([chat for plan in planned if isinstance(plan, dict) for chat in plan.values()])
        seconds = round((time.perf_counter() - started) / len(rows), 4)
        return [
            self._record(row, plan, seconds) if isinstance(plan, dict) else plan
            for row, plan in zip(rows, planned, strict=True)
        ]

    def _plan(self, row: Row) -> dict[str, _Chat] | Record:
        faults = self._questions.faults.get(row.id, ())
        if (usable := usable_part(row, faults)) is None:
            return record_of(self._questions, row, skipped=f"{FAULTS[faults[0]].meaning.capitalize()}.")
        try:
            request = self._study.request(usable)
        except InputError as error:
            return self._refused(row, str(error))
        pure = {SOURCE: request.source_question, TARGET: request.target_question}
        wordings = (pure if self._study.counterpart_answers else {}) | {BASE: request.question}
        lead, trail = request.around
        return {name: (request.instruction, lead + text + trail) for name, text in wordings.items() if text}

    def _ask(self, chats: list[_Chat]) -> None:
        """Rows that share a counterpart stand together, so only the last window's replies need to be kept."""
        self._known = {chat: self._known[chat] for chat in chats if chat in self._known}
        new = [chat for chat in dict.fromkeys(chats) if chat not in self._known]
        messages = [[{"role": "system", "content": system}, {"role": "user", "content": user}] for system, user in new]
        self._known.update(zip(new, self._endpoint.replies(messages, self._study.max_new_tokens), strict=True))

    def _record(self, row: Row, chats: dict[str, _Chat], seconds: float) -> Record:
        replies = {name: self._known[chat] for name, chat in chats.items()}
        if refusal := next((reply.refusal for reply in replies.values() if reply.refusal), None):
            # A server's reason may quote the question.
            return self._refused(row, refusal if self._questions.stores_text else "The endpoint refused it.")
        source = self._study.source
        target = row.language or tag(row.question, source).target
        answers = {
            name: marked(StoredAnswer(text=reply.text, tokens=reply.tokens, finish=reply.finish), row, source, target)
            for name, reply in replies.items()
        }
        return record_of(self._questions, row, answers=answers, seconds=seconds)

    def _refused(self, row: Row, why: str) -> Record:
        return record_of(self._questions, row, faults=(*self._questions.faults.get(row.id, ()), "refused"), skipped=why)
