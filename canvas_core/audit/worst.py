"""The worst replies of a log, with every kind of fault among them."""

import heapq
from itertools import chain, islice, zip_longest
from typing import Any

from canvas_core.audit.format import Example
from canvas_core.audit.replies import AuditedReply

_SHOWN_CHARS = 300
_FAULTS = ("wrong_language", "wrong_script", "wrong_line", "english_words")
# A wrong reply of this many words is as plainly wrong as any, and the earlier in the log comes first.
_PLAINLY = 50


class Worst:
    def __init__(self, most: int) -> None:
        self._most, self._seen = most, 0
        self._kept: dict[tuple[str, str, str], list[tuple[float, int, Example]]] = {}
        self._counts: dict[tuple[str, str, str], int] = {}

    def add(self, reply: AuditedReply) -> None:
        if not (self._most and reply.wanted and (found := _fault(reply))):
            return
        fault, name, words, evidence = found
        kind = (fault, reply.wanted.name, name)
        self._seen += 1
        self._counts[kind] = self._counts.get(kind, 0) + 1
        kept, rank = self._kept.setdefault(kind, []), (min(words, _PLAINLY), -self._seen)
        if len(kept) < self._most or rank > kept[0][:2]:
            example = Example(
                place=reply.place,
                turn=reply.position + 1,
                fault=fault,
                wanted=reply.wanted.name,
                found=name,
                message=_shortened(reply.message.text) if reply.message else None,
                reply=_shortened(reply.text),
                evidence=_shortened(evidence) or None,
            )
            (heapq.heappush if len(kept) < self._most else heapq.heapreplace)(kept, (*rank, example))

    def examples(self) -> tuple[Example, ...]:
        """The worst of each kind in turn: wholly wrong replies first, and among those the commonest kind."""
        kinds = sorted(self._kept, key=lambda kind: (_FAULTS.index(kind[0]) // 2, -self._counts[kind], kind))
        ranked = ([example for *_, example in sorted(self._kept[kind], reverse=True)] for kind in kinds)
        return tuple(islice(filter(None, chain.from_iterable(zip_longest(*ranked))), self._most))


def _fault(reply: AuditedReply) -> tuple[Any, str, float, str] | None:
    """Its kind, what was found, how many words of that, and where."""
    judgement = reply.judgement
    if judgement.right is False and (writing := judgement.use.writing):
        return judgement.verdict, judgement.found, judgement.use.words[writing], ""
    if judgement.wrong_lines:
        line = max(judgement.wrong_lines, key=lambda line: line.words)
        return "wrong_line", line.writing.name, line.words, line.text.strip()
    if words := judgement.english_words:
        return "english_words", "English", len(words), ", ".join(words)
    return None


def _shortened(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARS else f"{text[:_SHOWN_CHARS].rstrip()}…"
