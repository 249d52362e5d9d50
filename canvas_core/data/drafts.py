"""Counterparts that a question set lacks, translated by an endpoint and kept so that a resumed run has the same."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import platformdirs

from canvas_core.data.faults import find_faults, usable_part
from canvas_core.data.rows import Row
from canvas_core.data.sets import QuestionSet, digest, group_of
from canvas_core.mixing.journal import Journal, key_of
from canvas_core.mixing.translator import Translator
from canvas_core.request import MAX_TEXT_CHARS
from canvas_core.study.endpoint import Endpoint
from canvas_core.tagging import tag
from canvas_core.tasks.questions.format import DRAFTS, SOURCE, TARGET

log = logging.getLogger(__name__)


def with_drafts(
    questions: QuestionSet, rows: Sequence[Row], source: str, endpoint: Endpoint, folder: Path
) -> QuestionSet:
    """`rows` are the study's. As in the paper, the target question is translated from the source question."""
    translator, journal = Translator.on(endpoint), Journal(_place(questions, folder), "the drafts")
    usable = [row for row in rows if usable_part(row, questions.faults.get(row.id, ()))]
    completed = {row.id: replace(row, group=group_of(row)) for row in usable if len(row.question) <= MAX_TEXT_CHARS}
    for name in (SOURCE, TARGET):
        wanted = {}
        for row in completed.values():
            if not getattr(row, f"{name}_question") and (language := source if name == SOURCE else _other(row, source)):
                wanted[row.id] = (row.source_question or row.question, language)
        for row_id, text in zip(wanted, _translated(list(wanted.values()), translator, journal), strict=True):
            row = completed[row_id]
            if text and name == SOURCE:
                completed[row_id] = replace(row, source_question=text, drafted=(name,))
            elif text:
                completed[row_id] = replace(row, target_question=text, drafted=(*row.drafted, name))
        if wanted:
            made = sum(name in row.drafted for row in completed.values())
            log.info("Drafted %s of %s missing %s questions.", f"{made:,}", f"{len(wanted):,}", name)
    # A draft can have the faults of any counterpart.
    mistranslated = {row_id for row_id, faults in questions.faults.items() if "wrong-language" in faults}
    faults = find_faults([completed.get(row.id, row) for row in questions.rows], source, mistranslated)
    return replace(questions, completed={**questions.completed, **completed}, faults=faults)


def _other(row: Row, source: str) -> str | None:
    language = row.language or tag(row.question, source).target
    return None if language in ("und", source) else language


def _place(questions: QuestionSet, folder: Path) -> Path:
    """A translation of text that a run may not hold stays out of its folder too."""
    if questions.stores_text:
        return folder / DRAFTS
    return platformdirs.user_cache_path("canvas-lab") / "drafts" / f"{digest([str(folder.resolve())])[:32]}.jsonl"


def _translated(wanted: Sequence[tuple[str, str]], translator: Translator, journal: Journal) -> list[str]:
    """Each text in its language, or "" where the reply was empty or cut off. Nothing is asked twice."""

    def drafts(batch: Sequence[tuple[str, str]]) -> list[str]:
        return [text or "" for text in translator.questions(batch)]

    keys = [key_of(translator.name, *each) for each in wanted]
    for done, total in journal.work(dict(zip(keys, wanted, strict=True)), drafts, translator.batch_size):
        if done < total:
            log.info("Drafting with %s: %s of %s.", translator.name, f"{done:,}", f"{total:,}")
    return [journal.texts[key] for key in keys]
