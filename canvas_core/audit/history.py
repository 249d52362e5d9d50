"""Repeated history: many logs store a conversation again, whole, after each reply. Each reply should count once."""

from collections import OrderedDict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import accumulate

# The history of this many turns is remembered, in about 20 MB.
_MOST_TURNS = 80_000


@dataclass(slots=True)
class _Opening:
    """The first turns of some records."""

    conversation: int
    # The records that end here, less the conversations that go on from here.
    balance: int = 0


class History:
    """Explains the records by as few conversations as it can, in whatever order they come.

    A record that another one continues is that one's history. It can be so only once, and two records that merely
    open alike continue nothing, so different conversations are not merged.
    """

    def __init__(self) -> None:
        self.conversations = 0
        self._openings: OrderedDict[int, _Opening] = OrderedDict()

    def new_conversation(self) -> int:
        self.conversations += 1
        return self.conversations

    def add(self, name: str, turns: Sequence[tuple[str, str]]) -> tuple[int, int]:
        """Returns how many of a record's first turns other records have, and the number of its conversation.

        `name` is the conversation's id, or empty. `turns` are roles and texts.
        """
        roles = [role for role, _ in turns]
        if "assistant" not in roles:
            return 0, self.new_conversation()
        keys, first_reply = _keys(name, turns), roles.index("assistant")
        known, number = 0, None
        for length in range(len(turns), first_reply, -1):
            step = 1 if length == len(turns) else -1
            opening = self._openings.get(keys[length])
            # Under one id, a history that is continued twice is a reply that was asked for again.
            if opening and (opening.balance * step < 0 or (name and step < 0)):
                known, number = length, opening.conversation
                opening.balance += step
                if not (opening.balance or name):
                    del self._openings[keys[length]]
                break
        number = number or self.new_conversation()
        for length in range(max(known, first_reply) + 1, len(turns) + 1):
            self._count(keys[length], number, 1 if length == len(turns) else -1)
        # A log that keeps only the latest turns goes on from this record less its first exchange.
        # Without an id, that could as well be another conversation.
        if name and len(turns) >= 4 and (window := _keys(name, turns[2:])[-1]) != keys[-3]:
            self._count(window, number, 1)
        return known, number

    def _count(self, key: int, conversation: int, step: int) -> None:
        self._openings.setdefault(key, _Opening(conversation)).balance += step
        self._openings.move_to_end(key)
        if len(self._openings) > _MOST_TURNS:
            self._openings.popitem(last=False)


def _keys(name: str, turns: Sequence[Hashable]) -> list[int]:
    """The hash of each opening, by its number of turns."""
    return list(accumulate(turns, lambda before, turn: hash((before, turn)), initial=hash(name)))
