"""Multiple choice over dialogs, and answers from retrieved passages (4.3, H.16)."""

from collections import Counter
from collections.abc import Iterator, Sequence

from canvas_core.study.report import mean
from canvas_core.study.statistics import change_interval, score_interval
from canvas_core.study.table import Cell, Column, N, Table, estimated, keys, number, table, text
from canvas_core.tasks.questions.format import BASE, MultipleChoice, Record
from canvas_core.tasks.questions.report.gains import FIXED_AND_BROKEN, fixed_and_broken
from canvas_core.tasks.questions.report.labelled_runs import (
    ALL,
    LabelledRun,
    Records,
    by_language,
    differences,
    groups,
    having,
    points,
)
from canvas_core.tasks.questions.rows import LETTERS, TASKS

BILINGUAL, TRILINGUAL = "bilingual", "trilingual"
SHORT_ANSWER, RIGHT = "short answer", "right"
RECALL_AT = (1, 3, 5, 10)

_ACCURACY = [
    N,
    number("chance", "Chance", ".1f"),
    *estimated("accuracy", "Accuracy", ".1f"),
    *estimated("gain", "Δ to base", "+.1f"),
    *FIXED_AND_BROKEN,
    number("unparsed", "Unparsed"),
]
_NOTE = "A reply from which no option can be read is unparsed, and counts as wrong. Intervals resample dialogs."


def dialogs(runs: Sequence[LabelledRun]) -> Table:
    def mixes(records: Records) -> Iterator[tuple[str, Records]]:
        yield ALL, records
        yield BILINGUAL, [record for record in records if len(_choice(record).languages) == 2]
        yield TRILINGUAL, [record for record in records if len(_choice(record).languages) > 2]

    rows = (
        [run.label, task, mix, *row]
        for run in runs
        for task, in_task in _by_task(run)
        for mix, records in mixes(in_task)
        for row in _accuracies(run, records)
    )
    return table("Dialog tasks (Table 3)", _NOTE, [*keys("run", "task", "mix", "variant"), *_ACCURACY], rows)


def dialogs_by_language(runs: Sequence[LabelledRun]) -> Table:
    rows = (
        [run.label, task, "-".join(languages), *row]
        for run in runs
        for task, records in _by_task(run)
        for languages in sorted({_choice(record).languages for record in records}, key=lambda each: (len(each), each))
        for row in _accuracies(run, [record for record in records if _choice(record).languages == languages])
    )
    columns = [*keys("run", "task", "languages", "variant"), *_ACCURACY]
    return table("Dialog tasks by language (Table 3)", _NOTE, columns, rows, detail=True)


def letters(runs: Sequence[LabelledRun]) -> Table:
    found = [(run, task, records) for run in runs for task, records in _by_task(run)]
    used = LETTERS[: max((_choice(record).options for *_, records in found for record in records), default=0)]

    def rows(run: LabelledRun, task: str, records: Records) -> Iterator[list[Cell]]:
        counts: dict[str, Counter[str | None]] = {RIGHT: Counter(_choice(record).right for record in records)}
        for variant in run.variants:
            counts[variant] = Counter(record.answers[variant].letter for record in having(records, variant))
        for name, count in counts.items():
            yield [run.label, task, name, *(count[letter] for letter in (*used, None))]

    return table(
        "Letters chosen",
        "How often each letter is the right one, and how often each variant chose it. A model that always gives one "
        "letter scores that letter's share of the right ones.",
        [*keys("run", "task", "variant"), *(number(each.lower(), each) for each in used), _ACCURACY[-1]],
        (row for each in found for row in rows(*each)),
    )


