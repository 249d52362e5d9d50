"""One answer against another on the same rows, for the tables that set variants or runs against each other."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from canvas_core.study.report import mean
from canvas_core.study.statistics import benjamini_hochberg, change_interval, mean_interval, wilcoxon_p
from canvas_core.study.table import Cell, Column, N, Table, estimated, number, table
from canvas_core.tasks.questions.report.gains import F1_GAIN, FIXED_AND_BROKEN, fixed_and_broken
from canvas_core.tasks.questions.report.labelled_runs import Records, differences, groups, judged, points
from canvas_core.tasks.questions.report.parts import Part, Parts

_NOTE = (
    "p is a two-sided Wilcoxon test on each source question's mean ΔF1, or Δ correct for dialogs. q corrects it "
    "(Benjamini-Hochberg) over the lines of one variant, apart from its total."
)
_TESTS = [number("p", "p", ".2g"), number("q", "q", ".2g")]
_JUDGED = estimated("judged_gain", "Δ judged", "+.1f")


class Contrast(NamedTuple):
    """`variant` minus `against`, which all of the `records` have."""

    names: Sequence[Cell]
    records: Records
    variant: str
    against: str


class Side(NamedTuple):
    """How the columns of one of the two answers begin."""

    name: str
    heading: str

    def column(self, name: str, heading: str, format: str) -> Column:
        return number(f"{self.name}_{name}".lstrip("_"), f"{self.heading} {heading}".strip(), format)


def answers_table(
    title: str, note: str, keys: Sequence[Column], sides: Sequence[Side], contrasts: Iterable[Contrast], parts: Parts
) -> Table:
    """`sides` are those of `against` and of `variant`."""

    def rows(names: Sequence[Cell], records: Records, variant: str, against: str) -> Iterator[list[Cell]]:
        scored = [r for r in records if None not in (r.answers[variant].correct, r.answers[against].correct)]
        score = "correct" if any(record.choice for record in scored) else "f1"
        found = list(parts(scored))
        tests = [
            wilcoxon_p(differences(part, variant, against, score), groups(part), two_sided=True) for _, part in found
        ]
        for (part_names, part), p, q in zip(found, tests, _corrected(tests, found, scored), strict=True):
            changes = [_change([] if score == "correct" else part, variant, against, "f1")]
            changes += [_change(part, variant, against, "correct")]
            verdicts = _change(judged(part, variant, against), variant, against, "judged")[2:]
            counts = [len(part), len(set(groups(part)))]
            yield [
                *names,
                *part_names,
                *counts,
                *changes[0],
                p,
                q,
                *changes[1],
                *verdicts,
                *fixed_and_broken(part, variant, against),
            ]

    columns = [
        *keys,
        N,
        number("questions", "Questions"),
        *(side.column("f1", "F1", ".2f") for side in sides),
        *F1_GAIN,
        *_TESTS,
        *(side.column("correct", "Correct", ".1f") for side in sides),
        *estimated("correct_gain", "Δ correct", "+.1f"),
        *_JUDGED,
        *FIXED_AND_BROKEN,
    ]
    return table(
        title, f"{note} {_NOTE}", columns, (row for each in contrasts for row in rows(*each)), optional=_JUDGED
    )


def _change(records: Records, variant: str, against: str, score: str) -> list[Cell]:
    gain = change_interval(differences(records, variant, against, score), groups(records))
    return [points(records, against, score), points(records, variant, score), *gain]


def _corrected(tests: Sequence[float], found: Sequence[Part], whole: Records) -> list[float | None]:
    is_part = [len(part) < len(whole) for _, part in found]
    corrected = iter(benjamini_hochberg([p for p, counts in zip(tests, is_part, strict=True) if counts]))
    return [next(corrected) if counts else None for counts in is_part]


def scores_table(
    title: str, note: str, keys: Sequence[Column], sides: Sequence[Side], contrasts: Iterable[Contrast], parts: Parts
) -> Table:
    """The same for the scores that `canvas bench score` added."""

    def rows(names: Sequence[Cell], records: Records, variant: str, against: str) -> Iterator[list[Cell]]:
        for score in dict.fromkeys(name for record in records for name in record.answers[variant].scores):
            scored = [r for r in records if score in r.answers[variant].scores and score in r.answers[against].scores]
            for part_names, part in parts(scored):
                before, after = ([r.answers[name].scores[score] for r in part] for name in (against, variant))
                changes = [new - old for old, new in zip(before, after, strict=True)]
                figures = [len(part), mean(before), mean(after), *mean_interval(changes, groups(part))]
                yield [*names, *part_names, score, *figures, wilcoxon_p(changes, groups(part), two_sided=True)]

    columns = [
        *keys,
        Column(name="score", heading="Score", role="key"),
        N,
        *(side.column("mean", "Mean", ".3f") for side in sides),
        *estimated("gain", "Δ", "+.3f"),
        _TESTS[0],
    ]
    note += " Each score is on its own scale. p is a two-sided Wilcoxon test on each source question's mean Δ."
    return table(title, note, columns, (row for each in contrasts for row in rows(*each)))
