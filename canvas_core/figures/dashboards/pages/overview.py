"""The dashboard's first page: which method works best, and whether our runs bear out the paper."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from canvas_core.figures.dashboards import comparisons, depths, names, paper, ranking
from canvas_core.figures.dashboards.claims import Evidence, Finding, findings
from canvas_core.figures.dashboards.page import Beside, Block, Chart, Page, Source, View, missing, section
from canvas_core.figures.dashboards.runs import YOURS, QuestionRun
from canvas_core.figures.dashboards.selection import (
    F1,
    FEWEST_QUESTIONS,
    by_column,
    conditions_explained,
    direction,
    source,
    stacked,
    with_interval,
)
from canvas_core.figures.markup.text import chips, counted, escape, signed
from canvas_core.reports.papers import reported
from canvas_core.reports.table import Cell, N, estimated, keys, number, table, text
from canvas_core.tasks.questions.report import anchoring, chart_tables, provenance
from canvas_core.tasks.questions.report.runs import CANVAS

_SIDES = {"above": ("▲", "as claimed"), "below": ("▼", "against the claim"), "unclear": ("○", "no clear effect")}
_VERDICTS = (
    "A claim is <b>borne out</b> if every run’s 95% interval is on its side of 0, and <b>contradicted</b> if some are "
    f"on the other side and none on its own. A run decides nothing if it has fewer than {FEWEST_QUESTIONS} source "
    "questions, or if its model’s card lists only English. A failure on small models does not refute a result on large "
    "ones."
)


def _draw(view: View) -> Iterator[Block]:
    asked = view.given.get("run")
    chosen, language, runs = ranking.choose(view)
    plain = [run for run in runs if run.plain]
    # A visitor's upload joins the charts, but does not decide what this server says of the paper.
    ours = tuple(run for run in (*runs, *view.timing_runs) if run.key != YOURS)
    uploaded = any(run.key == YOURS for run in runs)
    awaited = {YOURS, asked} - {chosen and chosen.key}
    yield from (_not_ranked(view, run) for run in view.runs if run.key in awaited)
    if chosen:
        yield section(
            "Which fix works when people mix languages?",
            "A model gets fewer answers right when a question mixes English with another language. Each method tries "
            "to win that loss back. Brackets hold 95% intervals.",
        )
        yield from ranking.blocks(chosen, language, runs, _lenders(view))
    yield from comparisons.cautioned(runs)
    codes = {code for run in plain for code in run.languages} | set(paper.languages())
    links = {names.language(code): view.link("language", language=code) for code in codes}
    yield chips(dict(sorted(links.items())), "In your language")
    if ours and not view.saved:
        yield from depths.blocks()

    tested = "this file has our own runs" if view.saved else "we on small ones"
    yield section(
        "Do our runs bear out the paper?",
        "CANVAS pulls the foreign words of a mixed question toward its English ones, inside the model. Its authors "
        f"tested it on large models, and {tested}. Its claims are in F1, and not in right answers as elsewhere "
        "on these pages. F1 is the overlap in words with the gold answer, out of 100. "
        f"{conditions_explained(plain)}{' Your upload counts in no verdict.' * uploaded}",
    )
    yield Beside(_card("reported", "The paper reports", _printed()), _card("measured", "We measure", _found(ours)))
    methods = dict.fromkeys([CANVAS, *(name for run in ours for name in run.methods)])
    method = given if (given := view.given.get("claims", CANVAS)) in methods else CANVAS
    if len(methods) > 1 and not view.saved:
        yield chips({names.variant(name): view.link(claims=name) for name in methods}, "Put the claims to")
    yield _claims(ours, method)

    none = missing("Nothing is measured yet.")
    yield section("What steering gains in F1", "The paper’s figures and ours stand side by side, never mixed.")
    yield Beside(paper.gain_by_model(), comparisons.gain_by_run(plain, F1, "Our runs") if plain else none)
    yield section("Where a mixed question anchors", "Anchor bias says which language the model’s states are nearer to.")
    yield Beside(paper.bias_by_model(), comparisons.bias_by_run(plain, "Our runs") if plain else none)
    if every := [*view.runs, *view.timing_runs]:
        counts = (len(run.stored.records) for run in every)
        about = "An unfinished run is a random sample of whole questions, with the held-out ones first."
        yield Chart("runs", "The runs", source(every, counts), stacked(every, provenance.runs), caption=about)


def _not_ranked(view: View, run: QuestionRun) -> str:
    """Says why a visitor's upload, or the run that the address names, is not in the ranking, and where it is."""
    name = "Your upload" if run.key == YOURS else escape(run.label)
    why = ranking.why_unranked(run)
    address = escape(view.link("models" if why else "overview", run=run.key))
    if not why:
        return missing(f'{name} is not in the ranking below. <a href="{address}">Rank the methods on it.</a>')
    return missing(
        f"{name} is left out of the ranking. {why}"
        + f' <a href="{address}">See what it does show.</a>' * bool(run.answered)
    )


def _lenders(view: View) -> tuple[QuestionRun, ...]:
    """The runs whose times may stand in for those that another lacks."""
    return tuple(run for run in (*view.timing_runs, *view.runs) if run.key != YOURS)


def _card(kind: str, title: str, sentences: Iterator[str]) -> str:
    body = "".join(f"<p>{sentence}</p>" for sentence in sentences)
    return f'<section class="framed findings {kind}"><span class="kind">{title}</span>{body}</section>'


