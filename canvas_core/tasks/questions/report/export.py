"""Every answer of some runs, for a spreadsheet."""

from collections.abc import Iterator, Sequence

from canvas_core.study.export import table_csv
from canvas_core.study.table import Cell, Table, keys
from canvas_core.tasks.questions.format import Run
from canvas_core.tasks.questions.report.labelled_runs import label_runs

_SCORES = ("f1", "exact_match", "correct", "tokens", "alpha", "gamma")
_ROW_HEADINGS = ("run", "id", "language", "condition", "faults", "skipped", "question", "gold", "rho")
_BIAS_HEADINGS = ("anchors", "anchor_bias", "eta")
_ANSWER_HEADINGS = ("variant", "answer", *_SCORES, *_BIAS_HEADINGS, "answer_language", "other_language", "judged")


def rows_table(runs: Sequence[Run]) -> Table:
    """One line per row and variant. Cells stay as they are stored, so that True is not written as 1."""
    records = [record for run in runs for record in run.records]
    scores = list(dict.fromkeys(name for r in records for reply in r.answers.values() for name in reply.scores))
    others = list(dict.fromkeys(name for record in records for name in record.columns))
    # With a prefix, no heading of the user's is one of ours, or a formula.
    columns = keys(
        *_ROW_HEADINGS,
        *_ANSWER_HEADINGS,
        *(f"scores.{name}" for name in scores),
        *(f"columns.{name}" for name in others),
    )
    rows = tuple(map(tuple, _answers(runs, scores, others)))
    return Table.model_construct(title="Rows", note="", columns=tuple(columns), rows=rows)


def rows_csv(runs: Sequence[Run]) -> bytes:
    return table_csv(rows_table(runs))


def _answers(runs: Sequence[Run], further: Sequence[str], others: Sequence[str]) -> Iterator[list[Cell]]:
    for run in label_runs(runs):
        answered = {record.id: record.answers for record in run.answered}
        for record in run.stored.records:
            texts = [record.texts.question, " | ".join(record.texts.gold)] if record.texts else ["", ""]
            about = [run.label, record.id, record.language, record.condition, " ".join(record.faults)]
            shared: list[Cell] = [*about, record.skipped, *texts, record.rho]
            own = [record.columns.get(name) for name in others]
            if record.skipped:
                yield [*shared, *[None] * (len(_ANSWER_HEADINGS) + len(further)), *own]
            for variant, reply in answered.get(record.id, {}).items():
                place = record.placements.get(variant)
                bias: list[Cell] = [record.anchors, place.upper_mean, place.eta] if place else [None] * 3
                scores = (getattr(reply, name) for name in _SCORES)
                verdicts = [reply.language, reply.other_language, reply.judged, *map(reply.scores.get, further)]
                yield [*shared, variant, reply.text, *scores, *bias, *verdicts, *own]
