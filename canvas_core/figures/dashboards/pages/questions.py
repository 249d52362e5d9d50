"""A run's questions one by one, with their answers and curves."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

import platformdirs

from canvas_core.data.faults import FAULTS, usable_part
from canvas_core.data.question_file import read_question_file
from canvas_core.data.rows import Row
from canvas_core.errors import InputError
from canvas_core.figures.dashboards import layers, names
from canvas_core.figures.dashboards.page import Beside, Block, Chart, Page, View, missing
from canvas_core.figures.dashboards.runs import QuestionRun
from canvas_core.figures.dashboards.selection import (
    choose_method,
    choose_run,
    featured,
    no_anchors,
    offered,
    source,
    steered,
)
from canvas_core.figures.markup.text import counted, escape, signed
from canvas_core.figures.markup.tokens import direction
from canvas_core.methods.catalogue import BUILT_IN
from canvas_core.reports.table import Table, keys, number, table, text
from canvas_core.tasks.questions.format import BASE, RECOMMENDED, Record
from canvas_core.tasks.questions.report.runs import ALL, CANVAS, FRAMES, UNKNOWN, LabelledRun

log = logging.getLogger(__name__)

VARIABLE = "CANVAS_CODEMIXQA"

_Outcomes = dict[str, tuple[str, Callable[[Record], bool]]]
_PAGE_ROWS = 20
_TURNS = {"fixed": False, "broken": True}  # whether base was right


def row_of(record: Record) -> Row | None:
    """Gives a record's question as it was run, without any counterpart that the run set aside, or None if unknown."""
    if texts := record.texts:
        row = Row(record.id, texts.question, texts.source_question, texts.target_question, texts.gold, record.language)
    elif (row := _published().get(record.id)) is None:  # type: ignore[assignment]
        return None
    return usable_part(row, [fault for fault in record.faults if fault in FAULTS]) or row


@cache
def _published() -> dict[str, Row]:
    """Reads CodeMixQA's rows by id, if its file is on this machine already. It is never downloaded here."""
    given = os.environ.get(VARIABLE)
    path = Path(given).expanduser() if given else platformdirs.user_cache_path("canvas-lab") / "pairs_with_tgt.jsonl"
    try:
        return {row.id: row for row in read_question_file(path).rows} if given or path.exists() else {}
    except InputError as error:
        log.warning("The results are shown without CodeMixQA's questions. %s", error)
        return {}


class _Entry(NamedTuple):
    record: Record
    row: Row | None
    asked: str = ""  # this and each variant's answer are folded, for the search
    said: Mapping[str, str] = {}

    def holds(self, word: str, variants: Sequence[str]) -> bool:
        return word in self.asked or any(word in self.said.get(name, "") for name in variants)


def _outcomes(method: str, label: str, variants: Sequence[str]) -> _Outcomes:
    """Gives the outcome filter's options by their keys in the address. The chosen method's are "fixed" and "broken"."""
    outcomes: _Outcomes = {ALL: ("Any", lambda record: True)}
    for key, variant, name in (("", method, label), ("recommended-", RECOMMENDED, names.variant(RECOMMENDED))):
        if variant in variants:
            outcomes[f"{key}fixed"] = f"{name} fixed it", partial(layers.went, variant, False)
            outcomes[f"{key}broken"] = f"{name} broke it", partial(layers.went, variant, True)
    return outcomes | {"other-language": ("Base is in another language", _in_another_language)}


def _in_another_language(record: Record) -> bool:
    return bool(record.answers[BASE].other_language)


def _draw(view: View) -> Iterator[Block]:
    run, _ = choose_run(view)
    entries, method = run.of(_stored_entries if view.saved else _entries), choose_method(view, run)
    every, shown = ([BASE, *offered(each)] for each in (steered([run]), featured([run], method)))
    # In a saved file the method can change without a new drawing.
    label = "The method" if view.saved and len(run.methods) > 1 else names.variant(method)
    outcomes = _outcomes(method, label, shown)
    languages = {code: names.language(code) for code in sorted(run.languages, key=names.language)}
    conditions = sorted({name or UNKNOWN for name in run.conditions})
    language = view.choose("language", "Language", {ALL: "All"} | languages)
    condition = view.choose("condition", "Condition", {name: names.condition(name) for name in (ALL, *conditions)})
    _, wanted = outcomes[view.choose("outcome", "Outcome", {name: label for name, (label, _) in outcomes.items()})]
    words = _folded(view.search("search", "Search")).split()
    found = [
        entry
        for entry in entries
        if language in (ALL, entry.record.language or UNKNOWN)
        and condition in (ALL, entry.record.condition or UNKNOWN)
        and wanted(entry.record)
        and all(entry.holds(word, shown) for word in words)
    ]

    if left_out := _left_out(view, run, found):
        yield missing(left_out)
    if key := view.given.get("row"):
        opened = next((entry for entry in run.whole.of(_entries) if entry.record.id == key), None)
        yield _opened(view, run, opened, method) if opened else missing(f"This run has no row “{escape(key[:80])}”.")
    if found:
        title = f"{len(found):,} of {counted(len(entries), 'question')}"
        data = partial(_table, found, every)
        markup = _whole_list(run, found, every, outcomes) if view.saved else _list(view, found, shown)
        about = "The CSV has every question, whatever the filters." if view.saved else ""
        yield Chart("questions", title, source([run], [len(found)]), data, caption=about, markup=markup)
    else:
        yield missing("No question matches these filters.")


