"""The ranking that opens the overview: which method wins back most of what mixing loses, in charts and in words."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial

from canvas_core.figures.dashboards import charts, comparisons, looks, names
from canvas_core.figures.dashboards.page import Beside, Block, Chart, Source, View, missing
from canvas_core.figures.dashboards.runs import QuestionRun
from canvas_core.figures.dashboards.selection import (
    CORRECT,
    FEWEST_QUESTIONS,
    Direction,
    by_column,
    choose_rows,
    direction,
    no_change,
    scored_source,
    stacked,
    with_interval,
)
from canvas_core.figures.markup.text import counted, escape, signed
from canvas_core.methods.catalogue import BUILT_IN
from canvas_core.reports.scores import gain, percent
from canvas_core.reports.spec import Builder
from canvas_core.reports.table import Table, TableRow
from canvas_core.tasks.questions.format import BASE, SOURCE
from canvas_core.tasks.questions.report import chart_tables, gains
from canvas_core.tasks.questions.report.ranking import OFF_CARD, ON_CARD, card_sides
from canvas_core.tasks.questions.report.runs import ALL, CANVAS, RAND

_SHARE_AXIS = "Loss won back, %"
_CARD = {ON_CARD: "Those on the model’s card", OFF_CARD: "Those not on its card"}
_TYPED = "cmu-qa"
_SEEN_IN_TRIALS = {"everyday": "Many", "mintaka": "Many", _TYPED: "Up to 120"}
_PARTS = {"language": "Language", "length": "Length", "rest": "The rest"}


def why_unranked(run: QuestionRun) -> str:
    """Says why the methods cannot be ranked on a run, or nothing if they can."""
    if not run.answered:
        return "None of its rows has been answered."
    if not (run.scored and run.steered()):
        return no_change([run])
    if run.manifest.settings.source != "en":
        return "Its source language is not English."
    return "" if run.ranks_methods else "It is a sweep, a control, or a run on the tuning questions alone."


def choose(view: View) -> tuple[QuestionRun | None, str, list[QuestionRun]]:
    """The run to rank on, its languages, and all runs.

    The default is the run that the visitor last looked at, and at first one on questions that people typed.
    """
    able = [run for run in view.runs if not why_unranked(run)]
    if not able:
        return None, ALL, choose_rows(view)
    last = max(able, key=lambda run: (run.key == view.given.get("run"), run.manifest.data.name == _TYPED))
    data = view.choose("data", "Questions from", {run.data: run.data for run in able}, last.data)
    models = {run.model: run for run in able if run.data == data}
    labels = {name: name + " (English only)" * run.english_only for name, run in models.items()}
    chosen = models[view.choose("model", "Model", labels, last.model)]
    cards = _CARD if all(card_sides(chosen, chosen.scored)) else {}
    each = {code: names.language(code) for code in sorted(chosen.languages, key=names.language)}
    language = view.choose("language", "Languages", {ALL: "All"} | cards | each)
    view.given["run"] = chosen.key  # for the links to other pages
    runs = choose_rows(view)
    return next(run for run in runs if run.key == chosen.key), language, runs


def blocks(
    run: QuestionRun, language: str, runs: Sequence[QuestionRun], lenders: tuple[QuestionRun, ...]
) -> Iterator[Block]:
    part, builder = _in(run, language), _with_times_of(lenders)
    table = part.of(builder)
    if not (rows := table.records()):
        yield missing(no_change([part]))
        return
    where = _in_words(part, language)
    origin = _source([part], where)
    said = [*part.remembered((headline, builder), lambda: headline(part, rows, where)), *_reservations(run)]
    sentences = "".join(f"<p>{sentence}</p>" for sentence in said)
    yield Beside(
        '<section class="framed findings measured" id="headline">'
        f'<span class="kind">In short</span>{sentences}</section>',
        _ranked(table, origin, lenders),
    )
    about = Chart("methods", "What each method does", origin, table, markup=_described(part, rows))
    yield Beside(about, _split(part, rows, origin))
    alike = [_in(each, language) for each in runs if each.ranks_methods and each.data == run.data]
    if len(alike := [each for each in alike if each.of(builder).rows]) > 1:
        yield _across_models(rows, alike, stacked(alike, builder), language)


@lru_cache(maxsize=8)
def _with_times_of(lenders: tuple[QuestionRun, ...]) -> Builder:
    """Gives the ranking with times borrowed from `lenders`. It is cached, since a run keeps its tables by builder."""
    return partial(chart_tables.total_ranking, others=lenders)


def _reservations(run: QuestionRun) -> Iterator[str]:
    if run.manifest.methods and not run.whose and (seen := _SEEN_IN_TRIALS.get(run.manifest.data.name)):
        yield f"<em>{seen} of these questions were seen while the methods were designed.</em>"
    behind = {variant: run.manifest.method_behind(variant) for variant in run.steered()}
    if earlier := [
        names.variant(variant)
        for variant, (name, version) in behind.items()
        if version and name in BUILT_IN and version < BUILT_IN[name].version
    ]:
        yield f"<em>This run has an earlier version than today’s of {escape(names.listed(earlier))}.</em>"


def _in(run: QuestionRun, language: str) -> QuestionRun:
    if language in _CARD:
        return run.by_card(listed=language == ON_CARD)
    return run if language == ALL else run.in_language(language)


def _in_words(part: QuestionRun, language: str) -> str:
    return "" if language == ALL else names.listed(sorted(map(names.language, part.languages)), "or")


def _source(parts: Sequence[QuestionRun], where: str) -> Source:
    """Gives a chart's source with its languages named, since a saved picture has no filters beside it."""
    found = scored_source(parts)
    return replace(found, origin=f"{found.origin}, in {where}") if where else found


