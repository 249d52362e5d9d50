"""One decode for the questions that are under way together, whichever threads asked them."""

import threading
from collections import deque
from collections.abc import Generator
from dataclasses import dataclass, field

from canvas_core.engine.accel.openmp import ModelLock
from canvas_core.engine.decoding import Decoder, DecodeRow, Generation

_MOST_ROWS = 48
# Every row of a decode is as long as its longest, so longer ones go alone or with others of their size.
LONGEST_SHARED = 768
_DOUBLINGS = 3


class SharedStepFailed(Exception):
    """A step failed with other questions in it, so the fault may be theirs."""


@dataclass(eq=False)
class _Member:
    rows: list[DecodeRow]
    arriving: Decoder | None  # its own decode, until the shared one has absorbed it
    unread: deque[list[Generation]] = field(default_factory=deque)
    failure: BaseException | None = None

    @property
    def running(self) -> bool:
        return any(row.running for row in self.rows)


class ContinuousBatch:
    """A decode that several callers share.

    It has no thread: whoever needs a token first runs the step for all, and the others find theirs waiting.
    """

    def __init__(self, model_lock: ModelLock, doublings: int = _DOUBLINGS) -> None:
        self._longer = ContinuousBatch(model_lock, doublings - 1) if doublings else None
        self._model_lock = model_lock
        self._members: list[_Member] = []
        self._decoder: Decoder | None = None
        self._stepping = False
        self._changed = threading.Condition()  # never held during a step, so leaving does not block

    def for_prompts_of(self, tokens: float) -> "ContinuousBatch | None":
        """The decode that a prompt of this length may share: this one, or one for up to twice the length, and so on."""
        return self if tokens <= LONGEST_SHARED else self._longer and self._longer.for_prompts_of(tokens / 2)

    def decode(self, decoder: Decoder) -> Generator[list[Generation], None, None]:
        """Like iterating `decoder`. Its rows join the others after their first token, and leave when this is closed."""
        decoder.advance()
        yield [row.generation for row in decoder.rows]
        member = _Member(decoder.rows, decoder)
        if not self._admit(member):
            yield from decoder
            return
        del decoder
        try:
            while (generations := self._next(member)) is not None:
                yield generations
        finally:
            with self._changed:
                for row in member.rows:
                    row.abandoned = True
                self._forget_finished()

    def _admit(self, member: _Member) -> bool:
        with self._changed:
            if not member.running or sum(len(each.rows) for each in [*self._members, member]) > _MOST_ROWS:
                return False
            self._members = [*self._members, member]
            return True

    def _next(self, member: _Member) -> list[Generation] | None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: member.unread or member not in self._members or not self._stepping)
                if member.unread:
                    return member.unread.popleft()
                if member.failure:
                    raise member.failure
                if member not in self._members:
                    return None
                self._stepping, members = True, self._members
            self._step(members)

    def _step(self, members: list[_Member]) -> None:
        failure: BaseException | None = None
        try:
            # One turn for all of it, or a long prompt would come between joining and stepping.
            with self._model_lock:
                self._advance(members)
        except BaseException as error:
            failure = error
            if len(members) == 1 or not isinstance(error, Exception):
                raise
        finally:
            with self._changed:
                for member in members:
                    if failure is None:
                        member.unread.append([row.generation for row in member.rows])
                    else:
                        member.failure = SharedStepFailed()
                if failure is not None:
                    self._decoder = failure = None
                self._stepping = False
                self._forget_finished()
                self._changed.notify_all()

    def _advance(self, members: list[_Member]) -> None:
        for member in members:
            arriving, member.arriving = member.arriving, None
            if arriving and self._decoder and self._decoder.running:
                self._decoder.absorb(arriving)
            elif arriving:
                self._decoder = arriving
        assert self._decoder is not None
        self._decoder.advance()

    def _forget_finished(self) -> None:
        if not self._stepping:
            self._members = [member for member in self._members if member.running and not member.failure]
            if not self._members:
                self._decoder = None
