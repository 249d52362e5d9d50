"""Rows whose answer is one of a fixed set of labels, as in a classification."""

import reprlib
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from canvas_core.data.rows import Row
from canvas_core.errors import InputError
from canvas_core.measures.scores import LABEL

# Every label goes into the prompt, or is scored after it.
MAX_LABELS = 500


def labelled(rows: Sequence[Row], names: Sequence[str] = ()) -> list[Row]:
    """Gives the rows as label rows. The labels are `names`, or else the gold answers in their commonest spelling."""
    if with_options := next((row for row in rows if row.choices), None):
        raise InputError(f"A label cannot be the answer in {with_options.where}, which has options of its own.")
    golds = [row.answers[0] for row in rows if row.answers]
    spellings = {_folded(name): name for name, _ in reversed(Counter(names or golds).most_common())}
    if not 2 <= len(spellings) <= MAX_LABELS:
        found = "were given" if names else "are among the gold answers"
        raise InputError(f"A classification has 2 to {MAX_LABELS} labels, and {len(spellings):,} {found}.")
    labels = tuple(sorted(spellings.values()))

    def spelt(row: Row) -> tuple[str, ...]:
        if row.answers and _folded(row.answers[0]) not in spellings:
            raise InputError(f"The answer {reprlib.repr(row.answers[0])} in {row.where} is not among the labels given.")
        return tuple(dict.fromkeys(spellings.get(_folded(gold), gold) for gold in row.answers))

    return [replace(row, answers=spelt(row), answer_type=LABEL, labels=labels) for row in rows]


def with_declared_labels(rows: Sequence[Row]) -> list[Row]:
    """Gives their labels to those rows whose file says that their answer is one."""
    declared = [row for row in rows if row.answer_type == LABEL]
    done = {row.id: row for row in labelled(declared)} if declared else {}
    return [done.get(row.id, row) for row in rows]


def _folded(label: str) -> str:
    """Spells a label the same whatever its case, width or full stop, each of which would make a class of its own."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().removesuffix(".").split())