def _measure(rows: Sequence[TableRow]) -> tuple[str, str]:
    """The column to draw, and its axis."""
    shared = all(row["won_back"] is not None for row in rows)
    return ("won_back", _SHARE_AXIS) if shared else (CORRECT.gain, CORRECT.gain_axis)


def _ranked(table: Table, origin: Source, lenders: Sequence[QuestionRun]) -> Chart:
    rows = table.records()
    value, axis = _measure(rows)
    lines = {}
    for row in rows:
        price = [] if row["breaks"] is None else [f"breaks {row['breaks']:.1f}%"]
        price += [] if row["cost"] is None else [f"{row['cost']:.1f}× time"]
        label = "\n".join(filter(None, [names.in_ranking(row["variant"]), " · ".join(price)]))
        figure = f"{row[value]:z.0f}%".replace("-", "−") if value == "won_back" else signed(row[value], 1)
        lines[looks.variant(row["variant"])] = row | {"label": label, "figure": figure}
    about = [comparisons.INTERVALS]
    if value == "won_back":
        about.append("At 0 a method does nothing, and at 100 a mixed question does as well as the English one.")
    about.append("“Breaks” is the share of right answers that it makes wrong.")
    if timed := sorted({row["timed"] for row in rows} - {0}):
        count = " to ".join(dict.fromkeys([f"{timed[0]:,}", f"{timed[-1]:,}"]))
        about.append(f"Time is against the base answer’s, on {count} questions that were each asked alone.")
        if lent := [run.data for run in lenders if any(row.get("timed_in") == run.key for row in rows)]:
            about.append(f"The times are from another run of this model, on {escape(names.listed(lent))}.")
    else:
        about.append("None of these rows was timed.")
    title = "The loss that each wins back" if value == "won_back" else "What each method gains"
    drawn = charts.ranking(lines, "label", value, axis, "figure")
    return Chart("ranking", title, origin, table, drawn, " ".join(about))


def _described(run: QuestionRun, rows: Sequence[TableRow]) -> str:
    def line(row: TableRow) -> str:
        summary = names.summary(row["variant"], run.manifest.settings.recommender)
        return (
            f"<li><h4>{escape(names.in_ranking(row['variant']))}</h4><span><b>{row['correct']:.1f}%</b> right, "
            f"{signed(row[CORRECT.gain], 1)}</span><p>{escape(summary)}</p></li>"
        )

    base = (
        f"<p>With no method, <b>{rows[0]['base_correct']:.1f}%</b> of {counted(rows[0]['n'], 'answer')} are right.</p>"
    )
    return f'<div class="methods">{base}<ol>{"".join(map(line, rows))}</ol></div>'


