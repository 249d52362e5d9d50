"""An audit as sentences and tables, for the terminal, CSV files and HTML alike, and the rule of its gate."""

import codecs
import csv
from collections.abc import Iterable, Sequence
from math import floor
from typing import IO

from canvas_core.audit.replies import AuditedReply
from canvas_core.audit.report import AuditReport, Figures, ReplyExample
from canvas_core.figures.markup.text import counted
from canvas_core.reports.table import Cell, Column, N, Table, as_text, estimated, keys, number, table, text
from canvas_core.tagging.reader import Reading

# These are in percent of a log. Past either limit, the log's figure says too little about it to pass --fail-under.
MOST_MISSING, LEAST_JUDGED = 5, 25
_READ_AS = {
    "messages": " as the conversation",
    "prompt": " as the user's message",
    "completion": " as the reply",
    "system": " as the system prompt",
    "language": " as the wanted language",
    "role": " as the speaker",
    "content": " as the text",
    "conversation_id": " as the conversation's id",
    "timestamp": " as the order",
}
CSV_TABLES = ("languages", "mixing", "writing", "switches", "groups", "pass_rates", "confusions", "worst", "bad_lines")
_JUDGED = number("judged", "Replies")
_FIDELITY = [_JUDGED, *estimated("fidelity", "Right, %", ".1f")]
_FAULTS = [number("wrong_language", "Wrong language"), number("wrong_script", "Wrong script")]
_LINES = [number("line_replies", "Replies"), *estimated("line_pass_rate", "Line pass rate, %", ".1f")]
_WORDS = [number("word_replies", "Read by word"), *estimated("word_pass_rate", "Word pass rate, %", ".1f")]
_REPLY_COLUMNS = (
    *("place", "turn", "group", "verdict", "line_pass", "word_pass"),
    *("wanted_language", "wanted_script", "asked", "switched_from"),
    *("message_language", "message_script", "message_shares", "reply_language", "reply_script", "reply_shares"),
)
_TEXT_COLUMNS = ("id", "message", "reply")
_CELL_CHARS = 32_000  # a spreadsheet holds no more


def headline(report: AuditReport) -> list[str]:
    """What the audit found, in a few plain sentences."""
    overall = report.overall
    if overall.fidelity is None:
        sentences = [f"None of {_replies(overall.replies)} could be judged."]
    else:
        sentences = [
            f"{overall.fidelity:.1f}% of {_replies(overall.judged)} {'is' if overall.judged == 1 else 'are'} in the "
            f"language and script that the user wanted (95% interval {overall.fidelity_low:.1f} to "
            f"{overall.fidelity_high:.1f}).",
            f"In another language: {overall.wrong_language:,}. In another script: {overall.wrong_script:,}.",
        ]
    if coverage := report.coverage:
        sentences[0] += f" {_rounded_down(coverage.judged_share)} of the log was judged."
        read = (
            " or ".join(f'"{each}"' for each in headings) + _READ_AS[name]
            for name, headings in coverage.columns.items()
        )
        sentences += [f"Read as {coverage.layout}."] * bool(coverage.layout)
        sentences.append(f"Columns read: {', '.join(read)}.")
        if "role" in coverage.columns and "conversation_id" not in coverage.columns:
            sentences.append("No column names the conversation, so all turns were read as one.")
        counts = {
            "Left out, as the wanted language or the reply's cannot be told": coverage.unclear,
            "Left out, as the message or the reply is empty": coverage.empty,
            "Left out, as the user had not written yet": coverage.unprompted,
            "Not counted, as they are the history of a later reply": coverage.history,
        }
        sentences += [f"{cause}: {_replies(count)}." for cause, count in counts.items() if count]
        if coverage.passed_over:
            sentences.append(f"Not counted, as they are no replies: {counted(coverage.passed_over, 'record')}.")
        if coverage.unanswered:
            sentences.append(f"Left out, as they have no reply: {counted(coverage.unanswered, 'conversation')}.")
    elif unclear := overall.replies - overall.judged:
        sentences.append(f"Left out, as their language cannot be told: {_replies(unclear)}.")
    if report.bad_line_count:
        sentences.append(f"Left out, as they cannot be read: {counted(report.bad_line_count, 'bad line')}.")
    return sentences


