"""An audit as HTML, for the page and for a file of its own."""

from canvas_core.audit.report import AuditReport, ReplyExample
from canvas_core.audit.tables import bad_lines_table, described, headline, tables_of
from canvas_core.figures.markup.document import asset, document, listing
from canvas_core.figures.markup.text import caption, escape, heading
from canvas_core.reports.table import Table

_BAD_LINES = 100


def audit_document(report: AuditReport) -> str:
    title = f'<header class="section"><h2>The language of the replies in <bdi>{escape(report.file)}</bdi></h2></header>'
    credit = caption("Made by <code>canvas audit</code>, from word lists and scripts. No model read the log.")
    body = f'<div class="audit explainer">{title}{summary(report)}{details(report)}{credit}</div>'
    return document(f"Audit of {report.file}", body, [asset("page/audit.css")])


def summary(report: AuditReport) -> str:
    first, *rest = map(escape, headline(report))
    overall = report.overall
    counts = {
        "right": ("Right", overall.judged - overall.wrong_language - overall.wrong_script),
        "script": ("Wrong script", overall.wrong_script),
        "language": ("Wrong language", overall.wrong_language),
    }
    bar = "".join(f'<i class="is-{kind}" style="flex:{count}"></i>' for kind, (_, count) in counts.items() if count)
    key = "".join(f'<span><i class="is-{kind}"></i>{name} {count:,}</span>' for kind, (name, count) in counts.items())
    chart = f'<div class="audit-bar" aria-hidden="true">{bar}</div><p class="audit-key">{key}</p>' if bar else ""
    remarks = "".join(map(caption, rest[1:] if bar else rest))
    return f'<section class="panel-card"><p class="audit-headline">{first}</p>{chart}{remarks}</section>'


def details(report: AuditReport) -> str:
    cards = [_card(table) for table in tables_of(report).values()]
    if report.worst:
        about = heading("The worst replies", "The plainest of each kind of fault, the commonest kind first.")
        examples = "".join(map(_example, report.worst))
        cards.insert(1, f'<section class="panel-card">{about}<ol class="audit-worst">{examples}</ol></section>')
    if report.bad_lines:
        cards.append(_card(bad_lines_table(report, _BAD_LINES)))
    return "".join(cards)


def _card(table: Table) -> str:
    return f'<section class="panel-card">{heading(escape(table.title), escape(table.note))}{listing(table)}</section>'


def _example(example: ReplyExample) -> str:
    texts = {"User": example.message, "Reply": example.reply, "At fault": example.evidence}
    quoted = "".join(f'<dt>{name}</dt><dd dir="auto">{escape(text)}</dd>' for name, text in texts.items() if text)
    place = f"<small>{escape(example.place)}, turn {example.turn}</small>"
    return f"<li><p>{escape(described(example))} {place}</p>{f'<dl>{quoted}</dl>' if quoted else ''}</li>"
