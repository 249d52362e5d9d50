"""An audit's running totals: shares with intervals, and the worst replies. Their size does not grow with the log."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice, zip_longest
from statistics import fmean
from typing import Any

from canvas_core.audit.logs import Conversation, Log
from canvas_core.audit.replies import AuditedReply
from canvas_core.audit.report import (
    AuditReport,
    Confusion,
    Coverage,
    Figures,
    MixingCounts,
    ReplyExample,
    Share,
    Skipped,
    Summary,
)
from canvas_core.errors import InputError
from canvas_core.files.lines import BadLine
from canvas_core.reports.statistics import counted_share_interval
from canvas_core.tagging import language_name
from canvas_core.tagging.writing import Writing

# The verdicts of this many conversations may come mixed up with each other.
_INTERLEAVED = 200
_SHOWN_CHARS = 300
_FAULTS = ("wrong_language", "wrong_script", "wrong_line", "stray_letters", "english_words")
# A wrong reply of this many words is as plainly wrong as any, and the earlier in the log comes first.
_PLAINLY = 50
MOST_GROUPS = 200
NAMED_BAD_LINES = 1_000
_DIRECTIONS = {
    "none": "No switch",
    "from_english": "Out of English",
    "to_english": "Into English",
    "other": "Between other languages or scripts",
}


@dataclass(slots=True)
class Rate:
    """A share of passes. The replies of one conversation are not independent, so each one's counts are kept."""

    total: int = 0
    passed: int = 0
    # These hold (passes, verdicts): for each recent conversation, latest last, and as counts of the earlier ones.
    _open: dict[int, tuple[int, int]] = field(default_factory=dict)
    _closed: Counter[tuple[int, int]] = field(default_factory=Counter)

    def add(self, passed: bool | None, conversation: int) -> None:
        if passed is None:
            return
        passes, verdicts = self._open.pop(conversation, (0, 0))
        self.total, self.passed = self.total + 1, self.passed + passed
        self._open[conversation] = (passes + passed, verdicts + 1)
        if len(self._open) > _INTERLEAVED:
            self._closed[self._open.pop(next(iter(self._open)))] += 1

    def estimate(self) -> tuple[float | None, ...]:
        counts = [*self._closed.elements(), *self._open.values()]
        value, *ends = counted_share_interval([passes for passes, _ in counts], [verdicts for _, verdicts in counts])
        return value, *(end and round(end, 6) for end in ends)


