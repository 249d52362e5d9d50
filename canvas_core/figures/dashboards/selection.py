"""What the pages on measured runs share: their filters, cutting the runs' tables to size, and why a chart is empty."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any, Literal, NamedTuple

from canvas_core.errors import InputError
from canvas_core.figures.dashboards import looks, names
from canvas_core.figures.dashboards.page import RunSource, Source, View
from canvas_core.figures.dashboards.runs import QuestionRun
from canvas_core.figures.markup.text import signed
from canvas_core.reports.frame import Lines
from canvas_core.reports.spec import Builder
from canvas_core.reports.table import Table, TableRow, grouped
from canvas_core.tasks.questions.format import RECOMMENDED
from canvas_core.tasks.questions.report.runs import CANVAS, RAND

Direction = Literal["above", "below", "unclear"]

# No verdict is given on fewer source questions. The intervals' coverage is measured from here up.
FEWEST_QUESTIONS = 10
# More steered variants than this make a chart hard to read.
_MOST_VARIANTS = 5
ROWS = {"held-out": "Held-out questions", "all": "All, with the tuning questions"}
_NAMERS = {"variant": names.variant, "condition": names.condition, "language": names.language}
_LOOKS = {"variant": looks.variant, "condition": looks.condition}


class ScoreChoice(NamedTuple):
    name: str  # its column
    label: str
    noun: str

    @property
    def gain(self) -> str:
        return f"{self.name}_gain"

    @property
    def axis(self) -> str:
        return f"{self.label}, out of 100"

    @property
    def gain_axis(self) -> str:
        return f"Change in {self.noun}, points"

    @property
    def without_judge(self) -> "ScoreChoice":
        """This score, or percent correct in place of the judge's, for the charts that have no verdicts to draw."""
        return CORRECT if self == JUDGED else self


F1 = ScoreChoice("f1", "F1", "F1")
CORRECT = ScoreChoice("correct", "Right answers", "right answers")
JUDGED = ScoreChoice("judged", "Judged right", "answers judged right")


def choose_score(view: View, run: QuestionRun) -> ScoreChoice:
    """Adds the filter for the score and gives its choice.

    The default is right answers, as in the overview's ranking.
    """
    scores = {each.name: each for each in (CORRECT, F1, JUDGED) if each != JUDGED or run.manifest.judge}
    return scores[view.choose("score", "Score", {name: each.label for name, each in scores.items()})]


def choose_method(view: View, run: QuestionRun) -> str:
    """Gives the method for charts that have room for only one, and adds a filter for it if the run has several."""
    methods = run.methods or [CANVAS]
    if len(methods) == 1:
        return methods[0]
    return view.choose("method", "Method", {name: names.variant(name) for name in methods})


def steered(runs: Iterable[QuestionRun]) -> list[str]:
    return list(dict.fromkeys(name for run in runs for name in run.steered()))


def featured(runs: Iterable[QuestionRun], method: str) -> list[str]:
    """Gives the steered variants to draw: all if they are few, and otherwise the usual ones and the chosen `method`."""
    every = steered(runs)
    return [name for name in every if len(every) <= _MOST_VARIANTS or name in (CANVAS, RAND, RECOMMENDED, method)]


def offered(variants: Iterable[str]) -> list[str]:
    """Gives the variants that are meant to help, which are all but the random control."""
    return [name for name in variants if name != RAND]


def conditions_explained(runs: Iterable[QuestionRun]) -> str:
    more = any(names.AS_WRITTEN in run.conditions for run in runs)
    return names.FRAMES_EXPLAINED + f" {names.AS_WRITTEN_EXPLAINED}" * more


def choose_rows(view: View) -> list[QuestionRun]:
    """The runs that have rows, by default without those that built-in methods were tuned on.

    A saved file has the rows of the report that it came with, so that the two agree.
    """
    runs = [run for run in view.runs if run.answered]
    if not view.saved and any(run.tuned_on for run in runs) and view.choose("rows", "Rows", ROWS) == "held-out":
        return [run.held_out for run in runs]
    return runs


def choose_run(view: View) -> tuple[QuestionRun, list[QuestionRun]]:
    """Adds the filters for the run and its rows, and gives the chosen run and the list of all runs."""
    key = view.choose("run", "Run", {run.key: run.label for run in view.runs if run.answered})
    if not (runs := choose_rows(view)):
        raise InputError("There is no run with any rows yet. Make some with `make precomputed`, or give --runs.")
    return next(run for run in runs if run.key == key), runs


def stacked(runs: Sequence[QuestionRun], builder: Builder, **wanted: str | Sequence[str]) -> Table:
    """The runs' tables as one, with only the rows that have the wanted keys."""
    tables = [run.of(builder).where(**wanted) for run in runs] or [builder([])]
    # Only a judged run has the judge's columns.
    widest = max(tables, key=lambda table: len(table.columns))
    columns = [column.name for column in widest.columns]
    rows = (tuple(map(row.get, columns)) for table in tables for row in table.records())
    return widest.model_copy(update={"rows": tuple(rows)})


