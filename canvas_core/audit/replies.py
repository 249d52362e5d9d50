"""Each reply of a log, with what its user wanted and the verdict."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from canvas_core.audit.logs import Conversation
from canvas_core.measures.fidelity import Judgement, judge_reply
from canvas_core.tagging.reader import Reading
from canvas_core.tagging.tagger import MAX_TEXT_CHARS
from canvas_core.tagging.text_languages import read_ahead
from canvas_core.tagging.wanted import Listener, Wanted
from canvas_core.tagging.writing import Writing

# Words are looked up for this many characters at once. A turn counts for some even if it is empty.
_BATCH_CHARS, _CHARS_OF_A_TURN = 100_000, 100


class Message(NamedTuple):
    text: str
    reading: Reading  # of the user's own words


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


def audited_replies(conversations: Iterable[Conversation]) -> Iterator[AuditedReply]:
    batch: list[Conversation] = []
    size = 0
    for conversation in chain(conversations, [None]):
        if conversation:
            batch.append(conversation)
            size += sum(len(turn.text) + _CHARS_OF_A_TURN for turn in conversation.turns) or _CHARS_OF_A_TURN
        if not conversation or size > _BATCH_CHARS:
            read_ahead(turn.text[:MAX_TEXT_CHARS] for each in batch for turn in each.turns[each.history :])
            yield from chain.from_iterable(map(_replies, batch))
            batch, size = [], 0


def _replies(conversation: Conversation) -> Iterator[AuditedReply]:
    """Judges the replies of one record, but for those that are only its history."""
    turns, listener, said = conversation.turns, Listener(conversation.system), [conversation.system]
    last = max((position for position, turn in enumerate(turns) if turn.role == "assistant"), default=-1)
    wanted: Wanted | None = None
    earlier: Writing | None = None
    message: Message | None = None
    unanswered: list[Message] = []
    for position, turn in enumerate(turns[: last + 1] if last >= conversation.history else ()):
        if turn.role == "user":
            if wanted and not unanswered:
                earlier = wanted.writing
            unanswered.append(message := Message(turn.text, listener.hear(turn.text)))
            said.append(turn.text)
            wanted = listener.wanted
            continue
        if position >= conversation.history:
            wanted = _as_given(conversation.language, wanted) if conversation.language else wanted
            judgement = judge_reply(turn.text, wanted, said)
            yield AuditedReply(conversation, position, unanswered, message, wanted, earlier, judgement)
        unanswered = []


def _as_given(given: Wanted, found: Wanted | None) -> Wanted:
    """Gives the language that the log names, in the message's own script if the log names no script."""
    if found and not found.asked and given.writing == Writing.usual(given.language):
        twin = next((each for each in found.writing.twins if each.language == given.language), None)
        if twin:
            return replace(
                given, writing=twin, also=found.also & given.also, mixed_with=given.mixed_with or found.mixed_with
            )
    return given