def _left_out(view: View, run: QuestionRun, found: Sequence[_Entry]) -> str:
    """Which texts the list lacks, and how to get them if there is a way."""
    data, said = run.manifest.data, []
    if any(entry.row is None for entry in found):
        said.append("This run stores no questions or gold answers.")
        if data.name == "codemixqa" and not view.saved:
            said.append(
                "They appear here if the server starts with CodeMixQA’s file in its cache, or with the file’s path in "
                f"<code>{VARIABLE}</code>."
            )
    if not data.stores_answers:
        said.append("The model’s answers were scored but not kept. Each shows as a code, which equal answers share.")
    return " ".join(said)


def _entries(runs: Sequence[LabelledRun]) -> list[_Entry]:
    entries, variants = [], [BASE, *offered(runs[0].steered())]
    for record in runs[0].records_of(runs[0].answered):
        row = row_of(record)
        asked = [row.question, row.source_question or "", *row.answers] if row else []
        said = {name: _folded(record.answers[name].text) for name in variants if name in record.answers}
        entries.append(_Entry(record, row, _folded("\n".join([record.id, *asked])), said))
    return entries


def _stored_entries(runs: Sequence[LabelledRun]) -> list[_Entry]:
    """Gives the entries for a saved file. That is passed on, so it holds no text that the run left out."""
    return [_Entry(record, row_of(record) if record.texts else None) for record in runs[0].records_of(runs[0].answered)]


def _folded(words: str) -> str:
    return normalize("NFKC", words).casefold()


