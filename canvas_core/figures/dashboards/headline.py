"""What a run's ranking says, in a few sentences of markup."""

from collections.abc import Iterator

from canvas_core.figures.dashboards import names
from canvas_core.figures.dashboards.runs import QuestionRun
from canvas_core.figures.dashboards.selection import CORRECT, FEWEST_QUESTIONS, Direction, direction, with_interval
from canvas_core.figures.markup.text import escape
from canvas_core.reports.scores import gain, percent
from canvas_core.study.table import TableRow
from canvas_core.tasks.questions.format import BASE, SOURCE
from canvas_core.tasks.questions.report.labelled_runs import CANVAS, RAND

# A method counts as quick up to this many times base's time.
_QUICK = 1.5
_AHEAD = {"above": "is clearly ahead of", "below": "is clearly behind", "unclear": "is not clearly ahead of"}
_BEATS = {"above": "beats", "below": "does worse than", "unclear": "does not clearly beat"}


def headline(run: QuestionRun, rows: list[TableRow], languages: str) -> list[str]:
    """`rows` are its ranking. `languages` names those of its questions, if they are not all of the run's."""
    opening = f"For {escape(run.label)}"
    if run.questions < FEWEST_QUESTIONS:
        return [f"{opening}, these are fewer than {FEWEST_QUESTIONS} source questions, which is too few to rank by."]
    said = [f"{opening}, {_loss(run, rows[0], escape(languages) or 'another language')}"]
    said += [*_best(run, rows), *_control(run, rows)]
    if not run.stored.finished:
        said.append(f"<em>The run is not finished. It has {run.progress}, which are a fair sample.</em>")
    if run.english_only:
        said.append("<em>This model’s card lists only English. It is only a contrast.</em>")
    return said


def _loss(run: QuestionRun, row: TableRow, other: str) -> str:
    if not (paired := run.scored.against(SOURCE)):
        return "the English questions were not answered, so the loss is not known and the methods go by their gain."
    source, base = (percent(paired.of(name)["correct"]) for name in (SOURCE, BASE))
    said = f"<b>{source:.0f}%</b> of the answers are right in English, and <b>{base:.0f}%</b> with {other} mixed in."
    return said + (" That is no clear loss, so the methods go by their gain." if row["won_back"] is None else "")


def _best(run: QuestionRun, rows: list[TableRow]) -> Iterator[str]:
    helping = [row for row in rows if direction(row, CORRECT.gain, run.questions) == "above"]
    if not helping:
        yield "<b>No method clearly helps</b> to get more answers right."
        return
    best, *others = rows
    verdict = "does best" if best in helping else "comes first, but its gain may be chance"
    said = f"<b>{names.in_sentence(best['variant'])} {verdict}.</b> It {_achieves(best)}{_price(best)}."
    if others and (lead := _lead(run, best["variant"], others[0]["variant"])):
        said += f" It {_AHEAD[lead[0]]} the next, {escape(names.variant(others[0]['variant']))}: {lead[1]}."
    yield said
    quick = next((row for row in helping if (row["cost"] or _QUICK + 1) <= _QUICK), None)
    if quick and (best["cost"] or 0) > _QUICK:
        name = escape(names.variant(quick["variant"]))
        yield (
            f"Of the methods that take at most {_QUICK:g} times as long as the base answer, the best is <b>{name}</b>. "
            f"It {_achieves(quick)}."
        )


def _control(run: QuestionRun, rows: list[TableRow]) -> Iterator[str]:
    for row in (row for row in rows if row["variant"] == CANVAS):
        said = f"The paper’s method, CANVAS, {_achieves(row)}."
        if lead := _lead(run, CANVAS, RAND):
            yield f"{said} <b>It {_BEATS[lead[0]]} its control</b>, a random direction: {lead[1]}."
        else:
            yield f"{said} Its control, a random direction, was not run."


def _achieves(row: TableRow) -> str:
    if row["won_back"] is None:
        return f"changes right answers by {with_interval(row, CORRECT.gain)} points"
    value, low, high = (row[f"won_back{end}"] for end in ("", "_low", "_high"))
    share = f"<b>{value:z.0f}%</b>" + ("" if low is None else f" ({low:z.0f} to {high:z.0f})")
    return f"wins back {'none of the loss: ' + share if round(value) < 0 else share + ' of the loss'}".replace("-", "−")


def _price(row: TableRow) -> str:
    said = [] if row["breaks"] is None else [f"breaks {row['breaks']:.1f}% of the right answers"]
    said += [] if row["cost"] is None else [f"takes {row['cost']:.1f} times as long as the base answer"]
    return "".join(f"{', ' if each is not said[-1] else ' and '}{each}" for each in said)


def _lead(run: QuestionRun, variant: str, against: str) -> tuple[Direction, str] | None:
    """Paired, since two methods' own intervals can overlap although one is clearly better."""
    if not (lines := run.scored.of(variant).against(against)):
        return None
    value, low, high = gain(lines, "correct")
    row = {"lead": value, "lead_low": low, "lead_high": high}
    return direction(row, "lead", len(set(lines.groups))), f"{with_interval(row, 'lead')} points in {CORRECT.noun}"
