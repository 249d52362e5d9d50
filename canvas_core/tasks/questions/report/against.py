"""The tables of `--against` and `--by`: one variant against another on the same rows, and by any column's values."""

import math
import reprlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from canvas_core.data import question_file
from canvas_core.errors import InputError
from canvas_core.files.lines import key_of
from canvas_core.reports.frame import Lines
from canvas_core.reports.scores import BROKEN, FIXED, QUESTIONS, average, differences, gain, mean, mean_of, percent
from canvas_core.reports.spec import Correction, Group, N, Spec, Statistic, Statistics, interval, value
from canvas_core.reports.statistics import Estimate, change_p, mean_interval, wilcoxon_p
from canvas_core.reports.table import Column, grouped, keys, number
from canvas_core.request import composed
from canvas_core.tasks.questions.format import BASE, UNSTEERED
from canvas_core.tasks.questions.report.gains import CORRECT_GAIN, JUDGED_GAIN
from canvas_core.tasks.questions.report.runs import BIAS, CONDITION, CONDITION_AND_ALL, LANGUAGE, RAND, LabelledRun

BLANK = "(blank)"
ANSWERS_NOTE = (
    "p is two-sided, and under 0.05 where the interval of ΔF1, or of Δ correct for dialogs, leaves out 0. "
    "q corrects it (Benjamini-Hochberg) over the lines of one variant, apart from its total."
)
SCORES_NOTE = "Each score is on its own scale. p is a two-sided Wilcoxon test on each source question's mean Δ."
_NOTE = "Δ is the variant minus the answer that it is set against, on the same rows."
_OWN_FIELDS = ("language", "condition", "split", "group", "id")
_TEXT_FIELDS = ("question", "source_question", "target_question")


def chosen_tables(variant: str | None = None, column: str | None = None) -> dict[str, Spec]:
    """The tables that --against and --by decide. Without a `column`, those by column are empty."""
    values, against_base = values_of(column), _contrasts(variant or BASE)
    rivals = _contrasts(variant or RAND, only_methods=not variant)
    against = Spec(
        f"Against {variant or 'Rand, the random direction'}",
        f"{_NOTE} {ANSWERS_NOTE}",
        rows=lambda run: run.mixed,
        by=[rivals, BOTH_SCORED, CONDITION_AND_ALL],
        statistics=answer_statistics(*_SIDES),
    )
    scores = Spec(
        "Further scores",
        f"{_NOTE} {SCORES_NOTE}",
        rows=lambda run: run.mixed,
        by=[against_base, for_each_score(CONDITION_AND_ALL)],
        statistics=score_statistics(*_SIDES),
    )
    return {
        "against": against,
        "against-by-language": against.but(
            title=f"{against.title}, by language", by=[rivals, BOTH_SCORED, LANGUAGE], detail=not variant
        ),
        "scores": scores,
        "scores-by-language": scores.but(
            title="Further scores, by language", by=[against_base, for_each_score(LANGUAGE)], detail=True
        ),
        "by-column": against.but(title=f"Answers by {column}", by=[against_base, BOTH_SCORED, values]),
        "scores-by-column": scores.but(title=f"Further scores by {column}", by=[against_base, for_each_score(values)]),
        "bias-by-column": Spec(
            f"Anchor bias by {column}",
            "Before steering; above 0 leans to the source. ρ is the share of source-language tokens.",
            rows=lambda run: run.placed,
            by=[values, CONDITION],
            statistics=[
                N,
                mean_of("rho", "ρ", ".3f"),
                interval("anchor_bias", "Anchor bias", "+.3f", lambda lines: average(lines, BIAS)),
            ],
        ),
    }


def check_variant(name: str, runs: Sequence[LabelledRun]) -> str:
    """Gives a variant's stored name, or raises. Tables write CANVAS and Rand, so any case is accepted."""
    known = list(dict.fromkeys(variant for run in runs for variant in run.variants))
    alike = [variant for variant in known if variant.casefold() == name.strip().casefold()]
    if name not in known and not alike:
        raise InputError(f"No row has the variant {name!r}. Choose from: {', '.join(known)}.")
    return name if name in known else alike[0]


def _contrasts(against: str, *, only_methods: bool = False) -> Group:
    def split(lines: Lines) -> Iterator[Lines]:
        # The source and target answers are to other wordings, which says nothing about a method.
        unsteered = UNSTEERED if against in UNSTEERED else (BASE,)
        steered = [name for name in lines.run.variants if name not in UNSTEERED]
        for variant in lines.run.steered() if only_methods else (*steered, *unsteered):
            if variant != against:
                yield lines.of(variant).against(against).noting(variant=variant, against=against)

    return Group(keys("variant", "against"), split)


class Side(NamedTuple):
    """The prefixes of the column names and headings for one of the two answers."""

    name: str
    heading: str

    def value(self, name: str, heading: str, format: str, compute: Callable[[Lines], float | None]) -> Statistic:
        return value(f"{self.name}_{name}".lstrip("_"), f"{self.heading} {heading}".strip(), format, compute)


_SIDES = (Side("against", "Against"), Side("", ""))


def _both_scored(lines: Lines) -> list[Lines]:
    scored = lines.paired("correct")
    return [scored.noting(tested="correct" if scored.known("choice.right") else "f1", total=len(scored))]


