"""What a run stores about a row and an answer: its scores, its language, and what a judge is asked. No torch."""

from functools import lru_cache
from typing import Any

from canvas_core.data.rows import Row
from canvas_core.data.sets import QuestionSet, group_of
from canvas_core.measures.reply_language import answer_language
from canvas_core.measures.scores import exact_match, f1
from canvas_core.study.judge import Check, rubric_check
from canvas_core.tasks.questions.format import MultipleChoice, Record, StoredAnswer, Texts

_QUESTION = (
    "Does the response give the right answer to this question, in any language or wording?\n"
    "Question: {question}\nRight answer: {gold}"
)
_DIALOG = "Does the response choose option {right}, and no other, by its letter or its words in any language?{options}"


def language_of(reply: StoredAnswer, source: str, target: str | None) -> dict[str, Any]:
    """The fields of a scored `StoredAnswer` that say which language it is in."""
    # The gold answer is in the source language however it is written, and an option's letter is in none.
    language = source if reply.exact_match else None if reply.letter else answer_language(reply.text, source, target)
    return {"language": language, "other_language": language not in (source, None)}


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
    """Gives the answer with its scores and its language filled in."""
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


def checks_for(row: Row, answer: StoredAnswer) -> dict[str, Check]:
    if row.dialog:
        rubric = _DIALOG.format(right=row.dialog.right, options=row.lettered_options)
    elif row.answers:
        rubric = _QUESTION.format(
            question=(row.source_question or row.question) + row.lettered_options, gold=" or ".join(row.answers)
        )
    else:
        return {}
    return {"judged": rubric_check(answer.text, rubric)}
