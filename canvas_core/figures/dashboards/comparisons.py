"""Charts that set variants side by side, down a list of runs or of languages."""

from collections.abc import Iterator, Sequence

from canvas_core.figures.dashboards import charts, names
from canvas_core.figures.dashboards.page import Beside, Block, Chart, missing, section
from canvas_core.figures.dashboards.runs import QuestionRun
from canvas_core.figures.dashboards.selection import (
    NO_GOLD,
    ScoreChoice,
    bias_name,
    featured,
    named,
    no_anchors,
    no_change,
    placed_source,
    scored_source,
    series_by,
    stacked,
    steered,
)
from canvas_core.figures.markup.document import listing
from canvas_core.figures.markup.text import escape
from canvas_core.reports.table import Table, grouped
from canvas_core.tasks.questions.format import RECOMMENDED, UNSTEERED
from canvas_core.tasks.questions.report import chart_tables, gains, provenance, significance
from canvas_core.tasks.questions.report.runs import CANVAS

INTERVALS = "Lines are 95% intervals."
NO_LANGUAGES = "The language of these answers is not known: the run has neither their text nor their language."
SPLIT_EXPLAINED = (
    "An answer such as 黑色 for “black” is scored like a wrong fact. So each change is split in two: the rows whose "
    "worse answer is in another language than the one asked for, and the rest. Such an answer may be wrong as well."
)
STARS = "A star marks a 95% interval that leaves out 0. One in twenty does so by chance."


def scores(
    table: Table, down: str, runs: Sequence[QuestionRun], score: ScoreChoice, method: str, title: str, about: str = ""
) -> Chart | str:
    if not table.rows:
        return missing(NO_GOLD)
    drawn, others = _featured(table, runs, method)
    figure = charts.intervals(series_by("variant", drawn, runs), down, score.name, score.axis)
    about = f"{INTERVALS} {about or table.note}{others}"
    return Chart(f"scores-by-{down}", title, scored_source(runs), table, figure, about)


def changes(
    table: Table, down: str, runs: Sequence[QuestionRun], score: ScoreChoice, method: str, title: str, key: str = ""
) -> Chart | str:
    if not table.rows:
        return missing(no_change(runs))
    drawn, others = _featured(table, runs, method)
    figure = charts.intervals(series_by("variant", drawn, runs), down, score.gain, score.gain_axis)
    about = f"{INTERVALS} One that crosses 0 shows no clear effect. Rand steers as hard, in a random direction.{others}"
    return Chart(key or f"gain-by-{down}", title, scored_source(runs), table, figure, about)


def _featured(table: Table, runs: Sequence[QuestionRun], method: str) -> tuple[Table, str]:
    """The rows to draw, and a sentence if that leaves some out."""
    shown = featured(runs, method)
    others = " The CSV has the other methods too." if shown != steered(runs) else ""
    return table.where(variant=(*UNSTEERED, *shown)), others + recommenders(runs)


def recommenders(runs: Sequence[QuestionRun]) -> str:
    """Says which method "Recommended" stands for in each of these runs, if it is not the same in all."""
    having = [run for run in runs if RECOMMENDED in run.variants]
    if len(by_name := grouped(having, lambda run: run.manifest.method_behind(RECOMMENDED))) < 2:
        return ""
    versioned = len({name for name, _ in by_name}) < len(by_name)
    said = (
        f"{names.variant(name)}{f', version {version},' * versioned} on "
        + names.listed(list(dict.fromkeys(run.label if versioned else run.model for run in alike)))
        for (name, version), alike in by_name.items()
    )
    return escape(f" Recommended is {'; '.join(said)}.")


def gain_by_run(
    runs: Sequence[QuestionRun], score: ScoreChoice, title: str, key: str = "", method: str = CANVAS
) -> Chart | str:
    return changes(stacked(runs, chart_tables.total_gains), "run", runs, score, method, title, key)


def gain_map(table: Table, down: str, runs: Sequence[QuestionRun], score: ScoreChoice, method: str) -> Chart | str:
    table = table.where(variant=method)
    if not table.rows:
        return missing(no_change(runs))
    runs = [run for run in runs if method in run.variants]
    figure = charts.heat_map(named(table, runs), down, "condition", score.gain, score.gain_axis)
    return Chart("gain-map", f"What {names.variant(method)} gains", scored_source(runs), table, figure, STARS)


