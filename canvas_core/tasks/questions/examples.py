"""The earlier turns that `prompt` shows before a row's question: other rows with their answers, never its own fact."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import islice

from canvas_core.data.rows import Row
from canvas_core.data.sets import QuestionSet, group_of
from canvas_core.errors import InputError
from canvas_core.measures.scores import LABEL, YES_NO
from canvas_core.measures.words import occurrences, words
from canvas_core.study.settings import Study

Exchange = tuple[str, str]  # what the user asks, and what the assistant answers

_words = lru_cache(maxsize=1024)(words)


def example_rows(questions: QuestionSet, given: QuestionSet | None, study: Study) -> list[Row]:
    """The rows that examples are drawn from: those of the `given` set, or the dev rows, or else our own trivia."""
    if given:
        rows = given.dev_rows or replace(given, rows=[replace(row, split="dev") for row in given.rows]).dev_rows
        if not (rows := _with_labels(rows, questions.labels) if questions.labels else rows):
            wanted = "one of the labels as its answer" if questions.labels else "a question and an answer"
            raise InputError(f"{given.name} has no example: no row has {wanted}.")
        return rows
    if rows := questions.dev_rows:
        return rows
    if study.system_prompt or any(row.labels or row.choices for row in questions.rows):
        raise InputError(
            f'It needs examples of this task, and {questions.name} has no rows with the split "dev". '
            "Mark some so, or give a file of them as --examples."
        )
    from canvas_core.methods.prompts import mixed_examples, source_examples  # imports torch

    trivia = zip(mixed_examples(study.source), source_examples(study.source), strict=True)
    return [Row(mixed, mixed, pure, answers=(answer,)) for (mixed, answer), (pure, _) in trivia]


def _with_labels(rows: Sequence[Row], labels: tuple[str, ...]) -> list[Row]:
    """Gives the rows whose answer is one of the labels, in any case, as rows of that classification."""
    known = {label.casefold(): label for label in labels}
    spelt = ((row, known.get(row.answers[0].casefold())) for row in rows)
    return [replace(row, answers=(label,), labels=labels) for row, label in spelt if label]


class ExamplePool:
    """Picks each row's examples. Rows of one language mostly get the same, so that the model reads those once."""

    def __init__(self, rows: Sequence[Row], study: Study, turn: Callable[[Row], Exchange]) -> None:
        self._rows, self._study, self._turn = rows, study, turn
        self._ranked: dict[str | None, list[Row]] = {}

    def turns_for(self, row: Row) -> tuple[Exchange, ...]:
        return tuple(islice(self._fair_turns(row), self._study.shots))

    def _fair_turns(self, row: Row) -> Iterator[Exchange]:
        if row.language not in self._ranked:
            self._ranked[row.language] = _ranked(self._rows, row.language)
        # Every row has one of a few labels, or a yes or a no. Leaving out the row's own would be the hint.
        facts = () if row.gold(self._study.source).answer_type in (LABEL, YES_NO) else _answers(row)
        for example in self._ranked[row.language]:
            if not _leaks(example, row, facts):
                with suppress(InputError):  # It is too long to be asked.
                    yield self._turn(example)


def _ranked(rows: Sequence[Row], language: str | None) -> list[Row]:
    """Puts the rows in this language first, and among them those with an answer that no earlier one has."""
    met: Counter[tuple[bool, tuple[str, ...]]] = Counter()
    ranks = []
    for row in rows:
        kind = language not in (None, row.language), _answers(row)[:1]
        ranks.append((kind[0], met[kind]))
        met[kind] += 1
    return [rows[at] for at in sorted(range(len(rows)), key=ranks.__getitem__)]


def _answers(row: Row) -> tuple[str, ...]:
    return row.right_candidates if row.choices else row.answers


def _wordings(row: Row) -> list[str]:
    if row.dialog:
        return [row.dialog.transcript]
    return [text for text in (row.question, row.source_question, row.target_question) if text]


def _leaks(example: Row, row: Row, facts: Sequence[str]) -> bool:
    """Whether an example asks what the row asks, or holds one of its gold answers anywhere."""
    ours, theirs = ({tuple(word.text for word in _words(text)) for text in _wordings(each)} for each in (row, example))
    texts = [*_wordings(example), *example.answers, *example.choices, example.passage or ""]
    return (
        group_of(example) == group_of(row)
        or bool(ours & theirs)
        or any(occurrences(_words(text), _words(fact)) for text in texts for fact in facts)
    )
