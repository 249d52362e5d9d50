"""What every run stores about a row and an answer, whether the model is local or served. No torch."""

from functools import lru_cache
from typing import Any

from canvas_core.measures.scores import exact_match, f1
from canvas_core.tasks.questions.data.sets import QuestionSet, group_of
from canvas_core.tasks.questions.format import MultipleChoice, Record, StoredAnswer, Texts
from canvas_core.tasks.questions.languages import language_of
from canvas_core.tasks.questions.rows import Row


def scores(reply: StoredAnswer, row: Row, source: str) -> dict[str, Any]:
    """The fields of a `StoredAnswer` that say how good it is."""
    if not row.answers and not row.dialog:
        return {}
    gold, text, cut_off = _gold(row, source), reply.text, reply.finish == "length"
    verdict = {"letter": gold.letter(text, cut_off=cut_off), "correct": gold.accepts(text, cut_off=cut_off)}
    if row.dialog:
        return verdict
    return verdict | {
        "f1": round(max(f1(text, alias, source) for alias in row.answers), 4),
        "exact_match": any(exact_match(text, alias, source) for alias in row.answers),
    }


# A row's answers are scored one after another, and its type is worked out once.
_gold = lru_cache(maxsize=1)(Row.gold)


def marked(reply: StoredAnswer, row: Row, source: str, target: str | None) -> StoredAnswer:
    """With its scores and its language."""
    scored = reply.model_copy(update=scores(reply, row, source))
    return scored.model_copy(update=language_of(scored, source, target))


def record_of(questions: QuestionSet, row: Row, **measures: Any) -> Record:
    dialog = row.dialog
    texts = Texts(
        question=row.question,
        source_question=row.source_question,
        target_question=row.target_question,
        gold=row.answers,
        options=row.choices,
    )
    known: dict[str, Any] = {
        "id": row.id,
        "group": group_of(row),
        "language": row.language,
        "condition": row.condition,
        "split": row.split,
        "texts": texts if questions.stores_text else None,
        "columns": dict(row.columns) if questions.stores_text else {},
        "faults": questions.faults.get(row.id, ()),
        "choice": dialog
        and MultipleChoice(right=dialog.right, options=len(dialog.options), languages=dialog.languages),
        "retrieved": row.retrieved,
        "passage_rank": row.passage_rank,
        "drafted": row.drafted,
    }
    return Record(**known | measures)
