"""What a run adds to its rows before any is answered: drafted counterparts and retrieved passages."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from canvas_core.backends.endpoint import Endpoint
from canvas_core.errors import InputError
from canvas_core.study import write_folder
from canvas_core.study.format import MANIFEST, DataUsed
from canvas_core.tasks.questions.data.drafts import with_drafts
from canvas_core.tasks.questions.data.sets import QuestionSet, read_verbatim, select
from canvas_core.tasks.questions.format import read_manifest
from canvas_core.tasks.questions.settings import Study
from canvas_core.tasks.retrieval.corpus import EMBEDDER, Corpus, load_corpus


@dataclass(frozen=True)
class Search:
    corpus: str
    top_k: int = 1
    query: str = "question"
    embedder: str = EMBEDDER
    device: str = "auto"


def prepared(
    questions: QuestionSet, study: Study, folder: Path, drafter: Endpoint | None = None, search: Search | None = None
) -> QuestionSet:
    """The set as it will be asked. A folder that holds another run is refused before the work begins."""
    questions, corpus = as_begun(questions, study.source, folder, search)
    rows = select(questions, study)
    if drafter:
        if any(row.dialog for row in rows):
            raise InputError("A dialog has no counterparts to draft. Leave out --draft-endpoint.")
        questions = replace(questions, drafter=drafter.model)
    if search and corpus:
        from canvas_core.tasks.retrieval import (
            search as retrieval,  # imports torch, which a run on an endpoint may do without
        )

        retriever = retrieval.Retriever(corpus, search.embedder, search.device)
        questions = replace(questions, retrieval=retrieval.plan_retrieval(retriever, rows, search.top_k, search.query))
    with write_folder.claimed(folder):
        if (folder / MANIFEST).exists():
            _refuse_other_additions(folder, read_manifest(folder).data, questions.used)
        write_folder.check_resumable(folder, study, questions.used.sha256)
        if search:
            questions = retrieval.with_passages(questions, rows, retriever)
        if drafter:
            questions = with_drafts(questions, select(questions, study), study.source, drafter, folder)
    return questions


def as_begun(
    questions: QuestionSet, source: str, folder: Path, search: Search | None = None
) -> tuple[QuestionSet, Corpus | None]:
    """A run that read its files verbatim goes on so. Its ids, groups, sample and drafts all follow from that text."""
    corpus = load_corpus(search.corpus) if search else None
    if not (folder / MANIFEST).exists():
        return questions, corpus
    saved = read_manifest(folder).data

    def fits(questions: QuestionSet, corpus: Corpus | None) -> bool:
        same_corpus = not (corpus and saved.retrieval) or corpus.sha256 == saved.retrieval.sha256
        return same_corpus and questions.sha256 == (saved.rows_sha256 or saved.sha256)

    if not fits(questions, corpus):
        with suppress(InputError):  # a file that cannot be read verbatim began no such run
            then = read_verbatim(questions, source), load_corpus(search.corpus, verbatim=True) if search else None
            if fits(*then):
                write_folder.warn_of_verbatim(folder)
                return then
    return questions, corpus


def _refuse_other_additions(folder: Path, saved: DataUsed, now: DataUsed) -> None:
    """The data hash covers these too, but could not say which one changed."""
    before, after = _additions(saved), _additions(now)
    if name := next((name for name in before | after if before.get(name) != after.get(name)), None):
        raise InputError(
            f"{folder} holds a run with other settings: {name} was {before.get(name)} and is now {after.get(name)}. "
            "Use those, or choose another --out."
        )


def _additions(data: DataUsed) -> dict[str, Any]:
    found = {
        "--tasks": ",".join(data.tasks) or "all",
        "--no-text": not data.stores_answers,
        "the drafter": data.drafter,
    }
    if search := data.retrieval:
        found["the corpus hash"] = search.sha256[:16]
        found |= {"--top-k": search.top_k, "--query": search.query, "--embedder": search.embedder}
    return found
