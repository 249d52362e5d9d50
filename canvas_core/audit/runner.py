"""An audit from the log's first line to its last, for the command and the page alike."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path

from canvas_core.audit.logs import Conversation, Log
from canvas_core.audit.replies import AuditedReply, audited_replies
from canvas_core.audit.report import AuditReport
from canvas_core.audit.tally import Tally
from canvas_core.errors import InputError
from canvas_core.files import BadLine
from canvas_core.progress import check_wanted

EXAMPLES = 10


def audit_log(
    path: Path,
    *,
    more: Sequence[Path] = (),
    by: str | None = None,
    columns: Mapping[str, str] | None = None,
    only_last: bool = False,
    examples: int = EXAMPLES,
    most_turns: int | None = None,
    on_reply: Callable[[AuditedReply], object] = lambda reply: None,
) -> AuditReport:
    """Audits a log and gives its report. No reply is kept, so `on_reply` is the only way to see each one.

    A bad line counts as one turn toward `most_turns`.
    """
    log, tally = Log(path, by, columns, only_last, more), Tally(examples, by)

    def conversations() -> Iterator[Conversation]:
        turns = 0
        with closing(log.conversations()) as found:
            for each in found:
                check_wanted()
                turns += 1 if isinstance(each, BadLine) else len(each.turns) or 1
                if most_turns and turns > most_turns:
                    raise InputError(
                        f"{path.name} has more than {most_turns:,} turns, which is the limit here. Shorten it, or "
                        "run this on your own machine: canvas audit FILE"
                    )
                tally.add_record(each)
                if isinstance(each, Conversation):
                    yield each

    for reply in audited_replies(list(conversations()) if most_turns else conversations()):
        check_wanted()
        tally.add(reply)
        on_reply(reply)
    report = tally.report(log)
    if not report.overall.replies:
        raise InputError(f"{_nothing_in(report)} {log.advice}".strip())
    if report.coverage and report.coverage.unprompted == report.overall.replies:
        raise InputError(
            f"No reply of {report.file} comes after a message of the user, so its layout is not understood. "
            "Put each conversation's turns together, the oldest first. Or name its columns with --column NAME=HEADING."
        )
    if by and not any(report.by_group):
        raise InputError(f'No record of {path.name} has a value for "{by}". Give --by one of its columns or keys.')
    return report


def _nothing_in(report: AuditReport) -> str:
    if not report.bad_lines:
        cause = "No turn of the assistant has text." if report.conversations else "It is empty."
        return f"{report.file} has no replies. {cause}"
    first = report.bad_lines[0]
    return (
        f"{report.file} has no replies that can be read. Bad lines: {report.bad_line_count:,}. "
        f"{first.place.capitalize()} {first.reason}"
    )
