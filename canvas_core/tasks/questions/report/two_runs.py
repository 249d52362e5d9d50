"""Two runs against each other on their common rows: always B minus A."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from canvas_core.errors import InputError
from canvas_core.study.report import build_tables, by_key, mean
from canvas_core.study.statistics import mean_interval
from canvas_core.study.table import Cell, Column, N, Report, Table, estimated, keys, number, table, text
from canvas_core.study.write_folder import deciding
from canvas_core.tasks.questions.format import BASE, SOURCE, TARGET, Record, Run
from canvas_core.tasks.questions.report import parts
from canvas_core.tasks.questions.report.against import check_variant
from canvas_core.tasks.questions.report.anchoring import biases
from canvas_core.tasks.questions.report.cautions import cautions
from canvas_core.tasks.questions.report.common_rows import Pair, common_rows, same_data
from canvas_core.tasks.questions.report.labelled_runs import LabelledRun, by_condition, groups, label_runs
from canvas_core.tasks.questions.report.paired import Contrast, Side, answers_table, scores_table

A, B = "a", "b"
_SIDES = (Side(A, "A"), Side(B, "B"))


@dataclass(frozen=True)
class _TwoRuns:
    a: LabelledRun
    b: LabelledRun
    against: str | None  # the variant of A that all of B's are set against; None for each one's namesake
    column: str | None

    @cached_property
    def pairs(self) -> list[Pair]:
        return common_rows(self.a, self.b)

    @cached_property
    def contrasts(self) -> list[Contrast]:
        """Each has A's records, with the two answers under A and B."""
        found = []
        for variant in sorted(self.b.variants, key=lambda name: name in (SOURCE, TARGET)):
            other = self.against or variant
            records = [
                _joined(a, b).model_copy(update={"answers": {A: a.answers[other], B: b.answers[variant]}})
                for a, b in self.pairs
                if other in a.answers and variant in b.answers
            ]
            found.append(Contrast([variant], records, B, A))
        return found

    @property
    def note(self) -> str:
        against = f"A's {self.against}" if self.against else "the same variant of A"
        return f"A is {self.a.label} and B is {self.b.label}. Δ is each variant of B minus {against}, on the same rows."

    def answers(self, title: str, key: Sequence[Column], split: parts.Parts) -> Table:
        return answers_table(title, self.note, [*keys("variant"), *key], _SIDES, self.contrasts, split)


def compare_runs(
    a: Run, b: Run, tables: Sequence[str] = (), *, against: str | None = None, by: str | None = None
) -> Report:
    runs = label_runs([a, b])
    if len(runs) < 2:
        raise InputError(f"Both are the run {a.folder}. For its variants, use `canvas bench report --against VARIANT`.")
    both = _TwoRuns(runs[0], runs[1], against and check_variant(against, runs[:1]), by)
    if by:
        parts.check_column(by, runs)
    if not both.pairs:
        raise InputError(
            f"{a.folder} ({a.manifest.data.name}) and {b.folder} ({b.manifest.data.name}) have no row in common. "
            "Run both on the same questions and gold answers, with the same --split, --languages and --seed."
        )
    return Report(tables=build_tables(TABLES, both, tables))


def _joined(a: Record, b: Record) -> Record:
    return a.model_copy(update={"columns": b.columns | a.columns})


def compare_rows(both: _TwoRuns) -> Table:
    common = len(both.pairs)
    return table(
        "The two runs",
        "Only the common rows count in the tables that follow.",
        [
            *keys("side"),
            text("label", "Run"),
            text("model", "Model"),
            text("data", "Data"),
            number("rows", "Rows"),
            number("common", "In common"),
        ],
        (
            [side.heading, run.label, run.manifest.model.name, run.manifest.data.name, len(run.mixed), common]
            for side, run in zip(_SIDES, (both.a, both.b), strict=True)
        ),
    )


def compare_settings(both: _TwoRuns) -> Table:
    first, second = (
        deciding(dict(run.manifest)) | {f"the scorer {name!r}": each for name, each in run.manifest.scorers.items()}
        for run in (both.a, both.b)
    )

    def shown(value: object) -> str | None:
        return None if value is None else str(value)

    return table(
        "What differs",
        "A difference in the answers may come from any of these.",
        [*keys("setting"), text(A, "A"), text(B, "B")],
        (
            [name, shown(first.get(name)), shown(second.get(name))]
            for name in first | second
            if first.get(name) != second.get(name)
        ),
    )


def compare_cautions(both: _TwoRuns) -> Table:
    found = [f"{row['run']}: {row['caution']}" for row in cautions([both.a, both.b]).records()]
    found += _cautions(both)
    return table(
        "Cautions",
        "What to know before reading the other tables.",
        [text("caution", "Caution")],
        ([each] for each in found),
    )


def _cautions(both: _TwoRuns) -> Iterator[str]:
    if not same_data(both.a, both.b) and not all(a.texts and b.texts for a, b in both.pairs):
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


def compare(both: _TwoRuns) -> Table:
    return both.answers("B against A", keys("condition"), parts.conditions)


def compare_by_language(both: _TwoRuns) -> Table:
    return both.answers("B against A, by language", keys("language"), parts.languages)


def compare_by_cell(both: _TwoRuns) -> Table:
    found = both.answers("B against A, by language and condition", keys("language", "condition"), parts.cells)
    return found.model_copy(update={"detail": True})


def compare_by_column(both: _TwoRuns) -> Table:
    column = both.column or ""
    split = parts.values_of(column) if column else lambda _: iter(())
    return both.answers(f"B against A, by {column}", [parts.value_column(column)], split)


def compare_scores(both: _TwoRuns) -> Table:
    title, key = "B against A, in further scores", keys("variant", "condition")
    return scores_table(title, both.note, key, _SIDES, both.contrasts, parts.conditions)


def compare_bias(both: _TwoRuns) -> Table:
    partners = {a.id: b for a, b in both.pairs if a.anchors == b.anchors == both.a.anchors}

    def cells(records: Sequence[Record]) -> list[Cell]:
        before, after = biases(records), biases([partners[record.id] for record in records])
        changes = [new - old for old, new in zip(before, after, strict=True)]
        return [len(records), mean(before), mean(after), *mean_interval(changes, groups(records))]

    return table(
        "B against A, in anchor bias",
        "Before steering; above 0 leans to the source. Each model has its own scale, so between two models the signs "
        "say more than the difference.",
        [
            *keys("condition"),
            N,
            *(side.column("bias", "bias", "+.3f") for side in _SIDES),
            *estimated("bias_change", "Δ bias", "+.3f"),
        ],
        (
            [condition, *cells(records)]
            for condition, records in by_condition([a for a, _ in both.pairs if a.id in partners], total=True)
        ),
    )


# In the order of the report.
TABLES = by_key(
    compare_rows,
    compare_settings,
    compare_cautions,
    compare,
    compare_by_language,
    compare_by_cell,
    compare_bias,
    compare_scores,
    compare_by_column,
)
