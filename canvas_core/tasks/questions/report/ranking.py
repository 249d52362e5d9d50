"""The methods in order of how much of the loss from mixing each wins back, with what it breaks and what it costs."""

from collections.abc import Callable, Iterator, Sequence

from canvas_core.engine.presets import CARD_LANGUAGES
from canvas_core.reports.frame import Lines
from canvas_core.reports.scores import differences, gain, percent, percent_of
from canvas_core.reports.spec import Group, N, Spec, count, interval, optional, value, words
from canvas_core.reports.statistics import Estimate, ratio_interval
from canvas_core.reports.table import keys
from canvas_core.tasks.questions.format import SOURCE, SOURCE_PROMPTED
from canvas_core.tasks.questions.report.costs import COSTS, lender, timed_beside_base
from canvas_core.tasks.questions.report.gains import CORRECT_GAIN
from canvas_core.tasks.questions.report.runs import ALL, CANVAS, LANGUAGE, STEERED, LabelledRun

ON_CARD, OFF_CARD, IN_FIT, OUT_OF_FIT = "on-card", "off-card", "in-fit", "out-of-fit"
NO_SOURCE, NO_LOSS = "no source answers", "no clear loss"

_NOTE = (
    "The loss is percent correct on the source question minus that on the mixed one (base). Won back is a method's "
    "gain over base as a share of that loss, on the rows that have a source answer; it is given only where the loss's "
    "interval is above 0. Breaks is the percent of right base answers made wrong, and fixes that of wrong ones made "
    "right. Times are totals over the timed rows, each asked alone; a comparison is base and CANVAS together. "
    "A method that a run did not time has the times of all timed rows of another run on that model, if one is given."
)
_SUBSETS = (
    f" {ON_CARD} is the languages that the model's card lists and {OFF_CARD} the others; {IN_FIT} is those that a "
    f"method was fitted on and {OUT_OF_FIT} the others."
)


def ranking_note(addition: str = "") -> Callable[[Sequence[Lines]], str]:
    return lambda every: _NOTE + addition + "".join(remark for lines in every for remark in _remarks(lines))


def _remarks(lines: Lines) -> Iterator[str]:
    run = lines.run
    if run.only_tuning:
        yield f" {run.name} is not ranked, since the built-in methods were tuned on its rows."
        return
    if not (stored := run.stored).finished:
        yield f" {run.name} is not finished: it has {len(stored.records):,} of {stored.manifest.rows:,} rows."
    if SOURCE_PROMPTED in run.variants:
        prompted = " and ".join(run.manifest.prompted)
        yield f" For {run.name}, what the examples add to the source question is not counted as won back by {prompted}."
    if CANVAS in run.steered() and timed_beside_base(lender(run, CANVAS, lines.runs) or run):
        yield f" For {run.name}, CANVAS was timed with base decoded beside it, so its time is an upper bound."


def card_sides(run: LabelledRun, lines: Lines) -> tuple[Lines, Lines]:
    """Splits lines into languages that the model's card lists, and others. Both are empty for an unknown model."""
    return _divided(lines, CARD_LANGUAGES.get(run.manifest.model.name, ()))


def _divided(lines: Lines, languages: Sequence[str]) -> tuple[Lines, Lines]:
    known = lines.where(~lines.holds("language", None, "und") & bool(languages))
    listed = known.holds("language", *languages)
    return known.where(listed), known.where(~listed)


def _subsets(lines: Lines) -> Iterator[Lines]:
    """Yields each method's lines in each subset of languages. The subsets of a fit differ from method to method."""
    run = lines.run
    on_card, off_card = card_sides(run, lines)
    # With no language on the card, the others are all of them again.
    shared = {ALL: lines, ON_CARD: on_card} | ({OFF_CARD: off_card} if len(off_card) < len(lines) else {})
    found = [(name, method, subset) for name, subset in shared.items() for method in run.steered()]
    fits = {name: _divided(lines, info.fit.languages) for name, info in run.manifest.methods.items() if info.fit}
    for side, name in enumerate((IN_FIT, OUT_OF_FIT)):
        found += [(name, method, sides[side]) for method, sides in fits.items()]
    for name, method, subset in found:
        if own := subset.of(method):
            yield own.noting(subset=name, variant=method)


def _loss(lines: Lines) -> Estimate:
    return gain(lines.of(SOURCE), "correct")


def _why_no_share(lines: Lines) -> str | None:
    low = lines.once(_loss).low
    if low is not None and low > 0:
        return None
    return NO_LOSS if lines.of(SOURCE) else NO_SOURCE


def _won_back(lines: Lines) -> Estimate:
    if _why_no_share(lines):
        return Estimate()
    paired = lines.where(lines.has(SOURCE))
    gains, losses = 100 * differences(paired, "correct"), differences(paired.of(SOURCE), "correct")
    if lines.keys["variant"] in lines.run.manifest.prompted:
        added = 100 * differences(paired.of(SOURCE_PROMPTED).against(SOURCE), "correct")
        # Where examples harm the source question, taking that off would credit a gain that nobody saw.
        gains -= added * (added.sum() > 0)
    return ratio_interval(gains.tolist(), losses.tolist(), paired.groups)


def _turned(lines: Lines, *, right: bool) -> float | None:
    """Gives the percent of right base answers that the method breaks, or without `right`, of wrong ones it fixes."""
    return percent(lines.where(lines.before["correct"] == right)["correct"] != right)


ranking = Spec(
    "Methods by the share of the loss won back",
    ranking_note(_SUBSETS),
    rows=lambda run: run.scored,
    only=lambda lines: not lines.run.only_tuning,
    by=[Group(keys("subset", "variant"), _subsets)],
    statistics=[
        N,
        percent_of("correct", "Correct"),
        interval("won_back", "Won back %", ".1f", _won_back),
        CORRECT_GAIN,
        value("breaks", "Breaks %", ".1f", lambda lines: _turned(lines, right=True)),
        value("fixes", "Fixes %", ".1f", lambda lines: _turned(lines, right=False)),
        *COSTS,
        value("base_correct", "Base correct", ".1f", lambda lines: percent(lines.before["correct"])),
        count("n_loss", "n with source", lambda lines: len(lines.of(SOURCE))),
        interval("loss", "Loss", "+.1f", lambda lines: lines.once(_loss)),
        optional(words("no_share", "No share because", _why_no_share)),
    ],
    # Methods are ranked by the share won back, and by their gain where there is no share.
    rank=lambda row: (row["won_back"] is not None, row["won_back"] or 0, row["correct_gain"] or 0),
)
ranking_by_language = ranking.but(
    title=f"{ranking.title}, by language", note=ranking_note(), by=[LANGUAGE, STEERED], detail=True
)
