"""What a run stores about a row and an answer: its scores, its language, and what a judge is asked. No torch."""

from functools import lru_cache
from typing import Any

from canvas_core.data.rows import Row
from canvas_core.data.sets import QuestionSet, digest, group_of
from canvas_core.measures.choices import LETTERS
from canvas_core.measures.scores import exact_match, f1, folded_words
from canvas_core.study.judge import Check, rubric_check
from canvas_core.tasks.questions.format import MultipleChoice, Record, StoredAnswer, Texts, language_of

_QUESTION = (
    "Does the response give the right answer to this question, in any language or wording?\n"
    "Question: {question}\nRight answer: {gold}"
)
_DIALOG = "Does the response choose option {right}, and no other, by its letter or its words in any language?{options}"
_QUOTED_WORDS = 5


def scores(reply: StoredAnswer, row: Row, source: str) -> dict[str, Any]:
    """The fields of a `StoredAnswer` that say how good it is."""
    if not row.answers and not row.dialog:
        return {}
    gold, text, cut_off = _gold(row, source), reply.text, reply.finish == "length"
    if row.labels:
        label = gold.label(text)
        return {"label": label} | _all_or_nothing(label in row.answers)
    verdict = {"letter": gold.letter(text, cut_off=cut_off), "correct": gold.accepts(text, cut_off=cut_off)}
    if row.dialog:
        return verdict
    return verdict | {
        "f1": round(max(f1(text, alias, source) for alias in row.answers), 4),
        "exact_match": any(exact_match(text, alias, source) for alias in row.answers),
    }


def _all_or_nothing(right: bool) -> dict[str, Any]:
    """The scores of an answer from a fixed set, where sharing a word with the right one is worth nothing."""
    return {"correct": right, "exact_match": right, "f1": float(right)}


# A row's answers are scored one after another, and its type is worked out once.
_gold = lru_cache(maxsize=1)(Row.gold)


def marked(reply: StoredAnswer, row: Row, source: str, target: str | None) -> StoredAnswer:
    """Gives the answer with its scores and its language filled in."""
    scored = reply.model_copy(update=scores(reply, row, source))
    return scored.model_copy(update=language_of(scored, source, target))


def picked(reply: StoredAnswer, row: Row, place: int, source: str) -> StoredAnswer:
    """Like `marked`, for the candidate that was likeliest. It is at `place` among the row's."""
    text = row.candidates[place]
    fields: dict[str, Any] = {"text": text, "language": source, "other_language": False}
    fields |= {"label": text} if row.labels else {"letter": LETTERS[place]} if row.choices else {}
    if row.dialog:
        fields["correct"] = text in row.right_candidates
    elif row.answers:
        fields |= _all_or_nothing(text in row.right_candidates)
    return reply.model_copy(update=fields)


def masked(text: str | None) -> str | None:
    """A hash in place of a text that a run may not hold. It still shows which texts are equal."""
    return text and f"#{digest([text])[:8]}"


def without_quotation(answer: StoredAnswer, row: Row) -> StoredAnswer:
    """Masks an answer that repeats its question, or five words in a row of it, in any of its wordings."""
    said = f" {' '.join(folded_words(answer.text))} "
    for words in map(folded_words, filter(None, (row.question, row.source_question, row.target_question))):
        runs = (words[start : start + _QUOTED_WORDS] for start in range(max(1, len(words) - _QUOTED_WORDS + 1)))
        if words and any(f" {' '.join(run)} " in said for run in runs):
            return answer.model_copy(update={"text": masked(answer.text), "quoted": True})
    return answer


def record_of(questions: QuestionSet, row: Row, **measures: Any) -> Record:
    dialog = row.dialog
    texts = Texts(
        question=row.question,
        source_question=row.source_question,
        target_question=row.target_question,
        gold=row.answers,
        options=row.choices,
    )
    label = row.answers[0] if row.labels and row.answers else None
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
        "label": label if questions.stores_answers else masked(label),
        "retrieved": row.retrieved,
        "passage_rank": row.passage_rank,
        "drafted": row.drafted,
    }
    return Record(**known | measures)


def checks_for(row: Row, answer: StoredAnswer) -> dict[str, Check]:
    if answer.quoted:
        return {}
    if row.dialog:
        rubric = _DIALOG.format(right=row.dialog.right, options=row.lettered_options)
    elif row.answers:
        rubric = _QUESTION.format(
            question=(row.source_question or row.question) + row.lettered_options, gold=" or ".join(row.answers)
        )
    else:
        return {}
    return {"judged": rubric_check(answer.text, rubric)}
