"""A row's question and gold answer. A run on CodeMixQA holds neither, so they come from the operator's copy."""

import logging
import os
from functools import cache
from pathlib import Path

import platformdirs

from canvas_core.errors import InputError
from canvas_core.tasks.questions.data.faults import FAULTS, usable_part
from canvas_core.tasks.questions.data.files import read_question_file
from canvas_core.tasks.questions.format import Record
from canvas_core.tasks.questions.rows import Row

log = logging.getLogger(__name__)

VARIABLE = "CANVAS_CODEMIXQA"


def row_of(record: Record) -> Row | None:
    """As far as it was run: without a counterpart that the run set aside."""
    if texts := record.texts:
        row = Row(record.id, texts.question, texts.source_question, texts.target_question, texts.gold, record.language)
    elif (row := _published().get(record.id)) is None:  # type: ignore[assignment]
        return None
    return usable_part(row, [fault for fault in record.faults if fault in FAULTS]) or row


@cache
def _published() -> dict[str, Row]:
    """Never downloaded from here."""
    given = os.environ.get(VARIABLE)
    path = Path(given).expanduser() if given else platformdirs.user_cache_path("canvas-lab") / "pairs_with_tgt.jsonl"
    try:
        return {row.id: row for row in read_question_file(path).rows} if given or path.exists() else {}
    except InputError as error:
        log.warning("The results are shown without CodeMixQA's questions. %s", error)
        return {}