def named(rows: Table | Iterable[TableRow], runs: Sequence[QuestionRun] = ()) -> list[TableRow]:
    """Gives rows with each key replaced by the name that readers know. Languages come in the order of their names."""
    labels = {run.key: f"{run.model}\n{run.data}" for run in runs}
    namers: dict[str, Callable[[str], str]] = {**_NAMERS, "run": lambda key: labels.get(key, key)}
    records: Iterable[TableRow] = rows.records() if isinstance(rows, Table) else rows
    shown = [row | {key: name(row[key]) for key, name in namers.items() if row.get(key)} for row in records]
    return sorted(shown, key=lambda row: (row.get("language") == "All", row.get("language", "")))


def by_column(rows: Iterable[TableRow], column: str) -> dict[str, list[TableRow]]:
    return grouped(rows, itemgetter(column))


def series_by(
    column: str, rows: Table | Iterable[TableRow], runs: Sequence[QuestionRun] = ()
) -> dict[looks.Look, list[TableRow]]:
    """A chart's series, one for each variant or each condition, with their rows `named`."""
    parts = by_column(rows.records() if isinstance(rows, Table) else rows, column)
    return {_LOOKS[column](name): named(part, runs) for name, part in parts.items()}


def source(runs: Sequence[QuestionRun], counts: Iterable[int]) -> Source:
    """Says which runs a chart's figures come from. `counts` are the rows that it draws on, run by run."""
    origin = names.listed(list(dict.fromkeys(run.data for run in runs)))
    if any(run.tuned_on and not run.only_tuning for run in runs):
        origin += ", with the tuning questions"
    elif any(run.all_held_out for run in runs):
        origin += ", held-out questions"
    n = " + ".join(f"{count:,}" for count in counts)
    n += " row" if n == "1" else " rows"
    if unfinished := [f"{run.key} has {run.progress}" for run in runs if not run.whole.stored.finished]:
        n += f" (unfinished: {', '.join(unfinished)})"
    models = ", ".join(dict.fromkeys(run.model for run in runs))
    return RunSource("measured", origin, models, n, tuple(run.key for run in runs))


def scored_source(runs: Sequence[QuestionRun]) -> Source:
    runs = [run for run in runs if run.scored]
    return source(runs, (len(run.scored) for run in runs))


def placed_source(runs: Sequence[QuestionRun]) -> Source:
    runs = [run for run in runs if run.placed]
    return source(runs, (len(run.placed) for run in runs))


def bias_name(runs: Sequence[QuestionRun]) -> str:
    estimated = {run.anchors != "matched" for run in runs if run.placed}
    return "Anchor bias" if True not in estimated else "In-context estimate"


def direction(row: Mapping[str, Any], value: str, questions: int) -> Direction:
    """Which side of 0 the whole interval is on."""
    low, high = row.get(f"{value}_low"), row.get(f"{value}_high")
    if low is None or high is None or questions < FEWEST_QUESTIONS:
        return "unclear"
    return "above" if low > 0 else "below" if high < 0 else "unclear"


def compared(run: QuestionRun, variant: str, score: ScoreChoice) -> Lines:
    """The rows behind a variant's change from base: both answers have this score."""
    return run.scored.of(variant).paired(score.name)


def questions_in(lines: Lines) -> int:
    return len(set(lines.groups))


def with_interval(row: Mapping[str, Any], value: str, digits: int = 1) -> str:
    ends = [row[f"{value}_{end}"] for end in ("low", "high")]
    interval = "" if None in ends else f" ({' to '.join(signed(end, digits) for end in ends)})"
    return f"<b>{signed(row[value], digits)}</b>{interval}"


NO_GOLD = "These rows have no gold answers, so there are no scores."
_NOT_MIXED = "These rows have no anchor bias: none of them mixes two languages."
_NO_STATES = "An endpoint gives only its answers, and this needs the model’s hidden states."


def no_change(runs: Sequence[QuestionRun]) -> str:
    scored = [run for run in runs if run.scored]
    if not scored:
        return NO_GOLD
    if all(run.manifest.model.endpoint for run in scored):
        return "A model behind an endpoint cannot be steered, so there is no change from base to show."
    return "No row with a gold answer was steered, so there is no change from base to show."


def no_anchors(runs: Sequence[QuestionRun], otherwise: str = _NOT_MIXED) -> str:
    """Says why runs have no anchor bias. `otherwise` is the reason to give for a local model."""
    remote = [bool(run.manifest.model.endpoint) for run in runs]
    if not any(remote):
        return otherwise
    return _NO_STATES if all(remote) else f"{_NO_STATES} As for the other runs: {otherwise}"
