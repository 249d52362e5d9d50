"""The tab "Audit a chat log": upload one, read its report, and take it away. The server keeps nothing."""

import base64
import io
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import gradio as gr

from canvas_core import InputError
from canvas_core.audit import markup
from canvas_core.audit.format import AuditReport
from canvas_core.audit.replies import AuditedReply
from canvas_core.audit.rows import ReplyRows
from canvas_core.audit.running import audit_log
from canvas_core.data_files import ASSETS
from canvas_core.figures.markup.text import alert, caption, escape
from canvas_core.files.workbook import check_workbook
from ui.components import html
from ui.uploads import MAX_CELLS, MAX_UPLOAD_BYTES

# With the upload's size, this keeps an audit to seconds.
MAX_TURNS = 10_000
EXAMPLE = ASSETS / "chat_log.jsonl"
# Audits take turns, in a line of their own: they need no model, and leave a core to it.
_ONE_AT_A_TIME: dict[str, Any] = {
    "api_visibility": "private",
    "show_progress": "hidden",
    "concurrency_limit": 1,
    "concurrency_id": "audit",
}


def build() -> None:
    html(_introduction())
    with gr.Row(elem_id="audit-row"):
        file = gr.UploadButton("Upload a chat log", variant="primary", scale=0, min_width=180)
        example = gr.Button("Try an example", scale=0, min_width=160)
    result = html(elem_id="audit-result")

    def uploaded(given: dict[str, Any] | None) -> Iterator[str]:
        """Gradio has checked that the path is in its upload folder."""
        path = Path(given["path"]) if isinstance(given, dict) else None
        if path is None or not path.is_file():
            yield alert("The file did not arrive. Upload it again.")
            return
        try:
            yield from _steps(path)
        finally:
            with suppress(OSError):
                path.unlink()
                path.parent.rmdir()

    def shipped() -> Iterator[str]:
        yield from _steps(EXAMPLE, " The example is model-written, and its faults are there on purpose.")

    # Not preprocessed, which would leave an empty temporary file behind each time.
    file.upload(uploaded, file, result, preprocess=False, trigger_mode="multiple", **_ONE_AT_A_TIME)
    example.click(shipped, None, result, **_ONE_AT_A_TIME)


def _steps(path: Path, remark: str = "") -> Iterator[str]:
    name = f"<b><bdi>{escape(path.name)}</bdi></b>"
    yield f'<p class="caption" role="status">Reading {name}…</p>'
    try:
        yield report_of(path, f"The audit of {name}.{remark}")
    except InputError as error:
        yield alert(str(error))


def report_of(path: Path, about: str = "") -> str:
    _check_limits(path)
    sheets = {with_text: io.StringIO() for with_text in (True, False)}
    writers = [ReplyRows(sheet, with_text=with_text) for with_text, sheet in sheets.items()]

    def write(reply: AuditedReply) -> None:
        for writer in writers:
            writer.add(reply)

    report = audit_log(path, most_turns=MAX_TURNS, on_reply=write)
    files = (
        f'<div class="audit-files"><b>Download</b><span class="with-text">{_downloads(report, sheets[True])}</span>'
        f'<span class="without-text">{_downloads(report.without_text(), sheets[False])}</span>'
        '<label><input type="checkbox">Leave out messages and replies</label></div>'
    )
    return f'<div class="audit explainer">{caption(about)}{markup.summary(report)}{files}{markup.details(report)}</div>'


def _check_limits(path: Path) -> None:
    try:
        if path.suffix.lower() == ".gz":
            raise InputError("the page takes no packed files. Unpack it first.")
        if path.suffix.lower() == ".xlsx":
            check_workbook(path, MAX_CELLS)
    except InputError as error:
        raise InputError(f"Cannot read {path.name}: {error}") from None


def _downloads(report: AuditReport, sheet: io.StringIO) -> str:
    files = {
        "Report (HTML)": ("audit.html", markup.audit_document(report).encode()),
        "Every reply (CSV)": ("replies.csv", sheet.getvalue().encode("utf-8-sig")),
        "Figures (JSON)": ("audit.json", report.model_dump_json().encode()),
    }
    return "".join(
        f'<a class="action" download="{name}" '
        f'href="data:application/octet-stream;base64,{base64.b64encode(content).decode()}">{label}</a>'
        for label, (name, content) in files.items()
    )


def _introduction() -> str:
    about = (
        "Upload OpenAI <code>messages</code> as JSONL, a ShareGPT file, or a table with <code>prompt</code> or "
        "<code>language</code> beside <code>completion</code>. Each reply should be in the language and script "
        "that the user wrote in or asked for. It needs no model."
    )
    limits = (
        f"The page takes {MAX_UPLOAD_BYTES / 1e6:g} MB and {MAX_TURNS:,} turns. For more, run "
        "<code>canvas audit FILE</code> on your own machine. The server deletes the log once it is read and keeps no "
        "report, so download yours before you reload."
    )
    title = "How often does your chatbot answer in the wrong language?"
    return (
        f'<div class="explainer"><header class="section"><h2>{title}</h2><p>{about}</p><p>{limits}</p></header></div>'
    )
