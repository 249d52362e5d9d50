"""Dialogs and retrieval: the runs of `precomputed/tasks.mk` beside the paper's Tables 3 and 27."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from canvas_core.data_files import PRECOMPUTED
from canvas_core.figures.markup.text import counted, escape, signed
from canvas_core.result import VARIANT_NAMES
from canvas_core.study.format import MANIFEST
from canvas_core.study.reported import ReportedTable, reported
from canvas_core.study.table import Report, Table, keys, number, table
from canvas_core.tagging import language_name
from canvas_core.tasks.questions.format import BASE, Run, read_run
from canvas_core.tasks.questions.report import build_report, tasks
from canvas_core.tasks.questions.report.labelled_runs import ALL
from canvas_core.tasks.questions.rows import KNOWLEDGE, QA, TOPIC
from ui.results import charts
from ui.results.blocks import Beside, Block, Chart, Page, Source, missing, section
from ui.results.view import View

FOLDER = PRECOMPUTED / "tasks"

_TASKS = {QA: "What was said", KNOWLEDGE: "Knowledge", TOPIC: "Topic"}
_PAPER_TASKS = {"qa": "CodeMixQA, F1", "dialog-qa": "PingPong questions", "topic": "PingPong topics"}
_QUERIES = {"question": "by question", "dialog": "by question and dialog", "question+dialog": "by question and dialog"}
_PAIR = (BASE, "canvas")
_OUR_DIALOGS = "Our model-written dialogs"

_Row = dict[str, Any]


@cache
def _runs() -> dict[str, Run]:
    return {path.parent.name: read_run(path.parent) for path in sorted(FOLDER.glob(f"*/{MANIFEST}"))}


@cache
def _table(key: str, *names: str) -> Table | None:
    """A table of the report on these runs, as far as they are there."""
    return build_report([_runs()[name] for name in names if name in _runs()], [key]).tables.get(key)


def _draw(view: View) -> Iterator[Block]:
    task = view.choose("task", "Dialog task", _TASKS)
    yield section(
        "Does steering help with a whole dialog?",
        "Three people chat in two or three languages, and the model picks one of five options. The paper’s dialogs and "
        "models are not ours, so compare the changes and not the levels.",
    )
    yield from _dialogs(task)
    yield section(
        "Does it still help when the model is given a passage?",
        "The best passage of a search stands before the question, and is not steered.",
    )
    yield Beside(_retrieval(), _reported_retrieval())
    yield Beside(_xquad_recall(), _dialog_recall())
    yield from _own_runs(view)


def _dialogs(task: str) -> Iterator[Block]:
    scores, by_language, letters = (_table(key, "dialogs") for key in ("dialogs", "dialogs-by-language", "letters"))
    if not (scores and by_language and letters):
        yield Beside(missing("The dialog run is not in this copy."), _reported_dialogs())
        return
    rows: list[_Row] = [row for row in scores.records() if row["task"] == task]
    rows += [row for row in by_language.records() if row["task"] == task]
    base, canvas = (next(row for row in rows if row["variant"] == name) for name in _PAIR)
    series = {
        VARIANT_NAMES[name]: [
            row | {"label": row["mix"].capitalize() if "mix" in row else row["languages"]}
            for row in rows
            if row["variant"] == name
        ]
        for name in _PAIR
    }
    figure = charts.intervals(series, "label", "accuracy", "Accuracy, %. The dotted line is chance")
    line = {"dash": "dot", "width": 1.5, "color": "rgba(128,138,153,0.9)"}
    at_chance = {"x0": base["chance"], "x1": base["chance"], "yref": "paper", "y0": 0, "y1": 1}
    figure["layout"]["shapes"].append({"type": "line", "line": line} | at_chance)
    source = _source(_OUR_DIALOGS, counted(base["n"], "dialog"), "dialogs")
    caption = (
        f"Base is right on {base['accuracy']:.1f}%, where chance is {base['chance']:.0f}%. CANVAS {_change(canvas)} "
        f"It fixes {counted(canvas['fixed'], 'answer')} and breaks {canvas['broken']}. No option could be read from "
        f"{base['unparsed']} base and {canvas['unparsed']} CANVAS replies. One setting has too few dialogs to rank."
    )
    title = f"Accuracy: {_TASKS[task].lower()}"
    yield Beside(Chart("dialogs", title, source, _both(scores, by_language), figure, caption), _reported_dialogs())
    chosen = letters.model_copy(update={"rows": tuple(row for row in letters.rows if row[1] == task)})
    yield Chart("letters", "Which letters the model picks", source, _without(chosen, 2), caption=escape(letters.note))


def _both(scores: Table, by_language: Table) -> Table:
    """One download with every line of the chart. The two have the same columns."""
    return scores.model_copy(update={"rows": scores.rows + by_language.rows})


def _without(whole: Table, first_columns: int) -> Table:
    kept = {"columns": whole.columns[first_columns:], "rows": tuple(row[first_columns:] for row in whole.rows)}
    return whole.model_copy(update=kept)


def _change(row: _Row, name: str = "gain") -> str:
    value, low, high = (row[name + end] for end in ("", "_low", "_high"))
    if low is None or low == high == 0:
        return f"changes that by {signed(value, 1)} points."
    verdict = "which may be chance" if low <= 0 <= high else "a gain" if low > 0 else "a loss"
    return f"changes that by {signed(value, 1)} points ({signed(low, 1)} to {signed(high, 1)}), {verdict}."


def _source(data: str, n: str, run: str) -> Source:
    return Source("measured", data, _runs()[run].manifest.model.name.rpartition("/")[2].removesuffix("-Instruct"), n)


def _retrieval() -> Chart | str:
    found = _table("retrieval", "xquad", "xquad-retrieved", "dialogs", "dialogs-by-question", "dialogs-by-dialog")
    if not found:
        return missing("The retrieval runs are not in this copy.")
    rows: list[_Row] = [row for row in found.records() if row["task"] in (tasks.SHORT_ANSWER, KNOWLEDGE)]
    sentences = []
    for row in rows:
        data = "Knowledge questions" if row["task"] == KNOWLEDGE else "Spliced XQuAD, F1"
        row["label"] = f"{data}\n{_QUERIES.get(row['query'], 'no passage')}"
        if row["passage_gain"] is not None:
            sentences.append(
                f"<b>{data}, {_QUERIES[row['query']]}:</b> the passage moves base by {signed(row['passage_gain'], 1)} "
                f"points to {row['base']:.1f}, and CANVAS {_change(row)}"
            )
    series = {VARIANT_NAMES[name]: [row | {"score": row[name]} for row in rows] for name in _PAIR}
    n = " and ".join(dict.fromkeys(f"{row['n']:,}" for row in rows)) + " questions"
    source = _source("XQuAD and our model-written dialogs", n, next(iter(_runs())))
    figure = charts.intervals(series, "label", "score", "F1, or accuracy in %")
    return Chart("retrieval", "With and without a passage", source, found, figure, " ".join(sentences))


@cache
def _xquad_recall() -> Chart | str:
    path = FOLDER / "xquad-recall.json"
    if not path.exists():
        return missing("The search on XQuAD is not in this copy.")
    found = Report.model_validate_json(path.read_bytes()).tables["recall"]
    rows: list[_Row] = found.records()
    labelled = [row | {"label": language_name(row["language"])} for row in rows]
    series = {kind.capitalize(): [row for row in labelled if row["question"] == kind] for kind in ("pure", "mixed")}
    return Chart(
        "xquad-recall",
        "How often the search finds the right passage",
        Source("measured", "XQuAD (Artetxe et al. 2020)", "multilingual MiniLM", counted(rows[0]["n"], "question")),
        found,
        charts.intervals(series, "label", "recall_1", "Recall@1, %"),
        "The passages are in English. XQuAD has no mixed questions, so each is the opening of a question in one "
        "language joined to its end in the other. That is not how people speak, and it can lose a word.",
    )


def _dialog_recall() -> Chart | str:
    found = _table("recall", "dialogs-by-question", "dialogs-by-dialog")
    if not found:
        return missing("The search on the dialogs is not in this copy.")
    rows: list[_Row] = [row for row in found.records() if row["language"] == ALL]
    labelled = [row | {"label": _QUERIES[row["query"]].capitalize()} for row in rows]
    return Chart(
        "dialog-recall",
        "Searching with the dialog too",
        Source("measured", _OUR_DIALOGS, "multilingual MiniLM", counted(rows[0]["n"], "question")),
        found,
        charts.intervals({"Recall@1": labelled}, "label", "recall_1", "Recall@1, %"),
        f"Among {rows[0]['passages']} passages. Each question points at something that only the dialog names, such as "
        "“the film that they chose”.",
    )


def _reported_dialogs() -> Chart:
    paper = reported("canvas", 3)
    bilingual, trilingual = (
        signed(paper.value(model=ALL, mix=mix, measure="accuracy_gain")) for mix in (tasks.BILINGUAL, tasks.TRILINGUAL)
    )
    models = {row["model"] for row in paper.select(kind="cell")}
    return _from_paper(
        paper,
        lambda row: f"{row['model']}, {row['language']}{'-id' * (row['mix'] == tasks.TRILINGUAL)}-en",
        Source("reported", paper.citation, counted(len(models), "model"), "not given per setting"),
        "Accuracy, %",
        f"The paper’s mean gain is {bilingual} points on PingPong’s bilingual dialogs and {trilingual} on its "
        "trilingual ones. It gives no intervals.",
    )


def _reported_retrieval() -> Chart:
    paper = reported("canvas", 27)
    sizes = [row["value"] for row in paper.select(measure="n")]
    gains = [row["value"] for row in paper.rows if row["measure"].endswith("_gain")]
    return _from_paper(
        paper,
        lambda row: f"{_PAPER_TASKS[row['task']]}\n{_QUERIES.get(row['query'], 'no passage')}",
        Source("reported", paper.citation, paper.rows[0]["model"], f"{min(sizes):,.0f} to {max(sizes):,.0f} items"),
        "F1, or accuracy in %",
        f"The paper’s gains run from {signed(min(gains))} to {signed(max(gains))} points. It gives no intervals.",
    )


def _from_paper(paper: ReportedTable, label: Callable[[_Row], str], source: Source, axis: str, caption: str) -> Chart:
    cells = [row | {"label": label(row)} for row in paper.select(kind="cell") if row["measure"] in ("accuracy", "f1")]
    series = {VARIANT_NAMES[name]: [row for row in cells if row["variant"] == name] for name in _PAIR}
    columns = [
        *keys(*(name for name in paper.columns if name not in ("value", "printed"))),
        number("value", "Value", ""),
    ]
    data = table(paper.title, paper.description, columns, ([row[each.name] for each in columns] for row in paper.rows))
    figure = charts.intervals(series, "label", "value", axis, digits=2)
    notes = [escape(note) for note in paper.notes]
    return Chart(f"table-{paper.number}", paper.title, source, data, figure, " ".join([caption, *notes]))


def _own_runs(view: View) -> Iterator[Block]:
    for index, run in enumerate(run for run in view.runs if run.whose):
        for builder in (tasks.dialogs, tasks.retrieval, tasks.recall):
            if (found := run.of(builder)).rows:
                source = Source("measured", run.data, run.model, run.progress)
                title = f"{found.title}: {run.whose}"
                yield Chart(f"own-{index}-{builder.__name__}", title, source, found, caption=escape(found.note))


PAGE = Page(key="tasks", title="Dialogs and retrieval", order=70, draw=_draw)
