"""Scoring a run's stored answers again, in place or into a copy, so that no run mixes two sets of rules unannounced."""

import logging
from collections.abc import Generator, Sequence
from dataclasses import replace
from pathlib import Path

from canvas_core.data.answer_columns import declared_type
from canvas_core.data.rows import Dialog, Row
from canvas_core.data.sets import QuestionSet
from canvas_core.errors import InputError
from canvas_core.measures.scores import RULES
from canvas_core.study import run_folder
from canvas_core.study.endpoint import Endpoint
from canvas_core.study.format import MANIFEST
from canvas_core.study.run_folder import line_of, results_of, rewrite, write_manifest
from canvas_core.study.runner import Step, judge_used, with_verdicts
from canvas_core.tasks.questions.format import STUDY, Manifest, Record, Run, language_of, read_manifest, read_run
from canvas_core.tasks.questions.records import checks_for, scores
from canvas_core.tasks.questions.scorers import Scorer

log = logging.getLogger(__name__)

_ROWS_PER_WRITE, _JUDGED_ROWS_PER_WRITE = 1024, 32


def before_resuming(folder: Path, questions: QuestionSet, done: int) -> None:
    """Brings the rows of an unfinished run under the rules, and to the columns, that its further rows will get."""
    manifest = read_manifest(folder)
    if done >= manifest.rows:
        return
    if manifest.scoring >= RULES:
        if done and manifest.data.stores_answers and any(row.columns for row in questions.rows):
            rescore(folder, questions)  # answer_type is among the columns that may have changed
        return
    if manifest.data.stores_answers or not done:
        changed = rescore(folder, questions)
        log.warning(
            "%s was begun under earlier scoring rules. Its answers were scored again: %d changed.", folder, changed
        )
    else:
        log.warning(
            "%s has %d rows under earlier scoring rules, and no answers to score again. The other rows get today's "
            "rules, and the report says so. For one set of rules, choose another --out.",
            *(folder, done),
        )


def rescore(folder: Path, questions: QuestionSet | None = None) -> int:
    """Scores a run again in place, and returns how many answers got another score. The folder must be claimed."""
    run = read_run(folder)
    records = [record for _, record in rescored(run, questions)]
    _rewrite(folder, {record.id: record for record in records})
    # The manifest is written last, so that a kill before it only means doing this again.
    write_manifest(folder, run.manifest.model_copy(update={"scoring": RULES}))
    return changed_scores(run.records, records)


def rescored(run: Run, questions: QuestionSet | None) -> list[tuple[Row, Record]]:
    """Each record by today's rules, with its row.

    `questions` has the gold answers of a run that stores none, and today's other columns for a run that does.
    """
    data, study, source = run.manifest.data, run.manifest.settings, run.manifest.settings.source
    if run.records and not data.stores_answers:
        raise InputError(f"{run.folder} was run with --no-text, so it has no answers to score again. Run it anew.")
    rows = {row.id: row for row in questions.rows} if questions else {}
    pairs = []
    for record in run.records:
        if data.stores_text and record.id in rows:
            record = _with_columns(record, rows[record.id])
        row = rows[record.id] if not data.stores_text and record.id in rows else _stored_row(record)
        row = replace(row, answer_type=study.answer_type or row.answer_type)
        if record.label:
            row = replace(row, answers=(record.label, *row.answers[1:]), labels=run.manifest.labels)
        answers = dict(record.answers)
        # No rule reads an answer by likelihood, which is an option as it was given.
        for name, reply in () if study.by_likelihood else record.answers.items():
            if reply.quoted:
                continue
            reply = reply.model_copy(update=scores(reply, row, source))
            answers[name] = reply.model_copy(update=language_of(reply, source, record.language))
        pairs.append((row, record.model_copy(update={"answers": answers})))
    return pairs


def changed_scores(before: Sequence[Record], after: Sequence[Record]) -> int:
    """How many answers have another score by the rules."""

    def marks(records: Sequence[Record]) -> set[tuple[object, ...]]:
        replies = ((record.id, name, reply) for record in records for name, reply in record.answers.items())
        return {(*names, each.f1, each.exact_match, each.correct, each.letter, each.label) for *names, each in replies}

    return len(marks(after) - marks(before))