def by_answer_language(
    table: Table, down: str, runs: Sequence[QuestionRun], score: ScoreChoice, title: str, key: str
) -> Chart | str:
    """Draws each change in two parts: from answers in another language, and the rest. `table` is a language split."""
    rows = [row for row in named(table, runs) if row[f"{score.gain}_rest"] is not None]
    if not rows:
        return missing(NO_LANGUAGES if table.rows else "These rows have no such pair of scored answers.")
    series = {
        name: [row | {f"part{end}": row[f"{score.gain}_{part}{end}"] for end in ("", "_low", "_high")} for row in rows]
        for name, part in (("Answered in another language", "language"), ("The rest", "rest"))
    }
    figure = charts.intervals(series, down, "part", score.gain_axis)
    drawn = {row["run"] for row in table.records() if row[f"{score.gain}_rest"] is not None}
    origin = scored_source([run for run in runs if run.key in drawn])
    return Chart(key, title, origin, table, figure, f"{INTERVALS} The two parts add up to the change.")


def language_split(
    runs: Sequence[QuestionRun], down: str, score: ScoreChoice, method: str, **wanted: str
) -> Iterator[Block]:
    """The loss from mixing and the gain from a method, each in its two parts."""
    score, builder = score.without_judge, gains.language_split_by_language
    if down == "run" and not wanted:
        builder, wanted = gains.language_split, {"condition": "all"}
    # The whole runs' tables are ready, where one language's would be computed at the click.
    shown = [run.in_language(wanted["language"]) for run in runs] if "language" in wanted else runs
    yield section("A wrong fact, or another language?", SPLIT_EXPLAINED)
    yield Beside(
        *(
            by_answer_language(stacked(runs, builder, variant=variant, **wanted), down, shown, score, title, key)
            for variant, title, key in (
                ("base", "What mixing changes", "mixing-split"),
                (method, f"What {names.variant(method)} changes", "canvas-split"),
            )
        )
    )


def tests(run: QuestionRun) -> Chart | str:
    """Shows the significance tests of one run alone, so that their corrections match that run's own report."""
    table = run.of(significance.significance)
    if not table.rows:
        return missing(no_change([run]))
    rows = [tuple(row.values()) for row in named(table)]
    # The counts of fixed and broken answers are of another measure than these tests.
    markup = listing(table.model_copy(update={"rows": rows}).without("run", "fixed", "broken"))
    return Chart(
        "significance",
        "The paper’s test: is the change in F1 more than chance?",
        scored_source([run]),
        table,
        None,
        table.note,
        markup,
    )


def cautioned(runs: Sequence[QuestionRun]) -> Iterator[str]:
    """Gives each caution once, with all the runs that it is about."""
    labels: dict[str, list[str]] = {}
    for run in runs:
        for row in run.whole.rows(provenance.cautions):
            labels.setdefault(row["caution"], []).append(run.label)
    for caution, about in labels.items():
        yield missing(f"<b>{escape(names.listed(about))}.</b> {escape(caution)}")


def comparable(runs: Sequence[QuestionRun]) -> list[QuestionRun]:
    """Keeps the runs with matched anchor bias if there are any, since it is never drawn with the other estimate."""
    return [run for run in runs if run.anchors == "matched"] or list(runs)


def incomparable(runs: Sequence[QuestionRun]) -> str:
    """Names the runs that `comparable` leaves out, in a sentence to add to a caption."""
    labels = [run.label for run in runs if run.placed and run not in comparable(runs)]
    return f" Left out for lack of both counterparts: {escape(names.listed(labels))}." * bool(labels)


def bias_by_run(runs: Sequence[QuestionRun], title: str, key: str = "bias-by-run") -> Chart | str:
    about, runs = f"{INTERVALS} Above 0 leans to the source language.{incomparable(runs)}", comparable(runs)
    table = stacked(runs, chart_tables.bias_by_condition)
    if not table.rows:
        return missing(no_anchors(runs))
    figure = charts.intervals(series_by("condition", table, runs), "run", "anchor_bias", bias_name(runs), digits=3)
    return Chart(key, title, placed_source(runs), table, figure, about)
