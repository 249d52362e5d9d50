"""A CSV file with a row for each reply, written as the replies come."""

import codecs
import csv
from typing import IO

from canvas_core.audit.replies import AuditedReply
from canvas_core.measures.language_use import LanguageUse
from canvas_core.study.export import as_text
from canvas_core.study.table import Cell

_COLUMNS = (
    *("place", "turn", "group", "verdict", "line_pass", "word_pass"),
    *("wanted_language", "wanted_script", "asked", "switched_from"),
    *("message_language", "message_script", "message_shares", "reply_language", "reply_script", "reply_shares"),
)
_TEXT_COLUMNS = ("id", "message", "reply")
_CELL_CHARS = 32_000  # a spreadsheet holds no more


class ReplyRows:
    def __init__(self, file: IO[bytes], *, with_text: bool) -> None:
        text = codecs.getwriter("utf-8-sig")(file)  # Excel reads UTF-8 only after a byte-order mark
        self._writer, self._with_text = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC), with_text
        self._writer.writerow(_COLUMNS + _TEXT_COLUMNS * with_text)

    def add(self, reply: AuditedReply) -> None:
        judgement, wanted, message = reply.judgement, reply.wanted, reply.message
        passes = (None if passed is None else int(passed) for passed in (judgement.line_pass, judgement.word_pass))
        cells: list[Cell] = [
            reply.place,
            reply.position + 1,
            as_text(reply.group),
            judgement.verdict,
            *passes,
        ]
        cells += [wanted.language, wanted.script, int(wanted.asked)] if wanted else [None] * 3
        cells.append(reply.switched_from.tag if reply.switched_from else None)
        cells += [*_described(message.use if message else LanguageUse()), *_described(judgement.use)]
        if self._with_text:
            # A message with several replies stands beside the first.
            texts = (reply.conversation.id, reply.messages[-1].text if reply.messages else "", reply.text)
            cells += [as_text(text[:_CELL_CHARS]) for text in texts]
        self._writer.writerow(cells)


def _described(use: LanguageUse) -> list[Cell]:
    return [use.language, use.script, " ".join(f"{each.tag}:{share:.2f}" for each, share in use.shares.items())]
