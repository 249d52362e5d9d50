"""The tab "Your own questions": upload a table, follow its study, stop it, and take it away.

upload.js asks how the study stands, and starts `work` whenever the study should run and nothing runs it. So a reload,
a lost connection, a restart and a new login all end the same way.
"""

import base64
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import gradio as gr

from canvas_core import InputError, ModelError
from canvas_core.figures.markup.text import alert, escape
from canvas_core.files.lines import AFTER_THE_FLAG
from canvas_core.progress import Abandoned, until
from canvas_core.tagging import languages
from ui.components import html
from ui.hosting.events import INSTANT, ON_MODEL, on_failure
from ui.hosting.gradio_internals import visitor_left
from ui.hosting.host import ModelHost
from ui.upload import markup, store
from ui.upload.questions import typed_columns
from ui.upload.study import check_model
from ui.uploads import for_the_page, note_for, received

_FOLLOW = "window.canvasUploads.start(element, props, server, trigger, watch);"
_WITH_KEY = "(file, source, others, columns) => [file, source, others, columns, window.canvasUploads.key()]"
_NO_MODEL = '<p class="notice">This server has no model, so it can run no new study.</p>'


def build(models: ModelHost) -> None:
    store.keep_sweeping()
    html(markup.introduction())
    with gr.Column(elem_classes="panel-card"):
        with gr.Row(elem_id="upload-row"):
            choices = [(name, code) for code, name in languages().items()]
            source = gr.Dropdown(choices, value="en", label="Language to answer in", scale=0, min_width=200)
            with gr.Column(scale=0, min_width=260):  # or the two would be drawn as one box
                others = gr.Dropdown(choices, value=[], multiselect=True, label="Mix with")
            with gr.Column(min_width=260):
                columns = gr.Textbox(label="Columns", placeholder="Such as question=my_text, answer=label", max_lines=1)
            file = gr.UploadButton("Upload a table and run it", variant="primary", scale=0, min_width=230)
        refusal = html(
            _NO_MODEL if models.state == "no-model" else "", note_for("upload-row"), elem_id="upload-refusal"
        )
        progress = html(js_on_load=_FOLLOW, server_functions=[studies, archive], elem_id="upload-progress")
    key = gr.Textbox(visible=False)

    def start(given: object, code: str | None, codes: object, named: object, key: object) -> Iterator[str]:
        try:
            with received(given) as path:
                check_model(models)
                yield f'<p class="caption" role="status">Reading <b><bdi>{escape(path.name)}</bdi></b>…</p>'
                with until(visitor_left):
                    store.add(key, path, code or "en", codes if isinstance(codes, list) else [], typed_columns(named))
            yield ""
        except (InputError, ModelError) as error:
            yield alert(for_the_page(str(error).replace(AFTER_THE_FLAG, "under “Columns”")))
        except Abandoned:
            yield ""

    def work(event: gr.EventData) -> None:
        """Runs a study as an event, not a thread, so it ends with its page and ZeroGPU knows whose quota to use."""
        if upload := store.upload_of(getattr(event, "key", None), getattr(event, "study", None)):
            for _ in upload.steps(models):
                pass

    # The upload is not preprocessed, which would leave an empty temporary file behind each time.
    added = file.upload(
        start,
        [file, source, others, columns, key],
        refusal,
        js=_WITH_KEY,
        preprocess=False,
        trigger_mode="multiple",
        **ON_MODEL,
    )
    on_failure(added, {}, refusal, "The file may not have arrived.")
    added.then(None, js="() => window.canvasUploads.showNewest()", **INSTANT)
    progress.submit(work, trigger_mode="multiple", **ON_MODEL)


def studies(asked: dict[str, Any]) -> dict[str, Any]:
    """Does what a button asks for, if any, and says how the browser's studies stand."""
    key = asked.get("key")
    with suppress(InputError):  # the disk is full, which the study will say as soon as it runs
        _act(key, asked.get("study"), asked.get("action"))
    shown = store.upload_of(key, asked.get("shown")) or store.upload_of(key)
    uploads = store.uploads_of(key)
    # Read before the markup is made, or a study that ends in between would be left looking busy.
    busy = any(each.status in ("running", "stopping") for each in uploads)
    return {
        "markup": markup.studies(shown, [each for each in uploads if each is not shown]) if shown else "",
        "shown": str(store.uploaded_at(shown)) if shown else None,
        "busy": busy,
        "unattended": next((str(store.uploaded_at(each)) for each in uploads if each.unattended), None),
    }


def archive(asked: dict[str, Any]) -> str | None:
    upload = store.upload_of(asked.get("key"), str(asked.get("study")))
    return base64.b64encode(upload.archive()).decode() if upload else None


def _act(key: object, number: object, action: object) -> None:
    if not (action and (upload := store.upload_of(key, str(number)))):
        return
    if action == "stop":
        upload.stop()
    elif action == "resume":
        store.stop_others(key, upload)
        upload.resume()
    elif action == "open":
        upload.note(opened=time.time())
    elif action == "delete":
        upload.discard()
