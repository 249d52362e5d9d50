"""The tables that compare two runs on their common rows. Each difference is B minus A."""

import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from canvas_core.errors import InputError
from canvas_core.reports.frame import Frame, Lines
from canvas_core.reports.scores import differences, mean
from canvas_core.reports.spec import Group, N, Spec, build_tables, count, interval, noted, specs_in, words
from canvas_core.reports.statistics import Estimate, mean_interval
from canvas_core.reports.table import Report, grouped, keys
from canvas_core.study.run_folder import deciding
from canvas_core.tasks.questions.format import BASE, SOURCE, SOURCE_PROMPTED, TARGET, Record, Run
from canvas_core.tasks.questions.report.against import (
    ANSWERS_NOTE,
    BOTH_SCORED,
    SCORES_NOTE,
    Side,
    answer_statistics,
    check_column,
    check_variant,
    for_each_score,
    score_statistics,
    values_of,
)
from canvas_core.tasks.questions.report.provenance import cautions_on
from canvas_core.tasks.questions.report.runs import (
    BIAS,
    CONDITION,
    CONDITION_AND_ALL,
    LANGUAGE,
    LabelledRun,
    label_runs,
)

_A, _B = Side("a", "A"), Side("b", "B")


def compare_runs(
    a: Run, b: Run, tables: Sequence[str] = (), *, against: str | None = None, by: str | None = None
) -> Report:
    runs = label_runs([a, b])
    if len(runs) < 2:
        raise InputError(f"Both are the run {a.folder}. For its variants, use `canvas bench report --against VARIANT`.")
    both = _TwoRuns(runs[0], runs[1], against and check_variant(against, runs[:1]))
    if by:
        check_column(by, runs)
    if not both.pairs:
        raise InputError(
            f"{a.folder} ({a.manifest.data.name}) and {b.folder} ({b.manifest.data.name}) have no row in common. "
            "Run both on the same questions and gold answers, with the same --split, --languages and --seed."
        )
    return Report(tables=build_tables(TABLES | {"compare-by-column": _by_column(by)}, [both], tables))


@dataclass(frozen=True)
class _TwoRuns:
    a: LabelledRun
    b: LabelledRun
    against: str | None  # the variant of A that all of B's are set against; None for each one's namesake
    name: str = "both"

    @property
    def same_data(self) -> bool:
        first, second = (run.manifest.data.rows_sha256 or run.manifest.data.sha256 for run in (self.a, self.b))
        return first == second

    @cached_property
    def pairs(self) -> list[tuple[Record, Record]]:
        """The rows that both runs have, in A's order. Across files an id is not enough, since all have a row-1."""
        ways: list[Callable[[Record], Hashable]] = [_by_place]
        if self.same_data:
            ways = [lambda record: record.id]
        elif self.a.manifest.data.stores_text and self.b.manifest.data.stores_text:
            ways = [lambda record: (record.id, _by_wording(record)), _by_wording, _by_source_question]
        first, second = (run.records_of(run.mixed) for run in (self.a, self.b))
        partners: dict[str, Record] = {}
        for way in ways:
            taken = {record.id for record in partners.values()}
            ours = _alone([record for record in first if record.id not in partners], way)
            theirs = _alone([record for record in second if record.id not in taken], way)
            partners |= {ours[key].id: theirs[key] for key in ours.keys() & theirs.keys()}
        return [(record, partners[record.id]) for record in first if record.id in partners]

    @cached_property
    def rows(self) -> Lines:
        """A's rows with the answers of both, as the variants "a:base", "b:base" and so on."""
        return Frame.of([self._joined(a, b) for a, b in self.pairs], Record).rows

    def _joined(self, a: Record, b: Record) -> Record:
        sides = {"b": b, "a": a}
        answers = {f"{side}:{name}": each for side in sides for name, each in sides[side].answers.items()}
        alike = a.anchors == b.anchors == self.a.anchors
        placements = {f"{side}:{BASE}": sides[side].placements[BASE] for side in sides if alike}
        return a.model_copy(update={"columns": b.columns | a.columns, "answers": answers, "placements": placements})


def _alone(records: Sequence[Record], way: Callable[[Record], Hashable]) -> dict[Hashable, Record]:
    """Gives the records whose key under `way` is unique. Those that share a key are not paired by a guess."""
    return {key: alike[0] for key, alike in grouped(records, way).items() if len(alike) == 1}


def _by_place(record: Record) -> Hashable:
    return record.id, record.group, record.language, record.condition, record.choice


def _by_wording(record: Record) -> Hashable:
    texts = record.texts
    return (texts.question, frozenset(texts.gold), texts.options) if texts else object()


def _by_source_question(record: Record) -> Hashable:
    """Gives a key that matches the same question, mixed in the same way but with other words."""
    if not (record.texts and record.texts.source_question):
        return object()
    return record.texts.source_question, frozenset(record.texts.gold), record.language, record.condition


def _sides(lines: Lines) -> list[Lines]:
    return [lines.noting(side="A", own=lines.run.a), lines.noting(side="B", own=lines.run.b)]


