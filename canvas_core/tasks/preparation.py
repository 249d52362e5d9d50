"""From a set to its task, with what a run first adds to the rows: drafted counterparts and retrieved passages."""

import logging
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from canvas_core.data.corpus import load_corpus
from canvas_core.data.drafts import with_drafts
from canvas_core.data.loader import NAMES, load_questions
from canvas_core.data.mintaka import with_frames
from canvas_core.data.sets import QuestionSet, select
from canvas_core.engine.hub import EMBEDDER
from canvas_core.errors import InputError
from canvas_core.study import run_folder
from canvas_core.study.endpoint import Endpoint
from canvas_core.study.settings import Study
from canvas_core.tasks.dialogs import DialogTask
from canvas_core.tasks.questions.format import STUDY, read_manifest
from canvas_core.tasks.questions.task import QuestionTask

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Search:
    corpus: str
    top_k: int = 1
    query: str = "question"
    embedder: str = EMBEDDER
    device: str = "auto"


def task_for(questions: QuestionSet, study: Study) -> QuestionTask:
    return (DialogTask if any(row.dialog for row in questions.rows) else QuestionTask)(questions, study)


def prepared(
    questions: QuestionSet, study: Study, folder: Path, drafter: Endpoint | None = None, search: Search | None = None
) -> QuestionSet:
    """The set as it will be asked. A folder that holds another run is refused before the work begins."""
    corpus = load_corpus(search.corpus) if search else None
    questions = with_frames(questions, study)
    rows = select(questions, study)
    if drafter:
        if any(row.dialog for row in rows):
            raise InputError("A dialog has no counterparts to draft. Leave out --draft-endpoint.")
        questions = replace(questions, drafter=drafter.model)
    if search and corpus:
        from canvas_core.tasks import retrieval  # imports torch

        retriever = retrieval.Retriever(corpus, search.embedder, search.device)
        questions = replace(questions, retrieval=retrieval.plan_retrieval(retriever, rows, search.top_k, search.query))
    with run_folder.claimed(folder):
        saved = run_folder.check_resumable(folder, STUDY, {"settings": study, "data": questions.used})
        if saved and saved.scored_from:
            raise InputError(f"{folder} is a scored copy of {saved.scored_from}. Resume that run, and score it again.")
        if search:
            questions = retrieval.with_passages(questions, rows, retriever)
        if drafter:
            questions = with_drafts(questions, select(questions, study), study.source, drafter, folder)
    return questions


def questions_for(folder: Path, data: str | None) -> QuestionSet | None:
    """What rescoring needs beside the folder, checked to be what the run was made on."""
    manifest = read_manifest(folder)
    used = manifest.data
    if not used.stores_answers or (used.stores_text and not data):
        return None
    source, questions = manifest.settings.source, None
    if data:
        # One --data may stand beside several runs, of which only some need it.
        with suppress(InputError) if used.stores_text and data in NAMES else nullcontext():
            questions = load_questions(data, source)
    if questions and questions.sha256 == (used.rows_sha256 or used.sha256):
        return questions
    if not used.stores_text:
        raise InputError(f"{folder} stores no gold answers. Give the data that it was run on ({used.name}) as --data.")
    log.warning("%s has other questions or gold answers than %s, which keeps its own and its columns.", data, folder)
    return None
