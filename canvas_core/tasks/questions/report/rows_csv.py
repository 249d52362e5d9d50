"""Every answer of some runs, for a spreadsheet."""

from collections.abc import Iterable, Sequence

from canvas_core.reports.table import Cell, Table, keys, table_csv
from canvas_core.tasks.questions.format import Run
from canvas_core.tasks.questions.report.runs import BIAS, LabelledRun, label_runs

_HEADINGS = (
    *("run", "id", "language", "condition", "faults", "skipped", "question", "gold", "rho", "variant", "answer"),
    *("f1", "exact_match", "correct", "tokens", "alpha", "gamma", "anchors", "anchor_bias", "eta"),
    *("answer_language", "other_language", "judged"),
)
_IN_THE_FRAME = {"answer": "text", "anchor_bias": BIAS, "eta": "placement.eta"}


def rows_table(runs: Sequence[Run]) -> Table:
    """One line per row and variant. Cells stay as they are stored, so that True is not written as 1."""
    labelled, headings = label_runs(runs), list(_HEADINGS)
    headings += ["label", "answer_label"] * any(run.written.known("label") for run in labelled)
    # With their prefix, no heading of the user's is one of ours, or a formula.
    for field in ("scores", "columns"):
        headings += dict.fromkeys(name for run in labelled for name in run.frame.columns_under(field).values())
    rows = tuple(row for run in labelled for row in zip(*(_cells(run, name) for name in headings), strict=True))
    return Table.model_construct(title="Rows", note="", columns=tuple(keys(*headings)), rows=rows)


def rows_csv(runs: Sequence[Run]) -> bytes:
    return table_csv(rows_table(runs))


def _cells(run: LabelledRun, heading: str) -> Iterable[Cell]:
    lines, column = run.frame.lines, _IN_THE_FRAME.get(heading, heading)
    match heading:
        case "run":
            return [run.name] * len(lines)
        case "faults":
            return map(" ".join, lines.values("faults"))
        case "question":
            return (question or "" for question in lines.values("texts.question"))
        case "gold":
            return (" | ".join(gold or ()) for gold in lines.values("texts.gold"))
        case "anchors":
            placed = zip(lines.values("anchors"), lines.values(BIAS), strict=True)
            return (None if bias is None else anchors for anchors, bias in placed)
    return lines.values(column) if column in run.frame.data else [None] * len(lines)
