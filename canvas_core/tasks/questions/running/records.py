"""What every run stores about a row and an answer, whether the model is local or served. No torch."""

from typing import Any

from canvas_core.measures.answer_language import answer_language
from canvas_core.measures.scores import chosen_letter, exact_match, f1, is_correct
from canvas_core.tasks.questions.data.sets import QuestionSet, group_of
from canvas_core.tasks.questions.format import MultipleChoice, Record, StoredAnswer, Texts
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


def language_of(reply: StoredAnswer, source: str, target: str | None) -> dict[str, Any]:
    """The fields of a scored `StoredAnswer` that say which language it is in."""
    # The gold answer is in the source language however it is written, and an option's letter is in none.
    language = source if reply.exact_match else None if reply.letter else answer_language(reply.text, source, target)
    return {"language": language, "other_language": language not in (source, None)}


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
        "faults": questions.faults.get(row.id, ()),
        "choice": dialog
        and MultipleChoice(right=dialog.right, options=len(dialog.options), languages=dialog.languages),
        "retrieved": row.retrieved,
        "passage_rank": row.passage_rank,
        "drafted": row.drafted,
    }
    return Record(**known | measures)