def retrieval(runs: Sequence[LabelledRun]) -> Table:
    def rows(run: LabelledRun) -> Iterator[list[Cell]]:
        search = run.manifest.data.retrieval
        if not search and not any(other.manifest.data.retrieval and _alike(other, run) for other in runs):
            return
        plain = [other for other in runs if search and not other.manifest.data.retrieval and _alike(other, run)]
        closed_book = {record.id: record for other in plain for record in other.answered}
        for task, records in (*_by_task(run), (SHORT_ANSWER, run.scored)):
            if records and (not search or records[0].retrieved):
                how: list[Cell] = [search.query, search.top_k] if search else ["none", 0]
                score = "f1" if task == SHORT_ANSWER else "correct"
                metric = "F1" if task == SHORT_ANSWER else "accuracy"
                yield [run.label, task, *how, metric, *_with_passages(records, score, closed_book)]

    return table(
        "Retrieval (Table 27)",
        "Δ is CANVAS minus base. Passages add is base with them minus base without, on the rows that a run of the same "
        "model and data without --corpus also has; give both runs to see it.",
        [
            *keys("run", "task"),
            text("query", "Query"),
            number("top_k", "K"),
            text("metric", "Metric"),
            N,
            number("base", "Base", ".1f"),
            number("canvas", "CANVAS", ".1f"),
            *estimated("gain", "Δ", "+.1f"),
            *estimated("passage_gain", "Passages add", "+.1f"),
        ],
        (row for run in runs for row in rows(run)),
    )


def recall(runs: Sequence[LabelledRun]) -> Table:
    def cells(records: Records) -> list[Cell]:
        return recall_cells([record.passage_rank or 0 for record in records], groups(records))

    return table(
        "Recall of the search",
        "How often the passage that a row names is among the first K of the search, whatever K the run used.",
        [*keys("run", "language"), text("query", "Query"), number("passages", "Passages"), *RECALL_COLUMNS],
        (
            [run.label, language, search.query, search.passages, *cells(records)]
            for run in runs
            if (search := run.manifest.data.retrieval)
            for language, records in by_language([r for r in run.stored.records if r.passage_rank], total=True)
        ),
    )


RECALL_COLUMNS: list[Column] = [
    N,
    *estimated("recall_1", "Recall@1", ".1f"),
    *(number(f"recall_{k}", f"Recall@{k}", ".1f") for k in RECALL_AT[1:]),
]


def recall_cells(ranks: Sequence[int], units: Sequence[str]) -> list[Cell]:
    first = score_interval([100.0 * (rank == 1) for rank in ranks], units)
    return [len(ranks), *first, *(mean((rank <= k for rank in ranks), 100) for k in RECALL_AT[1:])]


def _choice(record: Record) -> MultipleChoice:
    assert record.choice is not None
    return record.choice


def _by_task(run: LabelledRun) -> Iterator[tuple[str, Records]]:
    for task in TASKS:
        if records := [record for record in run.answered if record.choice and record.condition == task]:
            yield task, records


def _accuracies(run: LabelledRun, asked: Records) -> Iterator[list[Cell]]:
    for variant in run.variants:
        if not (records := having(asked, variant)):
            continue
        replies, units = [record.answers[variant] for record in records], groups(records)
        change: list[Cell] = [None] * 5
        if variant != BASE:
            gain = change_interval(differences(records, variant, score="correct"), units)
            change = [*gain, *fixed_and_broken(records, variant)]
        yield [
            variant,
            len(records),
            mean((1 / _choice(record).options for record in records), 100),
            *score_interval([100.0 * bool(reply.correct) for reply in replies], units),
            *change,
            sum(reply.letter is None for reply in replies),
        ]


def _alike(one: LabelledRun, other: LabelledRun) -> bool:
    """Whether two runs put the same questions to the same model in the same way, passages aside."""

    def key(run: LabelledRun) -> tuple[object, ...]:
        manifest, settings = run.manifest, run.manifest.settings
        data = manifest.data.rows_sha256 or manifest.data.sha256
        return manifest.model, data, settings.source, settings.max_new_tokens, settings.system_prompt

    return key(one) == key(other)


def _with_passages(records: Records, score: str, closed_book: dict[str, Record]) -> list[Cell]:
    def base(record: Record) -> float:
        return 100.0 * getattr(record.answers[BASE], score)

    steered, paired = having(records, "canvas"), [record for record in records if record.id in closed_book]
    gain = change_interval(differences(steered, "canvas", score=score), groups(steered))
    added = change_interval([base(record) - base(closed_book[record.id]) for record in paired], groups(paired))
    return [len(records), points(records, BASE, score), points(records, "canvas", score), *gain, *added]
