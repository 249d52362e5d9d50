"""Each reply of a log, with what its user wanted and the verdict."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from canvas_core.audit.logs import Conversation
from canvas_core.measures.fidelity import Judgement, Wanted, judge_reply, wanted_by
from canvas_core.measures.language_use import LanguageUse, Text, language_use, read_ahead
from canvas_core.measures.written_language import Writing

# Words are looked up for this many characters at once. A turn counts for some even if it is empty.
_BATCH_CHARS, _CHARS_OF_A_TURN = 100_000, 100


class Message(NamedTuple):
    text: str
    use: LanguageUse


class AuditedReply(NamedTuple):
    conversation: Conversation
    position: int  # of the reply among its turns
    messages: list[Message]  # the user's since the last reply
    message: Message | None  # the user's last
    wanted: Wanted | None
    earlier: Writing | None  # what was wanted of the reply to their message before
    judgement: Judgement

    @property
    def number(self) -> int:
        """The number of its conversation in the log."""
        return self.conversation.number

    @property
    def group(self) -> str:
        return self.conversation.turns[self.position].group

    @property
    def text(self) -> str:
        return self.conversation.turns[self.position].text

    @property
    def place(self) -> str:
        return self.conversation.turns[self.position].place

    @property
    def switched_from(self) -> Writing | None:
        return self.earlier if self.wanted and self.earlier and self.wanted.writing not in self.earlier.twins else None


class _ParsedTurn(NamedTuple):
    record: int
    conversation: Conversation
    position: int
    text: Text


def audited_replies(conversations: Iterable[Conversation]) -> Iterator[AuditedReply]:
    for _, turns in groupby(_read(conversations), key=lambda turn: turn.record):
        yield from _replies(turns)


def _read(conversations: Iterable[Conversation]) -> Iterator[_ParsedTurn]:
    batch: list[_ParsedTurn] = []
    size = 0
    for record, conversation in enumerate(conversations):
        turns = conversation.turns
        last = max((position for position, turn in enumerate(turns) if turn.role == "assistant"), default=-1)
        for position, turn in enumerate(turns[: last + 1] if last >= conversation.history else ()):
            history = turn.role == "assistant" and position < conversation.history
            batch.append(
                _ParsedTurn(record, conversation, -1 if history else position, Text("" if history else turn.text))
            )
            size += len(turn.text) + _CHARS_OF_A_TURN
            if size > _BATCH_CHARS:
                read_ahead(each.text for each in batch)
                yield from batch
                batch, size = [], 0
    read_ahead(each.text for each in batch)
    yield from batch


def _replies(turns: Iterable[_ParsedTurn]) -> Iterator[AuditedReply]:
    """Judges the replies of one record. A turn at position −1 is a reply that is only history."""
    wanted: Wanted | None = None
    earlier: Writing | None = None
    message: Message | None = None
    unanswered: list[Message] = []
    for _, conversation, position, text in turns:
        if position >= 0 and conversation.turns[position].role == "user":
            if wanted and not unanswered:
                earlier = wanted.writing
            unanswered.append(message := Message(conversation.turns[position].text, language_use(text)))
            wanted = wanted_by(text, message.use, wanted)
            continue
        if position >= 0:
            wanted = _as_given(conversation.language, wanted) if conversation.language else wanted
            judgement = judge_reply(text, wanted)
            yield AuditedReply(conversation, position, unanswered, message, wanted, earlier, judgement)
        unanswered = []


def _as_given(given: Wanted, found: Wanted | None) -> Wanted:
    """Gives the language that the log names, in the message's own script if the log names no script."""
    if found and not found.asked and given.writing == Writing.usual(given.language):
        twin = next((each for each in found.writing.twins if each.language == given.language), None)
        if twin:
            return replace(given, writing=twin, mixed_with=given.mixed_with or found.mixed_with)
    return given
