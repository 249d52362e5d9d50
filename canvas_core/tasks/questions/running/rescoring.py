"""Scoring a run's stored answers again, so that one run never holds the scores of two sets of rules unannounced."""

import logging
from pathlib import Path

from canvas_core.errors import InputError
from canvas_core.measures.scores import RULES
from canvas_core.study.format import RESULTS
from canvas_core.study.write_folder import line_of, rewrite, write_manifest
from canvas_core.tasks.questions.data.sets import QuestionSet
from canvas_core.tasks.questions.format import STUDY, Record, read_manifest, read_records
from canvas_core.tasks.questions.languages import language_of
from canvas_core.tasks.questions.rows import Dialog, Row
from canvas_core.tasks.questions.running.records import scores

log = logging.getLogger(__name__)


def before_resuming(folder: Path, questions: QuestionSet, done: int) -> None:
    """Brings the rows of an unfinished run under the rules that its further rows will get."""
    manifest = read_manifest(folder)
    if manifest.scoring >= RULES or done >= manifest.rows:
        return
    if manifest.data.stores_answers or not done:
        changed = rescore(folder, questions, languages=False)
        log.warning(
            "%s was begun under earlier scoring rules. Its answers were scored again: %d changed.", folder, changed
        )
    else:
        log.warning(
            "%s has %d rows under earlier scoring rules, and no answers to score again. The other rows get today's "
            "rules, and the report says so. For one set of rules, choose another --out.",
            *(folder, done),
        )


def rescore(folder: Path, questions: QuestionSet | None = None, *, languages: bool = True) -> int:
    """Returns how many answers got another score. The folder must be claimed.

    `questions` has the gold answers of a run that stores none. `languages` also stores each answer's language.
    """
    manifest = read_manifest(folder)
    if (records := list(read_records(folder, manifest))) and not manifest.data.stores_answers:
        raise InputError(f"{folder} was run with --no-text, so it has no answers to score again. Run it anew.")
    rows = {row.id: row for row in questions.rows} if questions and not manifest.data.stores_text else {}
    changed, newer = 0, {}
    for record in (record for record in records if record.answers):
        row, source, answers = rows.get(record.id) or _stored_row(record), manifest.settings.source, {}
        for name, reply in record.answers.items():
            answers[name] = reply.model_copy(update=scores(reply.text, row, source))
            changed += answers[name] != reply
            if languages:
                answers[name] = answers[name].model_copy(update=language_of(answers[name], source, record.language))
        if answers != record.answers:
            newer[record.id] = record.model_copy(update={"answers": answers})
    for path in folder.glob(RESULTS) if newer else ():
        rewrite(path, b"".join(_line(line, newer) for line in path.read_bytes().splitlines(keepends=True)))
    # Last, so that a kill before it only means doing this again.
    write_manifest(folder, manifest.model_copy(update={"scoring": RULES}))
    return changed


def _stored_row(record: Record) -> Row:
    if record.texts is None:
        raise InputError(f"The row {record.id!r} has lost its gold answer. Delete its line, and resume the run.")
    dialog = Dialog((), (), record.texts.options, record.choice.right) if record.choice else None
    return Row(record.id, record.texts.question, answers=record.texts.gold, dialog=dialog)


def _line(line: bytes, newer: dict[str, Record]) -> bytes:
    if (record := STUDY.parse_line(line)) and record.id in newer:
        return line_of(newer[record.id])
    return line
