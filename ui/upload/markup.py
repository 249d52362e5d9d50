"""What the tab says: its introduction, the open study, and the browser's other ones."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

from canvas_core.data.faults import FAULTS, listed, places_by_fault
from canvas_core.figures.dashboards.runs import YOURS
from canvas_core.figures.markup.document import listing
from canvas_core.figures.markup.text import alert, caption, chips, counted, escape
from canvas_core.mixing.code_switching import REASONS
from canvas_core.tasks.questions.report import accuracy, answers, provenance
from canvas_core.tasks.questions.report.runs import LabelledRun
from ui.markup import glossary, masthead
from ui.upload.questions import MAX_ROWS
from ui.upload.store import KEPT_HOURS, uploaded_at
from ui.upload.study import ANSWER_TOKENS, Upload
from ui.uploads import MAX_UPLOAD_BYTES, for_the_page

_EXAMPLES = 4
_PAGES = {"languages": "By language", "models": "By model", "questions": "Question by question"}
_SAMPLE = (
    "question,answer,source_question,target_question,condition\n"
    "Who wrote 햄릿?,Shakespeare,Who wrote Hamlet?,누가 햄릿을 썼나요?,gf-src\n"
    "누가 Hamlet을 썼나요?,Shakespeare,Who wrote Hamlet?,누가 햄릿을 썼나요?,gf-tgt\n"
    "¿Cuál es la capital de Japan?,Tokyo,What is the capital of Japan?,¿Cuál es la capital de Japón?,gf-tgt\n"
)


def introduction() -> str:
    sample = (
        f'<a download="questions.csv" href="data:text/csv;charset=utf-8,{quote(chr(0xFEFF) + _SAMPLE)}">a sample</a>'
    )
    about = (
        "Upload a CSV, TSV, XLSX or JSONL file with a <code>question</code> column, and this page’s model runs the "
        "study on it. An <code>answer</code> column adds scores. <code>source_question</code> and "
        f"<code>target_question</code>, the {glossary.link('counterpart', 'counterparts')}, add the paper’s "
        f"{glossary.link('anchor-bias', 'anchor bias')}. Start from {sample}. If your file has "
        "other headings, say which is which under “Columns”."
    )
    mixing = (
        "No mixed questions yet? Upload <code>source_question</code> and <code>target_question</code> without "
        "<code>question</code>, and their names and nouns are switched for you. Or choose languages under “Mix with” "
        "and upload questions in one language, which the model translates first."
    )
    limits = (
        f"The page takes <b>{MAX_ROWS} rows</b> and {MAX_UPLOAD_BYTES / 1e6:g} MB, and answers in {ANSWER_TOKENS} "
        "tokens. For more, use <code>canvas bench run</code> on your own machine. Only this browser can see your "
        "study. It runs while the page is open, and goes on when you come back. The server deletes it "
        f"{KEPT_HOURS} hours after the upload."
    )
    paragraphs = "".join(f"<p>{each}</p>" for each in (about, mixing, limits))
    header = f'<header class="section"><h2>Test it on your own questions</h2>{paragraphs}</header>'
    return f'<div class="explainer">{header}</div>'


def studies(shown: Upload, others: Sequence[Upload]) -> str:
    earlier = "".join(
        f'<li data-study="{uploaded_at(each)}">{caption(f"{_name(each)}, uploaded at {_time(each)}: {each.status}.")}'
        f'<button type="button" class="plain-button" data-do="open" aria-label="Open {escape(each.record.name)}">'
        "Open</button></li>"
        for each in others
    )
    heading = '<h3 class="subhead">Your other studies</h3>'
    return study(shown) + (earlier and f'<div class="upload-earlier">{heading}<ul>{earlier}</ul></div>')


def study(upload: Upload) -> str:
    """Gives one study's markup. Its buttons come early and keep their order, since one of them may have the focus.

    Gradio updates elements by their position.
    """
    status = upload.status
    parts = [*_progress(upload, status), _buttons(upload, status)]
    if upload.record.failure:
        parts.append(alert(upload.record.failure))
    parts += [*_about_the_file(upload), *_answers(upload, status)]
    parts.append(f'<p class="hint">Uploaded at {_time(upload)}, and kept until {_time(upload, KEPT_HOURS)}.</p>')
    about = f'data-study="{uploaded_at(upload)}" data-status="{status}"'
    return f'<div class="explainer upload" {about}>{"".join(parts)}</div>'


def _name(upload: Upload) -> str:
    return f"<b><bdi>{escape(upload.record.name)}</bdi></b>"


def _time(upload: Upload, hours_later: int = 0) -> str:
    """Gives an empty time element for upload.js to fill in, since only the browser knows its time zone."""
    return f'<time data-at="{uploaded_at(upload) + 3_600_000 * hours_later}"></time>'


def _progress(upload: Upload, status: str) -> Iterator[str]:
    done, total = upload.done, len(upload.questions.rows)
    count = f"{done} of {counted(total, 'row')}"
    if (mixer := upload.mixer) and not total:
        done, total = mixer.done, mixer.total
        count = f"{done} of {counted(total, 'question')} {mixer.stage}"
    said = f"{status}."
    if status == "stopping":
        said = "stopping as soon as the work under way is done…"
    elif waiting := upload.waiting:
        said = f"waiting. {waiting}"
    yield f'<p class="caption" role="status">{_name(upload)}: {count}, {said}</p>'
    yield f'<progress aria-label="Rows done" max="{max(total, 1)}" value="{done}"></progress>'


def _buttons(upload: Upload, status: str) -> str:
    def button(action: str, label: str, *, enabled: bool) -> str:
        about = f'class="plain-button" id="upload-{action}" data-do="{action}"{"" if enabled else " disabled"}'
        return f'<button type="button" {about}>{label}</button>'

    buttons = []
    if status != "finished":
        buttons += [button("stop", "Stop", enabled=status == "running")]
        buttons += [button("resume", "Resume", enabled=status == "stopped")]
    if upload.run or upload.record.places:
        name = escape(f"canvas-run_{Path(upload.record.name).stem}.zip")
        buttons.append(f'<button type="button" class="action" data-archive="{name}">Download the run</button>')
    if status in ("stopped", "finished"):
        buttons.append(
            '<details><summary class="plain-button">Delete…</summary>'
            '<button type="button" class="plain-button final" data-do="delete">Delete it for good</button></details>'
        )
    return f'<div class="upload-actions">{"".join(buttons)}</div>'


def _about_the_file(upload: Upload) -> Iterator[str]:
    questions, record = upload.questions, upload.record
    if record.places:
        examples = "<br>".join(f"<bdi>{escape(row.question)}</bdi>" for row in questions.rows[:_EXAMPLES])
        made = counted(len(record.places), "mixed question")
        yield caption(f"{made} came out. No person has read them; the download has them all.<br>{examples}")
    elif questions.unused_columns:
        yield caption(f"Other columns, kept with the results: {escape(', '.join(questions.unused_columns))}.")
    for why, rows in record.left_out.items():
        yield _about_rows(rows, f"{REASONS.get(why, why)} ({counted(len(rows), 'mixed question')} left out).")
    places = {row.id: row.where for row in questions.rows}
    for fault, rows in places_by_fault(questions.faults, places).items():
        yield _about_rows(rows, "{} ({}).".format(*FAULTS[fault]))
    skipped = {
        each.id: [str(each.skipped)] for each in (upload.run.records if upload.run else ()) if "refused" in each.faults
    }
    for why, rows in places_by_fault(skipped, places).items():
        yield _about_rows(rows, f"not run. {for_the_page(why)}")
    for error in record.method_failures.values():
        yield caption(escape(f"{for_the_page(error)} The study runs without it."))


def _about_rows(places: Sequence[str], remark: str) -> str:
    named = listed(places)
    return caption(f"<b>{escape(named[0].upper() + named[1:])}</b>: {escape(remark)}")


def _answers(upload: Upload, status: str) -> Iterator[str]:
    if upload.run and (run := LabelledRun(YOURS, upload.run)).answered:
        if status == "finished":
            yield from (caption(escape(str(row["caution"]))) for row in provenance.cautions([run]).records())
        for spec in (accuracy.accuracy, accuracy.labels, answers.answers):
            if (table := spec([run])).rows:
                yield f'<h3 class="subhead">{escape(table.title)}</h3>{listing(table)}'
        yield masthead.byline(run.manifest.model.name)
        yield chips({label: f"#page={page}&run={YOURS}" for page, label in _PAGES.items()}, "See the charts")
