"""The tab "Audit a chat log": upload one, read its report, and take it away. The server keeps nothing."""

import base64
import io
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import gradio as gr

from canvas_core import InputError
from canvas_core.audit import markup
from canvas_core.audit.replies import AuditedReply
from canvas_core.audit.report import AuditReport
from canvas_core.audit.runner import audit_log
from canvas_core.audit.tables import ReplyRows
from canvas_core.data_files import ASSETS
from canvas_core.figures.markup.text import alert, caption, escape
from canvas_core.progress import Abandoned, until
from canvas_core.serving.admission import Admission, LineFull, Place
from ui.components import html
from ui.hosting.events import INSTANT, ON_MODEL, on_failure
from ui.hosting.gradio_internals import visitor, visitor_left
from ui.uploads import MAX_UPLOAD_BYTES, check_cells, for_the_page, note_for, received

# With the upload's size, this keeps an audit to seconds.
MAX_TURNS = 10_000
EXAMPLE = ASSETS / "chat_log.jsonl"
# Audits take turns, in a line of their own: they need no model, and leave a core to it.
LINE = Admission(running=1, waiting=8)
_EVENT: dict[str, Any] = ON_MODEL | {"concurrency_id": "audit", "trigger_mode": "multiple"}
_SECONDS_BETWEEN_LOOKS = 0.1
_EXAMPLE_REMARK = " The example is model-written, and its faults are there on purpose."

# The names that `canvas audit --column` takes.
_COLUMNS = {
    "prompt": "The user’s message",
    "completion": "The reply",
    "language": "The wanted language",
    "messages": "The whole conversation",
    "system": "The system prompt",
    "conversation_id": "The conversation’s id",
    "role": "A turn’s speaker",
    "content": "A turn’s text",
    "timestamp": "A turn’s time",
}
_FOLD, _NO_COLUMN = "Name the columns", "-"

_Update = tuple[Any, str]  # the note, and a finished report as JSON for audit.js


def build() -> None:
    html(_introduction())
    with gr.Row(elem_id="audit-row"):
        file = gr.UploadButton("Upload a chat log", variant="primary", scale=0, min_width=180)
        example = gr.Button("Try an example", scale=0, min_width=160)
    with gr.Accordion(_FOLD, open=False, elem_id="audit-columns"):
        html(caption(f"Type a heading or a key such as input.query, or {_NO_COLUMN} for none. Then upload the log."))
        with gr.Row():
            boxes = [gr.Textbox(label=label, placeholder="Detected", min_width=200) for label in _COLUMNS.values()]
    note = html(js_on_load=note_for("audit-row"), elem_id="audit-note")
    html(js_on_load="window.canvasAudit(element);", elem_id="audit-result")
    report = gr.Textbox(visible=False)

    def uploaded(given: object, *headings: str | None) -> Iterator[_Update]:
        typed = {name: str(heading or "").strip() for name, heading in zip(_COLUMNS, headings, strict=True)}
        columns = {name: "" if heading == _NO_COLUMN else heading for name, heading in typed.items() if heading}
        try:
            with received(given) as path:
                yield from _steps(path, columns)
        except InputError as error:
            advice = (
                f' Check the headings under "{_FOLD}", and upload it again.'
                if columns or "--column" in str(error)
                else ""
            )
            yield alert(for_the_page(str(error)) + advice), ""

    def shipped() -> Iterator[_Update]:
        yield from _steps(EXAMPLE, {})

    # The upload is not preprocessed, which would leave an empty temporary file behind each time.
    for event in (
        file.upload(uploaded, [file, *boxes], [note, report], preprocess=False, **_EVENT),
        example.click(shipped, None, [note, report], **_EVENT),
    ):
        on_failure(event, {}, note, "The audit was not finished.")
        event.success(
            None, report, js="(report) => { report && window.canvasAudit.add(JSON.parse(report)); }", **INSTANT
        )


def _steps(path: Path, columns: Mapping[str, str]) -> Iterator[_Update]:
    name, is_example = f"<b><bdi>{escape(path.name)}</bdi></b>", path == EXAMPLE
    try:
        with LINE.place(visitor_left, visitor()) as place:
            yield from _waiting(place, name)
            with until(visitor_left):
                shown = report_of(path, f"The audit of {name}.{_EXAMPLE_REMARK if is_example else ''}", columns)
        yield "", json.dumps({"name": name, "example": is_example, "markup": shown})
    except LineFull:
        yield alert("The server is busy with other audits. Try again in a moment."), ""
    except Abandoned:
        # When an event ends, Gradio sends its last update again, which would cover a newer audit's.
        yield gr.skip(), ""


def _waiting(place: Place, name: str) -> Iterator[_Update]:
    """Yields notes on the audit's place in line until its turn comes. A newer audit from the same page replaces it."""
    told = None
    while told != 0:
        number = LINE.number_in_line(place, 0 if told is None else _SECONDS_BETWEEN_LOOKS)
        if number is None or visitor_left():
            raise Abandoned
        if number != told:
            said = f"{name} waits for other audits: you are number {number} in line." if number else f"Reading {name}…"
            yield f'<p class="caption" role="status">{said}</p>', ""
        told = number


def report_of(path: Path, about: str = "", columns: Mapping[str, str] | None = None) -> str:
    _check_limits(path)
    sheets = {with_text: io.BytesIO() for with_text in (True, False)}
    writers = [ReplyRows(sheet, with_text=with_text) for with_text, sheet in sheets.items()]

    def write(reply: AuditedReply) -> None:
        for writer in writers:
            writer.add(reply)

    report = audit_log(path, columns=columns, most_turns=MAX_TURNS, on_reply=write)
    files = (
        f'<div class="audit-files"><b>Download</b><span class="with-text">{_downloads(report, sheets[True])}</span>'
        f'<span class="without-text">{_downloads(report.without_text(), sheets[False])}</span>'
        '<label><input type="checkbox">Leave out messages and replies</label></div>'
    )
    return f'<div class="audit explainer">{caption(about)}{markup.summary(report)}{files}{markup.details(report)}</div>'


def _check_limits(path: Path) -> None:
    if path.suffix.lower() in (".gz", ".parquet"):  # a small one can unpack to any size
        raise InputError(f"Cannot read {path.name}: the page takes no packed files. Save it as JSONL or CSV first.")
    check_cells(path)


def _downloads(report: AuditReport, sheet: io.BytesIO) -> str:
    files = {
        "Report (HTML)": ("audit.html", markup.audit_document(report).encode()),
        "Every reply (CSV)": ("replies.csv", sheet.getvalue()),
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
        "report. This tab of your browser keeps it until you close the tab."
    )
    title = "How often does your chatbot answer in the wrong language?"
    return (
        f'<div class="explainer"><header class="section"><h2>{title}</h2><p>{about}</p><p>{limits}</p></header></div>'
    )
