"""The tab "Your own questions": upload a table, follow its study, stop it, and take it away."""

import base64
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import gradio as gr

from canvas_core import InputError, ModelError
from canvas_core.figures.dashboards.runs import YOURS
from canvas_core.figures.markup.chips import chips
from canvas_core.figures.markup.tables import listing
from canvas_core.figures.markup.text import alert, caption, counted, escape
from canvas_core.mixing.checking import REASONS
from canvas_core.tagging import languages
from canvas_core.tasks.questions.data.faults import FAULTS
from canvas_core.tasks.questions.data.mixed import Outcome
from canvas_core.tasks.questions.report import cautions, overview
from canvas_core.tasks.questions.report.labelled_runs import LabelledRun
from ui.components import html
from ui.hosting.events import INSTANT, ON_MODEL
from ui.hosting.host import ModelHost
from ui.uploads import ANSWER_TOKENS, MAX_ROWS, MAX_UPLOAD_BYTES, Upload, upload_of

_KEPT_HOURS = 6
_EXAMPLES = 4
_PAGES = {"languages": "By language", "models": "By model", "questions": "Question by question"}
_SAMPLE = (
    "question,answer,source_question,target_question,condition\n"
    "Who wrote 햄릿?,Shakespeare,Who wrote Hamlet?,누가 햄릿을 썼나요?,gf-src\n"
    "누가 Hamlet을 썼나요?,Shakespeare,Who wrote Hamlet?,누가 햄릿을 썼나요?,gf-tgt\n"
    "¿Cuál es la capital de Japan?,Tokyo,What is the capital of Japan?,¿Cuál es la capital de Japón?,gf-tgt\n"
)
_DOWNLOAD_CLICKS = """
element.addEventListener("click", ({target}) => {
    const button = target.closest("[data-archive]");
    if (!button) return;
    const {archive, name} = button.dataset;
    window.canvasResults.download(button, name, () => server.archive(archive), "This run is no longer kept.");
});
"""


def build(models: ModelHost) -> None:
    state = gr.State(time_to_live=3600 * _KEPT_HOURS, delete_callback=lambda upload: upload and upload.discard())
    html(_introduction())
    with gr.Column(elem_classes="panel-card"):
        with gr.Row(elem_id="upload-row"):
            choices = [(name, code) for code, name in languages().items()]
            source = gr.Dropdown(choices, value="en", label="Language to answer in", scale=0, min_width=200)
            with gr.Column(scale=0, min_width=260):  # or the two would be drawn as one box
                others = gr.Dropdown(choices, value=[], multiselect=True, label="Mix with")
            file = gr.UploadButton("Upload a table and run it", variant="primary", scale=0, min_width=230)
            stop = gr.Button("Stop", interactive=False, scale=0, min_width=80, elem_id="upload-stop")
            resume = gr.Button("Resume", interactive=False, scale=0, min_width=100, elem_id="upload-resume")
        refusal = html(elem_id="upload-refusal")
        progress = html(js_on_load=_DOWNLOAD_CLICKS, server_functions=[archive], elem_id="upload-progress")
    outputs = [state, refusal, progress, stop, resume]

    def showing(upload: Upload, status: str) -> dict[Any, Any]:
        running = status == "running"
        waiting = " It starts when the model is ready." if running and not models.settled.is_set() else ""
        return {
            progress: _progress(upload, status, waiting),
            stop: gr.update(interactive=running),
            resume: gr.update(interactive=status == "stopped"),
        }

    def run(upload: Upload | None) -> Iterator[dict[Any, Any]]:
        if upload is None:
            yield {refusal: alert("That study is no longer kept. Upload its file again.")}
            return
        upload.stopped, failure = False, ""
        yield {state: upload, refusal: ""} | showing(upload, "running")
        try:
            for _ in upload.steps(models):
                yield showing(upload, "running")
        except (InputError, ModelError) as error:
            failure = alert(str(error).replace(str(upload.folder), "the server’s disk"))
        # A newer upload has the page by now.
        if not upload.discarded:
            yield {refusal: failure} | showing(upload, "finished" if upload.finished else "stopped")

    def start(
        given: dict[str, Any] | None, code: str | None, codes: list[str] | None, earlier: Upload | None
    ) -> Iterator[dict[Any, Any]]:
        try:
            upload = _read(given, code or "en", codes if isinstance(codes, list) else [])
        except InputError as error:
            yield {refusal: alert(str(error))}
            return
        if earlier:
            earlier.discard()
        yield from run(upload)

    def halt(upload: Upload | None) -> dict[Any, Any]:
        if upload:
            upload.stopped = True
        return {stop: gr.update(interactive=False)}

    # Not preprocessed, which would leave an empty temporary file behind each time.
    file.upload(start, [file, source, others, state], outputs, preprocess=False, trigger_mode="multiple", **ON_MODEL)
    resume.click(run, state, outputs, **ON_MODEL)
    stop.click(halt, state, [stop], **INSTANT)


