"""What every run stores about a row and an answer, whether the model is local or served. No torch."""

from typing import Any

from canvas_core.measures.scores import chosen_letter, exact_match, f1, is_correct
from canvas_core.tasks.questions.data.sets import QuestionSet, group_of
from canvas_core.tasks.questions.format import MultipleChoice, Record, StoredAnswer, Texts
from canvas_core.tasks.questions.languages import language_of
from canvas_core.tasks.questions.rows import Row


def scores(text: str, row: Row, source: str = "en") -> dict[str, Any]:
    """The fields of a `StoredAnswer` that say how good it is."""
    if row.dialog:
        letter = chosen_letter(text, row.dialog.options)
        return {"letter": letter, "correct": letter == row.dialog.right}
    if not row.answers:
        return {}
    return {
        "f1": round(max(f1(text, alias, source) for alias in row.answers), 4),
        "exact_match": any(exact_match(text, alias, source) for alias in row.answers),
        "correct": is_correct(text, row.answers, source),
    }


def marked(reply: StoredAnswer, row: Row, source: str, target: str | None) -> StoredAnswer:
    """With its scores and its language."""
    scored = reply.model_copy(update=scores(reply.text, row, source))
    return scored.model_copy(update=language_of(scored, source, target))


def record_of(questions: QuestionSet, row: Row, **measures: Any) -> Record:
    dialog = row.dialog
    texts = Texts(
        question=row.question,
        source_question=row.source_question,
        target_question=row.target_question,
        gold=row.answers,
        options=dialog.options if dialog else (),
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