def _printed() -> Iterator[str]:
    changes = [row["value"] for row in paper.gains() if row["variant"] == "canvas"]
    yield (
        f"CANVAS raises F1 on <b>{sum(change > 0 for change in changes)} of {len(changes)} models</b>, by "
        f"{min(changes):.1f} to {max(changes):.1f} points and by <b>{fmean(changes):.1f}</b> on average."
    )
    frames = reported("canvas", 1)
    f1 = [frames.value(model="all", measure="f1", variant="source")]
    f1 += [frames.value(model="all", measure="f1", condition=frame) for frame in ("gf-src", "gf-tgt")]
    yield (
        f"Mixing costs accuracy. F1 falls from <b>{f1[0]}</b> in English to <b>{f1[1]}</b> with foreign words, and to "
        f"<b>{f1[2]}</b> with foreign grammar."
    )
    bias = [frames.value(model="all", measure="anchor_bias", condition=frame) for frame in ("gf-src", "gf-tgt")]
    yield (
        f"A question anchors to the language of its grammar: anchor bias is <b>{signed(bias[0])}</b> with English "
        f"grammar, and <b>{signed(bias[1])}</b> with the other language’s."
    )


def _found(runs: Sequence[QuestionRun]) -> Iterator[str]:
    small = [run for run in runs if run.plain and run.questions < FEWEST_QUESTIONS]
    large = [run for run in runs if run.plain and run not in small]
    plain = [run for run in large if not run.english_only]
    totals = {run: row for run in large for row in run.rows(chart_tables.total_gains, variant=CANVAS)}

    if counting := [run for run in plain if run in totals]:
        sides = [direction(totals[run], F1.gain, run.questions) for run in counting]
        phrases = {"above": "raises {} in", "below": "lowers {} in", "unclear": "has no clear effect on {} in"}
        first, *rest = [(phrases[side], sides.count(side)) for side in phrases if side in sides]
        opening = f"<b>{first[0].format('F1')} {first[1]} of {counted(len(counting), 'run')}</b>"
        tally = names.listed([opening, *(f"{phrase.format('it')} {count}" for phrase, count in rest)])
        change = with_interval(totals[counting[0]], F1.gain)
        yield f"CANVAS {tally}. For {escape(counting[0].label)}, the change in F1 is {change} points."
    for run in [run for run in plain if run.anchors == "matched"][:1]:
        if effect := by_column(run.rows(anchoring.frame_effect), "measure"):
            whole, equal = effect["anchor bias"][0], effect["anchor bias, equal ρ"][0]
            said = (
                f"For {escape(run.label)}, English grammar shifts anchor bias by {with_interval(whole, 'effect', 2)}."
            )
            if equal["effect"] is not None:
                held = with_interval(equal, "effect", 2)
                said += f" Between questions with an equal share of English tokens, the shift is {held}."
            yield said
    if small:
        labels = escape(names.listed([run.label for run in small]))
        yield f"Too small to count, with fewer than {FEWEST_QUESTIONS} source questions: {labels}."
    elif not large:
        yield "Nothing yet: no run bears on these claims."
    for run in [run for run in totals if run.english_only][:1]:
        yield (
            f"<em>For contrast, on a model whose card lists only English: for {escape(run.label)}, the change in F1 is "
            f"{with_interval(totals[run], F1.gain)} points. Such runs count in no verdict.</em>"
        )


def _claims(runs: tuple[QuestionRun, ...], method: str) -> Chart:
    found = findings(runs, method)
    rows = (row for each in found for row in _lines(each))
    texts = [text(name, name.capitalize()) for name in ("statement", "measure", "verdict")]
    columns = [*keys("claim", "run"), *texts, N, *estimated("value", "Value", "+.3f"), number("counts", "Counts")]
    data = table("Claims", "", columns, rows)
    counts = (len(run.answered) for run in runs)
    origin = source(runs, counts) if runs else Source("measured", "no run", "no model", "0 rows")
    listed = f'<p class="caption">{_VERDICTS}</p><ul class="claims">{"".join(map(_claim, found))}</ul>'
    return Chart("claims", "Claim by claim", origin, data, markup=listed)


def _lines(finding: Finding) -> Iterator[list[Cell]]:
    claim = finding.claim
    said = (claim.statement, claim.measure, finding.verdict)
    for each in finding.evidence:
        yield [claim.key, each.on, *said, each.n, each.value, each.low, each.high, int(each.decides)]
    if not finding.evidence:
        yield [claim.key, None, *said, *[None] * 5]


def _claim(finding: Finding) -> str:
    claim, verdict = finding.claim, finding.verdict
    evidence = "".join(_evidence(each, claim.digits) for each in finding.evidence)
    return (
        f'<li id="claim-{claim.key}"><div><h4>{escape(claim.statement)}</h4><p>{escape(claim.measure)}</p>'
        f"<p>Reported by the paper: {claim.printed}</p></div>"
        f'<strong class="outcome {verdict.split()[0]}">{verdict}</strong><div>{evidence}</div></li>'
    )


def _evidence(each: Evidence, digits: int) -> str:
    sign, meaning = (
        _SIDES[each.side] if each.decides else ("–", "English-only contrast" if each.contrast else "too few to count")
    )
    side = each.side if each.decides else "unclear"
    figure = with_interval({"": each.value, "_low": each.low, "_high": each.high}, "", digits)
    return (
        f'<p class="evidence"><i class="{side}" role="img" aria-label="{meaning}" title="{meaning}">{sign}</i>'
        f"<span>{escape(each.on)}, n = {each.n:,}{'' if each.decides else f' ({meaning})'}</span>"
        f"<span>{figure}</span></p>"
    )


PAGE = Page(key="overview", title="Overview", order=10, draw=_draw)