def _across_models(order: Sequence[TableRow], runs: Sequence[QuestionRun], table: Table, language: str) -> Chart:
    value, axis = _measure(table.records())
    by_method = by_column(table.records(), "variant")
    models = {run.key: run.model for run in runs}
    rows = [
        row | {"method": names.variant(name), "model": models[row["run"]]}
        for name in dict.fromkeys([*(row["variant"] for row in order), *by_method])
        for row in by_method[name]
    ]
    figure = charts.heat_map(rows, "method", "model", value, axis, specification="+z.0f", columns=models.values())
    # The cells have their figures, and a phone has no room for a scale beside them.
    figure["data"][0]["showscale"] = False
    figure["layout"]["xaxis"]["title"]["text"] = axis
    figure["layout"]["height"] += 50
    about = f"{comparisons.STARS} A blank is a method that was not run on that model.{comparisons.recommenders(runs)}"
    if contrasts := [run.model for run in runs if run.english_only]:
        about += f" The card of {escape(names.listed(contrasts))} lists only English."
    cards = {ON_CARD: "the languages on each model’s card", OFF_CARD: "the languages not on each model’s card"}
    where = cards.get(language) or _in_words(runs[0], language)
    return Chart("ranking-by-model", "Does it hold on other models?", _source(runs, where), table, figure, about)


def _split(run: QuestionRun, order: Sequence[TableRow], origin: Source) -> Chart | str:
    if run.manifest.settings.by_likelihood:
        return missing("Each answer is the likeliest of its row’s options, so no gain comes from language or length.")
    table = run.of(gains.gain_split)
    by_method = {row["variant"]: row for row in table.records() if row["correct_gain_rest"] is not None}
    if not by_method:
        return missing(comparisons.NO_LANGUAGES)
    rows = [by_method[row["variant"]] for row in order if row["variant"] in by_method]
    series = {
        label: [
            {"method": names.variant(row["variant"]), "n": row["n"]}
            | {f"part{end}": row[f"correct_gain_{part}{end}"] for end in ("", "_low", "_high")}
            for row in rows
        ]
        for part, label in _PARTS.items()
    }
    about = (
        "The three parts add up to the gain. <b>Language</b>: the wrong answer was in another language, as 黑色 for "
        "“black”. <b>Length</b>: it was cut off, or the right one is much longer, which gives it more chances to "
        f"name the gold one. <b>The rest</b> is the best sign of understanding. {comparisons.INTERVALS}"
    )
    figure = charts.intervals(series, "method", "part", "Gain, points")
    return Chart("gain-split", "Where each gain comes from", origin, table, figure, about)


# A method counts as quick up to this many times base's time.
_QUICK = 1.5
_AHEAD = {"above": "is clearly ahead of", "below": "is clearly behind", "unclear": "is not clearly ahead of"}
_BEATS = {"above": "beats", "below": "does worse than", "unclear": "does not clearly beat"}


def headline(run: QuestionRun, rows: list[TableRow], languages: str) -> list[str]:
    """Sums up a run's ranking `rows` in sentences. `languages` names its questions' languages, unless it has all."""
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
        untimed = [names.variant(row["variant"]) for row in helping[: helping.index(quick)] if row["cost"] is None]
        caveat = f" Ahead of it, but not timed: {escape(names.listed(untimed))}." if untimed else ""
        yield (
            f"Of the methods that take at most {_QUICK:g} times as long as the base answer, the best is <b>{name}</b>. "
            f"It {_achieves(quick)}.{caveat}"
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
    """Gives one variant's lead over another on the same rows. Their own intervals can overlap though one is better."""
    if not (lines := run.scored.of(variant).against(against)):
        return None
    value, low, high = gain(lines, "correct")
    row = {"lead": value, "lead_low": low, "lead_high": high}
    return direction(row, "lead", len(set(lines.groups))), f"{with_interval(row, 'lead')} points in {CORRECT.noun}"