class Worst:
    """Keeps the worst replies of a log, with every kind of fault among them."""

    def __init__(self, most: int) -> None:
        self._most, self._seen = most, 0
        self._kept: dict[tuple[str, str, str], list[tuple[float, int, ReplyExample]]] = {}
        self._counts: dict[tuple[str, str, str], int] = {}

    def add(self, reply: AuditedReply) -> None:
        if not (self._most and reply.wanted and (found := _fault(reply))):
            return
        fault, name, words, evidence = found
        kind = (fault, reply.wanted.name, name)
        self._seen += 1
        self._counts[kind] = self._counts.get(kind, 0) + 1
        kept, rank = self._kept.setdefault(kind, []), (min(words, _PLAINLY), -self._seen)
        if len(kept) < self._most or rank > kept[0][:2]:
            example = ReplyExample(
                place=reply.place,
                turn=reply.position + 1,
                fault=fault,
                wanted=reply.wanted.name,
                found=name,
                message=_shortened(reply.message.text) if reply.message else None,
                reply=_shortened(reply.text),
                evidence=_shortened(evidence) or None,
            )
            (heapq.heappush if len(kept) < self._most else heapq.heapreplace)(kept, (*rank, example))

    def examples(self) -> tuple[ReplyExample, ...]:
        """Takes the worst of each kind in turn: wholly wrong replies first, and among those the commonest kind."""
        kinds = sorted(self._kept, key=lambda kind: (_FAULTS.index(kind[0]) // 2, -self._counts[kind], kind))
        ranked = ([example for *_, example in sorted(self._kept[kind], reverse=True)] for kind in kinds)
        return tuple(islice(filter(None, chain.from_iterable(zip_longest(*ranked))), self._most))


def _fault(reply: AuditedReply) -> tuple[Any, str, float, str] | None:
    """Returns the kind of a reply's fault, the language that was found, its number of words, and their text."""
    judgement = reply.judgement
    if judgement.right is False:
        return judgement.verdict, judgement.found, judgement.reading.words, ""
    if judgement.wrong_lines:
        line = max(judgement.wrong_lines, key=lambda line: line.words)
        return "wrong_line", line.writing.name, line.words, judgement.reading.text_of(line)
    if words := judgement.stray_words:
        return "stray_letters", "another script", len(words), ", ".join(words)
    if words := judgement.english_words:
        return "english_words", "English", len(words), ", ".join(words)
    return None


def _shortened(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARS else f"{text[:_SHOWN_CHARS].rstrip()}…"


class _Totals:
    def __init__(self) -> None:
        self.verdicts: Counter[str] = Counter()
        self.in_earlier_language = 0
        self.fidelity, self.line, self.word = Rate(), Rate(), Rate()

    def add(self, reply: AuditedReply) -> None:
        judgement = reply.judgement
        self.verdicts[judgement.verdict] += 1
        self.in_earlier_language += judgement.right is False and judgement.reading.writing == reply.switched_from
        self.fidelity.add(judgement.right, reply.number)
        self.line.add(judgement.line_pass, reply.number)
        self.word.add(judgement.word_pass, reply.number)

    def figures(self, name: str) -> Figures:
        return Figures(
            name=name,
            replies=self.verdicts.total(),
            judged=self.fidelity.total,
            wrong_language=self.verdicts["wrong_language"],
            wrong_script=self.verdicts["wrong_script"],
            in_earlier_language=self.in_earlier_language,
            line_replies=self.line.total,
            word_replies=self.word.total,
            **_estimated("fidelity", self.fidelity),
            **_estimated("line_pass_rate", self.line),
            **_estimated("word_pass_rate", self.word),
        )


class _ByLanguage:
    def __init__(self) -> None:
        self.overall, self.languages = _Totals(), defaultdict[str, _Totals](_Totals)

    def add(self, reply: AuditedReply) -> None:
        self.overall.add(reply)
        if reply.wanted:
            self.languages[reply.wanted.language].add(reply)

    def summary(self, name: str) -> Summary:
        figures = {code: self.languages[code].figures(language_name(code)) for code in _by_size(self.languages)}
        return Summary(
            overall=self.overall.figures(name),
            by_language=figures,
            mean_line_pass_rate=_mean(each.line_pass_rate for each in figures.values()),
            mean_word_pass_rate=_mean(
                figures[code].word_pass_rate for code in figures if Writing.usual(code).script != "Latin"
            ),
        )


class Tally:
    def __init__(self, examples: int, by: str | None) -> None:
        self._by, self._worst = by, Worst(examples)
        self._all, self._groups = _ByLanguage(), defaultdict[str, _ByLanguage](_ByLanguage)
        self._writings = defaultdict[tuple[Writing, str | None], _Totals](_Totals)
        self._switches = defaultdict[tuple[Writing, Writing], _Totals](_Totals)
        self._directions = defaultdict[str, _Totals](_Totals)
        self._confusions: Counter[tuple[str, str]] = Counter()
        self._mixed, self._romanised, self._switched = Rate(), Rate(), Rate()
        self._bad: list[Skipped] = []
        self._bad_lines = self._lost_records = self._unanswered = self._repeated = 0
        self._not_judged: Counter[str] = Counter()

    def add_record(self, record: Conversation | BadLine) -> None:
        if isinstance(record, Conversation):
            self._unanswered += record.unanswered
            self._repeated += sum(turn.role == "assistant" for turn in record.turns[: record.history])
            return
        self._bad_lines += 1
        self._lost_records += record.records
        if len(self._bad) < NAMED_BAD_LINES:
            self._bad.append(Skipped(place=record.place, reason=record.reason))

    def add(self, reply: AuditedReply) -> None:
        self._all.add(reply)
        self._worst.add(reply)
        if reply.judgement.right is None:
            self._not_judged[_why_not_judged(reply)] += 1
        if self._by:
            self._groups[reply.group].add(reply)
            if len(self._groups) > MOST_GROUPS:
                raise InputError(f'"{self._by}" has more than {MOST_GROUPS} values. Give --by a column with fewer.')
        for _, reading in reply.messages:
            if reading.writing:
                self._mixed.add(reading.mixed_with is not None, reply.number)
                self._romanised.add(reading.writing.romanised, reply.number)
        if not (wanted := reply.wanted):
            return
        self._writings[wanted.writing, wanted.mixed_with].add(reply)
        if reply.judgement.right is False:
            self._confusions[wanted.name, reply.judgement.found] += 1
        if reply.earlier:
            self._directions[_direction(reply.switched_from, wanted.writing)].add(reply)
            self._switched.add(reply.switched_from is not None if reply.messages else None, reply.number)
        if reply.switched_from:
            self._switches[reply.switched_from, wanted.writing].add(reply)

    def report(self, log: Log) -> AuditReport:
        writings, switches = self._writings, self._switches
        return AuditReport(
            **dict(self._all.summary("All")),
            file=log.path.name.encode(errors="replace").decode(),
            coverage=self._coverage(log),
            conversations=log.conversation_count,
            mixing=MixingCounts(
                mixed=_share(self._mixed), romanised=_share(self._romanised), switches=_share(self._switched)
            ),
            by_writing={
                f"{main.tag}+{second}" if second else main.tag: writings[main, second].figures(
                    f"{main.name}, with {language_name(second)}" if second else main.name
                )
                for main, second in _by_size(writings)
            },
            by_direction={
                key: self._directions[key].figures(name) for key, name in _DIRECTIONS.items() if key in self._directions
            },
            by_switch={
                f"{old.tag}_to_{new.tag}": switches[old, new].figures(f"{old.name} → {new.name}")
                for old, new in _by_size(switches)
            },
            grouped_by=self._by,
            by_group={value: self._groups[value].summary(value or "(none)") for value in sorted(self._groups)},
            confusions=tuple(
                Confusion(wanted=wanted, reply=reply, replies=count)
                for (wanted, reply), count in self._confusions.most_common()
            ),
            worst=self._worst.examples(),
            bad_line_count=self._bad_lines,
            bad_lines=tuple(self._bad),
        )

    def _coverage(self, log: Log) -> Coverage:
        """Works out how much of the log was judged. A bad line counts for as many replies as a line that was read."""
        overall, empty = self._all.overall, self._not_judged["empty"]
        read = log.records / max(1, log.records + self._lost_records)
        expected = max(1, overall.verdicts.total() + self._unanswered)
        return Coverage(
            judged_share=100 * read * overall.fidelity.total / expected,
            missing_share=100 * (1 - read + read * (empty + self._unanswered) / expected),
            records=log.records,
            empty=empty,
            unanswered=self._unanswered,
            unprompted=self._not_judged["unprompted"],
            unclear=self._not_judged["unclear"],
            history=self._repeated,
            columns=log.columns,
            layout=log.layout_name,
            passed_over=log.passed_over,
        )


def _why_not_judged(reply: AuditedReply) -> str:
    if not reply.text or (not reply.wanted and reply.message and not reply.message.text):
        return "empty"
    return "unclear" if reply.wanted or reply.message else "unprompted"


def _direction(old: Writing | None, new: Writing) -> str:
    if old is None:
        return "none"
    return "from_english" if old.language == "en" else "to_english" if new.language == "en" else "other"


def _by_size(totals: Mapping[Any, _Totals]) -> list[Any]:
    return sorted(totals, key=lambda key: (-totals[key].verdicts.total(), str(key)))


def _estimated(name: str, rate: Rate) -> dict[str, Any]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), rate.estimate(), strict=True))


def _share(rate: Rate) -> Share:
    return Share(n=rate.total, count=rate.passed, **_estimated("rate", rate))


def _mean(rates: Iterable[float | None]) -> float | None:
    known = [rate for rate in rates if rate is not None]
    return fmean(known) if known else None