compare_rows = Spec(
    "The two runs",
    "Only the common rows count in the tables that follow.",
    key=None,
    rows=lambda both: both.rows,
    by=[Group(keys("side"), _sides)],
    statistics=[
        words("label", "Run", lambda lines: lines.keys["own"].name),
        words("model", "Model", lambda lines: lines.keys["own"].manifest.model.name),
        words("data", "Data", lambda lines: lines.keys["own"].manifest.data.name),
        count("rows", "Rows", lambda lines: len(lines.keys["own"].mixed)),
        count("common", "In common", len),
    ],
)


def _differing_settings(lines: Lines) -> Iterator[Lines]:
    first, second = (
        deciding(dict(run.manifest)) | {f"the scorer {name!r}": each for name, each in run.manifest.scorers.items()}
        for run in (lines.run.a, lines.run.b)
    )
    for name in first | second:
        if first.get(name) != second.get(name):
            a, b = (None if each.get(name) is None else str(each[name]) for each in (first, second))
            yield lines.noting(setting=name, a=a, b=b)


compare_settings = Spec(
    "What differs",
    "A difference in the answers may come from any of these.",
    key=None,
    rows=lambda both: both.rows,
    by=[Group(keys("setting"), _differing_settings)],
    statistics=[words("a", "A", noted("a")), words("b", "B", noted("b"))],
)


def _cautions(both: _TwoRuns) -> Iterator[str]:
    yield from (f"{run.name}: {caution}" for run in (both.a, both.b) for _, caution in cautions_on(run))
    if not both.same_data and not all(a.texts and b.texts for a, b in both.pairs):
        yield "The data differ and a run stores no text, so rows are paired by id, group, language and condition."
    if reworded := sum(bool(a.texts and b.texts and a.texts.question != b.texts.question) for a, b in both.pairs):
        yield f"In {reworded:,} of the {len(both.pairs):,} common rows, the two runs mix the question differently."
    first, second = both.a.manifest, both.b.manifest
    if first.judge and second.judge and first.judge != second.judge:
        yield "The runs have different judges. `canvas bench score` can give both the same."
    if any(second.scorers.get(name, version) != version for name, version in first.scorers.items()):
        yield "A scorer has the same name in both runs, but other code. `canvas bench score` can give both the same."
    if not any(a.answers[BASE].correct is not None for a, _ in both.pairs):
        yield "The common rows have no gold answers, so there is no F1 to compare."


compare_cautions = Spec(
    "Cautions",
    "What to know before reading the other tables.",
    key=None,
    rows=lambda both: both.rows,
    by=[Group([], lambda lines: (lines.noting(caution=caution) for caution in _cautions(lines.run)))],
    statistics=[words("caution", "Caution", noted("caution"))],
)


def _contrasts(lines: Lines) -> Iterator[Lines]:
    both = lines.run
    for variant in sorted(both.b.variants, key=lambda name: name in (SOURCE, SOURCE_PROMPTED, TARGET)):
        yield lines.of(f"b:{variant}").against(f"a:{both.against or variant}").noting(variant=variant)


def _note(tests: str) -> Callable[[Sequence[Lines]], str]:
    def note(every: Sequence[Lines]) -> str:
        both = every[0].run
        against = f"A's {both.against}" if both.against else "the same variant of A"
        sides = f"A is {both.a.name} and B is {both.b.name}."
        return f"{sides} Δ is each variant of B minus {against}, on the same rows. {tests}"

    return note


_VARIANT = Group(keys("variant"), _contrasts)

compare = Spec(
    "B against A",
    _note(ANSWERS_NOTE),
    key=None,
    rows=lambda both: both.rows,
    by=[_VARIANT, BOTH_SCORED, CONDITION_AND_ALL],
    statistics=answer_statistics(_A, _B),
)
compare_by_language = compare.but(title="B against A, by language", by=[_VARIANT, BOTH_SCORED, LANGUAGE])
compare_by_cell = compare.but(
    title="B against A, by language and condition", by=[_VARIANT, BOTH_SCORED, LANGUAGE, CONDITION], detail=True
)


def _bias_change(lines: Lines) -> Estimate:
    return mean_interval(differences(lines, BIAS, scale=1).tolist(), lines.groups)


compare_bias = Spec(
    "B against A, in anchor bias",
    "Before steering; above 0 leans to the source. Each model has its own scale, so between two models the signs "
    "say more than the difference.",
    key=None,
    rows=lambda both: both.rows.of(f"b:{BASE}").against(f"a:{BASE}").paired(BIAS),
    by=[CONDITION_AND_ALL],
    statistics=[
        N,
        _A.value("bias", "bias", "+.3f", lambda lines: mean(lines.before[BIAS])),
        _B.value("bias", "bias", "+.3f", lambda lines: mean(lines[BIAS])),
        interval("bias_change", "Δ bias", "+.3f", _bias_change),
    ],
)

compare_scores = compare.but(
    title="B against A, in further scores",
    note=_note(SCORES_NOTE),
    by=[_VARIANT, for_each_score(CONDITION_AND_ALL)],
    statistics=score_statistics(_A, _B),
)


def _by_column(column: str | None) -> Spec:
    return compare.but(title=f"B against A, by {column}", by=[_VARIANT, BOTH_SCORED, values_of(column)])


TABLES = specs_in(sys.modules[__name__]) | {"compare-by-column": _by_column(None)}
