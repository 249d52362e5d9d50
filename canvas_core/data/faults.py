"""What can be wrong with a row, the rules that find it, and what a run does about it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import regex

from canvas_core.data.answer_columns import has_unknown_type
from canvas_core.data.rows import Row
from canvas_core.tagging.catalogue import language

WORD_ORDER_PROBES = ("src-tgt-order", "tgt-src-order")

NOT_RUN, NO_TARGET, NOT_SCORED, KEPT = "not run", "target question unused", "not scored", "kept"


class Fault(NamedTuple):
    meaning: str
    effect: str


FAULTS = {
    "no-question": Fault("the question is empty", NOT_RUN),
    "no-words": Fault("the question has no letters", NOT_RUN),
    "refused": Fault("too long, or not a usable request", NOT_RUN),
    "wrong-language": Fault("target question in another language", NO_TARGET),
    "stray-script": Fault("target question has a third script", NO_TARGET),
    "no-answer": Fault("no gold answer, unlike other rows", NOT_SCORED),
    "no-counterpart": Fault("lacks a counterpart that others have", KEPT),
    "unknown-type": Fault("an unknown answer_type, so the gold answer decides it", KEPT),
    "ambiguous-date": Fault("gold date that may be two days, compared as written", KEPT),
    "not-mixed": Fault("the question equals a counterpart", KEPT),
}

_MOST_LISTED = 10
_LETTER = regex.compile(r"\p{L}")
_NUMERIC_DATE = regex.compile(r"[\d/\-]{8,10}")
_NOT_WORD = regex.compile(r"[^\p{L}\p{M}\p{N}]")


def find_faults(rows: Sequence[Row], source: str, mistranslated: Collection[str] = ()) -> dict[str, tuple[str, ...]]:
    """The faults of each row that has any, by its id."""
    given = {name for name in ("answers", "source_question", "target_question") if any(getattr(r, name) for r in rows)}
    found = ((row.id, tuple(_faults(row, source, given, row.id in mistranslated))) for row in rows)
    return {row_id: faults for row_id, faults in found if faults}


def places_by_fault(faults: Mapping[str, Sequence[str]], places: Mapping[str, str]) -> dict[str, list[str]]:
    """Gives, for each fault, the places in the file that have it. Both arguments are by row id."""
    found: dict[str, list[str]] = {}
    for row_id, place in places.items():
        for fault in faults.get(row_id, ()):
            found.setdefault(fault, []).append(place)
    return found


def listed(places: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(places))
    more = len(distinct) - _MOST_LISTED
    return ", ".join(distinct[:_MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")


def usable_part(row: Row, faults: Sequence[str]) -> Row | None:
    """The row without what its faults spoil; None if nothing is left."""
    effects = {FAULTS[fault].effect for fault in faults}
    if NOT_RUN in effects:
        return None
    return replace(row, target_question=None) if NO_TARGET in effects else row


def _faults(row: Row, source: str, given: set[str], mistranslated: bool) -> Iterator[str]:
    if not _LETTER.search(row.question):
        yield "no-words" if row.question else "no-question"
        return
    scripts = language(row.language).scripts if row.language else ()
    if row.target_question and mistranslated:
        yield "wrong-language"
    elif row.target_question and scripts:
        # Names and symbols come in Latin and Greek letters, or are copied from the source question.
        foreign = _letters_outside(("Latin", "Greek", "Common", *scripts, *language(source).scripts))
        if set(foreign.findall(row.target_question)) - set(row.source_question or ""):
            yield "stray-script"
    missing = {name for name in given if not getattr(row, name)}
    if "answers" in missing:
        yield "no-answer"
    if missing - {"answers"}:
        yield "no-counterpart"
    if has_unknown_type(row.columns):
        yield "unknown-type"
    if any(map(_NUMERIC_DATE.fullmatch, row.answers)) and row.gold(source).is_ambiguous_date:
        yield "ambiguous-date"
    if _bare(row.question) in (_bare(row.source_question), _bare(row.target_question)):
        yield "not-mixed"


@cache
def _letters_outside(scripts: tuple[str, ...]) -> regex.Pattern[str]:
    listed = "".join(rf"\p{{Script={script}}}" for script in scripts)
    return regex.compile(rf"[\p{{L}}--[{listed}]]", regex.V1)


def _bare(text: str | None) -> str:
    return _NOT_WORD.sub("", text or "").casefold()
