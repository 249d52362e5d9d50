"""Searching a corpus by meaning, across languages (H.16)."""

import logging
import reprlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from canvas_core.data.corpus import Corpus
from canvas_core.data.rows import TOPIC, Row
from canvas_core.data.sets import QuestionSet
from canvas_core.disk_cache import cached_arrays
from canvas_core.engine.hub import EMBEDDER, identity, load_embedder, locate
from canvas_core.errors import InputError, ModelError
from canvas_core.study.format import RetrievalUsed
from canvas_core.study.settings import MAX_TOP_K, PASSAGE_BREAK
from canvas_core.tasks.dialogs import MAX_DIALOG_CHARS

log = logging.getLogger(__name__)

QUERIES = ("question", "dialog")
# Queries times windows in one product, which is what a search's memory grows with.
_SCORES_AT_ONCE = 20_000_000

_Vectors = NDArray[np.float32]


class Retriever:
    """Exact cosine search. The embedder reads only so many tokens, so a longer text is embedded in windows."""

    def __init__(self, corpus: Corpus, embedder: str = EMBEDDER, device: str = "auto") -> None:
        self.corpus, self._embedder, self._device = corpus, embedder, device
        try:
            self._commit = locate(embedder).commit
        except ModelError as error:
            raise ModelError(f"Cannot load the embedder {embedder}: {error}") from None
        self.name, self.revision = identity(embedder, self._commit)

    def rankings(self, queries: Sequence[str]) -> Iterator[NDArray[np.intp]]:
        """For each query, the passages' positions from best to worst. A passage is as good as its best window."""
        windows, starts = self._index
        distinct = {query: row for row, query in enumerate(dict.fromkeys(queries))}
        asked = np.add.reduceat(*self._embedded(list(distinct)))[[distinct[query] for query in queries]]
        step = max(1, _SCORES_AT_ONCE // len(windows))
        for start in range(0, len(asked), step):
            scores = np.maximum.reduceat(asked[start : start + step] @ windows.T, starts, axis=1)
            yield from np.argsort(-scores, axis=1, kind="stable")

    @cached_property
    def _model(self) -> Any:
        return load_embedder(self._embedder, self._commit, None if self._device == "auto" else self._device)

    @cached_property
    def _index(self) -> tuple[_Vectors, NDArray[np.intp]]:
        """The corpus's vectors. They are kept in the user's cache, so that another run need not embed it again."""

        def embedded() -> dict[str, Any]:
            log.info("Embedding %s passages with %s.", f"{len(self.corpus.passages):,}", self.name)
            return dict(zip(("windows", "starts"), self._embedded(list(self.corpus.passages.values())), strict=True))

        index = cached_arrays("passages", f"{self.corpus.sha256} {self.name} {self.revision}", embedded)
        return index["windows"], index["starts"]

    def _embedded(self, texts: list[str]) -> tuple[_Vectors, NDArray[np.intp]]:
        """The unit vectors of all windows [windows, d], and where each text's begin."""
        pieces = [self._windows(text) for text in texts]
        flat = [window for windows in pieces for window in windows]
        vectors = self._model.encode(flat, normalize_embeddings=True, show_progress_bar=False)
        return vectors.astype(np.float32), np.cumsum([0, *map(len, pieces[:-1])])

    def _windows(self, text: str) -> list[str]:
        """Cuts a text into windows that the embedder can read. They are of equal length, so the last is not a scrap."""
        encoded = self._model.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        starts = [start for start, _ in encoded["offset_mapping"]]
        # Room for the special tokens, and for a cut word that then takes more.
        count = -(-len(starts) // (self._model.max_seq_length - 8))
        cuts = [0, *(starts[len(starts) * part // count] for part in range(1, count)), len(text)]
        return [text[start:end] for start, end in pairwise(cuts)]


def plan_retrieval(retriever: Retriever, rows: Sequence[Row], top_k: int, query: str) -> RetrievalUsed:
    """Refuses what cannot work before anything is embedded."""
    corpus = retriever.corpus
    if not 1 <= top_k <= min(MAX_TOP_K, len(corpus.passages)):
        raise InputError(f"--top-k must be from 1 to {min(MAX_TOP_K, len(corpus.passages))}, not {top_k}.")
    if query not in QUERIES:
        raise InputError(f"There is no query {query!r}. Choose from: {', '.join(QUERIES)}.")
    if query == "dialog" and not any(row.dialog for row in rows):
        raise InputError("--query dialog needs a set of dialogs. Leave it out to search by the question.")
    if all(row.dialog and row.condition == TOPIC for row in rows):
        raise InputError("Topic classification takes no passages. Leave out --corpus, or choose another task.")
    for row in rows:
        if row.passage:
            raise InputError(f"The row {reprlib.repr(row.id)} has its own passage. Remove that column, or --corpus.")
        if row.passage_id and row.passage_id not in corpus.passages:
            raise InputError(
                f"The row {reprlib.repr(row.id)} names the passage {reprlib.repr(row.passage_id)}, which "
                f"{corpus.name} does not have. Add it, or remove that passage_id."
            )
    return RetrievalUsed(
        corpus=corpus.name,
        sha256=corpus.sha256,
        passages=len(corpus.passages),
        embedder=retriever.name,
        revision=retriever.revision,
        top_k=top_k,
        query=query,
    )


def with_passages(questions: QuestionSet, rows: Sequence[Row], retriever: Retriever) -> QuestionSet:
    """Adds the retrieved passages to the study's `rows`, with the best passage first."""
    plan = questions.retrieval
    assert plan is not None
    asking = [row for row in rows if row.question and not (row.dialog and row.condition == TOPIC)]
    # A longer text is refused when its row is run, so it need not be read to its end here.
    queries = [_query(row, plan.query)[:MAX_DIALOG_CHARS] for row in asking]
    ids, texts = list(retriever.corpus.passages), list(retriever.corpus.passages.values())
    places = {name: place for place, name in enumerate(ids)}
    completed = dict(questions.completed)
    for row, order in zip(asking, retriever.rankings(queries) if asking else (), strict=True):
        completed[row.id] = replace(
            row,
            passage=PASSAGE_BREAK.join(texts[place] for place in order[: plan.top_k]),
            retrieved=tuple(ids[place] for place in order[: plan.top_k]),
            passage_rank=int(np.argmax(order == places[row.passage_id])) + 1 if row.passage_id else None,
        )
    return replace(questions, completed=completed)


def _query(row: Row, query: str) -> str:
    return f"{row.question}\n{row.dialog.transcript}" if row.dialog and query == "dialog" else row.question