def archive(token: object) -> str | None:
    upload = upload_of(token)
    return base64.b64encode(upload.archive()).decode() if upload else None


def _read(given: dict[str, Any] | None, source: str, others: list[str]) -> Upload:
    """Gradio has checked that the path is in its upload folder. The file is not needed again."""
    path = Path(given["path"]) if isinstance(given, dict) else None
    if path is None or not path.is_file():
        raise InputError("The file did not arrive. Upload it again.")
    try:
        return Upload(path, source, others)
    finally:
        with suppress(OSError):
            path.unlink()
            path.parent.rmdir()


def _introduction() -> str:
    sample = (
        f'<a download="questions.csv" href="data:text/csv;charset=utf-8,{quote(chr(0xFEFF) + _SAMPLE)}">a sample</a>'
    )
    about = (
        "Upload a CSV, TSV, XLSX or JSONL file with a <code>question</code> column, and this page’s model runs the "
        "study on it. An <code>answer</code> column adds scores. <code>source_question</code> and "
        f"<code>target_question</code> add the paper’s anchor bias. Start from {sample}."
    )
    mixing = (
        "No mixed questions yet? Upload <code>source_question</code> and <code>target_question</code> without "
        "<code>question</code>, and their names and nouns are switched for you. Or choose languages under “Mix with” "
        "and upload questions in one language, which the model translates first."
    )
    limits = (
        f"The page takes <b>{MAX_ROWS} rows</b> and {MAX_UPLOAD_BYTES / 1e6:g} MB, and answers in {ANSWER_TOKENS} "
        "tokens. For more, run <code>canvas bench run --data FILE --out FOLDER</code> on your own machine. No other "
        "visitor can see your questions. Reloading or closing this tab ends the study, so download it first; the "
        f"server deletes it within {_KEPT_HOURS} hours."
    )
    paragraphs = "".join(f"<p>{each}</p>" for each in (about, mixing, limits))
    header = f'<header class="section"><h2>Test it on your own questions</h2>{paragraphs}</header>'
    return f'<div class="explainer">{header}</div>'


def _progress(upload: Upload, status: str, remark: str) -> str:
    questions, mixer = upload.questions, upload.mixer
    done, total = upload.done, len(questions.rows)
    count = f"{done} of {counted(total, 'row')}"
    if mixer and not total:
        done, total = mixer.done, mixer.total
        count = f"{done} of {counted(total, 'question')} {mixer.stage}"
    parts = [
        f'<p class="caption" role="status"><b><bdi>{escape(questions.name)}</bdi></b>: {count}, {status}.{remark}</p>',
        f'<progress aria-label="Rows done" max="{max(total, 1)}" value="{done}"></progress>',
    ]
    if mixer and mixer.outcome:
        parts += _mixed(mixer.outcome)
    elif questions.unused_columns:
        parts.append(caption(f"Other columns, kept with the results: {escape(', '.join(questions.unused_columns))}."))
    for fault, rows in Counter(fault for faults in questions.faults.values() for fault in faults).items():
        parts.append(caption(escape("{}: {} ({}).".format(counted(rows, "row"), *FAULTS[fault]))))
    parts += [caption(escape(f"{error} The study runs without it.")) for error in upload.failures.values()]
    if run := upload.run:
        refused = [record for record in run.records if "refused" in record.faults]
        if refused:
            first = f"The first is {refused[0].id}: {refused[0].skipped}"
            parts.append(caption(escape(f"{counted(len(refused), 'row')} could not be run. {first}")))
        labelled = LabelledRun(YOURS, run)
        if labelled.answered:
            if status == "finished":
                parts += [caption(escape(str(row["caution"]))) for row in cautions.cautions([labelled]).records()]
            links = {label: f"#page={page}&run={YOURS}" for page, label in _PAGES.items()}
            parts += [listing(overview.answers([labelled])), chips(links, "See the charts")]
    if upload.run or (mixer and mixer.outcome):
        name = escape(f"canvas-run_{Path(questions.name).stem}.zip")
        about = f'data-archive="{upload.token}" data-name="{name}"'
        parts.append(f'<button type="button" class="action" {about}>Download the run</button>')
    return f'<div class="explainer upload" data-upload="{upload.token}" data-status="{status}">{"".join(parts)}</div>'


def _mixed(outcome: Outcome) -> list[str]:
    examples = "<br>".join(f"<bdi>{escape(row.question)}</bdi>" for row in outcome.rows[:_EXAMPLES])
    made = (
        f"{counted(len(outcome.rows), 'mixed question')} came out. No person has read them; the download has them all."
    )
    return [
        caption(f"{made}<br>{examples}"),
        *(caption(f"{counted(rows, 'row')} left out: {escape(REASONS[why])}.") for why, rows in outcome.reasons),
    ]