def gate_failure(report: AuditReport, least: float) -> str | None:
    """Why the log does not show that `least` percent of its replies are right, or None if it does."""
    fidelity, coverage = report.overall.fidelity, report.coverage
    if fidelity is None or fidelity < least:
        found = "No reply could be judged" if fidelity is None else f"{fidelity:.2f}% of the replies are right"
        return f"{found}, and --fail-under asks for {least:g}%."
    if coverage and round(coverage.missing_share, 6) > MOST_MISSING:
        return f"{coverage.missing_share:.1f}% of the log is unread or empty, and --fail-under allows {MOST_MISSING}%."
    if coverage and coverage.judged_share < LEAST_JUDGED:
        judged = _rounded_down(coverage.judged_share)
        return f"Only {judged} of the log was judged, and --fail-under needs {LEAST_JUDGED}%."
    return None


def _rounded_down(share: float) -> str:
    """Rounds a percentage down, so that 100% means all."""
    return f"{floor(round(10 * share, 6)) / 10:g}%"


def described(example: ReplyExample) -> str:
    fault = {
        "wrong_language": f"the reply is in {example.found}",
        "wrong_script": f"the reply is in {example.found}",
        "wrong_line": f"a line of the reply is in {example.found}",
        "stray_letters": "the reply has letters of a script that nobody used",
        "english_words": "the reply has English words",
    }[example.fault]
    return f"The user wanted {example.wanted}, and {fault}."


def tables_of(report: AuditReport, most_confusions: int | None = None) -> dict[str, Table]:
    """Returns the report's tables that have any rows."""
    languages = [*report.by_language.values(), *[report.overall] * (len(report.by_language) > 1)]
    groups = [summary.overall for summary in report.by_group.values()]
    # It says nothing new unless somebody mixes, or writes in a second script.
    writings = report.by_writing.values() if report.by_writing.keys() != report.by_language.keys() else []
    switches = [*report.by_direction.values(), *report.by_switch.values()] if report.by_switch else []
    tables = {
        "languages": _figures(
            "Fidelity by language",
            "The share of replies that are in the language and script which the user wrote in or asked for.",
            "language",
            [*_FIDELITY, *_FAULTS],
            languages,
        ),
        "mixing": _mixing(report),
        "writing": _figures(
            "Fidelity by script and mix",
            "The same replies, by how the user wrote. Hindi in Latin letters, with English, is Hinglish.",
            "message",
            [*_FIDELITY, *_FAULTS],
            writings,
        ),
        "switches": _figures(
            "Fidelity after a switch",
            "Replies to a user's later messages, by whether the language changed from their message before.",
            "switch",
            [*_FIDELITY, number("in_earlier_language", "Kept the old language")],
            switches,
        ),
        "groups": _figures(
            f"By {report.grouped_by}", "Over all languages.", "group", [*_FIDELITY, *_LINES[1:], *_WORDS[1:]], groups
        ),
        "pass_rates": _pass_rates(report, languages),
        "confusions": table(
            "What wrong replies are in",
            "The commonest first.",
            [*keys("wanted", "reply"), number("replies", "Replies")],
            [(each.wanted, each.reply, each.replies) for each in report.confusions[:most_confusions]],
        ),
    }
    return {key: each for key, each in tables.items() if each.rows}


def csv_tables(report: AuditReport) -> dict[str, Table]:
    """Adds the worst replies and bad lines even if there are none, so that no earlier audit's texts stay behind."""
    columns = [
        *keys("place"),
        number("turn", "Turn"),
        *(text(name, name) for name in list(ReplyExample.model_fields)[2:]),
    ]
    worst = table("The worst replies", "", columns, [list(dict(each).values()) for each in report.worst])
    return tables_of(report) | {"worst": worst, "bad_lines": bad_lines_table(report)}