def _list(view: View, found: Sequence[_Entry], variants: Sequence[str]) -> str:
    pages = -(-len(found) // _PAGE_ROWS)
    given = view.given.get("at", "")
    at = min(max(1, int(given) if given.isdecimal() and len(given) < 9 else 1), pages)
    lines = []
    for record, row, *_ in found[(at - 1) * _PAGE_ROWS : at * _PAGE_ROWS]:
        link = f'<a href="{escape(view.link(row=record.id))}">{_question(record, row)}</a>'
        current = str(record.id == view.given.get("row")).lower()
        lines.append(f'<li aria-current="{current}">{_line(record, row, link, variants)}</li>')
    before, after = (
        f'<a href="{escape(view.link(at=str(to), row=None))}">{label}</a>' if 1 <= to <= pages else "<span></span>"
        for to, label in ((at - 1, "← Previous"), (at + 1, "Next →"))
    )
    paging = f'<p class="paging">{before}<span>Page {at:,} of {pages:,}</span>{after}</p>'
    return f'{paging}<ol class="questions">{"".join(lines)}</ol>'


def _whole_list(run: QuestionRun, found: Sequence[_Entry], variants: Sequence[str], outcomes: _Outcomes) -> str:
    """Every row with the values of its filters, for the script of a saved file to filter and page.

    It has every variant's answer. The script keeps those at the places in `data-shown`, and the chosen method's.
    """
    usual = [str(at) for at, name in enumerate(variants) if name == BASE or name in featured([run], CANVAS)]
    places = " ".join(str(variants.index(name)) for name in run.methods)

    def tokens(record: Record) -> Iterator[str]:
        yield from (name for name, (_, holds) in outcomes.items() if name not in _TURNS and holds(record))
        for at, variant in enumerate(variants):
            yield from (f"{turn}-{at}" for turn, before in _TURNS.items() if layers.went(variant, before, record))

    lines = (
        f'<li data-id="{escape(record.id)}" data-language="{escape(record.language or UNKNOWN)}" '
        f'data-condition="{escape(record.condition or UNKNOWN)}" '
        f'data-outcome="{" ".join(tokens(record))}">'
        f"{_line(record, row, _question(record, row), variants)}</li>"
        for record, row, *_ in found
    )
    about = f'data-rows="{_PAGE_ROWS}" data-shown="{" ".join(usual)}" data-methods="{places}"'
    return f'<p class="paging"></p><ol class="questions" {about}>{"".join(lines)}</ol>'


def _line(record: Record, row: Row | None, asked: str, variants: Sequence[str]) -> str:
    gold = f" · gold: <bdi>{escape(row.answers[0])}</bdi>" if row and row.answers else ""
    answers = "".join(_answer(record, name) if name in record.answers else "<div></div>" for name in variants)
    return f"<div>{asked}<small>{_about(record)}{gold}</small></div>{answers}"


def _question(record: Record, row: Row | None) -> str:
    asked = row.question if row else record.id
    # The grammar decides the direction, however long the other language's words are.
    framing = row.source_question if row and record.condition == FRAMES[0] else None
    return f'<bdi dir="{direction(framing or asked)}">{escape(asked)}</bdi>'


def _about(record: Record) -> str:
    return escape(f"{names.language(record.language or UNKNOWN)} · {names.condition(record.condition or UNKNOWN)}")


def _answer(record: Record, variant: str) -> str:
    reply = record.answers[variant]
    mark = {None: "", True: '<i class="above">✓ right</i>', False: '<i class="below">✗ wrong</i>'}[reply.correct]
    if reply.judged is not None:
        mark += f" · judged {'right' if reply.judged else 'wrong'}"
    if reply.other_language:
        mark += " · in another language"
    said = escape(reply.text) + ("…" if reply.finish == "length" else "")
    return f'<div class="reply"><small>{escape(names.variant(variant))} {mark}</small><bdi>{said}</bdi></div>'


def _opened(view: View, run: QuestionRun, entry: _Entry, method: str) -> Beside:
    record, row, *_ = entry
    facts = [_about(record)]
    if (reply := record.answers.get(CANVAS)) and reply.alpha is not None:
        facts.append(f"share of source tokens ρ = {record.rho or 0:.2f}")
        facts.append(f"lean to the source γ = {signed(reply.gamma or 0, 3)}")
        facts.append(f"CANVAS’s strength α = {reply.alpha:.2f}")
    if row and row.answers:
        facts.append(f"gold: <bdi>{escape(row.answers[0])}</bdi>")
    answers = "".join(_answer(record, name) for name in record.answers if name not in run.manifest.swept)
    card = (
        f'<section class="framed opened" data-reveal><header><h3>{_question(record, row)}</h3>'
        f'<a href="{escape(view.link(row=None))}">Close</a></header><p class="hint">{" · ".join(facts)}</p>'
        f'<div class="replies">{answers}</div>{_live_link(view, run, row, method)}</section>'
    )
    if not record.placements:
        unmixed = "This question is in one language and has no counterparts, so it has no curves."
        return Beside(card, missing(no_anchors([run], unmixed)))
    return Beside(card, layers.row_curves(run, record, "curves", "Layer by layer", featured([run], method)))


def _live_link(view: View, run: QuestionRun, row: Row | None, method: str) -> str:
    if row is None or view.live_address is None:
        return ""
    try:
        request = row.request(run.manifest.settings).but(gold=next(iter(row.answers), None))
    except InputError as error:
        return f'<p class="hint">{escape(str(error))}</p>'
    added = [method] if method in BUILT_IN and method != CANVAS else []
    link = f'<a class="action" href="{escape(view.live_address(request, added))}">Ask it on the live page →</a>'
    if method not in (CANVAS, *added):
        link += f'<p class="hint">The link leaves out {escape(method)}, since it can name only built-in methods.</p>'
    if view.live_model == run.manifest.model.name:
        return link
    there = f"another model, {view.live_model}" if view.live_model else "whichever model this server has"
    said = f"These answers are from {run.model}. The live page asks {there}, so its answers may differ."
    return f'{link}<p class="hint">{escape(said)}</p>'


def _table(found: Sequence[_Entry], variants: Sequence[str]) -> Table:
    def cells(record: Record, row: Row | None) -> Iterator[str | int | None]:
        yield from (record.id, record.language, record.condition)
        yield from (row.question, " | ".join(row.answers)) if row else (None, None)
        for reply in map(record.answers.get, variants):
            yield from (reply.text, None if reply.correct is None else int(reply.correct)) if reply else (None, None)

    answers = [column for name in variants for column in (text(name, name), number(f"{name}_correct", "Correct"))]
    columns = [*keys("id", "language", "condition"), text("question", "Question"), text("gold", "Gold"), *answers]
    return table("Questions", "", columns, (list(cells(record, row)) for record, row, *_ in found))


PAGE = Page(
    key="questions",
    title="Questions",
    order=40,
    draw=_draw,
    browser_filters=("method", "language", "condition", "outcome", "search"),
)