def _with_columns(record: Record, row: Row) -> Record:
    return record.model_copy(update={"columns": dict(row.columns)})


def _stored_row(record: Record) -> Row:
    if (texts := record.texts) is None:
        if record.answers:
            raise InputError(f"The row {record.id!r} has lost its gold answer. Delete its line, and resume the run.")
        return Row(record.id, "")
    return Row(
        record.id,
        *(texts.question, texts.source_question, texts.target_question, texts.gold),
        language=record.language,
        condition=record.condition,
        dialog=Dialog((), (), texts.options, record.choice.right) if record.choice else None,
        options=() if record.choice else texts.options,
        answer_type=declared_type(record.columns.items()),
        columns=tuple(record.columns.items()),
    )


def _rewrite(folder: Path, newer: dict[str, Record]) -> None:
    for path, before in results_of(folder):
        if (after := b"".join(_line(line, newer) for line in before.splitlines(keepends=True))) != before:
            rewrite(path, after)


def _line(line: bytes, newer: dict[str, Record]) -> bytes:
    if (record := STUDY.parse_line(line)) and record != newer.get(record.id, record):
        return line_of(newer[record.id])
    return line


def score_into(
    run: Run, out: Path, questions: QuestionSet | None, scorers: Sequence[Scorer], judge: Endpoint | None
) -> Generator[Step, None, None]:
    """Scores a run into the folder `out`. It yields and resumes like `run_task`. `questions` are as for `rescored`."""
    if out.exists() and out.samefile(run.folder):
        raise InputError(f"{out} is the run itself, which stays as it is. Choose another --out.")
    pairs = rescored(run, questions)
    if judge and not any(row.answers for row, _ in pairs):
        raise InputError(f"{run.folder} has no gold answers to judge by. Leave out --judge.")
    manifest = run.manifest.model_copy(
        update={
            "scoring": RULES,
            "scored_from": run.folder.resolve().name,
            "scorers": run.manifest.scorers | {scorer.name: scorer.version for scorer in scorers},
            "judge": judge_used(judge) or run.manifest.judge,
        }
    )
    with run_folder.claimed_for_run(out):
        _check_out(run, out, manifest)
        done = run_folder.begin(out, STUDY, manifest)
        left = [(row, record) for row, record in pairs if record.id not in done]
        yield Step(len(pairs) - len(left), len(pairs))
        size = _JUDGED_ROWS_PER_WRITE if judge else _ROWS_PER_WRITE
        while left:
            window = [(row, _with_scores(row, record, scorers)) for row, record in left[:size]]
            run_folder.append(out, with_verdicts(window, checks_for, judge))
            del left[:size]
            yield Step(len(pairs) - len(left), len(pairs))


def _with_scores(row: Row, record: Record, scorers: Sequence[Scorer]) -> Record:
    """Adds the scorers' scores to a record. Equal answers are scored once, so they cost less and come out equal."""
    texts = dict.fromkeys(reply.text for reply in record.answers.values())
    given = {text: {name: value for each in scorers for name, value in each(text, row).items()} for text in texts}
    answers = {}
    for variant, reply in record.answers.items():
        kept = {name: value for name, value in reply.scores.items() if not any(each.gave(name) for each in scorers)}
        answers[variant] = reply.model_copy(update={"scores": kept | given[reply.text]})
    return record.model_copy(update={"answers": answers})


def _check_out(run: Run, out: Path, manifest: Manifest) -> None:
    """Raises unless `out` is new, or holds a scoring of these very answers by these very scorers."""
    if not (out / MANIFEST).exists():
        return
    begun, said = read_run(out), {record.id: _texts(record) for record in run.records}
    if not begun.manifest.scored_from or any(said.get(record.id) != _texts(record) for record in begun.records):
        raise InputError(f"{out} holds another run. Choose another --out.")
    if (begun.manifest.scorers, begun.manifest.scoring) != (manifest.scorers, manifest.scoring):
        raise InputError(
            f"{out} holds the scores of other scorers or rules, or of a scorer whose file has changed since. "
            "Choose another --out."
        )


def _texts(record: Record) -> dict[str, str]:
    return {variant: reply.text for variant, reply in record.answers.items()}
