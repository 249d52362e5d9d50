"""What a judge is asked about an answer, during a run or after it."""

from canvas_core.study.judge import Check, rubric_check
from canvas_core.tasks.questions.format import StoredAnswer
from canvas_core.tasks.questions.rows import Row

_QUESTION = (
    "Does the response give the right answer to this question, in any language or wording?\n"
    "Question: {question}\nRight answer: {gold}"
)
_DIALOG = "Does the response choose option {right}, and no other, by its letter or its words in any language?{options}"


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
