"""Preparing a question set for its task: a run first adds drafted counterparts and retrieved passages to the rows."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import platformdirs

from canvas_core.data.corpus import load_corpus
from canvas_core.data.faults import find_faults, usable_part
from canvas_core.data.loader import NAMES, load_questions
from canvas_core.data.mintaka import with_frames
from canvas_core.data.rows import Row
from canvas_core.data.sets import QuestionSet, digest, group_of, select
from canvas_core.engine.hub import EMBEDDER
from canvas_core.errors import InputError
from canvas_core.measures.scores import LABEL
from canvas_core.mixing.journal import Journal, key_of
from canvas_core.mixing.translator import Translator
from canvas_core.request import MAX_TEXT_CHARS
from canvas_core.study import run_folder
from canvas_core.study.endpoint import Endpoint
from canvas_core.study.settings import Study
from canvas_core.tagging import tag
from canvas_core.tasks.dialogs import DialogTask
from canvas_core.tasks.questions.format import DRAFTS, SOURCE, STUDY, TARGET, read_manifest
from canvas_core.tasks.questions.task import QuestionTask

log = logging.getLogger(__name__)


def with_drafts(
    questions: QuestionSet, rows: Sequence[Row], source: str, endpoint: Endpoint, folder: Path
) -> QuestionSet:
    """Has the endpoint draft the missing counterparts of the study's `rows`.

    As in the paper, the target question is translated from the source question.
    """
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
    """Gives the file for a run's drafts: in its folder, or in the cache if the run may not hold the questions' text."""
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


@dataclass(frozen=True)
class Search:
    corpus: str
    top_k: int = 1
    query: str = "question"
    embedder: str = EMBEDDER
    device: str = "auto"
    columns: Mapping[str, str] | None = None  # the corpus's headings, where they are not ours


def task_for(questions: QuestionSet, study: Study, examples: QuestionSet | None = None) -> QuestionTask:
    return (DialogTask if any(row.dialog for row in questions.rows) else QuestionTask)(questions, study, examples)


def with_examples(study: Study, examples: QuestionSet | None) -> Study:
    """Notes in the study which rows `prompt` takes its examples from, so that a run cannot go on with others."""
    return study.but(examples_sha256=examples and examples.sha256[:16])


def _typed(questions: QuestionSet, study: Study) -> QuestionSet:
    """Gives every row the study's answer type, if it has one."""
    if study.labels or study.answer_type == LABEL:
        return questions.with_labels(study.labels)
    if study.answer_type:
        return replace(
            questions, rows=[replace(row, answer_type=study.answer_type, labels=()) for row in questions.rows]
        )
    return questions


def prepared(
    questions: QuestionSet, study: Study, folder: Path, drafter: Endpoint | None = None, search: Search | None = None
) -> QuestionSet:
    """The set as it will be asked. A folder that holds another run is refused before the work begins."""
    corpus = load_corpus(search.corpus, search.columns) if search else None
    questions = _typed(with_frames(questions, study), study)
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


def questions_for(folder: Path, data: str | None, columns: Mapping[str, str] | None = None) -> QuestionSet | None:
    """What rescoring needs beside the folder, checked to be what the run was made on."""
    manifest = read_manifest(folder)
    used = manifest.data
    if not used.stores_answers or (used.stores_text and not data):
        return None
    source, questions = manifest.settings.source, None
    if data:
        # One --data may stand beside several runs, of which only some need it.
        with suppress(InputError) if used.stores_text and data in NAMES else nullcontext():
            questions = load_questions(data, source, columns)
    if questions and questions.sha256 == (used.rows_sha256 or used.sha256):
        return questions if used.stores_text else with_frames(questions, manifest.settings)
    if not used.stores_text:
        raise InputError(f"{folder} stores no gold answers. Give the data that it was run on ({used.name}) as --data.")
    log.warning("%s has other questions or gold answers than %s, which keeps its own and its columns.", data, folder)
    return None