def bad_lines_table(report: AuditReport, most: int | None = None) -> Table:
    named = report.bad_lines[:most]
    note = "They are left out of every figure."
    if len(named) < report.bad_line_count:
        note += f" These are the first {len(named):,} of {report.bad_line_count:,}."
    return table("Bad lines", note, [*keys("place"), text("reason", "Fault")], [(e.place, e.reason) for e in named])


def _replies(count: int) -> str:
    return f"{count:,} {'reply' if count == 1 else 'replies'}"


def _figures(title: str, note: str, key: str, columns: Sequence[Column], rows: Iterable[Figures]) -> Table:
    cells = [[each.name, *(getattr(each, column.name) for column in columns)] for each in rows]
    optional = [column for column in columns if column.name.startswith("word_pass_rate")]
    return table(title, note, [*keys(key), *columns], cells, optional=optional)


def _mixing(report: AuditReport) -> Table:
    shares = {
        "Mix two languages": report.mixing.mixed,
        "Are romanised": report.mixing.romanised,
        "Switch from the one before": report.mixing.switches,
    }
    return table(
        "How much users mix",
        "A message is mixed if a second language has a tenth of its words. Only a later message can be a switch.",
        [*keys("messages"), number("count", "Count"), N, *estimated("rate", "%", ".1f")],
        [
            (name, each.count, each.n, each.rate, each.rate_low, each.rate_high)
            for name, each in shares.items()
            if each.n
        ],
    )


def _pass_rates(report: AuditReport, languages: Sequence[Figures]) -> Table:
    note = (
        "From the Language Confusion Benchmark. A reply passes by line if each line of five words or more is in the "
        "wanted language. If so, it passes by word if it has no letters of a script that nobody used and, unless "
        "its own script is Latin, no lower-case English word."
    )
    if len(report.by_language) > 1 and report.mean_line_pass_rate is not None:
        by_word = "" if report.mean_word_pass_rate is None else f" and {report.mean_word_pass_rate:.1f} by word"
        note += f" The mean of the languages is {report.mean_line_pass_rate:.1f} by line{by_word}."
        note += " The mean by word leaves out the languages in Latin letters." if by_word else ""
    columns = [*_LINES, *(_WORDS if report.overall.word_replies else ())]
    return _figures("Line and word pass rates", note, "language", columns, [e for e in languages if e.line_replies])


class ReplyRows:
    """Writes a CSV file with a row for each reply, as the replies come."""

    def __init__(self, file: IO[bytes], *, with_text: bool) -> None:
        text = codecs.getwriter("utf-8-sig")(file)  # Excel reads UTF-8 only after a byte-order mark
        self._writer, self._with_text = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC), with_text
        self._writer.writerow(_REPLY_COLUMNS + _TEXT_COLUMNS * with_text)

    def add(self, reply: AuditedReply) -> None:
        judgement, wanted, message = reply.judgement, reply.wanted, reply.message
        passes = (None if passed is None else int(passed) for passed in (judgement.line_pass, judgement.word_pass))
        cells: list[Cell] = [
            reply.place,
            reply.position + 1,
            as_text(reply.group),
            judgement.verdict,
            *passes,
        ]
        cells += [wanted.language, wanted.script, int(wanted.asked)] if wanted else [None] * 3
        cells.append(reply.switched_from.tag if reply.switched_from else None)
        cells += [*_described(message.reading if message else Reading()), *_described(judgement.reading)]
        if self._with_text:
            # A message with several replies stands beside the first.
            texts = (reply.conversation.id, reply.messages[-1].text if reply.messages else "", reply.text)
            cells += [as_text(text[:_CELL_CHARS]) for text in texts]
        self._writer.writerow(cells)


def _described(reading: Reading) -> list[Cell]:
    shares = " ".join(f"{each.tag}:{share:.2f}" for each, share in reading.shares.items())
    return [*(reading.writing or (None, None)), shares]
