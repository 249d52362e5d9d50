"""The tables that open a report: how often each way of asking is answered right, and a classification's own scores."""

from collections.abc import Iterable, Sequence

from canvas_core.reports.frame import Lines
from canvas_core.reports.scores import BROKEN, FIXED, gain, level, percent, unless_base
from canvas_core.reports.spec import N, Spec, interval, value, variants, words
from canvas_core.reports.table import Table
from canvas_core.tasks.questions.format import BASE, SOURCE, SOURCE_PROMPTED
from canvas_core.tasks.questions.report.provenance import name_of

ACCURACY = "accuracy"  # the key of the table that every export begins with

_VARIANT = variants(lambda run: (SOURCE, SOURCE_PROMPTED, BASE, *run.steered()))
_ACCURACY = interval("accuracy", "Accuracy", ".1f", lambda lines: level(lines, "correct"))


def _question(lines: Lines) -> str:
    source = name_of(lines.run.manifest.settings.source)
    return {SOURCE: source, SOURCE_PROMPTED: f"{source} + examples"}.get(lines.keys["variant"], "mixed")


def is_accuracy(key: str, table: Table) -> bool:
    """Whether this is the table below. The cross-turn report has one of the same name, which compares no methods."""
    return key == ACCURACY and any(column.name == "fixed" for column in table.columns)


def _asked(lines: Lines) -> str:
    manifest, paired = lines.run.manifest, len(lines.of(SOURCE))
    fewer = f" ({paired:,} of them also in {name_of(manifest.settings.source)})" if 0 < paired < len(lines) else ""
    how = ", answered by likelihood" if manifest.settings.by_likelihood else ""
    return f"{len(lines):,} questions of {manifest.data.name}{fewer}{how}"


def _listed(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def _caption(every: Sequence[Lines]) -> str:
    asked: dict[str, list[str]] = {}
    for lines in filter(len, every):
        asked.setdefault(_asked(lines), []).append(lines.run.name)
    runs = "; ".join(f"of {_listed(names)} on {questions}" for questions, names in asked.items())
    return (
        f"Percent correct {runs}, with 95% intervals. Δ is the paired change from base, the mixed question as it is, "
        "with the numbers of answers that are fixed and broken."
    )


accuracy = Spec(
    "Accuracy",
    _caption,
    rows=lambda run: run.mixed.known("correct"),
    by=[_VARIANT],
    statistics=[
        words("question", "Question", _question),
        N,
        _ACCURACY,
        *map(unless_base, (interval("gain", "Δ", "+.1f", lambda lines: gain(lines, "correct")), FIXED, BROKEN)),
    ],
)


def _macro_f1(lines: Lines) -> float:
    from sklearn.metrics import f1_score  # slow to import, and only a classification needs it

    given = [label or "" for label in lines.values("answer_label")]
    return 100 * f1_score(lines.values("label").tolist(), given, labels=lines.distinct("label"), average="macro")


labels = Spec(
    "Classification",
    "Macro-F1 is the mean F1 of the labels that are among these rows' gold answers. An answer that gives none of the "
    "labels, or several, is no label and counts as wrong.",
    rows=lambda run: run.mixed.known("label"),
    by=[_VARIANT],
    statistics=[
        N,
        _ACCURACY,
        value("macro_f1", "Macro-F1", ".1f", _macro_f1),
        value("no_label", "No label %", ".1f", lambda lines: percent(lines.holds("answer_label", None))),
    ],
)