# This group has no key column. It goes before the others in a table of `answer_statistics`, so all test one score.
BOTH_SCORED = Group([], _both_scored)


def answer_statistics(before: Side, after: Side) -> Statistics:
    def with_f1(lines: Lines) -> Lines:
        """Gives the lines, or none for dialogs, since a chosen option has no F1."""
        return lines if lines.keys["tested"] == "f1" else lines.where([])

    def p(lines: Lines) -> float:
        return change_p(differences(lines, lines.keys["tested"]).tolist(), lines.groups, two_sided=True)

    def family(lines: Lines) -> Hashable:
        return (lines.run.name, lines.keys["variant"]) if len(lines) < lines.keys["total"] else None

    return [
        N,
        QUESTIONS,
        before.value("f1", "F1", ".2f", lambda lines: percent(with_f1(lines).before["f1"])),
        after.value("f1", "F1", ".2f", lambda lines: percent(with_f1(lines)["f1"])),
        interval("f1_gain", "ΔF1", "+.2f", lambda lines: gain(with_f1(lines), "f1")),
        value("p", "p", ".2g", p),
        Correction(number("q", "q", ".2g"), "p", family),
        before.value("correct", "Correct", ".1f", lambda lines: percent(lines.before["correct"])),
        after.value("correct", "Correct", ".1f", lambda lines: percent(lines["correct"])),
        CORRECT_GAIN,
        JUDGED_GAIN,
        FIXED,
        BROKEN,
    ]


def for_each_score(group: Group) -> Group:
    """The group's parts, for each score that `canvas bench score` added to both answers."""

    def split(lines: Lines) -> Iterator[Lines]:
        for name, column in lines.frame.columns_under("scores").items():
            yield from group.split(lines.paired(column).noting(score=name, column=column))

    return Group([*group.columns, *keys("score")], split)


def score_statistics(before: Side, after: Side) -> Statistics:
    def changes(lines: Lines) -> list[float]:
        return differences(lines, lines.keys["column"], scale=1).tolist()

    def mean_change(lines: Lines) -> Estimate:
        return mean_interval(changes(lines), lines.groups)

    return [
        N,
        before.value("mean", "Mean", ".3f", lambda lines: mean(lines.before[lines.keys["column"]])),
        after.value("mean", "Mean", ".3f", lambda lines: mean(lines[lines.keys["column"]])),
        interval("gain", "Δ", "+.3f", mean_change),
        value("p", "p", ".2g", lambda lines: wilcoxon_p(changes(lines), lines.groups, two_sided=True)),
    ]


def values_of(column: str | None) -> Group:
    """Makes a group for each value of `column`, a heading of the question file in any case and spacing."""

    def split(lines: Lines) -> Iterator[Lines]:
        if not column:
            return
        cells = [cell or BLANK for cell in _cells(lines, column)]
        # People type "Books" and "books" for one thing, but two ids are two rows.
        fold = str if question_file.QUESTIONS.field_of(column) else str.casefold
        alike = grouped(range(len(cells)), lambda at: fold(cells[at])).values()
        found = {min(cells[at] for at in places): places for places in alike}
        yield from (lines.where(found[name]).noting(value=name) for name in sorted(found, key=_in_order))

    return Group([Column(name="value", heading=" ".join((column or "").split()) or "Value", role="key")], split)


def check_column(column: str, runs: Sequence[LabelledRun]) -> None:
    """Raises unless at least one run has a value in the column. The rows of the other runs are blank."""
    if any(any(_cells(run.written, column)) for run in runs):
        return
    own = [name for name in _OWN_FIELDS if any(run.written.filled(name) for run in runs)]
    others = dict.fromkeys(name for run in runs for name in run.frame.columns_under("columns"))
    advice = (
        "If the file has it, `canvas bench score RUN --data FILE --out RUN2` adds it."
        if any(run.manifest.data.stores_text for run in runs)
        else "A run that stores no text keeps no other columns."
    )
    known = ", ".join([*own, *others][:30])
    raise InputError(f"No row has a value in the column {reprlib.repr(column)}. Choose from: {known}. {advice}")


def _cells(lines: Lines, column: str) -> list[str | None]:
    field = question_file.QUESTIONS.field_of(column)
    if field in _OWN_FIELDS:
        return lines.values(field).tolist()
    if field in _TEXT_FIELDS:
        return lines.values(f"texts.{field}").tolist()
    if field == "answer":
        return [gold[0] if gold else None for gold in lines.values("texts.gold")]
    heading, others = composed(column).strip(), lines.frame.columns_under("columns")
    alike = [name for name in others if name == heading or key_of(name) == key_of(heading) != ""]
    # The heading as it was typed comes first.
    found = [lines.values(others[name]) for name in sorted(alike, key=lambda name: name != heading)]
    return [next((each[at] for each in found if each[at] is not None), None) for at in range(len(lines))]


def _in_order(value: str) -> tuple[bool, float, str]:
    """Gives a sort key that puts numbers first by their size, then words, then blanks."""
    try:
        size = float(value.removesuffix("%"))
    except ValueError:
        size = math.inf
    return value == BLANK, size if math.isfinite(size) else math.inf, value.casefold()
